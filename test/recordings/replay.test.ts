import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { exchange, replying } from '../apis/exchange';
import { split } from '../apis/wire';
import { parseMetrics, sumOf } from '../support/metrics';
import { startProvider } from '../support/provider';
import { startProxy } from '../support/proxy';
import { loadRecordings, type Recording } from './recordings';

/** The provider that a user would configure for each host; any other goes by its own name. */
const PROVIDERS = [
  [/azure/, 'azure'],
  [/amazonaws/, 'bedrock'],
  [/aiplatform/, 'vertex'],
  [/googleapis/, 'gemini'],
] as const;

const recordings = loadRecordings().map((recording, index) => {
  const [, host, path] = /^https?:\/\/([^/]+)(.*)$/.exec(recording.request.url)!;
  const known = PROVIDERS.find(([pattern]) => pattern.test(host))?.[1];
  const provider = known ?? (host.split('.').at(-2) ?? host).replace(/\W/g, '-');
  return { ...recording, index, provider, path: `/${provider}${path}` };
});

const isUnbilled = ({ response, request }: Recording) =>
  response.status >= 400 || /count_?-?tokens|input_tokens/i.test(request.url);

describe.each(['plain', 'gzipped'])('%s', (encoding) => {
  let provider;
  let proxy;

  beforeAll(async () => {
    provider = await startProvider();
    const settings = { url: provider.url, learnQuota: false };
    const providers = Object.fromEntries(recordings.map((each) => [each.provider, settings]));
    proxy = await startProxy({ policy: { providers }, provider, args: ['--log-calls'] });
  });
  afterAll(() => Promise.all([proxy?.stop(), provider?.stop()]));

  async function totals() {
    const samples = parseMetrics(await proxy.metricsText());
    const types = ['input', 'cached_input', 'cache_write', 'output'];
    return [
      ...types.map((type) => sumOf(samples, 'ai_api_tokens_total', { type })),
      sumOf(samples, 'ai_api_estimated_requests_total', { reason: 'no_usage' }),
    ];
  }

  /** Checks that the reply arrives unchanged, and returns what the call was charged. */
  async function expectUnchanged({ request, response, path, index }) {
    const gzipped = encoding === 'gzipped';
    const sent = gzipped ? gzipSync(response.body) : response.body;
    const size = fc.integer({ min: 1, max: Math.max(40, sent.length >> 6) });
    const sizes = fc.sample(size, { seed: index, numRuns: 50 });
    const headers = { ...response.headers, ...(gzipped && { 'content-encoding': 'gzip' }) };
    provider.behaviour = replying(split(sent, sizes), headers, response.status);

    const before = await totals();
    const reply = await exchange(proxy, path, request.body, request.headers, request.method);
    // A stream that the proxy had to ask for usage is passed on decoded.
    const wasAsked = provider.calls.at(-1).body.toString() !== request.body;
    expect(reply.status).toBe(response.status);
    expect(reply.bytes.equals(gzipped && wasAsked ? gunzipSync(sent) : sent)).toBe(true);
    const [input, cachedInput, cacheWrite, output, estimates] = (await totals()).map(
      (total, i) => total - before[i],
    );
    return { counted: { input, cachedInput, cacheWrite, output, estimates }, logged: reply.logged };
  }

  test.each(recordings.filter((each) => each.expected))('$name is counted exactly', async (it) => {
    const { model, inputTokens, cachedInputTokens, cacheWriteTokens, outputTokens } = it.expected;
    const { counted, logged } = await expectUnchanged(it);
    expect(counted).toEqual({
      input: Math.max(0, inputTokens - cachedInputTokens - cacheWriteTokens),
      cachedInput: cachedInputTokens,
      cacheWrite: cacheWriteTokens,
      output: outputTokens,
      estimates: 0,
    });
    expect(logged.replyModel ?? logged.model).toBe(model);
  });

  const withoutUsage = recordings.filter((each) => !each.expected);

  test.each(withoutUsage.filter(isUnbilled))('$name is charged nothing', async (it) => {
    const { counted, logged } = await expectUnchanged(it);
    expect([...Object.values(counted), logged.dollars ?? 0]).toEqual([0, 0, 0, 0, 0, 0]);
  });

  test.each(withoutUsage.filter((each) => !isUnbilled(each)))('$name is estimated', async (it) => {
    const { counted, logged } = await expectUnchanged(it);
    expect(counted.estimates).toBe(1);
    expect(counted.input).toBeGreaterThan(0);
    expect(logged.dollars).toBeGreaterThan(0);
  });
});
