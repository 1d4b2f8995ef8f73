import { JsonCursor, OPEN_ARRAY, OPEN_OBJECT, type Span } from './json/cursor';
import { encodeModel, normalizePath, splitAtModel, withoutQuery } from './path';
import type { Operation } from './types';

/** Only a batch far beyond what Gemini takes has more, and each one takes memory. */
const MAX_EDITS = 10_000;

/** Changes a few values of a JSON body, and leaves every other byte as it is. */
class BodyEditor {
  readonly cursor: JsonCursor;
  private readonly pieces: Buffer[] = [];
  private copied = 0;

  constructor(private readonly body: Buffer) {
    this.cursor = new JsonCursor(body);
  }

  /**
   * In the object at the cursor, calls `edit` at each value of `key`, since servers differ on which
   * of two counts. If there is none, adds the key with the JSON `ifAbsent`.
   */
  member(key: string, edit: () => void, ifAbsent?: string): void {
    const { cursor } = this;
    let found = false;
    let lastEnd: number | undefined;
    cursor.each((name) => {
      found ||= name === key;
      if (name === key) edit();
      else cursor.skip();
      lastEnd = cursor.at;
    });
    if (found || ifAbsent === undefined) return;
    const at = lastEnd ?? cursor.at - 1;
    this.splice({ start: at, end: at }, `${lastEnd ? ',' : ''}"${key}":${ifAbsent}`);
  }

  /** Replaces the value at the cursor. */
  replace(json: string): void {
    this.splice(this.cursor.skip(), json);
  }

  result(): Buffer {
    if (this.pieces.length === 0) return this.body;
    return Buffer.concat([...this.pieces, this.body.subarray(this.copied)]);
  }

  private splice({ start, end }: Span, json: string): void {
    if (this.pieces.length >= 2 * MAX_EDITS) return;
    this.pieces.push(this.body.subarray(this.copied, start), Buffer.from(json));
    this.copied = end;
  }
}

/** Sets `stream_options.include_usage` in a body that `readCall` has read. */
export function askForUsage(body: Buffer): Buffer {
  const editor = new BodyEditor(body);
  const options = '{"include_usage":true}';
  const editOptions = (): void => {
    if (editor.cursor.peek() !== OPEN_OBJECT) editor.replace(options);
    else editor.member('include_usage', () => editor.replace('true'), 'true');
  };
  editor.member('stream_options', editOptions, options);
  return editor.result();
}

/** The same call for another model. `url` is where it will go, which may name the model. */
export function withModel(
  operation: Operation,
  url: string,
  body: Buffer,
  model: string,
): { url: string; body: Buffer } {
  const path = withoutQuery(url);
  const [before, , after] =
    splitAtModel(path) ?? splitAtModel(encodeURI(normalizePath(path))) ?? [];
  const inPath = before !== undefined;
  const newUrl = inPath ? before + encodeModel(model) + after + url.slice(path.length) : url;

  const editor = new BodyEditor(body);
  const { cursor } = editor;
  const json = JSON.stringify(operation.api?.startsWith('gemini') ? `models/${model}` : model);
  const editModel = (): void =>
    editor.member('model', () => editor.replace(json), inPath ? undefined : json);
  if (/:batchEmbedContents$/i.test(operation.apiPath)) {
    // Each request of a batch must name the path's model again.
    editor.member('requests', () => {
      if (cursor.peek() !== OPEN_ARRAY) cursor.skip();
      else cursor.each(() => (cursor.peek() === OPEN_OBJECT ? editModel() : cursor.skip()));
    });
  } else editModel();
  return { url: newUrl, body: editor.result() };
}
