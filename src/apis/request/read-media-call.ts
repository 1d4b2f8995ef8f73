import { JsonPicker } from '../json/picker';
import { Leaf, Place } from '../json/shape';
import { count, text } from '../json/values';
import type { CallRequest, Operation } from '../types';
import { UncheckableCall, UnreadableCall } from '../unreadable';
import { FormReader, type FormSummary } from './form-data';
import { IMAGE_TOKENS, RECORDING_BYTES_PER_TOKEN } from './media-size';
import { MAX_CHOICES, readCall } from './read-call';
import { textTokens } from './text-size';

/** Speech is billed by the character or by the audio made, either of which outweighs its text. */
const SPEECH_TOKENS_PER_TEXT_TOKEN = 3;

const MODEL_FIELD = new Place<Map<string, string>>({
  model: new Leaf((fields, value) => fields.set('model', text(value) ?? '')),
});

const formReaderFor = (contentType = ''): FormReader | undefined =>
  /^multipart\//i.test(contentType) ? new FormReader(contentType) : undefined;

function fromForm(operation: Operation, { fields, fileBytes }: FormSummary): CallRequest {
  const isImage = operation.api === 'images' || operation.api === 'generation';
  const prompt = Buffer.from(fields.get('prompt') ?? '');
  const audioTokens = fileBytes.reduce((sum, bytes) => sum + bytes, 0) / RECORDING_BYTES_PER_TOKEN;
  return {
    model: operation.model ?? fields.get('model') ?? '',
    stream: fields.get('stream') === 'true',
    user: text(fields.get('user')),
    choices: isImage ? Math.min(count(fields.get('n')) || 1, MAX_CHOICES) : 0,
    hasTools: false,
    omitsUsage: false,
    textTokens: count(textTokens(prompt, 0, prompt.length)) || 1,
    mediaTokens: isImage ? fileBytes.length * IMAGE_TOKENS : count(audioTokens),
  };
}

/** Reads a `counted` call to a model, sent as JSON or as a form. The provider judges any other body. */
export function readMediaCall(
  operation: Operation,
  contentType: string | undefined,
  body: Buffer,
): CallRequest {
  const form = formReaderFor(contentType);
  if (form) {
    form.write(body);
    return fromForm(operation, form);
  }
  try {
    const call = readCall(operation, body);
    if (operation.api !== 'speech') return call;
    return { ...call, mediaTokens: call.textTokens * SPEECH_TOKENS_PER_TEXT_TOKEN };
  } catch (error) {
    // The provider may serve an uncheckable call, with a model that no limit had seen.
    if (!(error instanceof UnreadableCall) || error instanceof UncheckableCall) throw error;
    return fromForm(operation, { fields: new Map(), fileBytes: [body.length] });
  }
}

/** Reads such a call that is too large to keep. Given each chunk, it tells what is known so far. */
export function followMediaCall(
  operation: Operation,
  contentType: string | undefined,
  length: number,
): (chunk: Buffer) => CallRequest {
  const form = formReaderFor(contentType);
  const fields = form?.fields ?? new Map<string, string>();
  const reader = form ?? new JsonPicker(MODEL_FIELD, fields);
  return (chunk) => {
    reader.write(chunk, 0, chunk.length);
    return fromForm(operation, { fields, fileBytes: [length] });
  };
}
