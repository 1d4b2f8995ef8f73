import type { Readable } from 'node:stream';
import { decodeWhole, encodingOf } from '../upstream/encodings';
import type { Reply } from '../upstream/exchange';
import { collect } from './collect';
import { masked, maskedBytes } from './mask';
import type { Order } from './order';
import type { ProviderError } from './setback';

const MAX_ERROR_BYTES = 4 * 2 ** 20;

/** Reads a stream into memory that counts as the call's until its caller has the answer. */
function keep({ call, services }: Order, stream: Readable): Promise<Buffer> {
  const earlier = call.errorBytes;
  return collect(stream, undefined, (size) => {
    if (size > MAX_ERROR_BYTES) throw new Error('its error reply is larger than 4 MB');
    if (call.left) return;
    if (!services.errorRoom.resize(call.errorBytes, earlier + size)) {
      throw new Error('it sends too many large error replies');
    }
    call.errorBytes = earlier + size;
  });
}

/** Reads an error reply whole. Providers quote a rejected key, and the caller must not see the pool's. */
export async function readProviderError(
  order: Order,
  { status, headers, rawHeaders, body: arriving }: Reply,
  poolKey: string | undefined,
): Promise<ProviderError> {
  const bytes = await keep(order, arriving.toStream());
  const encoding = bytes.length > 0 ? encodingOf(headers['content-encoding']) : undefined;
  const decoding = encoding && decodeWhole(encoding, bytes, (decoded) => keep(order, decoded));
  const body = decoding ? await decoding : bytes;
  if (poolKey === undefined) return { status, headers, rawHeaders, body, bytes };
  return {
    status,
    headers,
    rawHeaders: rawHeaders.map((text) => masked(text, poolKey)),
    ...(body.includes(poolKey) ? { body: maskedBytes(body, poolKey) } : { body, bytes }),
  };
}
