import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { eventually } from '../support/eventually';
import type { Behaviour } from '../support/provider';
import type { TestProxy } from '../support/proxy';

/** Answers with these pieces, each as a chunk of its own. */
export const replying =
  (pieces: Buffer[], headers = {}, status = 200): Behaviour =>
  async (_, response) => {
    response.writeHead(status, headers);
    for (const piece of pieces) {
      response.write(piece);
      await nextTurn();
    }
    response.end();
  };

/**
 * Makes one call through a proxy that logs calls. Unlike `fetch`, it leaves the path and the
 * reply's bytes as they are. `logged` is the call's line in the log.
 */
export async function exchange(
  proxy: TestProxy,
  path: string,
  body: Buffer | string,
  headers = {},
  method = 'POST',
) {
  const lines = () => proxy.logs.filter((line) => line.msg === 'call');
  const earlier = lines().length;
  const response = await new Promise<any>((resolve, reject) => {
    request(proxy.url, { method, path, headers }, resolve).on('error', reject).end(body);
  });
  const bytes = await buffer(response);
  const logged = await eventually(() => {
    if (lines().length === earlier) throw new Error('The call was not logged.');
    return lines()[earlier];
  });
  return { status: response.statusCode, headers: response.headers, bytes, logged };
}
