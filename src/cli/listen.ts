import { once } from 'node:events';
import { isIPv6, type AddressInfo, type Server } from 'node:net';

/**
 * Starts a server and returns its port. Without a host it takes every address.
 * `portFlag` is what the user can change if that fails.
 */
export async function listen(
  server: Server,
  host: string | undefined,
  port: number,
  portFlag = '--port',
): Promise<number> {
  try {
    // Callers open their connections in bursts, as all sidecars do after the controller restarts.
    await once(server.listen({ host, port, backlog: 4096 }), 'listening');
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const why = code === 'EADDRINUSE' ? `it is in use. Choose another with ${portFlag}` : message;
    throw new Error(`Cannot listen on ${host ? `${host}, ` : ''}port ${port}: ${why}.`, { cause });
  }
  return (server.address() as AddressInfo).port;
}

export const urlOf = (host: string, port: number): string =>
  `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
