import { childAt, MAX_KEY_BYTES, type Place } from './shape';
import { stringEnd } from './string-end';
import { parseOrUndefined } from './values';

/** A wanted value above this size is dropped. */
const MAX_VALUE_BYTES = 256 * 1024;
/** Arrays within arrays are the only way to get deeper than a shape. */
const MAX_TRACKED_DEPTH = 32;
const MAX_HEAD_BYTES = 512;

/** Numbers that go on for this long are a vector, whose end is worth a native search. */
const LONG_RUN = 128;

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const LETTER_N = 0x6e;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;

/**
 * Picks the values that a shape names out of JSON documents as their bytes go by, split anywhere.
 * It follows the structure, so look-alikes in strings or at other places never count, and it
 * keeps nothing but the key or the wanted value that it is in the middle of.
 */
export class JsonPicker<T> {
  /** The open objects and arrays that are part of the shape. */
  private readonly open: Place<T>[] = [];
  private readonly isObject: boolean[] = [];
  /** How many more are open within those. */
  private skipped = 0;
  /** The place of the value that comes next. */
  private next: Place<T> | undefined;
  private expectsKey = false;
  private inString = false;
  private escaped = false;
  /** The leaf whose value is being kept. */
  private keeping: Place<T> | undefined;
  /** The start of a key or a kept value that began in an earlier chunk. */
  private held = '';
  private overflowed = false;
  private documents = 0;
  private head: { readonly bytes: Buffer; readonly next: Place<T> | undefined } | undefined;

  constructor(
    private readonly root: Place<T>,
    private readonly target: T,
  ) {
    this.next = root;
  }

  /** Forgets an unfinished document. */
  reset(): void {
    if (this.open.length > 0) this.open.length = this.isObject.length = 0;
    this.skipped = 0;
    this.next = this.root;
    this.expectsKey = this.inString = this.escaped = this.overflowed = false;
    this.keeping = undefined;
    this.held = '';
  }

  write(bytes: Buffer, start: number, end: number): void {
    let from = start;
    const atStart = this.open.length === 0 && this.skipped === 0 && !this.inString;
    let i = atStart ? this.skipKnownHead(bytes, start, end) : start;
    let inHead = atStart && i === start;
    while (i < end) {
      if (this.inString) {
        const found = stringEnd(bytes, this.escaped ? i + 1 : i, end);
        const close = Math.min(found, end);
        this.escaped = found > end;
        if (this.skipped === 0 && !this.keeping) {
          if (this.expectsKey) {
            if (close < end) this.endKey(bytes, i, close);
            else this.hold(bytes, i, end, MAX_KEY_BYTES);
          } else if (this.next?.leaf?.onText) {
            this.next.leaf.onText(this.target, close - i);
            inHead = false;
          }
        }
        this.inString = close === end;
        i = close + 1;
      } else if (this.skipped > 0) {
        i = this.skipNested(bytes, i, end);
      } else {
        const byte = bytes[i++]!;
        if (byte <= 0x20 || byte === COLON) continue;
        if (byte === COMMA || byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
          if (this.keeping) this.endValue(bytes, from, i - 1);
          inHead &&= byte === COMMA;
          this.afterValue(byte !== COMMA);
          continue;
        }
        if (this.next?.leaf?.onValue && !this.keeping) {
          if (byte !== LETTER_N) this.keeping = this.next;
          this.next = undefined;
          from = i - 1;
        }
        if (byte === QUOTE) this.inString = true;
        else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
          if (inHead && this.open.length > 0) {
            inHead = false;
            this.rememberHead(bytes, start, i - 1);
          }
          this.enter(byte === OPEN_OBJECT);
        }
      }
    }
    if (this.keeping) this.hold(bytes, from, end, MAX_VALUE_BYTES);
  }

  /**
   * A stream's events begin alike, with an id and the model, up to their first object or array.
   * That is half of their bytes, and it need be read only once.
   */
  private skipKnownHead(bytes: Buffer, start: number, end: number): number {
    const { head } = this;
    this.documents++;
    if (!head) return start;
    const headEnd = start + head.bytes.length;
    if (headEnd > end || head.bytes.compare(bytes, start, headEnd) !== 0) {
      this.head = undefined;
      return start;
    }
    this.enter(true);
    this.expectsKey = false;
    this.next = head.next;
    return headEnd;
  }

  private rememberHead(bytes: Buffer, start: number, end: number): void {
    const isWorthIt = this.documents > 1 && end - start <= MAX_HEAD_BYTES;
    if (!isWorthIt || !this.isObject[0] || this.keeping || this.expectsKey) return;
    this.head = { bytes: Buffer.from(bytes.subarray(start, end)), next: this.next };
  }

  private enter(isObject: boolean): void {
    if (!this.next?.children || this.open.length >= MAX_TRACKED_DEPTH) {
      this.skipped = 1;
      return;
    }
    this.open.push(this.next);
    this.isObject.push(isObject);
    this.expectsKey = isObject;
    if (isObject) this.next = undefined;
  }

  private afterValue(closes: boolean): void {
    if (closes) {
      this.open.pop();
      this.isObject.pop();
    }
    const top = this.open.length - 1;
    this.expectsKey = top >= 0 && this.isObject[top]!;
    this.next = top < 0 ? this.root : this.expectsKey ? undefined : this.open[top];
  }

  /** Runs to the next string, or out of the value that is being skipped. */
  private skipNested(bytes: Buffer, start: number, end: number): number {
    let plainFrom = start;
    for (let i = start; i < end; i++) {
      const byte = bytes[i]!;
      if (byte === QUOTE) {
        this.inString = true;
        return i + 1;
      }
      if (byte < OPEN_ARRAY) {
        if (i - plainFrom > LONG_RUN) plainFrom = i = nextStructure(bytes, i, end) - 1;
        continue;
      }
      plainFrom = i;
      if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) this.skipped++;
      else if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --this.skipped === 0) {
        return i + 1;
      }
    }
    return end;
  }

  private endKey(bytes: Buffer, start: number, end: number): void {
    const parent = this.open[this.open.length - 1]!;
    this.expectsKey = false;
    if (this.held === '' && !this.overflowed) this.next = childAt(parent, bytes, start, end);
    else {
      const key = this.release(bytes, start, end, MAX_KEY_BYTES);
      this.next = childAt(parent, key, 0, key.length);
    }
  }

  private endValue(bytes: Buffer, start: number, end: number): void {
    const whole = this.held === '' && !this.overflowed && end - start <= MAX_VALUE_BYTES;
    const json = whole
      ? bytes.toString('utf8', start, end)
      : this.release(bytes, start, end, MAX_VALUE_BYTES).toString();
    const value = parseOrUndefined(json);
    const { leaf } = this.keeping!;
    this.keeping = undefined;
    if (value !== undefined) leaf!.onValue!(this.target, value);
  }

  private hold(bytes: Buffer, start: number, end: number, limit: number): void {
    this.overflowed ||= this.held.length + end - start > limit;
    this.held = this.overflowed ? '' : this.held + bytes.toString('latin1', start, end);
  }

  /** What was held with its last piece, or nothing if that is too much. */
  private release(bytes: Buffer, start: number, end: number, limit: number): Buffer {
    this.hold(bytes, start, end, limit);
    const whole = Buffer.from(this.held, 'latin1');
    this.held = '';
    this.overflowed = false;
    return whole;
  }
}

/** The position of the next quote or bracket, or `end`. */
function nextStructure(bytes: Buffer, start: number, end: number): number {
  let rest = bytes.subarray(start, end);
  for (const byte of [CLOSE_ARRAY, QUOTE, OPEN_ARRAY, OPEN_OBJECT, CLOSE_OBJECT]) {
    const found = rest.indexOf(byte);
    if (found >= 0) rest = rest.subarray(0, found);
  }
  return start + rest.length;
}
