import type { ServerResponse } from 'node:http';
import { pipeline } from 'node:stream';
import type { Reply } from '../upstream/exchange';
import type { Account } from './account';
import { NOTHING_READ } from './bill';
import type { Order } from './order';
import type { Relayed } from './relay';
import { replyHeaders } from './respond';
import { gateSession } from './session-gate';
import { SessionMeter } from './session-meter';
import { refusalSetback, type Setback } from './setback';

const WEBSOCKET_HEADERS = ['Connection', 'Upgrade', 'Upgrade', 'websocket'];

/** Joins a caller's WebSocket to the provider's until either closes, or a limit ends it. */
export async function tunnel(
  order: Order,
  account: Account,
  reply: Reply,
  ownHeaders: string[],
): Promise<Relayed | Setback> {
  const { call } = order;
  const provider = reply.socket!;
  const response = call.response as ServerResponse;
  const caller = call.request.socket;
  call.writeHead(101, [...replyHeaders(reply, ownHeaders, false), ...WEBSOCKET_HEADERS]);
  response.flushHeaders();

  const meter = new SessionMeter(account);
  const gate = account.awaitsModel ? [gateSession(account, (why) => meter.refuse(why))] : [];
  const ticketWithoutModel = account.awaitsModel && account.ticket;
  if (!caller.destroyed && !provider.destroyed) {
    await new Promise((resolve) => {
      pipeline([caller, ...gate, provider, meter, caller], resolve);
      // A meter that ends the session leaves the provider's side open.
      caller.on('finish', () => meter.refusal && resolve(undefined));
    });
  }
  provider.destroy();
  caller.destroySoon();

  const { refusal } = meter;
  if (refusal && account.ticket === ticketWithoutModel) return refusalSetback(refusal);
  if (refusal) account.noteRejection(refusal, 'enforce');
  return { reading: NOTHING_READ, whole: true, abandoned: false };
}
