import { fakeProvider, realProxy } from './scene';

export const SECRETS = { A: 'sk-pool-aaaa', B: 'sk-pool-bbbb', BACKUP: 'sk-backup-cccc' };

export const POOL = [{ name: 'A' }, { name: 'B' }];

export const keyOf = (call) =>
  Object.keys(SECRETS).find((name) => call.headers.authorization === `Bearer ${SECRETS[name]}`);

/** Two fake providers, `openai` and `backup`, and a route from the first to the second. */
export async function twoProviders({
  openai = {},
  route = {},
  rest = {},
  keys = SECRETS as any,
  args = [] as string[],
} = {}) {
  const [first, backup] = [await fakeProvider(), await fakeProvider()];
  const policy = {
    providers: {
      openai: { url: first.url, ...openai },
      backup: { url: backup.url, basePath: '/api/v9', keys: [{ name: 'BACKUP' }] },
    },
    models: { 'gpt-4.1': { price: 1000 }, spare: { price: 100 } },
    routes: [
      {
        name: 'chain',
        match: { provider: 'openai', model: 'gpt-4.1' },
        to: [
          { provider: 'openai', model: 'gpt-4.1' },
          { provider: 'backup', model: 'spare' },
        ],
        ...route,
      },
    ],
    ...rest,
  };
  return {
    first,
    backup,
    proxy: await realProxy({ policy, keys, args: ['--log-calls', ...args] }),
  };
}
