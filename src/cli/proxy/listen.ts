import { once } from 'node:events';
import type { Server } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';

/** Starts a server and returns its URL. `portFlag` is what the user can change if that fails. */
export async function listen(
  server: Server,
  host: string,
  port: number,
  portFlag: string,
): Promise<string> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const why = code === 'EADDRINUSE' ? `it is in use. Choose another with ${portFlag}` : message;
    throw new Error(`Cannot listen on ${host}, port ${port}: ${why}.`, { cause });
  }
  return `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
}
