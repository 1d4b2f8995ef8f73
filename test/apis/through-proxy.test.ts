import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { chatBody } from '../support/proxy';
import { fakeProvider, realProxy } from '../support/scene';
import { exchange, replying } from './exchange';
import { awsFrame, invokeChunk, json, PATHS, split, sse } from './wire';

async function loggingScene(policy = {}) {
  const provider = await fakeProvider();
  const providers = { bedrock: { url: provider.url } };
  const args = ['--log-calls'];
  return { provider, proxy: await realProxy({ policy: { providers, ...policy }, provider, args }) };
}

const CHAT = `/openai${PATHS.chat}`;
const SONNET = 'claude-sonnet-4-5-20250929';
const BEDROCK = `/bedrock/model/us.anthropic.${SONNET}-v1%3A0`;

const chatReply = {
  model: 'gpt-4.1-2025-04-14',
  choices: [{ finish_reason: 'stop' }],
  usage: {
    prompt_tokens: 10_000,
    completion_tokens: 500,
    prompt_tokens_details: { cached_tokens: 4000 },
  },
};
const response = {
  model: 'gpt-4.1-mini',
  usage: { input_tokens: 3000, output_tokens: 250, input_tokens_details: { cached_tokens: 1000 } },
};
const message = {
  model: SONNET,
  usage: {
    input_tokens: 100,
    cache_read_input_tokens: 20_000,
    cache_creation_input_tokens: 3000,
    cache_creation: { ephemeral_5m_input_tokens: 2000, ephemeral_1h_input_tokens: 1000 },
    output_tokens: 400,
  },
};
const messageEvents = [
  { message: { ...message, usage: { ...message.usage, output_tokens: 1 } } },
  { usage: { output_tokens: 400 } },
];
const longGemini = {
  candidates: [{ finishReason: 'STOP' }],
  usageMetadata: { promptTokenCount: 250_000, candidatesTokenCount: 100, thoughtsTokenCount: 900 },
};
const converse = { usage: { inputTokens: 1000, outputTokens: 100, cacheReadInputTokens: 2000 } };

// Each amount is worked out from the provider's price list, in millionths of a dollar.
const BILLS = [
  {
    api: 'chat',
    model: 'gpt-4.1',
    whole: [CHAT, json(chatReply)],
    streamed: [CHAT, sse([chatReply, '[DONE]'])],
    millionths: 6000 * 2 + 4000 * 0.5 + 500 * 8,
  },
  {
    api: 'Responses',
    model: 'gpt-4.1-mini',
    whole: [`/openai${PATHS.responses}`, json(response)],
    streamed: [`/openai${PATHS.responses}`, sse([{ type: 'response.completed', response }])],
    millionths: 2000 * 0.4 + 1000 * 0.1 + 250 * 1.6,
  },
  {
    api: 'Anthropic, with both kinds of cache write',
    model: 'claude-sonnet-4-5',
    whole: [`/anthropic${PATHS.messages}`, json(message)],
    streamed: [`/anthropic${PATHS.messages}`, sse(messageEvents)],
    millionths: 100 * 3 + 20_000 * 0.3 + 2000 * 3.75 + 1000 * 6 + 400 * 15,
  },
  {
    api: 'Gemini, past its long-context step',
    whole: ['/gemini/v1beta/models/gemini-2.5-pro:generateContent', json(longGemini)],
    streamed: ['/gemini/v1beta/models/gemini-2.5-pro:streamGenerateContent', json([longGemini])],
    millionths: 250_000 * 2.5 + 1000 * 15,
  },
  {
    api: 'Converse, at the regional price',
    whole: [`${BEDROCK}/converse`, json(converse)],
    streamed: [`${BEDROCK}/converse-stream`, awsFrame('metadata', converse)],
    millionths: 1000 * 3.3 + 2000 * 0.33 + 100 * 16.5,
  },
  {
    api: 'Invoke',
    whole: [`${BEDROCK}/invoke`, json(message)],
    streamed: [
      `${BEDROCK}/invoke-with-response-stream`,
      Buffer.concat(messageEvents.map(invokeChunk)),
    ],
    millionths: 100 * 3.3 + 20_000 * 0.33 + 2000 * 4.125 + 1000 * 6.6 + 400 * 16.5,
  },
];

describe('cost', () => {
  test.each(BILLS)('$api, streamed or not', async ({ model, whole, streamed, millionths }) => {
    const { provider, proxy } = await loggingScene();
    for (const [path, reply] of [whole, streamed]) {
      provider.behaviour = replying(split(reply, [23]));
      const { logged } = await exchange(proxy, path, json({ model, stream: reply !== whole[1] }));
      expect(logged.dollars * 1e6).toBeCloseTo(millionths, 3);
      expect(logged.estimated).toBeUndefined();
    }
    expect((await proxy.metric('ai_api_cost_dollars_total')) * 1e6).toBeCloseTo(2 * millionths, 3);
  });

  const usage = { input_tokens: 1000, output_tokens: 100 };
  const advised = { iterations: [usage, { ...usage, model: 'claude-opus-4-1' }] };

  test.each([
    ['an unknown model', CHAT, 'mystery', { usage }, 1000 * 15 + 100 * 75],
    ['a deployment, by the model in its reply', CHAT, 'prod', { model: 'gpt-4.1', usage }, 2800],
    [
      "the policy's price, whatever the reply names",
      CHAT,
      'ours',
      { model: 'gpt-4.1', usage },
      550,
    ],
    [
      'an advisor',
      `/anthropic${PATHS.messages}`,
      SONNET,
      { model: SONNET, usage: advised },
      4500 + 22_500,
    ],
    ['an image', `/openai${PATHS.images}`, 'gpt-image-1', { usage }, 1000 * 5 + 100 * 40],
    [
      'embeddings',
      `/openai${PATHS.embeddings}`,
      'text-embedding-3-small',
      { usage: { prompt_tokens: 1 } },
      0.02,
    ],
  ])('of %s', async (_, path, model, reply, millionths) => {
    const { provider, proxy } = await loggingScene({ models: { ours: { price: 0.5 } } });
    provider.behaviour = replying([json(reply)], { 'content-type': 'application/json' });
    const { logged } = await exchange(proxy, path, json({ model }));
    expect(logged.dollars * 1e6).toBeCloseTo(millionths, 3);
  });

  test('every call to a model costs something without usage, and no unbilled call with it', async () => {
    const { provider, proxy } = await loggingScene();
    const dollars = async (path, method = 'POST') => {
      const body = method === 'POST' ? json({ model: 'gpt-4.1', input: 'a' }) : '';
      return (await exchange(proxy, `/openai${path}`, body, {}, method)).logged.dollars ?? 0;
    };
    provider.behaviour = replying([json({})]);
    for (const path of [...Object.values(PATHS), '/v1/audio/speech', '/v1/audio/transcriptions']) {
      expect([path, (await dollars(path)) > 0]).toEqual([path, true]);
    }
    provider.behaviour = replying([json(response)], { 'content-type': 'application/json' });
    expect(await dollars('/v1/responses/resp_1', 'GET')).toBe(0);
    expect(await dollars('/v1/responses/resp_1/cancel')).toBe(0);
    expect(await dollars('/v1/responses/input_tokens')).toBe(0);
  });
});

test('no spelling of the path or the model, and no compression, gets past a limit', async () => {
  const match = { model: 'gpt-4.1', endpoint: ['chat/completions', 'generateContent'] };
  const { provider, proxy } = await loggingScene({
    limits: [{ name: 'one', match, requests: '1/day' }],
  });
  const body = json(chatBody());
  expect((await exchange(proxy, CHAT, body)).status).toBe(200);

  const paths = [
    '/v1/chat/completions/',
    '//v1//Chat/COMPLETIONS?x=/count_tokens',
    '/v1/x/../chat/./%63ompletions',
    '/v1/chat%252Fcompletions;a=b',
  ];
  const models = ['GPT-4.1', ' gpt-4.1 ', 'openai/gpt-4.1', 'gpt-4.1-2025-04-14', 'gpt-4.1:nitro'];
  const attempts = [
    ...paths.map((path) => [`/openai${path}`, body]),
    ...models.map((model) => [CHAT, json(chatBody({ model }))]),
    [CHAT, '\ufeff{"model":"other","mod\\u0065l":"gpt\\u002d4.1"}'],
    ['/openai/openai/deployments/gpt-4.1/chat/completions', '{"model":"other"}'],
    ['/gemini/v1/models/gpt%2D4.1%3AgenerateContent', '{}'],
    [CHAT, gzipSync(body), { 'content-encoding': 'GZIP' }],
    [CHAT, deflateSync(body), { 'content-encoding': 'deflate' }],
    [CHAT, brotliCompressSync(body), { 'content-encoding': 'br' }],
  ];
  for (const [index, [path, bytes, headers]] of attempts.entries()) {
    expect([index, (await exchange(proxy, path, bytes, headers)).status]).toEqual([index, 429]);
  }
  expect((await exchange(proxy, CHAT, gzipSync(body))).status).toBe(400);
  expect((await exchange(proxy, CHAT, body, { 'content-encoding': 'compress' })).status).toBe(415);
  expect(provider.calls).toHaveLength(1);
});

test('a request with a 5 MB image is estimated as an image', async () => {
  const { provider, proxy } = await loggingScene();
  provider.behaviour = replying([json({})]);
  const url = `data:image/jpeg;base64,${Buffer.alloc(5e6, 'pixels').toString('base64')}`;
  const messages = [{ role: 'user', content: [{ type: 'image_url', image_url: { url } }] }];
  const { logged } = await exchange(proxy, CHAT, json(chatBody({ messages })));
  expect(logged.estimated).toBe('no_usage');
  expect(logged.usage.input).toBeGreaterThan(1000);
  expect(logged.usage.input).toBeLessThan(2000);
});
