import { connect } from 'node:net';
import { text } from 'node:stream/consumers';

/** Runs commands as they would be typed: Redis splits such a line as redis-cli does. */
export async function typeIn({ port }: { port: number }, ...lines: (string | undefined)[]) {
  const socket = connect(port, '127.0.0.1');
  socket.write([...lines.filter(Boolean), 'QUIT', ''].join('\r\n'));
  const replies = await text(socket);
  if (/^-/m.test(replies)) throw new Error(replies);
}
