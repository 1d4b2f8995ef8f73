import { request as http1Request, type IncomingMessage } from 'node:http';
import type { ClientHttp2Session, Http2Stream, OutgoingHttpHeaders } from 'node:http2';
import type { Duplex, Readable, Writable } from 'node:stream';
import type { HeaderMap } from '../apis/types';
import type { Origin } from './origin';

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  /** Names and values in turn, without `Host`. */
  readonly headers: string[];
  readonly body: Buffer | Readable;
  /** Use HTTP/2 if the server offers it. */
  readonly http2: boolean;
}

export interface Reply {
  readonly status: number;
  readonly headers: HeaderMap;
  /** Names and values in turn. */
  readonly rawHeaders: readonly string[];
  /** Closes without `end` if the reply is cut. */
  readonly body: Readable;
  /** The connection, after a 101. */
  readonly socket?: Duplex;
}

/** One request to a provider and its reply, ended if the provider stays silent for too long. */
export class Exchange {
  /** Rejects if no reply begins. */
  readonly reply: Promise<Reply>;
  /** The request has been written to a connection, so the provider may bill it. */
  sent = false;
  timedOut = false;
  trailers?: HeaderMap;
  private resolve!: (reply: Reply) => void;
  private reject!: (error: Error) => void;
  private request?: Writable;
  private body?: Readable;
  private aborted = false;
  private readonly silence: NodeJS.Timeout;

  constructor(
    private readonly origin: Origin,
    private outgoing: Outgoing | undefined,
    timeoutMs: number,
  ) {
    this.reply = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    this.silence = setTimeout(() => this.onSilence(), timeoutMs);
    if (!outgoing?.http2) this.send(undefined);
    else origin.http2().then((session) => this.send(session), this.reject);
  }

  /** An HTTP/2 stream that is reset still emits `end`. */
  get wasReset(): boolean {
    return Boolean((this.body as Partial<Http2Stream> | undefined)?.rstCode);
  }

  /** Restarts the time allowed for silence. */
  heard(): void {
    this.silence.refresh();
  }

  /** Stops watching for silence. */
  release(): void {
    clearTimeout(this.silence);
  }

  abort(): void {
    this.aborted = true;
    this.release();
    const error = new Error('the call was ended');
    this.reject(error);
    this.request?.destroy(error);
  }

  private onSilence(): void {
    // A reply that we paused for a slow caller is not the provider's silence.
    if (this.body?.readableFlowing === false && this.body.readableLength > 0) return this.heard();
    this.timedOut = true;
    this.abort();
  }

  private send(session: ClientHttp2Session | undefined): void {
    const outgoing = this.outgoing!;
    // A long reply should not keep a large request in memory.
    this.outgoing = undefined;
    if (this.aborted) return;
    try {
      this.request = session ? this.openHttp2(session, outgoing) : this.openHttp1(outgoing);
    } catch (error) {
      return this.reject(error as Error);
    }
    this.request.on('error', this.reject);
    if (Buffer.isBuffer(outgoing.body)) this.request.end(outgoing.body);
    else outgoing.body.on('data', () => this.heard()).pipe(this.request);
  }

  private openHttp1({ method, path, headers }: Outgoing): Writable {
    const { agent, host } = this.origin;
    const request = http1Request({ agent, method, path, headers: ['Host', host, ...headers] });
    const onReply = (body: IncomingMessage, socket?: Duplex, head?: Buffer): void => {
      if (head?.length) socket?.unshift(head);
      const { statusCode, rawHeaders } = body;
      this.begin({ status: statusCode!, headers: body.headers, rawHeaders, body, socket });
    };
    return request
      .on('socket', () => (this.sent = true))
      .on('response', onReply)
      .on('upgrade', onReply);
  }

  private openHttp2(session: ClientHttp2Session, { method, path, headers }: Outgoing): Writable {
    const fields: OutgoingHttpHeaders = Object.create(null);
    for (let i = 0; i < headers.length; i += 2) {
      const name = headers[i]!.toLowerCase();
      if (name === 'transfer-encoding') continue;
      fields[name] = name in fields ? `${fields[name]},${headers[i + 1]}` : headers[i + 1];
    }
    const stream = session.request(
      { ...fields, ':method': method, ':path': path, ':authority': this.origin.host },
      { endStream: false },
    );
    this.sent = true;
    stream.on('trailers', (trailers) => (this.trailers = trailers));
    stream.on('close', () => this.reject(new Error('the stream was reset')));
    return stream.on('response', (head) => {
      const rawHeaders = Object.entries(head).flatMap(([name, values]) =>
        [values].flat().flatMap((value) => [name, String(value)]),
      );
      this.begin({ status: head[':status']!, headers: head, rawHeaders, body: stream });
    });
  }

  private begin(reply: Reply): void {
    this.body = reply.body;
    this.heard();
    this.resolve(reply);
  }
}
