import { once } from 'node:events';
import http from 'node:http';
import { buffer } from 'node:stream/consumers';
import { answerAsProvider } from '../../src/cli/demo/fake-provider';

export interface SeenCall {
  method: string;
  url: string;
  headers: http.IncomingHttpHeaders;
  rawHeaders: string[];
  body: Buffer;
  /** The body, if it is JSON. */
  json: any;
  /** Resolves when the reply has ended or the proxy has hung up. */
  closed: Promise<unknown>;
}

export type Behaviour = (call: SeenCall, response: http.ServerResponse) => unknown;

/** Answers like a real provider, with 10 input and 20 output tokens unless told otherwise. */
export const answering =
  (answer = {}): Behaviour =>
  (call, response) =>
    answerAsProvider(call.url, call.json ?? {}, response, {
      words: ['Hello', ' there'],
      inputTokens: 10,
      outputTokens: 20,
      ...answer,
    });

export const failing =
  (status: number, headers = {}, error: object = { message: `fake ${status}` }): Behaviour =>
  (_, response) =>
    response
      .writeHead(status, { 'content-type': 'application/json', ...headers })
      .end(JSON.stringify({ error }));

export const hanging: Behaviour = () => {};

function parsed(body: Buffer) {
  try {
    return JSON.parse(body.toString());
  } catch {
    return undefined;
  }
}

/** A fake provider on loopback. Set `behaviour` to change how it answers; `calls` holds what it saw. */
export async function startProvider(behaviour = answering(), server: any = http.createServer()) {
  server.keepAliveTimeout = 60_000;
  const sockets = new Set<any>();
  server.on('connection', (socket) =>
    sockets.add(socket.on('close', () => sockets.delete(socket))),
  );
  server.on('request', async (request, response) => {
    const { method, url, headers, rawHeaders } = request;
    const closed = new Promise((resolve) => response.on('close', resolve));
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const call = { method, url, headers, rawHeaders, body, json: parsed(body), closed };
    provider.calls.push(call);
    await provider.behaviour(call, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const provider = {
    server,
    port,
    url: `http://127.0.0.1:${port}`,
    behaviour,
    calls: [] as SeenCall[],
    async stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return provider;
}

export type FakeProvider = Awaited<ReturnType<typeof startProvider>>;
