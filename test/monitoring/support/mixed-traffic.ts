import { setTimeout as sleep } from 'node:timers/promises';
import { failing, startProvider } from '../../support/provider';
import { startProxy } from '../../support/proxy';
import { startRedis } from '../../support/redis-server';

/** What the fake provider reports for every call that it serves. */
export const USAGE = { input: 600, cached: 400, output: 500 };
const PRICE = { input: 100, cachedInput: 50, output: 200 };
export const DOLLARS_A_CALL = (600 * 100 + 400 * 50 + 500 * 200) / 1e6;
export const SLOW_MS = 2600;

const policyFor = (url: string) => ({
  unknownModelPrice: PRICE,
  models: Object.fromEntries(
    ['fast', 'slow', 'watched', 'paced', 'routed'].map((model) => [model, { price: PRICE }]),
  ),
  providers: {
    flaky: {
      url: `${url}/flaky`,
      retry: { attempts: 3, backoff: '10ms' },
      breaker: { failures: 99 },
    },
    pooled: { url: `${url}/pooled`, keys: [{ name: 'A' }, { name: 'B' }], learnQuota: false },
    spent: { url: `${url}/spent`, keys: [{ name: 'C' }], learnQuota: false },
    dead: { url: `${url}/dead`, breaker: { failures: 1, recovery: '1h' } },
  },
  routes: [
    { name: 'r', match: { model: 'routed' }, to: [{ provider: 'flaky' }, { provider: 'pooled' }] },
  ],
  limits: [
    { name: 'team', per: 'team', budget: '$6/month', hold: 'expected', except: { model: 'held' } },
    { name: 'fast', match: { model: 'fast' }, requests: '40/day' },
    { name: 'ban', match: { model: 'banned' }, deny: true },
    { name: 'trial', match: { model: 'watched' }, deny: true, mode: 'observe' },
    { name: 'pace', match: { model: 'paced' }, requests: { rate: '1/s', burst: 1 } },
    { name: 'single', match: { model: 'held' }, concurrency: 1 },
  ],
});

/** Three proxies of two teams on one Redis, and calls that end in every way. */
export async function startMixedTraffic() {
  const served: string[] = [];
  let pooledCalls = 0;
  const provider = await startProvider(async (call, response) => {
    const { model } = call.json;
    if (model === 'held') return;
    if (model === 'broken' || /^\/(flaky|dead)/.test(call.url)) return failing(500)(call, response);
    if (call.url.startsWith('/spent'))
      return failing(429, { 'retry-after': '600' })(call, response);
    if (call.url.startsWith('/pooled') && ++pooledCalls % 2 === 1) {
      return failing(429, { 'retry-after': '1' })(call, response);
    }
    if (model === 'slow') await sleep(SLOW_MS);
    served.push(model);
    const usage = {
      prompt_tokens: USAGE.input + USAGE.cached,
      prompt_tokens_details: { cached_tokens: USAGE.cached },
      completion_tokens: USAGE.output,
    };
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ model, usage }));
  });
  const redis = await startRedis();
  const start = (team: string, namespace: string, workload: string) =>
    startProxy({
      provider,
      policy: policyFor(provider.url),
      keys: { A: 'a', B: 'b', C: 'c' },
      args: [
        '--redis',
        redis.url,
        '--team',
        team,
        '--namespace',
        namespace,
        '--workload',
        workload,
      ],
    });
  const proxies = [
    await start('retail', 'shop', 'chat'),
    await start('retail', 'shop', 'chat'),
    await start('data', 'search', 'index'),
  ];
  const [shopA, shopB, search] = proxies;
  const patient = { 'x-tokenweir-max-wait': '10min' };
  const call = async (proxy, model: string, to = 'openai') =>
    (await proxy.post(`/${to}/v1/chat/completions`, { model, max_tokens: 500 }, patient)).text();
  const calls = (times: number, proxy, model: string) =>
    Promise.all(Array.from({ length: times }, () => call(proxy, model)));

  return {
    proxies,
    /** The model of each call that the provider has served. */
    served,
    /** 14 calls by shop/chat and 16 by search/index. */
    async round() {
      await calls(6, shopA, 'fast');
      await calls(4, shopB, 'fast');
      await Promise.all([
        calls(3, shopB, 'slow'),
        call(shopA, 'routed', 'flaky'),
        calls(3, search, 'paced'),
        calls(4, search, 'watched'),
        calls(1, search, 'unpriced'),
        calls(2, search, 'broken'),
        calls(6, search, 'banned'),
      ]);
    },
    /** Opens a breaker, rests a key, and leaves one call hanging with two queued behind it. */
    async leaveTrouble() {
      await Promise.all([
        call(shopA, 'm', 'dead'),
        call(shopB, 'm', 'dead'),
        call(search, 'm', 'spent'),
      ]);
      calls(3, search, 'held').catch(() => {});
    },
    async stop() {
      for (const part of [...proxies, provider, redis]) await part.stop();
    },
  };
}
