import type { Http2Session, Http2Stream } from 'node:http2';
import type { Socket } from 'node:net';

const CHECK_MS = 5000;
/** Node ends a session that has ten unanswered, and a busy peer answers none. */
const MOST_UNANSWERED = 5;

/** Node's HTTP/2 writes past the socket's own stream, so only its handle knows these. */
interface Handle {
  readonly writeQueueSize: number;
  /** An error's number once the connection has been reset. */
  getpeername(address: object): number;
}

/**
 * After a peer's protocol error, Node stops reading and writing a session and says nothing: its
 * calls would wait for ever. A probe that is never written gives that away. The probe is an empty
 * SETTINGS frame, since gRPC servers punish frequent pings.
 */
export class WatchedSession<Session extends Http2Session> {
  streams = 0;
  private unanswered = 0;
  private writtenAtProbe?: number;

  constructor(
    readonly session: Session,
    private readonly socket: Socket,
  ) {
    const timer = setInterval(() => this.check(), CHECK_MS).unref();
    session.on('close', () => clearInterval(timer));
  }

  /** It is probed while this stream is open. */
  follow(stream: Http2Stream): void {
    this.streams++;
    stream.on('close', () => this.streams--);
  }

  private check(): void {
    const { session, socket } = this;
    const handle = (socket as { _handle?: Handle })._handle;
    const isStuck = socket.bytesWritten === this.writtenAtProbe && !handle?.writeQueueSize;
    if (isStuck || handle?.getpeername({})) {
      session.destroy();
      return void socket.destroy();
    }
    this.writtenAtProbe = undefined;
    if (this.streams === 0 || session.destroyed || this.unanswered === MOST_UNANSWERED) return;
    this.writtenAtProbe = socket.bytesWritten;
    this.unanswered++;
    session.settings({}, () => this.unanswered--);
  }
}
