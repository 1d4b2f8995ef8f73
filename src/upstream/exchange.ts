import type { ClientHttp2Session, OutgoingHttpHeaders } from 'node:http2';
import { Transform, type Duplex, type Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import type { HeaderMap } from '../apis/types';
import type { Origin } from './origin';
import { ReplyBody } from './reply-body';
import { writeSoon } from './write-batch';

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  /** Names and values in turn, without `Host` and those of one connection. */
  readonly headers: string[];
  readonly body: Buffer | Readable;
  /** `http2` is used if the server offers it. */
  readonly protocol: 'http1' | 'http2' | 'websocket';
}

export interface Reply {
  readonly status: number;
  readonly headers: HeaderMap;
  /** Names and values in turn. */
  readonly rawHeaders: readonly string[];
  readonly body: ReplyBody;
  /** The connection, after a 101. */
  readonly socket: Duplex | undefined;
}

const LARGE_BODY_BYTES = 32 * 1024;
const PIECE_BYTES = 2 ** 20;
const ENDED = new Error('the call was ended');

/**
 * One request to a provider and its reply, ended if the provider stays silent for too long.
 * The `on…` methods are how undici reports on an HTTP/1.1 request.
 */
export class Exchange implements Dispatcher.DispatchHandler {
  /** Rejects if no reply begins. */
  readonly reply: Promise<Reply>;
  /** The request has been written to a connection, so the provider may bill it. */
  sent = false;
  timedOut = false;
  trailers: HeaderMap | undefined = undefined;
  private resolve!: (reply: Reply) => void;
  private reject!: (error: Error) => void;
  private body: ReplyBody | undefined = undefined;
  private hangUp: ((error: Error) => void) | undefined = undefined;
  private over = false;
  private readonly silence: NodeJS.Timeout;

  /** `onWritten` is told when a large body has left this process. */
  constructor(
    origin: Origin,
    outgoing: Outgoing,
    timeoutMs: number,
    private readonly onWritten?: () => void,
  ) {
    this.reply = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    this.silence = setTimeout(onSilence, timeoutMs, this);
    if (outgoing.protocol === 'http2') void this.sendOverEither(origin, outgoing);
    else writeSoon(() => this.sendOverHttp1(origin, outgoing));
  }

  abort(): void {
    if (this.over) return;
    const { hangUp } = this;
    this.onError(ENDED);
    hangUp?.(ENDED);
  }

  /** Restarts the time allowed for silence. */
  heard(): void {
    if (!this.over) this.silence.refresh();
  }

  /** A reply that we paused for a slow caller is not the provider's silence. */
  timeOut(): void {
    if (this.body?.isPaused) return this.heard();
    this.timedOut = true;
    this.abort();
  }

  onConnect(hangUp: (error: Error) => void): void {
    if (this.over) return hangUp(ENDED);
    this.hangUp = hangUp;
    this.sent = true;
  }

  onHeaders(status: number, fields: Buffer[], resume: () => void): boolean {
    if (status >= 200) this.begin(status, fields.map(latin1), new ReplyBody(resume), undefined);
    return true;
  }

  /** A session may rest for as long as its two ends like. */
  onUpgrade(status: number, fields: Buffer[] | string[] | null, socket: Duplex): void {
    this.begin(status, (fields as Buffer[]).map(latin1), new ReplyBody(() => {}), socket);
    this.finish(true);
  }

  onData(chunk: Buffer): boolean {
    // Events that arrive together restart the time once.
    if (this.body!.isEmpty) this.heard();
    return this.body!.push(chunk);
  }

  onComplete(): void {
    this.finish(true);
  }

  onError(error: Error): void {
    this.reject(error);
    this.finish(false);
  }

  private sendOverHttp1(origin: Origin, { method, path, headers, body, protocol }: Outgoing): void {
    if (this.over) return;
    const upgrade = protocol === 'websocket' ? protocol : undefined;
    const isLarge = Buffer.isBuffer(body) && body.length > LARGE_BODY_BYTES;
    const source = isLarge ? (this.inPieces(body) as unknown as Readable) : this.watched(body);
    origin.pool.dispatch({ method, path, headers, body: source, upgrade }, this);
  }

  /** undici keeps a buffer until the reply ends, and V8 a generator's arguments: this lets go. */
  private inPieces(body: Buffer): IterableIterator<Buffer> {
    const pieces: Buffer[] = [];
    for (let at = 0; at < body.length; at += PIECE_BYTES)
      pieces.push(body.subarray(at, at + PIECE_BYTES));
    const iterator: IterableIterator<Buffer> = {
      [Symbol.iterator]: () => iterator,
      next: () => {
        this.heard();
        const value = pieces.shift();
        if (value) return { value };
        this.onWritten?.();
        return { done: true, value };
      },
    };
    return iterator;
  }

  private async sendOverEither(origin: Origin, outgoing: Outgoing): Promise<void> {
    try {
      const session = await origin.http2();
      if (this.over) return;
      if (session) this.sendOverHttp2(session, origin, outgoing);
      else this.sendOverHttp1(origin, outgoing);
    } catch (error) {
      this.onError(error as Error);
    }
  }

  private sendOverHttp2(session: ClientHttp2Session, origin: Origin, outgoing: Outgoing): void {
    const { method, path, headers, body } = outgoing;
    const fields = {
      ...byName(headers),
      ':method': method,
      ':path': path,
      ':authority': origin.host,
    };
    const stream = session.request(fields as OutgoingHttpHeaders, { endStream: false });
    this.onConnect((error) => stream.destroy(error));
    stream.on('response', (head) => {
      const rawHeaders = Object.entries(head).flatMap(([name, values]) =>
        [values].flat().flatMap((value) => [name, String(value)]),
      );
      this.begin(head[':status']!, rawHeaders, new ReplyBody(() => stream.resume()), undefined);
      stream.on('data', (chunk: Buffer) => this.onData(chunk) || stream.pause());
      // A stream that is reset ends too.
      stream.on('end', () => this.finish(!stream.rstCode));
    });
    stream.on('trailers', (trailers) => (this.trailers = trailers));
    stream.on('error', (error) => this.onError(error));
    stream.on('close', () => this.onError(new Error('the stream was reset')));
    const source = this.watched(body);
    if (Buffer.isBuffer(source)) stream.end(source);
    else source.pipe(stream);
  }

  /** An upload's progress is not silence. And if it fails, the caller's own stream must stay open. */
  private watched(body: Buffer | Readable): Buffer | Readable {
    if (Buffer.isBuffer(body)) return body;
    const transform = (
      chunk: Buffer,
      _: unknown,
      done: (error: null, chunk: Buffer) => void,
    ): void => {
      this.heard();
      done(null, chunk);
    };
    return body.pipe(new Transform({ transform }));
  }

  private begin(
    status: number,
    rawHeaders: string[],
    body: ReplyBody,
    socket: Duplex | undefined,
  ): void {
    this.body = body;
    this.heard();
    this.resolve({ status, headers: byName(rawHeaders), rawHeaders, body, socket });
  }

  private finish(whole: boolean): void {
    this.over = true;
    this.hangUp = undefined;
    clearTimeout(this.silence);
    this.body?.end(whole);
  }
}

const onSilence = (exchange: Exchange): void => exchange.timeOut();

const latin1 = (bytes: Buffer): string => bytes.toString('latin1');

function byName(raw: readonly string[]): HeaderMap {
  const headers: Record<string, string> = {};
  for (let i = 0; i < raw.length; i += 2) {
    const name = raw[i]!.toLowerCase();
    headers[name] = Object.hasOwn(headers, name) ? `${headers[name]},${raw[i + 1]}` : raw[i + 1]!;
  }
  return headers;
}
