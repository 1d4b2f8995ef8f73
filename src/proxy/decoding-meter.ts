import type { Transform } from 'node:stream';
import type { Meter, Reading } from '../apis/types';

const MB = 2 ** 20;
// Far beyond any real reply. A compression bomb is passed on undecoded, and charged an estimate.
const MAX_DECODED_BYTES = 512 * MB;
const MAX_BACKLOG_BYTES = 32 * MB;

/** Meters a decoded copy of a compressed reply. */
export class DecodingMeter {
  private readonly closed: Promise<unknown>;

  constructor(
    private readonly meter: Meter,
    private readonly decoder: Transform,
  ) {
    let decoded = 0;
    decoder.on('data', (chunk: Buffer) => {
      meter.write(chunk);
      if ((decoded += chunk.length) > MAX_DECODED_BYTES) decoder.destroy();
    });
    // A reply that is cut or corrupt still counts as far as it could be read.
    this.closed = new Promise((resolve) => decoder.on('error', resolve).on('close', resolve));
  }

  write(chunk: Buffer): void {
    if (this.decoder.writableLength > MAX_BACKLOG_BYTES) this.decoder.destroy();
    if (!this.decoder.destroyed) this.decoder.write(chunk);
  }

  async end(): Promise<Reading> {
    this.decoder.end();
    await this.closed;
    return this.meter.end();
  }
}
