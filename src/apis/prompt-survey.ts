import { OPEN_ARRAY, OPEN_OBJECT, QUOTE, type JsonCursor, type Span } from './json/cursor';
import { IMAGE_TOKENS, mediaTokens } from './media-size';
import { textTokens } from './text-size';

type Role = 'label' | 'role' | 'prose' | 'link' | 'file' | 'stored' | 'sealed' | 'schema';

const withRole = (role: Role, keys: string): [string, Role][] =>
  keys.split(' ').map((key) => [key, role]);

/** What a key says about its value, in any of the APIs. */
const ROLES = new Map([
  ...withRole('label', 'type mimeType mime_type media_type format detail status ttl model'),
  ...withRole('label', 'id call_id tool_call_id tool_use_id toolUseId responseModalities'),
  ...withRole('label', 'responseMimeType thinkingLevel effort verbosity taskType task_type'),
  ...withRole('role', 'role'),
  ...withRole('prose', 'text content prompt input system instructions inputText arguments'),
  ...withRole('link', 'url image_url file_url document_url uri'),
  ...withRole('file', 'file_id fileUri file_uri'),
  ...withRole('stored', 'vector_store_ids'),
  ...withRole('sealed', 'signature thoughtSignature thought_signature encrypted_content'),
  ...withRole('schema', 'parameters input_schema inputSchema schema parametersJsonSchema'),
  ...withRole('schema', 'parameters_json_schema responseSchema responseJsonSchema'),
]);

/** Top-level fields that hold the id of something stored, bare or as their `id`. */
const STORED = new Set([
  'previous_response_id',
  'previous_interaction_id',
  'conversation',
  'cachedContent',
  'cached_content',
  'container',
]);
/** Where even a `data:` URL is read as text. */
const ALWAYS_TEXT = new Set(['text', 'content']);

const MESSAGE_TOKENS = 4;
/** Encrypted reasoning is input again once the provider has opened it. */
const SEALED_BYTES_PER_TOKEN = 10;
const MEDIA_HEAD_BYTES = 256;
const MAX_ID_BYTES = 1024;

/** Cut short, since one huge key can stand above a million values. */
const keysAbove = (key: string, outer: string): string => key.slice(0, 32) + outer.slice(0, 32);

/** Adds up what a request's values will cost as input, whichever API it is written for. */
export class PromptSurvey {
  textTokens = 0;
  mediaTokens = 0;
  storedState: string | undefined;

  constructor(
    private readonly cursor: JsonCursor,
    private readonly body: Buffer,
  ) {}

  /** Moves past the value at the cursor. `key` is the nearest key above it, `outer` the next. */
  add(key: string, outer: string): void {
    const { cursor } = this;
    const code = cursor.peek();
    const isStored = outer === '' ? STORED.has(key) : key === 'id' && STORED.has(outer);
    const role = isStored ? 'stored' : ROLES.get(key);
    if (role === 'schema') this.addSchema();
    else if (code === OPEN_OBJECT) cursor.each((inner) => this.add(inner, key));
    else if (code === OPEN_ARRAY) cursor.each(() => this.add(key, outer));
    else if (code === QUOTE) this.addString(cursor.skip(), role, key, outer);
    else {
      cursor.skip();
      // A prompt may be given as an array of token ids.
      if (role === 'prose') this.textTokens++;
    }
  }

  /** In a schema the keys are text as well. */
  private addSchema(): void {
    const { cursor } = this;
    const code = cursor.peek();
    if (code === OPEN_OBJECT || code === OPEN_ARRAY) {
      cursor.each((key) => {
        this.textTokens += 1 + key.length / 5;
        this.addSchema();
      });
    } else {
      const { start, end } = cursor.skip();
      this.textTokens += textTokens(this.body, start + 1, end - 1);
    }
  }

  private addString(span: Span, role: Role | undefined, key: string, outer: string): void {
    const start = span.start + 1;
    const length = span.end - 1 - start;
    if (role === 'label') {
      // An item of an earlier response, which only the provider has.
      if (this.cursor.hasAt(start, 'item_reference"')) this.storedState ??= 'item_reference';
    } else if (role === 'role') this.textTokens += MESSAGE_TOKENS;
    else if (role === 'sealed') this.mediaTokens += length / SEALED_BYTES_PER_TOKEN;
    else if (role === 'file' || role === 'stored') {
      if (role === 'file') this.mediaTokens += IMAGE_TOKENS;
      if (length > 0 && length <= MAX_ID_BYTES) {
        // An earlier response binds a call more tightly than a file does.
        if (!this.storedState || outer === '') this.storedState = this.cursor.parse(span) as string;
      }
    } else {
      const isText =
        role === 'prose' && (ALWAYS_TEXT.has(key) || !this.cursor.hasAt(start, 'data:'));
      const media = isText ? undefined : this.media(start, length, key, outer);
      if (media !== undefined) this.mediaTokens += media;
      else if (role === 'link' && /_url|source|s3Location/.test(keysAbove(key, outer))) {
        this.mediaTokens += IMAGE_TOKENS;
      } else this.textTokens += textTokens(this.body, start, start + length);
    }
  }

  private media(start: number, length: number, key: string, outer: string): number | undefined {
    if (length < 64) return undefined;
    const head = this.body.toString('latin1', start, start + Math.min(length, MEDIA_HEAD_BYTES));
    return mediaTokens(head, length, /image/i.test(keysAbove(key, outer)));
  }
}
