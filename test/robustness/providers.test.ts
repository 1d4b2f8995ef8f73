import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { eventually } from '../support/eventually';
import { chatBody } from '../support/proxy';
import { memoryOf } from '../support/resources';
import { bomb, compressed, ENCODINGS } from './bombs';
import { CHAT, exceptForSmall, guarded, MB, requestHead } from './guarded';

const PLAIN = JSON.stringify(chatBody());
const STREAM = JSON.stringify(chatBody({ stream: true }));

const pouring = (first: string, piece: Buffer, pieces: number, status = 200) =>
  exceptForSmall(async (_, response) => {
    const closed = once(response, 'close');
    response.writeHead(status, { 'content-type': 'text/event-stream' }).write(first);
    for (let i = 0; i < pieces && !response.destroyed; i++) {
      if (!response.write(piece)) await Promise.race([once(response, 'drain'), closed]);
    }
    response.end();
  });

test.each([
  ['a line that never ends', 'data: {"usage":"', Buffer.alloc(MB, 'x')],
  ['brackets that never close', 'data: ', Buffer.alloc(MB, '[')],
  [
    'events that never end',
    '',
    Buffer.alloc(MB, 'data: {"choices":[{"delta":{"content":"a"}}]}\n\n'),
  ],
  ['binary frames that lie', '\0\xff', Buffer.alloc(MB, 1)],
])('150 MB of %s pass through, and are charged an estimate', async (_, first, piece) => {
  const { provider, proxy, send, small, expectNothingLeft } = await guarded();
  provider.behaviour = pouring(first, piece, 150);
  const reply = send(STREAM);
  expect(await small()).toBe(200);
  expect((await reply).bytes).toBe(150 * MB + Buffer.byteLength(first));
  expect(memoryOf(proxy.child.pid, 'VmHWM')).toBeLessThan(150);
  expect(await proxy.metric('ai_api_estimated_requests_total')).toBe(1);
  await expectNothingLeft();
});

test('an error reply that never ends is a 502', async () => {
  const { provider, send, expectNothingLeft } = await guarded();
  provider.behaviour = pouring('{', Buffer.alloc(MB, ' '), Infinity, 500);
  expect((await send(STREAM)).status).toBe(502);
  await expectNothingLeft();
});

test.each([
  ['a reply', 200, {}, 200],
  ['an error', 500, {}, 502],
  ['a stream that must be decoded', 200, { stream: true }, 200],
])('a compression bomb in %s does no harm', async (_, status, extra, expected) => {
  const { provider, send, expectNothingLeft } = await guarded();
  const body = Buffer.concat(Array(60).fill(gzipSync(Buffer.alloc(10 * MB, ' '))));
  provider.behaviour = (_, response) =>
    response.writeHead(status, { 'content-encoding': 'gzip' }).end(body);
  expect((await send(JSON.stringify(chatBody(extra)))).status).toBe(expected);
  await expectNothingLeft();
});

const statusesOf = async (calls: number, send) =>
  new Set(await Promise.all(Array.from({ length: calls }, async () => (await send(PLAIN)).status)));

test.each(ENCODINGS)('many bombs in %s do no harm, and later replies count', async (encoding) => {
  const { provider, proxy, send, expectNothingLeft } = await guarded({ retry: { attempts: 1 } });
  const answerWith = (status: number, body: Buffer) =>
    (provider.behaviour = (_, response) =>
      response.writeHead(status, { 'content-encoding': encoding }).end(body));
  answerWith(200, bomb(encoding));
  expect(await statusesOf(25, send)).toEqual(new Set([200]));
  answerWith(400, bomb(encoding));
  for (const status of await statusesOf(100, send)) expect([400, 502]).toContain(status);

  const before = await proxy.metric('ai_api_tokens_total');
  answerWith(200, compressed(encoding, '{"usage":{"prompt_tokens":7}}'));
  await send(PLAIN);
  await eventually(async () => expect(await proxy.metric('ai_api_tokens_total')).toBe(before + 7));
  await expectNothingLeft();
});

test('twenty large replies that come faster than they are decoded are not piled up', async () => {
  const { provider, send, expectNothingLeft } = await guarded();
  // The bomb keeps the decoder busy, while bytes that do not shrink arrive behind it.
  const body = Buffer.concat([bomb('gzip'), gzipSync(Buffer.alloc(30 * MB, ' '), { level: 0 })]);
  provider.behaviour = (_, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(body);
  expect(await statusesOf(20, send)).toEqual(new Set([200]));
  await expectNothingLeft();
});

test('a hundred large errors at once share their memory, and give it back', async () => {
  const { provider, send, expectNothingLeft } = await guarded({ retry: { attempts: 1 } });
  const body = Buffer.alloc(3.5 * MB, 'a');
  provider.behaviour = (_, response) =>
    response.writeHead(400).write(body, () => setTimeout(() => response.end(), 1000));
  const answers = async (length: number) => {
    const replies = await Promise.all(Array.from({ length }, () => send(PLAIN)));
    return new Set(
      replies.map(({ status, bytes }) => `${status} ${bytes === body.length ? 'whole' : 'short'}`),
    );
  };
  expect(await answers(100)).toEqual(new Set(['400 whole', '400 short']));
  expect(await answers(4)).toEqual(new Set(['400 whole']));
  await expectNothingLeft();
});

test('a caller may leave a compressed stream that has all arrived', async () => {
  const { provider, connect, expectNothingLeft } = await guarded();
  const events = gzipSync('data: {}\n\n'.repeat(3 * MB));
  provider.behaviour = (_, response) =>
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(events);
  const socket = await connect();
  socket.write(requestHead(STREAM.length) + STREAM);
  await once(socket, 'readable');
  await sleep(1500);
  socket.destroy();
  await expectNothingLeft();
});

test('a slow caller gets all of a reply whose provider has long hung up', async () => {
  const { provider, connect, expectNothingLeft } = await guarded();
  provider.behaviour = (_, { socket }) =>
    socket.end(`HTTP/1.1 200 OK\r\n\r\n${'x'.repeat(20 * MB)}.`);
  const socket = await connect();
  socket.write(requestHead(STREAM.length, CHAT) + STREAM);
  await eventually(() => expect(provider.calls).toHaveLength(1));
  let tail = '';
  for await (const chunk of socket) {
    tail = (tail + chunk.subarray(-20)).slice(-20);
    if (tail.endsWith('\r\n0\r\n\r\n')) break;
  }
  expect(tail).toContain('.\r\n0\r\n');
  await expectNothingLeft();
});

test('replies that are mangled, or reset at any byte, leave nothing behind', async () => {
  const { provider, send, expectNothingLeft } = await guarded({ timeout: '1s' });
  const events = 'data: {"choices":[],"usage":{"prompt_tokens":1}}\n\ndata: [DONE]\n\n';
  const zipped = gzipSync(events).toString('latin1');
  const replies = [
    `HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n${events.length.toString(16)}\r\n${events}\r\n0\r\n\r\n`,
    `HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: ${zipped.length}\r\n\r\n${zipped}`,
    `HTTP/1.1 500 No\r\ncontent-encoding: gzip\r\ncontent-length: ${zipped.length}\r\n\r\n${zipped}`,
    'HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 400 No\r\nretry-after: 1\r\ncontent-length: 2\r\n\r\n{}',
    'HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\n',
    'HTTP/1.1 204 Nothing\r\nx-ratelimit-limit-tokens: 1\r\nconstructor: 1\r\n__proto__: 2\r\n\r\n',
  ];
  const mishap = fc.record({
    reply: fc.constantFrom(...replies),
    changes: fc.array(fc.tuple(fc.nat(150), fc.nat(255)), { maxLength: 2 }),
    cutAt: fc.nat(250),
    ending: fc.constantFrom('resetAndDestroy', 'end'),
  });
  const runs = Number(process.env.FUZZ_RUNS ?? 600);
  const mishaps = fc.sample(mishap, { seed: 9, numRuns: runs });
  provider.behaviour = (_, { socket }) => {
    const { reply, changes, cutAt, ending } = mishaps.pop();
    const bytes = Buffer.from(reply, 'latin1');
    for (const [at, byte] of changes) bytes[at] = byte;
    socket.write(bytes.subarray(0, cutAt), () => socket[ending]());
  };
  const outcomes = new Set();
  for (let i = 0; i < runs; i++) {
    const body = i % 2 ? STREAM : JSON.stringify(chatBody());
    outcomes.add(
      await send(body).then(
        ({ status }) => status,
        () => 'cut',
      ),
    );
  }
  expect([...outcomes]).toEqual(expect.arrayContaining([200, 204, 400, 500, 502, 'cut']));
  await expectNothingLeft();
});

test('a reply that fills the buffer just as its connection closes is whole', async () => {
  const { provider, proxy, send, expectNothingLeft } = await guarded();
  for (let kilobytes = 128; kilobytes <= 192; kilobytes += 8) {
    const bytes = kilobytes * 1024;
    provider.behaviour = async (_, { socket }) => {
      // Stopped, it finds the reply and the end of the connection in one turn.
      proxy.child.kill('SIGSTOP');
      await sleep(10);
      socket.end(`HTTP/1.1 400 Bad\r\ncontent-length: ${bytes}\r\n\r\n${'x'.repeat(bytes)}`);
      await sleep(10);
      proxy.child.kill('SIGCONT');
    };
    expect(await send(JSON.stringify(chatBody()))).toMatchObject({ status: 400, bytes });
  }
  await expectNothingLeft();
});
