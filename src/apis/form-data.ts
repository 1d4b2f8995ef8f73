import { UncheckableCall } from './json/cursor';

const MAX_PARTS = 1000;
const MAX_HEADER_BYTES = 4096;
const MAX_FIELD_BYTES = 16 * 1024;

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
  const delimiter = `\r\n--${quoted ?? bare}`;
  let start = body.indexOf(delimiter.trimStart());
  for (let parts = 0; start >= 0; parts++) {
    const end = body.indexOf(delimiter, start + 1);
    if (end < 0) break;
    if (parts === MAX_PARTS)
      throw new UncheckableCall(`The form has more than ${MAX_PARTS} parts.`);
    const head = body.toString('latin1', start, Math.min(end, start + MAX_HEADER_BYTES));
    const headers = head.slice(0, head.indexOf('\r\n\r\n') + 4);
    const name = /;\s*name="?([^";\r]*)/i.exec(headers)?.[1];
    const valueStart = start + headers.length;
    if (/;\s*filename\*?=/i.test(headers)) fileBytes.push(end - valueStart);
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
