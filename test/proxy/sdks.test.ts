import Anthropic from '@anthropic-ai/sdk';
import { ApiError } from '@google/genai';
import OpenAI from 'openai';
import { eventually } from '../support/eventually';
import { answering } from '../support/provider';
import { startRedis } from '../support/redis-server';
import { fakeProvider, realProxy, scene, stopLater } from '../support/scene';
import { officialSdks } from '../support/sdks';

const SDKS = [
  { name: 'openai', refusal: OpenAI.RateLimitError, failure: OpenAI.InternalServerError },
  { name: 'anthropic', refusal: Anthropic.RateLimitError, failure: Anthropic.InternalServerError },
  { name: 'gemini', refusal: ApiError, failure: ApiError },
];

describe.each(SDKS)('the official $name client', ({ name, refusal, failure }) => {
  test('gets its answer, and is charged the usage that the provider reports', async () => {
    const { proxy } = await scene();
    expect(await officialSdks(proxy.url)[name].ask()).toBe('Hello there');
    expect(await proxy.metric('ai_api_tokens_total', { provider: name, type: 'input' })).toBe(10);
    expect(await proxy.metric('ai_api_tokens_total', { provider: name, type: 'output' })).toBe(20);
  });

  test('gets each event of a stream before the provider sends the next', async () => {
    const { provider, proxy } = await scene();
    const pieces: string[] = [];
    const words = ['one', ' two', ' three'];
    // OpenAI's last two events, the usage and [DONE], give the application nothing.
    const lastSeen = name === 'openai' ? words.length + 1 : Infinity;
    const beforeEvent = (index: number) =>
      eventually(() => expect(pieces).toHaveLength(Math.min(index, lastSeen)));
    provider.behaviour = answering({ words, beforeEvent });

    for await (const piece of officialSdks(proxy.url)[name].stream()) pieces.push(piece);

    expect(pieces.join('')).toBe('one two three');
    await eventually(async () => expect(await proxy.metric('ai_api_tokens_total')).toBe(30));
    expect(await proxy.metric('ai_api_requests_total', { status: 'success' })).toBe(1);
    expect(await proxy.metric('ai_api_estimated_requests_total')).toBe(0);
  });

  test('raises its own rate-limit error when refused', async () => {
    const { provider, proxy } = await scene({ limits: [{ name: 'one', requests: '1/hour' }] });
    const sdk = officialSdks(proxy.url)[name];
    await sdk.ask();
    const error = await sdk.ask().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(refusal);
    expect(error.status).toBe(429);
    expect(error.message).toMatch(/Limit \\?"one\\?".*no requests left.*Retry in 60 min/);
    expect(provider.calls).toHaveLength(1);
  });

  test('gets a 502 in its own shape from a provider that is down', async () => {
    const { provider, proxy } = await scene();
    await provider.stop();
    const error = await officialSdks(proxy.url)
      [name].ask()
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(failure);
    expect(error.status).toBe(502);
    expect(error.message).toContain('ECONNREFUSED');
  });
});

describe('proxies that share a Redis', () => {
  async function fleet(policy: object) {
    const redis = stopLater(await startRedis());
    const provider = await fakeProvider();
    const start = (pod: string) =>
      realProxy({ provider, policy, args: ['--redis', redis.url, '--pod', pod] });
    return { redis, provider, proxies: await Promise.all(['a', 'b', 'c'].map(start)) };
  }

  test.each(['in turn', 'at once'])('admit what one would, called %s', async (how) => {
    const { provider, proxies } = await fleet({ limits: [{ name: 'all', requests: '30/day' }] });
    const calls = [];
    for (let i = 0; i < 90; i++) {
      calls.push(proxies[i % 3].chat());
      if (how === 'in turn') await calls.at(-1);
    }
    const statuses = (await Promise.all(calls)).map(({ status }) => status);
    expect(statuses.filter((status) => status === 200)).toHaveLength(30);
    expect(statuses.filter((status) => status === 429)).toHaveLength(60);
    expect(provider.calls).toHaveLength(30);
  });

  test('fail no call, and stay ready, when it goes down', async () => {
    const { redis, proxies } = await fleet({ limits: [{ name: 'all', requests: '1000/min' }] });
    await proxies[0].chat();
    await redis.kill();
    for (const proxy of [...proxies, ...proxies]) expect((await proxy.chat()).status).toBe(200);
    expect((await fetch(`${proxies[0].adminUrl}/readyz`)).status).toBe(200);
    expect(await proxies[0].metricsText()).toMatch(/^tokenweir_redis_up\{.*\} 0$/m);
  });
});
