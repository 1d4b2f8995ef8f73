import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream';
import type { Reply } from '../upstream/exchange';
import type { Account } from './account';
import { NOTHING_READ } from './bill';
import type { Order } from './order';
import type { Relayed } from './relay';
import { replyHeaders } from './respond';
import { SessionMeter } from './session-meter';

const WEBSOCKET_HEADERS = ['Connection', 'Upgrade', 'Upgrade', 'websocket'];

/** Joins a caller's WebSocket to the provider's until either closes, or a limit ends it. */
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

  const meter = operation.handling === 'free' ? undefined : new SessionMeter(account);
  const stages = meter ? [caller, provider, meter, caller] : [caller, provider, caller];
  if (!caller.destroyed && !provider.destroyed) {
    await new Promise((resolve) => {
      pipeline(stages, resolve);
      // A meter that ends the session leaves the provider's side open.
      caller.on('finish', () => meter?.refusal && resolve(undefined));
    });
  }
  provider.destroy();
  caller.destroySoon();
  return {
    reading: meter?.reading ?? { ...NOTHING_READ, final: true },
    whole: true,
    abandoned: false,
  };
}
