import { Redis } from 'ioredis';
import {
  apply,
  createNamespace,
  deleteNamespaces,
  eventually,
  get,
  kubectl,
  readyPod,
} from './support/cluster';
import { limitNames, readFeed, tokenFor } from './support/feed';
import { INJECT, pod, policy } from './support/manifests';
import { callFrom, REPLY, scaleController, setUpWorld } from './support/world';

jest.setTimeout(300_000);

const run = `t${Date.now()}`;
const MISSPELT = 'limits:\n  - name: mine\n    reqests: 5/min\n';
const limit = (name: string, model: string, more: object) => ({
  name,
  match: { model: `${run}-${model}` },
  ...more,
});
let red, blue;

async function passes(from, model: string, calls: number) {
  const outcomes = [];
  for (let call = 0; call < calls; call++) outcomes.push(await callFrom(from, `${run}-${model}`));
  return outcomes.filter(({ text }) => text === REPLY).length;
}

const eventsOf = async (namespace: string, name: string) =>
  (await get(`-n ${namespace} events --field-selector involvedObject.name=${name}`)).items.map(
    ({ reason, message }) => `${reason}: ${message}`,
  );

beforeAll(async () => {
  await setUpWorld();
  await Promise.all(['red', 'blue'].map((name) => createNamespace(name)));
  await apply(
    policy('tokenweir', 'limits', { limits: [limit(run, 'shared', { requests: '2/day' })] }),
    policy('red', 'mine', {
      limits: [
        limit(run, 'shared', { requests: '1000/day' }),
        limit(`${run}-own`, 'own', { requests: '1/day' }),
        { name: 'aimed', match: { namespace: '*', model: `${run}-aimed` }, deny: true },
      ],
    }),
  );
  await apply(pod('red', 'app', INJECT), pod('blue', 'app', INJECT));
  [red, blue] = await Promise.all([readyPod('red', 'app'), readyPod('blue', 'app')]);
});
afterAll(() => deleteNamespaces('red', 'blue'));

describe("a team's ConfigMap", () => {
  test('cannot loosen a platform limit, even under the same name', async () => {
    expect(await passes(red, 'shared', 4)).toBe(2);
  });

  test('tightens its own namespace, and no other', async () => {
    expect([await passes(red, 'own', 3), await passes(blue, 'own', 3)]).toEqual([1, 3]);
    expect([await passes(red, 'aimed', 1), await passes(blue, 'aimed', 1)]).toEqual([0, 1]);
    expect(await eventsOf('red', 'mine')).toEqual(['PolicyAccepted: The policy is in force.']);
  });

  test.each([
    ['a misspelt key', MISSPELT, /red\/other\/policy.yaml:3:5: .*requests/],
    [
      'a provider',
      'limits: []\nproviders:\n  openai: { url: "https://mine.test" }',
      /policy.yaml:2:1: .*providers/,
    ],
    ['tiers', 'tiers: { basic: { multiplier: 100 } }', /policy.yaml:1:1: .*tiers/],
    [
      'an unknown provider',
      'limits: [{ name: a, match: { provider: opnai }, deny: true }]',
      /policy.yaml:1:\d+: .*openai/,
    ],
  ])('with %s fails kubectl apply, with its line and cause', async (_, text, message) => {
    await expect(apply(policy('red', 'other', text))).rejects.toThrow(message);
  });

  test("spoilt while no controller runs, keeps its last good text and harms no one else's", async () => {
    const before = await limitNames('red');
    await scaleController(0);
    await apply(
      policy('red', 'mine', MISSPELT),
      policy('blue', 'mine', { limits: [limit('new', 'new', { deny: true })] }),
    );
    await scaleController(2);

    expect(await limitNames('red')).toEqual(before);
    await eventually(async () => expect(await passes(blue, 'new', 1)).toBe(0));
    expect(await passes(red, 'own', 1)).toBe(0);
    expect(
      (await eventsOf('red', 'mine')).filter((event) => event.startsWith('PolicyRefused')),
    ).toEqual([expect.stringMatching(/last good text stays in force.*policy.yaml:3:5/s)]);
  });

  test('once deleted, leaves nothing behind', async () => {
    await kubectl('-n red delete configmap mine');
    await eventually(async () => {
      const copies = (await get('-n tokenweir configmaps -l tokenweir.dev/last-good')).items;
      const sources = copies.map(({ metadata }) => metadata.annotations['tokenweir.dev/source']);
      expect(sources.sort()).toEqual(['blue/mine', 'tokenweir/limits']);
    });
    expect(await limitNames('red')).toEqual([run]);
  });
});

describe('least privilege', () => {
  test("the feed gives a namespace its own policy, and only for a sidecar's token", async () => {
    expect(await limitNames('blue')).toEqual(['blue/new', run]);
    expect(await readFeed('nonsense')).toBe(401);
    expect(
      await readFeed(await tokenFor('blue', 'https://kubernetes.default.svc.cluster.local')),
    ).toBe(401);
  });

  test('the feed counts the pods that have a sidecar', async () => {
    const token = await tokenFor('blue');
    await eventually(async () => expect((await readFeed(token)).pods).toBe(2));
  });

  test.each([
    ['get secret/tokenweir-credentials -n tokenweir', 'yes'],
    ['get secret/other -n tokenweir', 'no'],
    ['list secrets -n tokenweir', 'no'],
    ['get secrets -n red', 'no'],
    ['update configmaps -n red', 'no'],
    ['create pods -n tokenweir', 'no'],
    ['patch mutatingwebhookconfigurations/other', 'no'],
  ])('may the controller %s? %s', async (action, answer) => {
    const asked = kubectl(
      `auth can-i --as system:serviceaccount:tokenweir:tokenweir-controller ${action}`,
    );
    expect(await asked.catch(({ message }) => message)).toMatch(new RegExp(`\\b${answer}\n$`));
  });

  test('Redis needs its password, and confines sidecars to their keys and commands', async () => {
    const { redisUrl } = await readFeed(await tokenFor('blue'));
    const options = { enableReadyCheck: false, protocol: 2 as const };
    const sidecar = new Redis(redisUrl, options);
    const stranger = new Redis(redisUrl.replace(/\/\/.*@/, '//'), options).on('error', () => {});
    try {
      await expect(stranger.get('tokenweir:any')).rejects.toThrow('NOAUTH');
      expect(await sidecar.get('tokenweir:any')).toBeNull();
      await expect(sidecar.get('other')).rejects.toThrow('NOPERM');
      await expect(sidecar.config('GET', 'dir')).rejects.toThrow('NOPERM');
      await expect(sidecar.keys('*')).rejects.toThrow('NOPERM');
    } finally {
      sidecar.disconnect();
      stranger.disconnect();
    }
  });
});
