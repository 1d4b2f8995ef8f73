import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import {
  apply,
  createNamespace,
  deleteNamespaces,
  get,
  kubectl,
  readyPod,
} from './support/cluster';
import { INJECT, pod, policy } from './support/manifests';
import { callFrom, REPLY, servedFor, setUpWorld, sidecarStatus } from './support/world';

jest.setTimeout(300_000);

const NAMESPACE = 'memory';
const model = `large-${Date.now()}`;
const { sidecar } = parse(readFileSync('charts/tokenweir/values.yaml', 'utf8'));
let app;

beforeAll(async () => {
  await setUpWorld();
  await createNamespace(NAMESPACE);
  await apply(
    policy('tokenweir', 'limits', {
      limits: [{ name: model, requests: '1M/min', tokens: '10000M/min' }],
    }),
  );
  await apply(pod(NAMESPACE, 'app', INJECT));
  app = await readyPod(NAMESPACE, 'app');
});
afterAll(() => deleteNamespaces(NAMESPACE));

test("the kernel holds the sidecar to the chart's memory limit", async () => {
  const bytes = await kubectl(
    `-n ${NAMESPACE} exec app -c tokenweir -- node -p process.constrainedMemory()`,
  );
  expect(`${Number(bytes) / 2 ** 20}Mi`).toBe(sidecar.resources.limits.memory);
});

test('it survives twenty 30 MB requests at once, and small calls keep flowing', async () => {
  let sending = true;
  const large = Promise.all(Array.from({ length: 20 }, () => callFrom(app, model, 'large')));
  void large.finally(() => (sending = false));
  while (sending) expect(await callFrom(app, 'small')).toEqual({ text: REPLY });

  const outcomes = (await large).map(({ text, error }) => text ?? error);
  const passed = outcomes.filter((outcome) => outcome !== 'RateLimitError');
  expect(new Set(passed)).toEqual(new Set([REPLY]));
  expect(await servedFor(model)).toHaveLength(passed.length);
  expect(sidecarStatus(await get(`-n ${NAMESPACE} pod app`)).restartCount).toBe(0);
});
