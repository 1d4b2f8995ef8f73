import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream';
import { createMeter, mayCarryUsage } from '../apis/meter';
import type { Meter, Reading } from '../apis/types';
import { UsageEventFilter } from '../apis/usage-event-filter';
import { createDecoder, encodingOf } from '../upstream/encodings';
import type { Exchange, Reply } from '../upstream/exchange';
import { ReplyBody } from '../upstream/reply-body';
import { NOTHING_READ } from './bill';
import { DecodingMeter } from './decoding-meter';
import { HOP_BY_HOP } from './headers';
import { masked, maskedBytes } from './mask';
import type { Order } from './order';
import { replyHeaders } from './respond';

export interface Relayed {
  readonly reading: Reading;
  /** The provider's reply came to its proper end. */
  readonly whole: boolean;
  /** The caller left before that. */
  readonly abandoned: boolean;
}

interface Changes {
  readonly ownHeaders: string[];
  /** To be hidden, where a redirect or an error inside the reply quotes it. */
  readonly poolKey: string | undefined;
  /** The usage event is to be taken out. */
  readonly askedForUsage: boolean;
}

/** Passes a reply to the caller chunk by chunk, at the caller's pace, and meters it on the way. */
export async function relay(
  order: Order,
  exchange: Exchange,
  reply: Reply,
  { ownHeaders, poolKey, askedForUsage }: Changes,
): Promise<Relayed> {
  const { call } = order;
  const response = call.response as ServerResponse;
  const encoding = encodingOf(reply.headers['content-encoding']);
  const plainMeter = meterFor(order, reply);
  const decoder = encoding && plainMeter ? createDecoder(encoding) : undefined;
  const isEventStream = askedForUsage && !String(reply.headers['content-type']).includes('json');
  const filter = isEventStream && (decoder || !encoding) ? new UsageEventFilter() : undefined;
  // An event can be taken out only of decoded bytes, so the caller then gets those.
  const source =
    filter && decoder
      ? ReplyBody.of(pipeline(reply.body.toStream(), decoder, () => {}))
      : reply.body;
  const meter = decoder && !filter ? new DecodingMeter(plainMeter!, decoder) : plainMeter;

  const headers = replyHeaders(reply, ownHeaders, filter !== undefined);
  const isRedirect = reply.status >= 300;
  call.writeHead(
    reply.status,
    poolKey && isRedirect ? headers.map((text) => masked(text, poolKey)) : headers,
  );
  let bytesToCome = filter ? NaN : Number(reply.headers['content-length']);
  if (source.isEmpty) response.flushHeaders();

  // The last chunk of a reply of known length goes with its end, in one write.
  let last: Buffer | undefined;
  let full = false;
  const onDrain = (): void => {
    full = false;
    source.resume();
  };
  const ended = await source.read((chunk) => {
    call.record.firstByteMs ??= call.elapsedMs;
    meter?.write(chunk);
    let bytes = filter ? filter.write(chunk) : chunk;
    if (poolKey && bytes.includes(poolKey) && (isRedirect || bytes.includes('error'))) {
      bytes = maskedBytes(bytes, poolKey);
    }
    if ((bytesToCome -= chunk.length) === 0) last = bytes;
    else if (bytes.length > 0 && !response.write(bytes) && !full) {
      full = true;
      response.once('drain', onDrain);
    }
    return !full;
  });
  const whole = ended || bytesToCome === 0;
  const abandoned = !whole && call.left;
  exchange.abort();

  const reading =
    meter instanceof DecodingMeter ? await meter.end() : (meter?.end() ?? NOTHING_READ);
  last ??= filter?.end();
  if (whole) {
    if (call.isGrpc) response.addTrailers(grpcTrailers(exchange, reply));
    call.end(last);
  } else {
    if (last?.length) response.write(last);
    response.flushHeaders();
    call.cut();
  }
  return { reading, whole, abandoned };
}

function meterFor({ operation }: Order, { status, headers }: Reply): Meter | undefined {
  if (status >= 300 || operation.handling === 'free') return undefined;
  const hasUsage = operation.handling === 'metered' || mayCarryUsage(operation, headers);
  return hasUsage ? createMeter(operation, headers) : undefined;
}

/** gRPC sends a call's status after the body, or in the headers if there is no body. */
function grpcTrailers(exchange: Exchange, reply: Reply): Record<string, string> {
  const fields = Object.entries(exchange.trailers ?? reply.headers);
  const isTrailer = (name: string): boolean =>
    exchange.trailers ? !HOP_BY_HOP.has(name) : name.startsWith('grpc-');
  const trailers = fields.filter(([name]) => isTrailer(name));
  return Object.fromEntries(trailers) as Record<string, string>;
}
