import { Transform, type TransformCallback, type Writable } from 'node:stream';
import ws from 'ws';
import { createEventMeter } from '../apis/meter';
import type { Reading } from '../apis/types';
import type { Refusal } from '../limiter/types';
import { addUsage } from '../policy/usage';
import type { Account } from './account';
import { NOTHING_READ } from './bill';

const MAX_MESSAGE_BYTES = 16 * 2 ** 20;
const CLOSE_FRAME = 0x88;
const POLICY_VIOLATION = 1008;
const MAX_REASON_BYTES = 123;

/** The frame reader that `ws` exports, and its types leave out. */
type FrameReader = Writable & { readonly _bufferedBytes: number };
const { Receiver } = ws as unknown as {
  Receiver: new (options: { maxPayload: number; skipUTF8Validation: boolean }) => FrameReader;
};

function closeFrame({ reason, limit }: Refusal): Buffer {
  const why = `tokenweir: ${reason}: ${limit}`.slice(0, MAX_REASON_BYTES);
  const head = Buffer.of(CLOSE_FRAME, 2 + why.length, POLICY_VIOLATION >> 8, POLICY_VIOLATION);
  return Buffer.concat([head, Buffer.from(why)]);
}

/** Passes on a provider's WebSocket frames and charges their usage, until a limit refuses more. */
export class SessionMeter extends Transform {
  reading: Reading = { ...NOTHING_READ, final: true };
  refusal: Refusal | undefined = undefined;
  private readonly events = createEventMeter();
  private readonly frames = new Receiver({
    maxPayload: MAX_MESSAGE_BYTES,
    skipUTF8Validation: true,
  });
  /** How much of the latest chunk comes after its last whole message. */
  private bytesAfterMessage = 0;

  constructor(private readonly account: Account) {
    super();
    this.frames.on('message', (message: Buffer) => this.charge(message));
    this.frames.on('error', () => (this.reading = { ...this.reading, final: false }));
  }

  override _transform(chunk: Buffer, _: unknown, done: TransformCallback): void {
    if (this.frames.writable) this.frames.write(chunk);
    if (!this.refusal) return done(null, chunk);
    this.push(chunk.subarray(0, chunk.length - this.bytesAfterMessage));
    this.push(closeFrame(this.refusal));
    this.push(null);
  }

  private charge(message: Buffer): void {
    this.bytesAfterMessage = this.frames._bufferedBytes;
    const more = this.events.message(message);
    if (!more) return;
    const { usage } = this.reading;
    this.reading = { ...this.reading, usage: usage ? addUsage(usage, more) : more };
    // Later usage in the same chunk is booked when the session ends.
    this.refusal ??= this.account.chargeSoFar(this.reading);
  }
}
