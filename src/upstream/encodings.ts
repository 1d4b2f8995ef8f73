import type { Transform } from 'node:stream';
import zlib from 'node:zlib';

interface Encoding {
  readonly create: (options?: { chunkSize: number }) => Transform;
  /** A hundred bytes can make its decoder take a window of 16 MB. */
  readonly isHungry: boolean;
}

const MAX_HUNGRY_STREAMS = 4;
/** Each chunk costs a trip to another thread. */
const WHOLE_CHUNK_BYTES = 128 * 1024;
/** 16 MB, as Brotli's is. HTTP allows 8. */
const ZSTD_WINDOW_BITS = 24;

const GZIP: Encoding = { create: zlib.createUnzip, isHungry: false };

const ENCODINGS = new Map<string, Encoding>([
  ['gzip', GZIP],
  ['x-gzip', GZIP],
  ['deflate', GZIP],
  ['br', { create: zlib.createBrotliDecompress, isHungry: true }],
]);

// Node 22.15 and later.
const { createZstdDecompress } = zlib as { createZstdDecompress?: (options: object) => Transform };
if (createZstdDecompress) {
  const { ZSTD_d_windowLogMax } = zlib.constants as Record<string, number>;
  const params = { [ZSTD_d_windowLogMax!]: ZSTD_WINDOW_BITS };
  ENCODINGS.set('zstd', {
    create: (options) => createZstdDecompress({ ...options, params }),
    isHungry: true,
  });
}

let hungryStreams = 0;
let lastHungryBody: Promise<unknown> = Promise.resolve();

/** The `Content-Encoding` in lower case, or nothing for bytes that are not encoded. */
export function encodingOf(header: string | string[] | undefined): string | undefined {
  if (!header) return undefined;
  const encoding = String(header).trim().toLowerCase();
  return encoding === 'identity' ? undefined : encoding;
}

/** For bytes that are still arriving. Nothing if the encoding is unknown, or there is no memory for it. */
export function createDecoder(name: string): Transform | undefined {
  const encoding = ENCODINGS.get(name);
  if (!encoding?.isHungry) return encoding?.create();
  if (hungryStreams === MAX_HUNGRY_STREAMS) return undefined;
  hungryStreams++;
  return encoding.create().on('close', () => hungryStreams--);
}

/** For bytes that have all arrived, and so can wait their turn. Nothing if the encoding is unknown. */
export function decodeWhole(
  name: string,
  bytes: Buffer,
  read: (decoded: Transform) => Promise<Buffer>,
): Promise<Buffer> | undefined {
  const encoding = ENCODINGS.get(name);
  if (!encoding) return undefined;
  const decode = (): Promise<Buffer> => {
    const decoder = encoding.create({ chunkSize: WHOLE_CHUNK_BYTES });
    return read(decoder.end(bytes)).finally(() => decoder.destroy());
  };
  if (!encoding.isHungry) return decode();
  const decoded = lastHungryBody.then(decode);
  // It must not keep the body.
  lastHungryBody = Promise.allSettled([decoded]).then(() => {});
  return decoded;
}
