import { createDecoder, encodingOf } from '../upstream/encodings';
import type { Reply } from '../upstream/exchange';
import { collect } from './collect';
import { masked, maskedBytes } from './mask';
import type { ProviderError } from './setback';

const MAX_ERROR_BYTES = 4 * 2 ** 20;

function withinLimit(size: number): void {
  if (size > MAX_ERROR_BYTES) throw new Error('its error reply is larger than 4 MB');
}

/** Reads an error reply whole. Providers quote a rejected key, and the caller must not see the pool's. */
export async function readProviderError(
  { status, headers, rawHeaders, body: arriving }: Reply,
  poolKey: string | undefined,
): Promise<ProviderError> {
  const bytes = await collect(arriving.toStream(), undefined, withinLimit);
  const encoding = encodingOf(headers['content-encoding']);
  const decoder = encoding && bytes.length > 0 ? createDecoder(encoding) : undefined;
  const body = decoder
    ? await collect(decoder.end(bytes), undefined, withinLimit).finally(() => decoder.destroy())
    : bytes;
  if (poolKey === undefined) return { status, headers, rawHeaders, body, bytes };
  return {
    status,
    headers,
    rawHeaders: rawHeaders.map((text) => masked(text, poolKey)),
    ...(body.includes(poolKey) ? { body: maskedBytes(body, poolKey) } : { body, bytes }),
  };
}
