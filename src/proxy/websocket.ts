import type { ServerResponse } from 'node:http';
import { pipeline, type Writable } from 'node:stream';
import ws from 'ws';
import { createEventMeter } from '../apis/meter';
import { addUsage, type Usage } from '../policy/usage';
import type { Reply } from '../upstream/exchange';
import type { Account } from './account';
import { NOTHING_READ } from './bill';
import type { Order } from './order';
import type { Relayed } from './relay';
import { replyHeaders } from './respond';

const WEBSOCKET_HEADERS = ['Connection', 'Upgrade', 'Upgrade', 'websocket'];
const MAX_MESSAGE_BYTES = 16 * 2 ** 20;

/** The frame reader that `ws` exports, and its types leave out. */
interface FrameReaders {
  Receiver: new (options: { maxPayload: number; skipUTF8Validation: boolean }) => Writable;
}

/** Joins a caller's WebSocket to the provider's until either closes, and charges its usage events as they pass. */
export async function tunnel(
  order: Order,
  account: Account,
  reply: Reply,
  ownHeaders: string[],
): Promise<Relayed> {
  const { call, operation } = order;
  const provider = reply.socket!;
  const response = call.response as ServerResponse;
  const caller = call.request.socket;
  call.writeHead(101, [...replyHeaders(reply, ownHeaders, false), ...WEBSOCKET_HEADERS]);
  response.flushHeaders();

  let usage: Usage | undefined;
  let final = true;
  if (operation.handling !== 'free') {
    const meter = createEventMeter();
    const { Receiver } = ws as unknown as FrameReaders;
    const frames = new Receiver({ maxPayload: MAX_MESSAGE_BYTES, skipUTF8Validation: true });
    frames.on('message', (message: Buffer) => {
      const more = meter.message(message);
      if (!more) return;
      usage = usage ? addUsage(usage, more) : more;
      account.chargeSoFar({ ...NOTHING_READ, usage, final: true });
    });
    frames.on('error', () => (final = false));
    provider.on('data', (chunk: Buffer) => final && frames.writable && frames.write(chunk));
  }
  const areOpen = !caller.destroyed && !provider.destroyed;
  if (areOpen) await new Promise((resolve) => pipeline(caller, provider, caller, resolve));
  provider.destroy();
  caller.destroySoon();
  return { reading: { ...NOTHING_READ, usage, final }, whole: true, abandoned: false };
}
