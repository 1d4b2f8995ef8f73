import { stringEnd } from './string-end';

/** The body of a call cannot be read. The message holds nothing of the body. */
export class UnreadableCall extends Error {
  override readonly name = 'UnreadableCall';
}

/** A provider may take it, but it is past one of our bounds, or can be read in two ways. */
export class UncheckableCall extends UnreadableCall {}

const MAX_DEPTH = 500;
const BOM = '\xef\xbb\xbf';
const COMMA = 0x2c;
const COLON = 0x3a;
export const QUOTE = 0x22;
export const OPEN_OBJECT = 0x7b;
export const OPEN_ARRAY = 0x5b;
/** In ASCII a closing bracket is two places after its opening one. */
const TO_CLOSING = 2;
/** The bytes of numbers, `true`, `false` and `null`, and of the `NaN` and `Infinity` that Python takes. */
const IN_SCALAR = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(/[-+.\dEINaefilnr-uy]/.test(String.fromCharCode(byte))),
);
const END = 0x100;

/** Where a value lies in the body, in bytes. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/** Walks a request's JSON without building or copying it. */
export class JsonCursor {
  at = 0;
  private depth = 0;
  private values = 0;

  constructor(
    private readonly body: Buffer,
    private readonly maxValues = Infinity,
  ) {
    if (this.hasAt(0, BOM)) this.at = BOM.length;
    if (this.peek() !== OPEN_OBJECT) {
      throw new UnreadableCall('The request body must be a JSON object.');
    }
  }

  /** Moves past white space, and returns the next byte. */
  peek(): number {
    let code = this.body[this.at] ?? END;
    while (code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09) {
      code = this.body[++this.at] ?? END;
    }
    return code;
  }

  /** Calls `visit` at each value of the object or array here; `visit` must move past that value. */
  each(visit: (key: string) => void): void {
    const opening = this.peek();
    if (++this.depth > MAX_DEPTH) {
      throw new UncheckableCall(`The request body is nested more than ${MAX_DEPTH} levels deep.`);
    }
    this.at++;
    if (this.peek() !== opening + TO_CLOSING) {
      do {
        if (++this.values > this.maxValues) {
          throw new UncheckableCall(
            `The request body has more than ${this.maxValues} JSON values.`,
          );
        }
        visit(opening === OPEN_OBJECT ? this.key() : '');
      } while (this.take(COMMA));
    }
    if (!this.take(opening + TO_CLOSING)) this.fail();
    this.depth--;
  }

  /** Moves past the value here. */
  skip(): Span {
    const code = this.peek();
    const start = this.at;
    if (code === QUOTE) this.skipString();
    else if (code === OPEN_OBJECT || code === OPEN_ARRAY) this.each(() => this.skip());
    else {
      while (IN_SCALAR[this.body[this.at] ?? 0]) this.at++;
      if (this.at === start) this.fail();
    }
    return { start, end: this.at };
  }

  /** Whether the bytes at `start` are those of `text` in Latin-1. */
  hasAt(start: number, text: string): boolean {
    for (let i = 0; i < text.length; i++)
      if (this.body[start + i] !== text.charCodeAt(i)) return false;
    return true;
  }

  parse({ start, end }: Span): unknown {
    try {
      return JSON.parse(this.body.toString('utf8', start, end));
    } catch {
      return this.fail();
    }
  }

  expectEnd(): void {
    if (this.peek() !== END) this.fail();
  }

  private key(): string {
    if (this.peek() !== QUOTE) this.fail();
    const start = this.at;
    this.skipString();
    const end = this.at;
    if (!this.take(COLON)) this.fail();
    this.peek();
    const key = this.body.toString('latin1', start + 1, end - 1);
    return key.includes('\\') ? (this.parse({ start, end }) as string) : key;
  }

  private skipString(): void {
    this.at = stringEnd(this.body, this.at + 1, this.body.length) + 1;
    if (this.at > this.body.length) this.fail();
  }

  private take(code: number): boolean {
    if (this.peek() !== code) return false;
    this.at++;
    return true;
  }

  private fail(): never {
    throw new UnreadableCall(`The request body is not valid JSON, near byte ${this.at}.`);
  }
}
