import type { Transform } from 'node:stream';
import zlib from 'node:zlib';

const DECODERS = new Map<string, (() => Transform) | undefined>([
  ['gzip', zlib.createUnzip],
  ['x-gzip', zlib.createUnzip],
  ['deflate', zlib.createUnzip],
  ['br', zlib.createBrotliDecompress],
  // Node 22.15 and later.
  ['zstd', (zlib as { createZstdDecompress?: () => Transform }).createZstdDecompress],
]);

/** The `Content-Encoding` in lower case, or nothing for bytes that are not encoded. */
export function encodingOf(header: string | string[] | undefined): string | undefined {
  if (!header) return undefined;
  const encoding = String(header).trim().toLowerCase();
  return encoding === 'identity' ? undefined : encoding;
}

export function createDecoder(encoding: string): Transform | undefined {
  return DECODERS.get(encoding)?.();
}
