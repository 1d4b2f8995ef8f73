import http from 'node:http';
import { networkInterfaces } from 'node:os';
import { scene } from '../support/scene';

const PRIVATE = [
  '/',
  '/page.client.js',
  '/status',
  '/overview',
  '/limit?name=each',
  '/policy',
  '/totals?month=2027-01',
];
const OPEN = ['/metrics', '/healthz', '/readyz', '/summary'];
const policy = {
  limits: [
    { name: 'each', per: ['user', 'key'], requests: '1/day', budget: '$9/day' },
    { name: 'all', requests: '9/day' },
  ],
};

const statusesOf = (paths: string[], options: object) =>
  Promise.all(
    paths.map(
      (path) =>
        new Promise((resolve, reject) =>
          http
            .get({ ...options, path }, (reply) => resolve(reply.resume().statusCode))
            .on('error', reject),
        ),
    ),
  );
const all = (paths: string[], status: number) => paths.map(() => status);

test.each([
  ['localhost:7421', 200],
  ['[::1]:9999', 200],
  ['rebound.example', 403],
  ['localhost.rebound.example', 403],
  ['127.0.0.1.rebound.example', 403],
])('what names users answers a Host of %s with %i', async (host, status) => {
  const { proxy } = await scene(policy);
  const to = { host: '127.0.0.1', port: new URL(proxy.adminUrl).port, headers: { host } };
  expect(await statusesOf(PRIVATE, to)).toEqual(all(PRIVATE, status));
  expect(await statusesOf(OPEN, to)).toEqual(all(OPEN, 200));
});

const ownAddress = Object.values(networkInterfaces())
  .flat()
  .find(({ internal, family }) => !internal && family === 'IPv4')?.address;

// The second is how a service mesh hands on a remote call.
test.each(ownAddress ? [ownAddress, '127.0.0.1'] : [undefined])(
  "on this machine's own outside address it refuses a caller from %s, whatever its Host",
  async (localAddress) => {
    if (!ownAddress) return console.warn('Not tested: this machine has only loopback.');
    const { proxy } = await scene(policy, { args: ['--admin-host', '0.0.0.0'] });
    const port = new URL(proxy.adminUrl).port;
    const to = { host: ownAddress, port, localAddress, headers: { host: 'localhost' } };
    expect(await statusesOf(PRIVATE, to)).toEqual(all(PRIVATE, 403));
    expect(await statusesOf(OPEN, to)).toEqual(all(OPEN, 200));
  },
);

test('open pages name no user, and no page holds a key or a prompt', async () => {
  const { proxy } = await scene(policy);
  const headers = { 'x-tokenweir-user': 'ann@example.com', authorization: 'Bearer sk-secret' };
  expect([(await proxy.chat({}, headers)).status, (await proxy.chat({}, headers)).status]).toEqual([
    200, 429,
  ]);
  const textOf = async (paths: string[]) =>
    (
      await Promise.all(paths.map(async (path) => (await fetch(proxy.adminUrl + path)).text()))
    ).join();
  expect(await textOf(PRIVATE)).toContain('ann@example.com');
  expect(await textOf(OPEN)).not.toMatch(/ann@|key=/);
  expect(await textOf([...OPEN, ...PRIVATE])).not.toMatch(/sk-secret|Say hello|Hello there/);
  expect(JSON.parse(await textOf(['/summary'])).refusals).toMatchObject([
    { limit: 'each', bucket: '*', user: '' },
  ]);
});
