import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http2 from 'node:http2';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { eventually } from '../support/eventually';
import { chatBody } from '../support/proxy';
import { freePort } from '../support/redis-server';
import { fakeProvider, realProxy, scratchDir, stopLater } from '../support/scene';
import { CHAT, guarded, MB, requestHead } from './guarded';

const BODY = JSON.stringify(chatBody());
const UPGRADE = 'connection: upgrade\r\nupgrade: websocket\r\n';
const OPENING = `GET /openai/v1/realtime?model=m HTTP/1.1\r\nhost: localhost\r\n${UPGRADE}`;

const FRAME = { data: 0, headers: 1, reset: 3, settings: 4, push: 5, window: 8 };
const [END_STREAM, END_HEADERS] = [1, 4];

function frame(type: keyof typeof FRAME, flags: number, stream: number, ...parts: any[]) {
  const payload = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const head = Buffer.from([0, 0, 0, FRAME[type], flags, 0, 0, 0, stream]);
  head.writeUIntBE(payload.length, 0, 3);
  return Buffer.concat([head, payload]);
}

/** HPACK's literal form. */
const fields = (headers: Record<string, string>) =>
  Object.entries(headers)
    .map((pair) => `\0${pair.map((text) => String.fromCharCode(text.length) + text).join('')}`)
    .join('');

/** The status and gRPC status that an HTTP/2 caller gets, once its stream has closed. */
async function overHttp2(url: string, head: object, body: string | Buffer) {
  const session = http2.connect(url);
  const stream = session.request({ ':method': 'POST', ...head }).on('error', () => {});
  const seen = {};
  for (const event of ['response', 'trailers']) stream.on(event, (h) => Object.assign(seen, h));
  await new Promise((resolve) => stream.on('close', resolve).resume().end(body));
  session.destroy();
  return { status: seen[':status'], grpc: seen['grpc-status'], reset: stream.rstCode };
}

describe("a provider's odd HTTP/1.1", () => {
  test('a file name that is not ASCII passes, after a length', async () => {
    const { provider, send, expectNothingLeft } = await guarded();
    const disposition = 'attachment; filename="中é.txt"';
    provider.behaviour = (_, { socket }) =>
      socket.end(
        `HTTP/1.1 200 OK\r\ncontent-length: 2\r\ncontent-disposition: ${disposition}\r\n\r\n{}`,
      );
    const { status, headers, bytes } = await send(BODY);
    const received = Buffer.from(headers['content-disposition'], 'latin1').toString();
    expect([status, bytes, received]).toEqual([200, 2, disposition]);
    await expectNothingLeft();
  });

  test.each([
    ['999 Odd\r\ncontent-length: 0', 502],
    ['204 Empty\r\ncontent-length: 5', 204],
  ])('%j reaches an HTTP/2 caller as %d', async (head, status) => {
    const { provider, proxy, expectNothingLeft } = await guarded();
    provider.behaviour = (_, { socket }) => socket.end(`HTTP/1.1 ${head}\r\n\r\n`);
    expect(await overHttp2(proxy.url, { ':path': CHAT }, BODY)).toMatchObject({ status, reset: 0 });
    await expectNothingLeft();
  });

  test('an upload that is answered early can still be written to its end', async () => {
    const early = net.createServer((socket) => {
      stopLater({ stop: () => socket.destroy() });
      socket.on('error', () => {});
      setTimeout(() => socket.write('HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n'), 200);
    });
    await once(early.listen(0, '127.0.0.1'), 'listening');
    stopLater({ stop: () => early.close() });
    const { connect } = await guarded({ url: `http://127.0.0.1:${(early.address() as any).port}` });
    const caller = await connect();
    caller.write(requestHead(30 * MB, '/openai/v1/files'));
    await new Promise((resolve) => caller.write(Buffer.alloc(30 * MB), resolve));
    expect(String(await once(caller, 'data'))).toMatch(/^HTTP\/1.1 200/);
  });
});

describe("a provider's odd HTTP/2", () => {
  const head = frame('headers', END_HEADERS, 1, fields({ ':status': '200' }));
  const trailers = (more = {}) =>
    frame('headers', END_HEADERS | END_STREAM, 1, fields({ 'grpc-status': '0', ...more }));
  const pushed = fields({ ':method': 'GET', ':path': '/', ':scheme': 'http', ':authority': 'a' });

  test.each([
    ['a trailer about the connection', [head, trailers({ 'http2-settings': 'x' })], '0'],
    [
      'a push that it then resets',
      [
        frame('push', END_HEADERS, 1, [0, 0, 0, 2], pushed),
        frame('headers', END_HEADERS, 2, fields({ ':status': '200' })),
        frame('reset', 0, 2, [0, 0, 0, 2]),
        head,
        trailers(),
      ],
      '0',
    ],
    [
      'headers that cannot be decoded',
      [frame('headers', END_HEADERS, 1, Buffer.alloc(6, 255))],
      '14',
    ],
  ])('%s', async (_, frames, grpc) => {
    const server = net.createServer((socket) => {
      stopLater({ stop: () => socket.destroy() });
      socket.on('error', () => {}).write(frame('settings', 0, 0));
      socket.once('data', () => setTimeout(() => socket.write(Buffer.concat(frames)), 100));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    stopLater({ stop: () => server.close() });
    const url = `http://127.0.0.1:${(server.address() as any).port}`;
    const proxy = await realProxy({ provider: { url } });
    const call = { ':path': '/gemini/a.Service/Call', 'content-type': 'application/grpc' };
    expect(await overHttp2(proxy.url, call, Buffer.alloc(5))).toMatchObject({ grpc });
    await eventually(async () => expect((await proxy.status()).inFlight).toBe(0));
    expect(proxy.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });
});

describe('a request for a WebSocket', () => {
  test('may be answered with a large ordinary reply', async () => {
    const { provider, connect, expectNothingLeft } = await guarded();
    provider.behaviour = (_, response) => response.end(Buffer.alloc(5 * MB));
    const caller = await connect();
    caller.resume().write(`${OPENING}\r\n`);
    await once(caller, 'close');
    expect(caller.bytesRead).toBeGreaterThan(5 * MB);
    await expectNothingLeft();
  });

  test('ends when its caller has closed its half, though the provider does not', async () => {
    const { caller, expectNothingLeft } = await session();
    caller.resume().end();
    await expectNothingLeft();
  });

  async function session(openai = {}) {
    const guard = await guarded(openai);
    const caller = await guard.connect();
    caller.write(`${OPENING}\r\n`);
    const [, upstream] = await once(guard.provider.server, 'upgrade');
    stopLater({ stop: () => upstream.destroy() });
    upstream.on('error', () => {}).write(`HTTP/1.1 101 Switching Protocols\r\n${UPGRADE}\r\n`);
    await once(caller, 'data');
    return { ...guard, caller: caller.pause(), upstream };
  }

  test("gives a caller that keeps talking, and reads late, its provider's last bytes", async () => {
    const { caller, upstream, expectNothingLeft } = await session();
    upstream.resume().end(Buffer.alloc(1000));
    for (let i = 0; i < 15; i++) await sleep(20, caller.write(Buffer.alloc(3000)));
    expect(await buffer(caller)).toHaveLength(1000);
    await expectNothingLeft();
  });

  test.each([
    ['the provider closes its half', 'caller', ({ upstream }) => upstream.end()],
    ['the caller resets', 'caller', ({ caller }) => caller.resetAndDestroy()],
    [
      'a write meets a reset',
      'upstream',
      ({ upstream, caller }) => upstream.resetAndDestroy().on('close', () => caller.write('a')),
    ],
  ])('ends when %s, with bytes from the %s that nobody reads', async (_, writer, end) => {
    const { expectNothingLeft, ...parts } = await session({ timeout: '2s' });
    parts[writer].write(Buffer.alloc(20 * MB, 0x7f));
    await sleep(700);
    end(parts);
    await expectNothingLeft();
  });

  test('is an ordinary call if it has a body', async () => {
    const { send, expectNothingLeft } = await guarded();
    expect((await send(BODY, { connection: 'upgrade', upgrade: 'websocket' })).status).toBe(200);
    await expectNothingLeft();
  });
});

test('an intercepted HTTP/2 caller that stops reading, and then leaves, ends its call', async () => {
  const provider = await fakeProvider((_, response) => response.write(Buffer.alloc(40 * MB)));
  const [dir, port] = [scratchDir(), await freePort()];
  const args = ['--intercept', 'api.test', '--intercept-port', `${port}`];
  const proxy = await realProxy({
    provider,
    args: [...args, '--certificate-dir', dir, '--trust-dir', dir],
  });
  const wire = net.connect(port, '127.0.0.1').on('error', () => {});
  const ca = readFileSync(`${dir}/ca.crt`);
  const caller = tls.connect({ socket: wire, servername: 'api.test', ca, ALPNProtocols: ['h2'] });
  await once(
    caller.on('error', () => {}),
    'secureConnect',
  );
  const request = {
    ':method': 'GET',
    ':path': '/v1/models',
    ':scheme': 'https',
    ':authority': '127.0.0.1',
  };
  const wide = [127, 0, 0, 0];
  caller.pause().write('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n');
  caller.write(frame('settings', 0, 0, [0, 4], wide));
  caller.write(frame('window', 0, 0, wide));
  caller.write(frame('headers', END_HEADERS | END_STREAM, 1, fields(request)));
  await sleep(6000);
  expect((await proxy.status()).inFlight).toBe(1);
  caller.destroy();
  wire.destroy();
  await eventually(async () => expect((await proxy.status()).inFlight).toBe(0), 30_000);
});
