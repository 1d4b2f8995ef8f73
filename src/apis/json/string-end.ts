const QUOTE = 0x22;
const BACKSLASH = 0x5c;
/** Past this length a native search for a string's end beats the loop. */
const SHORT_STRING = 24;

/**
 * From inside a JSON string, finds its closing quote. Without one it returns `end`, or `end + 1`
 * if the byte at `end` is escaped.
 */
export function stringEnd(bytes: Buffer, start: number, end: number): number {
  let i = start;
  while (i < end) {
    for (const stop = Math.min(end, i + SHORT_STRING); i < stop; i++) {
      const byte = bytes[i];
      if (byte === BACKSLASH) i++;
      else if (byte === QUOTE) return i;
    }
    if (i >= end) break;
    // Jumps to the next quote, but not past the backslashes before it: the loop must see those.
    const quote = bytes.indexOf(QUOTE, i);
    let to = quote < 0 || quote > end ? end : quote;
    while (to > i && bytes[to - 1] === BACKSLASH) to--;
    while (to < end && bytes[to] === BACKSLASH) to += 2;
    i = to;
  }
  return i;
}
