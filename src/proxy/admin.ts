import { createServer, type IncomingMessage, type Server } from 'node:http';
import { isLoopback } from '../upstream/connect';
import { hostNameOf } from './credentials';

export interface AdminReply {
  readonly status?: number;
  readonly type?: string;
  readonly body: string;
}

export interface AdminPage {
  /** It names no user, so it answers on any address. */
  readonly open?: boolean;
  readonly answer: (query: URLSearchParams) => AdminReply | Promise<AdminReply>;
}

export const json = (value: unknown): AdminReply => ({
  type: 'application/json',
  body: `${JSON.stringify(value)}\n`,
});

/** The `Host` check keeps out a web page whose own name was rebound to loopback. */
const isLocal = ({ socket, headers }: IncomingMessage): boolean =>
  isLoopback(socket.remoteAddress ?? '') && isLoopback(hostNameOf(headers.host));

async function answer(
  pages: ReadonlyMap<string, AdminPage>,
  request: IncomingMessage,
): Promise<AdminReply> {
  const [path, query] = request.url!.split('?', 2);
  const page = pages.get(path!);
  if (!page) return { status: 404, body: `Try ${[...pages.keys()].join(', ')}.\n` };
  if (!page.open && !isLocal(request)) {
    return { status: 403, body: 'This page answers on loopback only.\n' };
  }
  try {
    return await page.answer(new URLSearchParams(query));
  } catch (error) {
    return { status: 503, body: `${(error as Error).message}\n` };
  }
}

/** The server for metrics, probes and status. */
export function createAdminServer(pages: Readonly<Record<string, AdminPage>>): Server {
  const byPath = new Map(Object.entries(pages));
  return createServer(async (request, response) => {
    const {
      status = 200,
      type = 'text/plain; charset=utf-8',
      body,
    } = await answer(byPath, request);
    response.writeHead(status, {
      'content-type': type,
      'cache-control': 'no-store',
      'x-content-type-options': 'nosniff',
    });
    response.end(body);
  });
}
