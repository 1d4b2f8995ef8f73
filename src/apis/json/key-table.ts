import { hasAt } from '../bytes';

/** No key that we look for is longer. */
export const MAX_KEY_BYTES = 40;

const BUCKETS = 64;
const bucketOf = (length: number, first: number): number => (length * 7 + first) & (BUCKETS - 1);

interface Entry<T> {
  readonly key: string;
  readonly value: T;
  readonly next: Entry<T> | undefined;
}

/** A map from ASCII keys that is asked with bytes, so that no string is made of them. */
export class KeyTable<T> {
  private readonly buckets = Array.from<Entry<T> | undefined>({ length: BUCKETS });

  /** Of two equal keys the last counts. */
  constructor(entries: Iterable<readonly [string, T]>) {
    for (const [key, value] of entries) {
      const bucket = bucketOf(key.length, key.charCodeAt(0));
      this.buckets[bucket] = { key, value, next: this.buckets[bucket] };
    }
  }

  get(bytes: Buffer, start: number, end: number): T | undefined {
    const length = end - start;
    let entry = this.buckets[bucketOf(length, bytes[start] ?? 0)];
    while (entry && !(entry.key.length === length && hasAt(bytes, start, entry.key))) {
      entry = entry.next;
    }
    return entry?.value;
  }
}
