/** What to do with the value at one place in a document. */
export class Leaf<T> {
  constructor(
    /** Gets the parsed value, unless it is null. */
    readonly onValue?: (target: T, value: unknown) => void,
    /** Gets the size of a string in bytes, piece by piece. The string is not kept. */
    readonly onText?: (target: T, bytes: number) => void,
  ) {}
}

/** The places of a document that matter. Arrays are looked through: their items take their shape. */
export interface Shape<T> {
  readonly [key: string]: Leaf<T> | Shape<T>;
}

export interface Place<T> {
  readonly key: Buffer;
  readonly leaf?: Leaf<T>;
  /** By the length of their keys. */
  readonly children?: readonly (readonly Place<T>[] | undefined)[];
}

export const MAX_KEY_BYTES = 40;

export function compileShape<T>(shape: Shape<T> | Leaf<T>, key = ''): Place<T> {
  if (shape instanceof Leaf) return { key: Buffer.from(key), leaf: shape, children: undefined };
  const children = Array.from<Place<T>[] | undefined>({ length: MAX_KEY_BYTES + 1 });
  for (const [name, child] of Object.entries(shape)) {
    (children[name.length] ??= []).push(compileShape(child, name));
  }
  return { key: Buffer.from(key), leaf: undefined, children };
}

/** The child of `place` whose key is `bytes[start, end)`. */
export function childAt<T>(
  place: Place<T>,
  bytes: Buffer,
  start: number,
  end: number,
): Place<T> | undefined {
  const length = end - start;
  const candidates = length <= MAX_KEY_BYTES ? place.children?.[length] : undefined;
  if (!candidates) return undefined;
  for (const child of candidates) {
    let i = 0;
    while (i < length && child.key[i] === bytes[start + i]) i++;
    if (i === length) return child;
  }
  return undefined;
}
