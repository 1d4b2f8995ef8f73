import { request, type IncomingHttpHeaders, type RequestOptions, type Server } from 'node:http';
import { text } from 'node:stream/consumers';
import { listen } from '../controller/support';
import { startRedis } from '../support/redis-server';

const stops: (() => unknown)[] = [];

/** Something that many inputs use: made for the first, and kept until `stopServers`. */
export function shared<T>(start: () => Promise<T>, stop: (started: T) => unknown) {
  let starting: Promise<T> | undefined;
  return () =>
    (starting ??= start().then((started) => {
      stops.push(() => stop(started));
      return started;
    }));
}

export async function stopServers() {
  for (const stop of stops.splice(0).reverse()) await stop();
}

/** Gives the port of a server on loopback. */
export function served(create: () => Server) {
  const started = shared(
    async () => {
      const server = create();
      return { server, port: await listen(server) };
    },
    ({ server }) => server.close().closeAllConnections(),
  );
  return async () => (await started()).port;
}

export const redisServer = shared(startRedis, (server) => server.stop());

/** Unlike `fetch`, it sends a path as it is written. */
export const ask = (port: number, options: RequestOptions, sent?: Buffer) =>
  new Promise<{ status: number; headers: IncomingHttpHeaders; body: string }>((resolve, reject) =>
    request({ ...options, host: '127.0.0.1', port }, (reply) => {
      const { statusCode, headers } = reply;
      text(reply).then((body) => resolve({ status: statusCode!, headers, body }), reject);
    })
      .on('error', reject)
      .end(sent),
  );
