import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { classify } from '../../src/apis/classify';
import { createMeter, mayCarryUsage } from '../../src/apis/meter';
import {
  awsFrame,
  invokeChunk,
  json,
  meter,
  PATHS,
  post,
  repliesIn,
  split,
  sse,
  tokens,
} from './wire';

const FORTY_BYTES = 'word '.repeat(8);
const delta = (content: string, finish_reason: string | null = null) => ({
  model: 'm',
  choices: [{ delta: { content }, finish_reason }],
  usage: null,
});
const chatUsage = {
  prompt_tokens: 100,
  completion_tokens: 7,
  prompt_tokens_details: { cached_tokens: 60, cache_write_tokens: 10 },
};
const chatStream = [
  { model: '', choices: [] },
  delta('é'),
  delta('', 'stop'),
  { model: '', choices: [], usage: chatUsage },
];
const messageStart = {
  type: 'message_start',
  message: {
    model: 'm',
    usage: {
      input_tokens: 3,
      output_tokens: 1,
      cache_read_input_tokens: 20,
      cache_creation_input_tokens: 9,
      cache_creation: { ephemeral_1h_input_tokens: 4 },
    },
  },
};
const candidate = (finishReason?: string) => ({
  content: { parts: [{ text: FORTY_BYTES }] },
  finishReason,
});
const geminiStream = [
  { candidates: [candidate()], usageMetadata: { promptTokenCount: 15, candidatesTokenCount: 2 } },
  {
    candidates: [candidate('STOP')],
    modelVersion: 'm',
    usageMetadata: {
      promptTokenCount: 13,
      toolUsePromptTokenCount: 5,
      cachedContentTokenCount: 8,
      candidatesTokenCount: 4,
      thoughtsTokenCount: 30,
    },
  },
  { usageMetadata: { trafficType: 'ON_DEMAND' } },
];
const finalWith = (usage: object, rest = {}) => ({ usage, final: true, failed: false, ...rest });

const CASES: [string, string, Buffer, object, object?][] = [
  [
    'chat',
    PATHS.chat,
    json({ usage: chatUsage, model: 'mü' }),
    finalWith(tokens(30, 7, 60, 10), { model: 'mü' }),
  ],
  [
    'chat after a BOM and blank lines',
    PATHS.chat,
    Buffer.from(`\ufeff\n\n${json({ usage: chatUsage })}`),
    finalWith(tokens(30, 7, 60, 10)),
  ],
  [
    'chat stream',
    PATHS.chat,
    sse([...chatStream, '[DONE]']),
    finalWith(tokens(30, 7, 60, 10), { model: 'm' }),
  ],
  [
    'chat stream, CRLF and unterminated',
    PATHS.chat,
    sse(chatStream, '\r\n').subarray(0, -4),
    finalWith(tokens(30, 7, 60, 10)),
  ],
  [
    'comments, a broken event and data over two lines',
    PATHS.chat,
    Buffer.from(
      ': {"wait\n\ndata: {"a":"cut\n\nid: 1\ndata:{"usage":\ndata: {"prompt_tokens":2}}\n\ndata: [DONE]',
    ),
    finalWith(tokens(2, 0)),
  ],
  [
    'reasoning in the total only',
    PATHS.chat,
    json({ usage: { prompt_tokens: 6, completion_tokens: 1, total_tokens: 10 } }),
    finalWith(tokens(6, 4)),
  ],
  [
    'more cached than input',
    PATHS.chat,
    json({ usage: { prompt_tokens: 7, num_cached_tokens: 163 } }),
    finalWith(tokens(0, 0, 163)),
  ],
  [
    'Groq, twice',
    PATHS.chat,
    sse([{ ...delta('', 'stop'), usage: chatUsage, x_groq: { usage: { prompt_tokens: 100 } } }]),
    finalWith(tokens(30, 7, 60, 10)),
  ],
  [
    'chat stream without usage',
    PATHS.chat,
    sse([delta(FORTY_BYTES), delta(FORTY_BYTES, 'stop'), '[DONE]']),
    { usage: undefined, final: false, outputTokensSeen: 20 },
  ],
  [
    'cumulative usage, cut',
    PATHS.chat,
    sse([{ ...delta('a'), usage: chatUsage }]),
    { final: false, outputTokensSeen: 7 },
  ],
  [
    'an error in a chat stream',
    PATHS.chat,
    sse([delta('a'), { error: { message: 'no' } }]),
    { final: false, failed: true },
  ],
  [
    'Responses stream',
    PATHS.responses,
    sse([
      { type: 'response.created', response: { id: 'resp_1', usage: null, error: null } },
      {
        type: 'response.incomplete',
        response: {
          model: 'm',
          usage: { input_tokens: 9, output_tokens: 2, input_tokens_details: { cached_tokens: 4 } },
        },
      },
    ]),
    finalWith(tokens(5, 2, 4), { storedId: 'resp_1', model: 'm' }),
  ],
  [
    'Responses error',
    PATHS.responses,
    sse([{ delta: FORTY_BYTES }, { type: 'error' }]),
    { failed: true, final: false, outputTokensSeen: 10 },
  ],
  [
    'embeddings',
    PATHS.embeddings,
    json({ data: [{ embedding: [0.1] }], usage: { total_tokens: 5 } }),
    finalWith(tokens(5, 0)),
  ],
  [
    'an image',
    PATHS.images,
    json({ usage: { input_tokens: 9, output_tokens: 272 } }),
    finalWith({ ...tokens(9, 272), media: { imageOutput: 272 } }),
  ],
  [
    'Anthropic stream',
    PATHS.messages,
    sse([messageStart, { usage: { output_tokens: 50, input_tokens: null } }]),
    finalWith({ ...tokens(3, 50, 20, 9), cacheWrite1h: 4 }),
  ],
  [
    'Anthropic stream, cut',
    PATHS.messages,
    sse([messageStart, { delta: { text: FORTY_BYTES } }]),
    { usage: tokens(3, 1, 20, 9), final: false, outputTokensSeen: 11 },
  ],
  [
    'Anthropic iterations',
    PATHS.messages,
    json({
      usage: {
        input_tokens: 1,
        iterations: [
          { input_tokens: 1, output_tokens: 2, model: 'm' },
          { input_tokens: 10, output_tokens: 20, model: 'advisor' },
        ],
      },
      model: 'm',
    }),
    finalWith(tokens(11, 22), { otherModels: [{ model: 'advisor', usage: tokens(10, 20) }] }),
  ],
  [
    'Gemini SSE',
    PATHS.geminiStream,
    sse(geminiStream, '\r\n'),
    finalWith(tokens(10, 34, 8), { model: 'm' }),
  ],
  [
    'Gemini array',
    PATHS.geminiStream,
    Buffer.from(JSON.stringify(geminiStream, null, 2)),
    finalWith(tokens(10, 34, 8)),
  ],
  [
    'Gemini bare error',
    PATHS.geminiStream,
    Buffer.from(`${sse([geminiStream[0]])}${JSON.stringify({ error: { code: 503 } }, null, 2)}`),
    { final: false, failed: true },
  ],
  [
    'Gemini Interactions',
    '/v1beta/interactions',
    sse([
      { interaction: { id: 'v1_a', model: 'm' } },
      { delta: { text: 'a' } },
      {
        interaction: {
          usage: {
            total_input_tokens: 10,
            total_cached_tokens: 4,
            total_output_tokens: 2,
            total_thought_tokens: 30,
          },
        },
      },
    ]),
    finalWith(tokens(6, 32, 4), { model: 'm', storedId: 'v1_a' }),
  ],
  [
    'Vertex embeddings',
    '/v1/models/text-embedding-005:predict',
    json({
      predictions: [3, 4].map((token_count) => ({ embeddings: { statistics: { token_count } } })),
    }),
    finalWith(tokens(7, 0)),
  ],
  [
    'Converse stream',
    PATHS.converseStream,
    Buffer.concat([
      awsFrame('contentBlockDelta', { delta: { text: 'a' } }),
      awsFrame('metadata', {
        usage: {
          inputTokens: 1,
          outputTokens: 2,
          cacheReadInputTokens: 3,
          cacheWriteInputTokens: 4,
          cacheDetails: [{ ttl: '1h', inputTokens: 4 }],
        },
      }),
    ]),
    finalWith({ ...tokens(1, 2, 3, 4), cacheWrite1h: 4 }, { model: 'us.amazon.nova-pro-v1:0' }),
  ],
  [
    'Converse exception',
    PATHS.converseStream,
    awsFrame('throttlingException', { message: 'no' }, 'exception'),
    { failed: true, final: false },
  ],
  [
    'Invoke headers',
    PATHS.invoke,
    json({ generation: 'a' }),
    finalWith(tokens(5, 6, 7)),
    {
      'x-amzn-bedrock-input-token-count': '5',
      'x-amzn-bedrock-output-token-count': '6',
      'x-amzn-bedrock-cache-read-input-token-count': '7',
    },
  ],
  [
    'Invoke without headers',
    PATHS.invoke,
    json({ prompt_token_count: 5, generation_token_count: 6 }),
    finalWith(tokens(5, 6)),
  ],
  [
    'Invoke stream',
    PATHS.invokeStream,
    Buffer.concat(
      [
        messageStart,
        { usage: { output_tokens: 133 } },
        { 'amazon-bedrock-invocationMetrics': { inputTokenCount: 3, outputTokenCount: 97 } },
      ].map(invokeChunk),
    ),
    finalWith({ ...tokens(3, 97, 20, 9), cacheWrite1h: 4 }, { model: 'us.amazon.nova-pro-v1:0' }),
  ],
];

const sizes = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 });
const seeded = { seed: 3, numRuns: 50 };

test.each(CASES)('%s, however it is split', (_, path, body, reading, headers = {}) => {
  const whole = meter(path, [body], headers);
  expect(whole).toMatchObject(reading);
  expect(meter(path, split(body, [1]), headers)).toEqual(whole);
  fc.assert(
    fc.property(sizes, (cuts) => {
      expect(meter(path, split(body, cuts), headers)).toEqual(whole);
    }),
    seeded,
  );
});

test('nothing in a completion or a tool call passes for usage', () => {
  const fake = { usage: { input_tokens: 999 }, model: 'fake', error: {} };
  const unit = fc.constantFrom(
    '\\',
    '"',
    '}',
    '\n\ndata: ',
    JSON.stringify(fake),
    'x'.repeat(95),
    '€',
  );
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 20 }), fc.jsonValue(), sizes, (text, value, cuts) => {
      const content = [{ text }, { input: fake, [text]: value }];
      const body = json({ content, usage: { input_tokens: 1 }, [`x${text}`]: [value, fake] });
      expect(meter(PATHS.messages, split(body, cuts))).toEqual({
        ...finalWith(tokens(1, 0)),
        outputTokensSeen: expect.any(Number),
      });
    }),
    { ...seeded, numRuns: 1000 },
  );
});

test('the service tier is the last that the reply names', () => {
  const tierOf = (service_tier: string) => {
    const events = [{ service_tier: 'priority' }, { service_tier, usage: { input_tokens: 1 } }];
    return meter(PATHS.responses, [sse(events.map((response) => ({ response })))]).usage
      .serviceTier;
  };
  expect(tierOf('flex')).toBe('flex');
  expect(tierOf('default')).toBeUndefined();
});

test('events that begin alike read as they do byte by byte', () => {
  const event = fc.record(
    {
      model: fc.constantFrom('a', 'b'),
      usage: fc.constantFrom(null, { prompt_tokens: 1 }, { completion_tokens: 2 }),
      choices: fc.constantFrom([], delta('hello').choices, delta('', 'stop').choices, [
        { filtered: { a: [] }, delta: { tool_calls: [{}, { function: { arguments: 'four' } }] } },
        { delta: { content: [FORTY_BYTES] } },
      ]),
      extra: fc.constant([{ model: 'c' }]),
    },
    { requiredKeys: [] },
  );
  fc.assert(
    fc.property(fc.array(event), (events) => {
      const body = sse(events.flatMap((each) => [each, each, each]));
      expect(meter(PATHS.chat, [body])).toEqual(meter(PATHS.chat, split(body, [1])));
    }),
    { ...seeded, numRuns: 500 },
  );
});

test('a damaged reply never throws, and never gives a count that is not a whole number', () => {
  const damage = fc.array(
    fc.tuple(fc.nat(), fc.constantFrom(...Buffer.from('"\\{}[],:-.e9n\n\0'))),
  );
  fc.assert(
    fc.property(fc.constantFrom(...CASES), damage, sizes, ([, path, body], changes, cuts) => {
      const damaged = Buffer.from(body);
      for (const [at, byte] of changes) damaged[at % body.length] = byte;
      const { usage = tokens(0, 0), outputTokensSeen } = meter(path, split(damaged, cuts));
      const counts = [
        usage.input,
        usage.cachedInput,
        usage.cacheWrite,
        usage.output,
        outputTokensSeen,
      ];
      expect(counts.filter((count) => !Number.isSafeInteger(count) || count < 0)).toEqual([]);
    }),
    { ...seeded, numRuns: 3000 },
  );
});

describe('memory', () => {
  setFlagsFromString('--expose-gc');
  const gc = runInNewContext('gc');
  function held() {
    gc();
    gc();
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  }
  const usage = '"usage":{"prompt_tokens":5}}';

  test.each([
    ['a long stream', PATHS.chat, '', sse([delta('hello')]), `data: {${usage}`],
    ['one long event', PATHS.chat, 'data: {"image":"', 'QUJD', `",${usage}`],
    ['an endless model name', PATHS.chat, '{"model":"', 'name', `",${usage}`],
    ['an endless key', PATHS.chat, '{"', 'name', `":1,${usage}`],
    ['endless nesting', PATHS.chat, 'data: ', '[', `\n\ndata: {${usage}`],
    ['embeddings', PATHS.embeddings, '{"data":[', '0.0123,', `0],${usage}`],
    [
      'AWS frames',
      PATHS.converseStream,
      '',
      awsFrame('a', { delta: { text: 'hello' } }),
      awsFrame('metadata', { usage: { inputTokens: 5 } }),
    ],
  ])('does not grow with 20 MB of %s', (_, path, start, repeated, end) => {
    const piece = Buffer.from(repeated);
    const chunk = Buffer.alloc(piece.length * Math.ceil(65_536 / piece.length), piece);
    const reader = createMeter(post(path), {});
    reader.write(Buffer.from(start));
    const before = held();
    for (let i = 0; i < 320; i++) reader.write(Buffer.from(chunk));
    expect(held() - before).toBeLessThan(2e6);
    reader.write(Buffer.from(end));
    expect(reader.end().usage).toEqual(tokens(5, 0));
  });
});

test('of uploads, only images and audio with a JSON reply are metered', () => {
  const upload = (path: string) => classify('POST', path, 'openai', {});
  const reply = { 'content-type': 'application/json' };
  expect(mayCarryUsage(upload('/v1/audio/transcriptions'), reply)).toBe(true);
  expect(mayCarryUsage(upload('/v1/audio/speech'), { 'content-type': 'audio/mpeg' })).toBe(false);
  expect(mayCarryUsage(upload('/v1/batches'), reply)).toBe(false);
});

test('a realtime session gives the usage of each response', () => {
  const usageIn = (message: Buffer) => repliesIn(message)[0]?.usage;
  const details = {
    cached_tokens: 30,
    audio_tokens: 50,
    cached_tokens_details: { audio_tokens: 20 },
  };
  const usage = {
    input_tokens: 100,
    output_tokens: 9,
    input_token_details: details,
    output_token_details: { audio_tokens: 6 },
  };
  expect(usageIn(json({ type: 'response.created', response: { usage: null } }))).toBeUndefined();
  expect(usageIn(json({ type: 'response.done', response: { usage } }))).toMatchObject({
    ...tokens(70, 9, 30),
    media: { audioInput: 30, cachedAudio: 20, audioOutput: 6 },
  });
  expect(usageIn(json({ usageMetadata: { promptTokenCount: 4, responseTokenCount: 2 } }))).toEqual(
    tokens(4, 2),
  );
});

test.each([
  [1.5, [20]],
  [{ toString: 1, valueOf: 1 }, []],
])('a transcript of %j seconds counts as %j tokens', (seconds, expected) => {
  const type = 'conversation.item.input_audio_transcription.completed';
  const readings = repliesIn(json({ type, usage: { seconds } }));
  expect(readings.map(({ usage }) => usage.input)).toEqual(expected);
});

test('the last event names the model, though one before it named two', () => {
  const word = '{"model":"a","choices":[{"delta":{"content":"Hi"}}]}';
  const twice = word.replace(/}$/, ',"model":"b"}');
  expect(meter(PATHS.chat, [sse([word, word, word, twice, word])]).model).toBe('a');
});
