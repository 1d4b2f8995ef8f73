import type { Readable } from 'node:stream';

/**
 * Reads a stream whole. `check` sees the size so far, and throws to give up.
 * With `length` known, a large body is held once, and not in pieces and then joined.
 */
export function collect(
  stream: Readable,
  length: number | undefined,
  check: (size: number) => void,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const pieces: Buffer[] = [];
    let whole: Buffer | undefined;
    let size = 0;
    const onData = (chunk: Buffer): void => {
      try {
        check(size + chunk.length);
      } catch (error) {
        stream.off('data', onData);
        return reject(error);
      }
      if (length === undefined) pieces.push(chunk);
      else if (chunk.length === length) whole = chunk;
      else chunk.copy((whole ??= Buffer.allocUnsafe(length)), size);
      size += chunk.length;
    };
    const onClose = (): void => reject(new Error('the body was cut'));
    if (stream.destroyed) return onClose();
    stream.on('data', onData).on('close', onClose).on('error', reject);
    stream.on('end', () => {
      if (length !== undefined && size !== length) return onClose();
      resolve(whole ?? Buffer.concat(pieces.splice(0)));
      // The stream lives as long as the call, and must not keep its body in memory.
      stream.off('data', onData).off('close', onClose);
      whole = undefined;
    });
  });
}
