import zlib from 'node:zlib';
import { MB } from './guarded';

const { BROTLI_PARAM_LGWIN, BROTLI_PARAM_QUALITY, ZSTD_c_windowLog } = zlib.constants as any;
const { zstdCompressSync } = zlib as any;

/** Each with the largest window that the proxy takes. */
const COMPRESSORS = {
  gzip: (bytes) => zlib.gzipSync(bytes),
  br: (bytes) =>
    zlib.brotliCompressSync(bytes, {
      params: { [BROTLI_PARAM_QUALITY]: 4, [BROTLI_PARAM_LGWIN]: 24 },
    }),
  ...(zstdCompressSync && {
    zstd: (bytes) => zstdCompressSync(bytes, { params: { [ZSTD_c_windowLog]: 24 } }),
  }),
};

export const ENCODINGS = Object.keys(COMPRESSORS);

export const compressed = (encoding: string, bytes: Buffer | string): Buffer =>
  COMPRESSORS[encoding](bytes);

/** 100 MB of spaces. */
export const bomb = (encoding: string) => compressed(encoding, Buffer.alloc(100 * MB, ' '));
