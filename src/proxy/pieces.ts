const SMALL_BYTES = 4096;
const RUN_LENGTH = 1024;

/** Bytes that are kept as they arrive. Each buffer costs some 200 bytes, so runs of small ones are joined. */
export class Pieces {
  private readonly pieces: Buffer[] = [];
  private run = 0;
  private runBytes = 0;

  add(chunk: Buffer): void {
    const { pieces } = this;
    pieces.push(chunk);
    this.runBytes += chunk.length;
    if (++this.run < RUN_LENGTH) return;
    const areSmall = this.runBytes < RUN_LENGTH * SMALL_BYTES;
    if (areSmall) pieces.push(Buffer.concat(pieces.splice(-RUN_LENGTH)));
    this.run = this.runBytes = 0;
  }

  /** Gives all that is kept, and keeps it no longer. */
  take(): Buffer[] {
    this.run = this.runBytes = 0;
    return this.pieces.splice(0);
  }
}
