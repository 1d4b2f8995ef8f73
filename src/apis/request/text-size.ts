import { Byte } from '../bytes';

/** Hundredths of a token for each byte of a JSON string. A character outside ASCII counts at its first byte. */
const WEIGHTS = Uint8Array.from({ length: 256 }, (_, byte) => {
  if (byte >= 0xf0) return 200;
  if (byte >= 0xe0) return 85;
  if (byte >= 0xc0) return 40;
  if (byte >= 0x80) return 0;
  const character = String.fromCharCode(byte);
  if (/[a-z ]/.test(character)) return 19;
  if (/[A-Z]/.test(character)) return 35;
  return /\d/.test(character) ? 55 : 60;
});

const ESCAPE_LENGTH = 6;
const SAMPLE_BYTES = 48;
const SHORTEST_STRIDE = 4 * SAMPLE_BYTES;
const SAMPLES_PER_BODY = 64;

/**
 * Guesses the tokens in `body[start, end)`, the inside of a JSON string. It is sampled evenly,
 * so the time taken does not grow with the length of a body's strings.
 */
export function textTokens(body: Buffer, start: number, end: number): number {
  const weights = WEIGHTS;
  const stride = Math.max(SHORTEST_STRIDE, Math.ceil(body.length / SAMPLES_PER_BODY));
  let weight = 0;
  let sampled = 0;
  let i = start;
  while (i < end) {
    const from = i;
    for (const stop = Math.min(end, i + SAMPLE_BYTES); i < stop; i++) {
      const byte = body[i]!;
      if (byte !== Byte.Backslash) weight += weights[byte]!;
      else if (body[i + 1] === Byte.U) {
        // Python escapes all that is not ASCII. Below U+1000 are the alphabets.
        weight += weights[body[i + 2] === Byte.Zero ? 0xc0 : 0xe0]!;
        i += ESCAPE_LENGTH - 1;
      } else {
        weight += weights[Byte.Backslash]!;
        i++;
      }
    }
    sampled += i - from;
    i = Math.max(i, from + stride);
  }
  return sampled === 0 ? 0 : ((weight / 100) * (end - start)) / sampled;
}
