import {
  apply,
  createNamespace,
  deleteNamespaces,
  eventually,
  get,
  helm,
  kubectl,
  podsOf,
  readyPod,
  rolledOut,
} from './support/cluster';
import { app, deployment, INJECT, pod, policy, template } from './support/manifests';
import {
  callFrom,
  envOf,
  metricsOf,
  REPLY,
  servedFor,
  setUpWorld,
  sidecarOf,
  sidecarStatus,
  sumOf,
} from './support/world';

jest.setTimeout(300_000);

const model = `limited-${Date.now()}`;
const limits = (...more: object[]) =>
  policy('tokenweir', 'limits', {
    limits: [{ name: model, match: { model }, requests: '12/day' }, ...more],
  });
let replicas;

beforeAll(async () => {
  await setUpWorld();
  await createNamespace('shop', { 'tokenweir.dev/team': 'retail' });
  await apply(limits(), deployment('shop', 'chat', 3, INJECT));
  await rolledOut('shop', 'deployment/chat');
  replicas = await podsOf('shop', 'app=chat');
});
afterAll(() => deleteNamespaces('shop'));

test("three replicas together get exactly the limit, and then the SDK's rate-limit error", async () => {
  expect(replicas).toHaveLength(3);
  const outcomes = [];
  for (let call = 0; call < 18; call++) outcomes.push(await callFrom(replicas[call % 3], model));

  expect(outcomes.slice(0, 12)).toEqual(Array(12).fill({ text: REPLY }));
  const refusal = { error: 'RateLimitError', message: expect.stringContaining(model) };
  expect(outcomes.slice(12)).toEqual(Array(6).fill(refusal));
  expect(await servedFor(model)).toHaveLength(12);
});

test('/metrics shows the calls and tokens of each team and workload', async () => {
  const metrics = (await Promise.all(replicas.map(metricsOf))).join('\n');
  const who = { team: 'retail', namespace: 'shop', workload: 'chat', provider: 'openai' };
  expect(sumOf(metrics, 'ai_api_requests_total', { ...who, status: 'success' })).toBe(12);
  expect(sumOf(metrics, 'ai_api_requests_total', { ...who, status: 'rate_limited' })).toBe(6);
  expect(sumOf(metrics, 'ai_api_tokens_total', { ...who, type: 'input' })).toBe(120);
  expect(sumOf(metrics, 'ai_api_tokens_total', { ...who, type: 'output' })).toBe(60);
});

test('an edit takes effect in every pod with no restart, and keeps what was used', async () => {
  expect(await callFrom(replicas[0], 'banned')).toEqual({ text: REPLY });
  await apply(limits({ name: 'ban', match: { model: 'banned' }, deny: true }));
  // bench/controller.ts holds this to 2 s; here the machine may be busy.
  await eventually(async () => {
    const outcomes = await Promise.all(replicas.map((replica) => callFrom(replica, 'banned')));
    expect(outcomes.map(({ error }) => error)).toEqual(Array(3).fill('PermissionDeniedError'));
  }, 5000);

  expect(await callFrom(replicas[0], model)).toMatchObject({ error: 'RateLimitError' });
  const restarts = (await podsOf('shop', 'app=chat')).map((it) => sidecarStatus(it).restartCount);
  expect(restarts).toEqual([0, 0, 0]);
});

test("a CronJob's Job completes, with the CronJob as its workload", async () => {
  const spec = { restartPolicy: 'Never', containers: [app(['once', 'nightly'])] };
  await apply({
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { namespace: 'shop', name: 'digest' },
    spec: {
      schedule: '0 0 1 1 *',
      suspend: true,
      jobTemplate: { spec: { backoffLimit: 0, template: template('digest', INJECT, spec) } },
    },
  });
  await kubectl('-n shop create job by-hand --from cronjob/digest');
  await kubectl('-n shop wait --for condition=Complete --timeout 120s job/by-hand');

  const [done] = await podsOf('shop', 'app=digest');
  expect(await kubectl('-n shop logs job/by-hand -c app')).toContain(REPLY);
  expect(envOf(sidecarOf(done)).TOKENWEIR_WORKLOAD).toBe('digest');
  expect(sidecarStatus(done).state.terminated.exitCode).toBe(0);
});

test('a pod without the annotation is untouched', async () => {
  await apply(pod('shop', 'plain'));
  const { spec, metadata } = await readyPod('shop', 'plain');
  expect(spec.initContainers).toBeUndefined();
  expect(spec.hostAliases).toBeUndefined();
  expect(spec.containers[0].env).toBeUndefined();
  expect(metadata.labels).toEqual({ app: 'plain' });
});

test('helm test passes', async () => {
  expect(await helm('test tokenweir -n tokenweir')).toMatch(/Phase: +Succeeded/);
  expect((await get('-n tokenweir deployment tokenweir-controller')).status.readyReplicas).toBe(2);
});
