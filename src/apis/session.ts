// What the messages of a WebSocket say: OpenAI's Realtime and Responses, or Gemini Live.
import { WebSocketFraming } from './framing/websocket';
import { JsonPicker } from './json/picker';
import { Place } from './json/shape';
import { text } from './json/values';
import { lastSegment } from './path';
import type { Reading } from './types';
import { gemini } from './wire/gemini';
import { USAGE } from './wire/openai-usage';
import { MODEL, onValue, SERVICE_TIER, Tally } from './wire/tally';

const FROM_PROVIDER = new Place<Tally>({
  response: { usage: USAGE, model: MODEL, service_tier: SERVICE_TIER },
  usageMetadata: gemini.reply.usageMetadata!,
});

const FROM_CALLER = new Place<Tally>({
  model: MODEL,
  setup: { model: onValue((tally, name) => MODEL.onValue!(tally, lastSegment(text(name) ?? ''))) },
});

function readMessages(shape: Place<Tally>, onMessage: (tally: Tally) => void): WebSocketFraming {
  let tally = new Tally();
  let picker = new JsonPicker(shape, tally);
  return new WebSocketFraming({
    write: (bytes, start, end) => picker.write(bytes, start, end),
    reset() {
      onMessage(tally);
      picker = new JsonPicker(shape, (tally = new Tally()));
    },
  });
}

/** Reads a provider's frames, and tells of each reply that reports its usage. */
export const readReplies = (onReply: (reading: Reading) => void): WebSocketFraming =>
  readMessages(FROM_PROVIDER, (tally) => tally.usage && onReply(tally.reading(false)));

/** Reads a caller's frames, and tells the model of each whole message: empty if it names none. */
export const readModels = (onMessage: (model: string) => void): WebSocketFraming =>
  readMessages(FROM_CALLER, (tally) => onMessage(tally.model ?? ''));
