const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const TIME_WORDS: readonly (readonly [string, number])[] = [
  ['ms msec millisecond milliseconds', 1],
  ['s sec secs second seconds', SECOND],
  ['m min mins minute minutes', MINUTE],
  ['h hr hrs hour hours', HOUR],
  ['d day days', DAY],
  ['w wk week weeks', 7 * DAY],
];
const MS_PER_WORD = new Map(
  TIME_WORDS.flatMap(([words, ms]) => words.split(' ').map((word) => [word, ms] as const)),
);

const LONGEST_DURATION_TEXT = 40;
const DURATION_PART = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*/gy;

/** Milliseconds in `500ms`, `60s`, `10 min` or `1h30m`. Only `0` may go without a unit. */
export function parseDuration(text: string): number | undefined {
  const written = text.trim().toLowerCase();
  if (written === '0') return 0;
  if (written === '' || written.length > LONGEST_DURATION_TEXT) return undefined;
  let ms = 0;
  let read = 0;
  for (const [part, count, word] of written.matchAll(DURATION_PART)) {
    ms += Number(count) * (MS_PER_WORD.get(word!) ?? NaN);
    read += part.length;
  }
  ms = Math.round(ms);
  return read === written.length && Number.isSafeInteger(ms) ? ms : undefined;
}
