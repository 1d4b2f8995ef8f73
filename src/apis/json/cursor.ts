/** The body of a call cannot be read. The message holds nothing of the body. */
export class UnreadableCall extends Error {
  override readonly name = 'UnreadableCall';
}

const MAX_DEPTH = 500;
const BOM = '\xef\xbb\xbf';
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
export const QUOTE = 0x22;
export const OPEN_OBJECT = 0x7b;
export const OPEN_ARRAY = 0x5b;
/** In ASCII a closing bracket is two places after its opening one. */
const TO_CLOSING = 2;
/** Python's servers also take the last three. */
const SCALAR = /-?\d+(\.\d+)?([eE][+-]?\d+)?|true|false|null|NaN|-?Infinity/y;

/** Where a value lies in the body, in bytes. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

/**
 * Walks a request's JSON without building it. The text is the body read as Latin-1, so that
 * positions are byte offsets, and strings, which are most of a prompt, are skipped natively.
 */
export class JsonCursor {
  readonly text: string;
  at: number;
  private depth = 0;

  constructor(private readonly body: Buffer) {
    this.text = body.toString('latin1');
    this.at = this.text.startsWith(BOM) ? BOM.length : 0;
    if (this.peek() !== OPEN_OBJECT) {
      throw new UnreadableCall('The request body must be a JSON object.');
    }
  }

  /** Moves past white space, and returns the next byte. */
  peek(): number {
    let code = this.text.charCodeAt(this.at);
    while (code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09) {
      code = this.text.charCodeAt(++this.at);
    }
    return code;
  }

  /** Calls `visit` at each value of the object or array here; `visit` must move past that value. */
  each(visit: (key: string) => void): void {
    const opening = this.peek();
    if (++this.depth > MAX_DEPTH) {
      throw new UnreadableCall(`The request body is nested more than ${MAX_DEPTH} levels deep.`);
    }
    this.at++;
    if (this.peek() !== opening + TO_CLOSING) {
      do visit(opening === OPEN_OBJECT ? this.key() : '');
      while (this.take(COMMA));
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
      SCALAR.lastIndex = start;
      if (!SCALAR.test(this.text)) this.fail();
      this.at = SCALAR.lastIndex;
    }
    return { start, end: this.at };
  }

  /** Reads from the bytes, so that the result does not keep the whole text alive. */
  parse({ start, end }: Span): unknown {
    try {
      return JSON.parse(this.body.toString('utf8', start, end));
    } catch {
      return this.fail();
    }
  }

  expectEnd(): void {
    if (!Number.isNaN(this.peek())) this.fail();
  }

  private key(): string {
    if (this.peek() !== QUOTE) this.fail();
    const start = this.at;
    this.skipString();
    const end = this.at;
    if (!this.take(COLON)) this.fail();
    this.peek();
    const key = this.text.slice(start + 1, end - 1);
    return key.includes('\\') ? (this.parse({ start, end }) as string) : key;
  }

  private skipString(): void {
    const { text } = this;
    for (let end = text.indexOf('"', this.at + 1); end >= 0; end = text.indexOf('"', end + 1)) {
      let before = end - 1;
      while (text.charCodeAt(before) === BACKSLASH) before--;
      if ((end - before) % 2 === 1) {
        this.at = end + 1;
        return;
      }
    }
    this.fail();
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
