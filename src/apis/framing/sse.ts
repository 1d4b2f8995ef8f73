import { Byte, hasAt } from '../bytes';
import type { DocumentSink, StreamState } from './sink';

const DATA = Buffer.from('data:');
const USUAL_START = 'data: {';
const DONE = Buffer.from('[DONE]');
/** The first letters of comments and of `event`, `id` and `retry`. */
const OTHER_FIELDS = new Set(Buffer.from(':eir'));

/** Passes on the data of server-sent events without ever holding a line. */
export class SseFraming {
  private state: 'lineStart' | 'fieldName' | 'dataStart' | 'data' | 'ignored' = 'lineStart';
  /** How much of `data:`, or after it of `[DONE]`, has gone by. */
  private matched = 0;

  constructor(
    private readonly sink: DocumentSink,
    private readonly stream: StreamState,
  ) {}

  write(chunk: Buffer): void {
    let i = 0;
    while (i < chunk.length) {
      if (this.state === 'lineStart' && chunk[i] === DATA[0] && hasAt(chunk, i, USUAL_START)) {
        i += USUAL_START.length - 1;
        this.state = 'data';
      } else if (this.state !== 'data' && this.state !== 'ignored') {
        if (this.startOfLine(chunk[i]!)) i++;
        continue;
      }
      const lineEnd = chunk.indexOf(Byte.LineFeed, i);
      if (this.state === 'data') this.sink.write(chunk, i, lineEnd < 0 ? chunk.length : lineEnd);
      if (lineEnd < 0) return;
      this.state = 'lineStart';
      i = lineEnd + 1;
    }
  }

  /** Returns whether it used the byte up. */
  private startOfLine(byte: number): boolean {
    if (this.state === 'lineStart') {
      if (byte === Byte.LineFeed) this.sink.reset();
      if (byte === Byte.LineFeed || byte === Byte.Return) return true;
      this.matched = 0;
      // A line of no known field is data too: Gemini writes its errors into a stream bare.
      this.state = byte === DATA[0] ? 'fieldName' : OTHER_FIELDS.has(byte) ? 'ignored' : 'data';
      return false;
    }
    if (this.state === 'fieldName') {
      if (byte !== DATA[this.matched]) {
        this.state = 'ignored';
        return false;
      }
      if (++this.matched === DATA.length) {
        this.state = 'dataStart';
        this.matched = 0;
      }
      return true;
    }
    if (byte === Byte.Space) return true;
    if (byte === DONE[this.matched]) {
      if (++this.matched === DONE.length) this.stream.finished = true;
      return true;
    }
    if (this.matched === 1) this.sink.write(DONE, 0, 1);
    this.state = 'data';
    return false;
  }
}
