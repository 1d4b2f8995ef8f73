import { Transform, type TransformCallback } from 'node:stream';
import { closeFrame } from '../apis/framing/websocket';
import { readReplies } from '../apis/session';
import type { Refusal } from '../limiter/types';
import type { Account } from './account';

/** Passes on a provider's WebSocket frames and charges their usage, until a limit refuses more. */
export class SessionMeter extends Transform {
  refusal: Refusal | undefined = undefined;
  private readonly frames = readReplies((reading) => {
    const refusal = this.account.chargeReply(reading);
    this.refusal ??= refusal;
  });
  private hasClosed = false;

  constructor(private readonly account: Account) {
    super();
  }

  /** Closes the session, once the frame that is passing has ended. */
  refuse(refusal: Refusal): void {
    this.refusal ??= refusal;
    if (this.mustClose) this.sendClose();
  }

  override _transform(chunk: Buffer, _: unknown, done: TransformCallback): void {
    // What has arrived is charged, though the caller may not get it.
    let passing = 0;
    let closing = this.mustClose;
    for (let at = 0; at < chunk.length; closing ||= this.mustClose) {
      at = this.frames.read(chunk, at);
      if (!closing) passing = at;
    }
    if (!this.hasClosed) this.push(chunk.subarray(0, passing));
    if (closing) this.sendClose();
    done();
  }

  override _flush(done: TransformCallback): void {
    this.hasClosed = true;
    done();
  }

  private get mustClose(): boolean {
    return this.refusal !== undefined && this.frames.isBetweenFrames;
  }

  private sendClose(): void {
    if (this.hasClosed) return;
    this.hasClosed = true;
    this.push(closeFrame(`tokenweir: ${this.refusal!.reason}: ${this.refusal!.limit}`));
    this.push(null);
  }
}
