import ws from 'ws';
import { crc32 } from 'node:zlib';
import { classify } from '../../src/apis/classify';
import { createMeter } from '../../src/apis/meter';
import { SessionReplies } from '../../src/apis/session';

export const PATHS = {
  chat: '/v1/chat/completions',
  responses: '/v1/responses',
  embeddings: '/v1/embeddings',
  messages: '/v1/messages',
  gemini: '/v1beta/models/gemini-2.5-flash:generateContent',
  geminiStream: '/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse',
  converse: '/model/us.amazon.nova-pro-v1%3A0/converse',
  converseStream: '/model/us.amazon.nova-pro-v1%3A0/converse-stream',
  invoke: '/model/us.amazon.nova-pro-v1%3A0/invoke',
  invokeStream: '/model/us.amazon.nova-pro-v1%3A0/invoke-with-response-stream',
  imagen: '/v1beta/models/imagen-4.0-generate-001:predict',
  images: '/v1/images/generations',
};

export const post = (url: string) => classify('POST', url, 'openai', {});

export const json = (value: unknown) => Buffer.from(JSON.stringify(value));

export const sse = (events: unknown[], newline = '\n') =>
  Buffer.from(
    events
      .map((event) => (typeof event === 'string' ? event : JSON.stringify(event)))
      .map((data) => `data: ${data}${newline}${newline}`)
      .join(''),
  );

function u32(value: number) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

const withChecksum = (bytes: Buffer) => Buffer.concat([bytes, u32(crc32(bytes))]);

export function awsFrame(type: string, payload: unknown, kind = 'event') {
  const headers = Buffer.from(
    Object.entries({ [`:${kind}-type`]: type, ':message-type': kind })
      .map(([name, value]) =>
        [
          String.fromCharCode(name.length),
          name,
          String.fromCharCode(7, 0, value.length),
          value,
        ].join(''),
      )
      .join(''),
  );
  const body = json(payload);
  const prelude = Buffer.concat([u32(16 + headers.length + body.length), u32(headers.length)]);
  return withChecksum(Buffer.concat([withChecksum(prelude), headers, body]));
}

export const invokeChunk = (event: unknown) =>
  awsFrame('chunk', { bytes: json(event).toString('base64') });

/** Cuts `bytes` into pieces of these sizes, over and over. */
export function split(bytes: Buffer, sizes: number[]) {
  const pieces: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += pieces.at(-1)!.length) {
    pieces.push(bytes.subarray(at, at + sizes[pieces.length % sizes.length]));
  }
  return pieces;
}

export function meter(path: string, pieces: Buffer[], headers = {}) {
  const reader = createMeter(post(path), headers);
  for (const piece of pieces) reader.write(piece);
  return reader.end();
}

export const tokens = (input: number, output: number, cachedInput = 0, cacheWrite = 0) => ({
  input,
  cachedInput,
  cacheWrite,
  output,
});

/** What a WebSocket's reader is told of one message from a server. */
export function told<T>(read: (tell: (found: T) => void) => any, message: Buffer): T[] {
  const found: T[] = [];
  const framing = read((each) => found.push(each));
  framing.read(Buffer.concat((ws as any).Sender.frame(message, { opcode: 1, fin: true })), 0);
  return found;
}

export const repliesIn = (message: Buffer) =>
  told<any>((tell) => new SessionReplies(tell).frames, message);
