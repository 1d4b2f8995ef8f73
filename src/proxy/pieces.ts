const JOINED_AT_ONCE = 1024;

/** Bytes that are kept as they arrive. Each buffer costs some 200 bytes, so many small ones are joined. */
export class Pieces {
  private readonly pieces: Buffer[] = [];
  private joined = 0;

  add(chunk: Buffer): void {
    const { pieces } = this;
    if (pieces.push(chunk) - this.joined === JOINED_AT_ONCE) {
      pieces.push(Buffer.concat(pieces.splice(this.joined++)));
    }
  }

  /** Gives all that is kept, and keeps it no longer. */
  take(): Buffer[] {
    this.joined = 0;
    return this.pieces.splice(0);
  }
}
