import { once } from 'node:events';
import { GoogleGenAI } from '@google/genai';
import OpenAI from 'openai';
import { ResponsesWS } from 'openai/resources/responses/ws';
import { WebSocket, WebSocketServer } from 'ws';
import { eventually } from '../support/eventually';
import { memoryOf } from '../support/resources';
import { scene } from '../support/scene';

const MODELS = { cheap: { price: 1 }, dear: { price: 100 } };
const BAN = { name: 'ban', match: { model: 'dear' }, deny: true };
const ALLOW_LIST = { name: 'ban', except: { model: 'cheap' }, deny: true };

/** A provider that answers each message with 1,000 output tokens, as Responses or Gemini Live would. */
async function sessions(limits: object[], inputTokens = 0) {
  const { provider, proxy } = await scene({ limits, models: MODELS });
  const asked: string[] = [];
  new WebSocketServer({ server: provider.server }).on('connection', (socket) =>
    socket.on('message', (data) => {
      const { model, setup } = JSON.parse(String(data));
      asked.push(setup?.model ?? model);
      const usage = { input_tokens: inputTokens, output_tokens: 1000 };
      const reply = setup
        ? { setupComplete: {}, usageMetadata: { responseTokenCount: 1000 } }
        : { type: 'response.completed', response: { model, usage } };
      socket.send(JSON.stringify(reply));
    }),
  );

  /** `ask` gives the reply's type, or why the session was closed. */
  async function open() {
    const socket = new WebSocket(`${proxy.url.replace('http', 'ws')}/openai/v1/responses`);
    await once(socket, 'open');
    const closed = once(socket, 'close').then(([, reason]) => String(reason));
    const ask = (model?: string, input = 'Hello') => {
      socket.send(JSON.stringify({ type: 'response.create', input, model }));
      const reply = once(socket, 'message').then(([data]) => JSON.parse(data).type);
      return Promise.race([reply, closed]);
    };
    return { ask, close: () => socket.close() };
  }
  const expectSpent = (dollars: number, labels = {}) =>
    eventually(async () => {
      expect((await proxy.status()).inFlight).toBe(0);
      expect(await proxy.metric('ai_api_cost_dollars_total', labels)).toBeCloseTo(dollars, 9);
    });
  return { proxy, asked, open, expectSpent };
}

const DONE = 'response.completed';
const DENIED = 'tokenweir: denied: ban';

test.each([BAN, ALLOW_LIST])('no message reaches a denied model, under %j', async (limit) => {
  const { proxy, asked, open, expectSpent } = await sessions([limit]);
  expect(await (await open()).ask('dear')).toBe(DENIED);
  const { ask } = await open();
  expect([await ask('cheap'), await ask('dear')]).toEqual([DONE, DENIED]);

  expect(asked).toEqual(['cheap']);
  await expectSpent(0.001);
  expect(await proxy.metric('rate_limit_rejections_total', { reason: 'denied' })).toBe(2);
  expect(await proxy.metric('ai_api_requests_total', { status: 'rate_limited' })).toBe(1);
});

test('a first message with no model is refused by an allow-list', async () => {
  const { asked, open } = await sessions([ALLOW_LIST]);
  expect([await (await open()).ask(), asked]).toEqual([DENIED, []]);
});

test("a session counts once, under its first model's limits", async () => {
  const limits = [
    { name: 'all', requests: '3/day' },
    { name: 'one', match: { model: 'dear' }, requests: '1/day' },
  ];
  const { open } = await sessions(limits);
  const { ask } = await open();
  expect([await ask('dear'), await ask('dear')]).toEqual([DONE, DONE]);
  expect(await (await open()).ask('dear')).toBe('tokenweir: requests: one');
  expect(await (await open()).ask('cheap')).toBe(DONE);
});

test('each reply has the price of its own model', async () => {
  const { open, expectSpent } = await sessions([]);
  const { ask, close } = await open();
  for (const model of ['cheap', 'dear', 'cheap']) await ask(model);
  close();
  await expectSpent(0.102);
});

test('many short inputs are not priced as one long one', async () => {
  const { open, expectSpent } = await sessions([], 150_000);
  const { ask, close } = await open();
  for (let turn = 0; turn < 2; turn++) await ask('gemini-2.5-pro');
  close();
  // Up to 200,000 input tokens, it costs $1.25 a million in and $10 out.
  await expectSpent(2 * (0.15 * 1.25 + 0.001 * 10));
});

test('a session that asks for nothing costs nothing', async () => {
  const { proxy, open, expectSpent } = await sessions([]);
  (await open()).close();
  await eventually(async () => expect(await proxy.metric('ai_api_requests_total')).toBe(1));
  await expectSpent(0);
});

test('large messages are read without being held', async () => {
  const { proxy, open } = await sessions([BAN]);
  const before = memoryOf(proxy.child.pid, 'VmHWM');
  const ask = async () => (await open()).ask('dear', 'a'.repeat(30 * 2 ** 20));
  expect(await Promise.all(Array.from({ length: 8 }, ask))).toEqual(Array(8).fill(DENIED));
  expect(memoryOf(proxy.child.pid, 'VmHWM') - before).toBeLessThan(120);
});

test("OpenAI's SDK is served an allowed model", async () => {
  const { proxy, expectSpent } = await sessions([ALLOW_LIST]);
  const session = new ResponsesWS(new OpenAI({ baseURL: `${proxy.url}/openai/v1`, apiKey: 'k' }));
  session.send({ type: 'response.create', model: 'cheap', input: 'Hello' });
  await new Promise((resolve) => session.once('response.completed', resolve));
  session.close();
  await expectSpent(0.001, { model: 'cheap' });
});

test("Gemini Live's model is read from its setup", async () => {
  const { proxy, asked, expectSpent } = await sessions([ALLOW_LIST]);
  const httpOptions = { baseUrl: `${proxy.url}/gemini` };
  const { live } = new GoogleGenAI({ apiKey: 'k', vertexai: false, httpOptions });
  const reason = await new Promise((resolve) => {
    const callbacks = { onmessage() {}, onclose: (event) => resolve(event.reason) };
    live.connect({ model: 'dear', callbacks }).catch(() => {});
  });
  expect(reason).toBe(DENIED);

  let onmessage;
  const answered = new Promise((resolve) => (onmessage = resolve));
  const session = await live.connect({ model: 'cheap', callbacks: { onmessage } });
  await answered;
  session.close();
  expect(asked).toEqual(['models/cheap']);
  await expectSpent(0.001, { model: 'cheap' });
});
