import { UncheckableCall } from '../unreadable';

const MAX_PARTS = 1000;
/** The standard allows 70. The search for a long one can take time for each of its characters. */
const MAX_BOUNDARY_LENGTH = 200;
const MAX_HEADER_BYTES = 4096;
const MAX_FIELD_BYTES = 16 * 1024;
const BLANK_LINE = '\r\n\r\n';
const PARAMETER = /;\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^;\s]*))/g;

export interface FormSummary {
  /** Of two fields with one name, the last. */
  readonly fields: ReadonlyMap<string, string>;
  /** The size of each file. */
  readonly fileBytes: readonly number[];
}

/** Reads a `multipart/form-data` body in place, as far as it is well formed. */
export function readForm(contentType: string, body: Buffer): FormSummary {
  const fields = new Map<string, string>();
  const fileBytes: number[] = [];
  const [, quoted, bare] = /boundary=(?:"([^"]+)"|([^;\s]+))/i.exec(contentType) ?? [];
  const boundary = quoted ?? bare ?? '';
  if (boundary.length > MAX_BOUNDARY_LENGTH) {
    throw new UncheckableCall(
      `The form's boundary is longer than ${MAX_BOUNDARY_LENGTH} characters.`,
    );
  }
  if (boundary === '') return { fields, fileBytes };
  const delimiter = `\r\n--${boundary}`;
  let start = body.indexOf(delimiter.trimStart());
  for (let parts = 0; start >= 0; parts++) {
    const end = body.indexOf(delimiter, start + 1);
    if (end < 0) break;
    if (parts === MAX_PARTS)
      throw new UncheckableCall(`The form has more than ${MAX_PARTS} parts.`);
    const headers = headersOf(body, start, end);
    const { name, isFile } = dispositionOf(headers);
    const valueStart = start + headers.length;
    if (isFile) fileBytes.push(end - valueStart);
    else if (name) {
      fields.set(
        name,
        body.toString('utf8', valueStart, Math.min(end, valueStart + MAX_FIELD_BYTES)),
      );
    }
    start = end;
  }
  return { fields, fileBytes };
}

/** Up to and with the blank line. Empty if the part has none. */
function headersOf(body: Buffer, start: number, end: number): string {
  const head = body.toString('latin1', start, Math.min(end, start + MAX_HEADER_BYTES));
  const blankLine = head.indexOf(BLANK_LINE);
  if (blankLine >= 0) return head.slice(0, blankLine + BLANK_LINE.length);
  if (start + head.length === end) return '';
  throw new UncheckableCall(
    `A part of the form has more than ${MAX_HEADER_BYTES} bytes of headers.`,
  );
}

/** Other headers, and quoted text, may hold what looks like a name. */
function dispositionOf(headers: string): { name?: string; isFile: boolean } {
  const line = /^content-disposition:(.*)/im.exec(headers)?.[1] ?? '';
  let name: string | undefined;
  let isFile = false;
  for (const [, key, quoted, bare] of line.matchAll(PARAMETER)) {
    if (/^name$/i.test(key!)) name = quoted ?? bare;
    isFile ||= /^filename\*?$/i.test(key!);
  }
  return { name, isFile };
}
