import { createServer, type Http2Server, type ServerHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';
import { PARSED_HEADER_BYTES, PARSED_HEADER_FIELDS } from './bad-http';
import type { Inbound, Outbound } from './call';

const CHECK_MS = 5000;
const FIRST_STREAM_MS = 10_000;

const hasBacklog = (socket: Socket): boolean =>
  Boolean((socket as { _handle?: { writeQueueSize: number } })._handle?.writeQueueSize);

/**
 * After a caller's protocol error Node stops reading and writing, and says nothing: its calls would
 * wait for ever. A ping that is never written gives that away. Callers need not answer it.
 */
function watch(session: ServerHttp2Session, socket: Socket, idleMs: number): void {
  let streams = 0;
  let idleLeftMs = FIRST_STREAM_MS;
  let writtenAtPing: number | undefined;
  const timer = setInterval(() => {
    const isStuck = socket.bytesWritten === writtenAtPing && !hasBacklog(socket);
    if (isStuck || (streams === 0 && (idleLeftMs -= CHECK_MS) <= 0)) return session.destroy();
    const written = socket.bytesWritten;
    const isPinged = streams > 0 && !session.destroyed && session.ping(() => {});
    writtenAtPing = isPinged ? written : undefined;
  }, CHECK_MS).unref();
  session.on('close', () => clearInterval(timer));
  session.on('stream', (stream) => {
    streams++;
    idleLeftMs = idleMs;
    stream.on('close', () => streams--);
  });
}

/** Serves the connections of a listener that speak HTTP/2. */
export class Http2Sessions {
  readonly open = new Set<ServerHttp2Session>();
  private readonly server: Http2Server;

  constructor(
    handler: (request: Inbound, response: Outbound) => void,
    private readonly idleMs: number,
  ) {
    const options = {
      maxSessionMemory: 64,
      maxHeaderListPairs: PARSED_HEADER_FIELDS,
      settings: { maxHeaderListSize: PARSED_HEADER_BYTES },
    };
    this.server = createServer(options, handler);
  }

  serve(socket: Socket): void {
    // An HTTP/1.1 server's sockets stay half open, which a session would not notice.
    socket.allowHalfOpen = false;
    // The server makes the session before `emit` returns.
    this.server.once('session', (session) => {
      this.open.add(session);
      session.on('close', () => this.open.delete(session));
      watch(session, socket, this.idleMs);
    });
    this.server.emit('connection', socket);
  }
}
