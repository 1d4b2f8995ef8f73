import type { ClientHttp2Session } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import Pool from 'undici/lib/dispatcher/pool';
import { connect, type Network } from './connect';
import { WatchedSession } from './watched-session';

export type ProviderSession = WatchedSession<ClientHttp2Session>;

// Below the times after which servers drop an idle connection, since a call sent at that moment is
// lost: a minute for hosted APIs, 5 s for the servers that people run themselves.
const IDLE_MS = { 'https:': 30_000, 'http:': 4_000 };

/** A provider's server, and the connections to it. */
export class Origin {
  /** As in a `Host` header. */
  readonly host: string;
  readonly hostname: string;
  /** The path in the provider's `url`, or empty. */
  readonly pathPrefix: string;
  readonly secure: boolean;
  private connections?: Pool;
  private readonly url: URL;
  private readonly idleMs: number;
  private session?: Promise<ProviderSession | undefined>;

  constructor(
    readonly address: string,
    private readonly network: Network,
  ) {
    this.url = new URL(address);
    this.host = this.url.host;
    this.hostname = this.url.hostname;
    this.pathPrefix = this.url.pathname.replace(/\/$/, '');
    this.secure = this.url.protocol === 'https:';
    this.idleMs = IDLE_MS[this.secure ? 'https:' : 'http:'];
  }

  /** The HTTP/1.1 connections. */
  get pool(): Pool {
    return (this.connections ??= new Pool(this.url.origin, {
      connect: (_, done) =>
        void connect(this.url, this.network, ['http/1.1']).then(
          (socket) => done(null, socket),
          (error: Error) => done(error, null),
        ),
      keepAliveTimeout: this.idleMs,
      keepAliveMaxTimeout: this.idleMs,
      maxHeaderSize: 64 * 1024,
      // An exchange watches for silence itself, to the millisecond.
      headersTimeout: 0,
      bodyTimeout: 0,
    }));
  }

  /** The shared HTTP/2 session, or nothing if the server does not offer HTTP/2. */
  http2(): Promise<ProviderSession | undefined> {
    if (this.session) return this.session;
    const forget = (): void => {
      if (this.session === opening) this.session = undefined;
    };
    const opening = this.openSession(forget);
    opening.catch(forget);
    return (this.session = opening);
  }

  private async openSession(forget: () => void): Promise<ProviderSession | undefined> {
    const http2 = await import('node:http2');
    const socket = await connect(this.url, this.network, ['h2', 'http/1.1']);
    if (this.secure && (socket as TLSSocket).alpnProtocol !== 'h2') {
      socket.destroy();
      return undefined;
    }
    const session = http2.connect(this.url.origin, {
      createConnection: () => socket,
      settings: { enablePush: false },
    });
    // A push may cross that setting on the way, and its errors would end the process.
    session.on('stream', (pushed) => pushed.on('error', () => {}).destroy());
    session.on('error', forget).on('goaway', forget).on('close', forget);
    session.setTimeout(this.idleMs, () => {
      forget();
      // Streams that are still open may finish.
      session.close();
    });
    return new WatchedSession(session, socket);
  }
}
