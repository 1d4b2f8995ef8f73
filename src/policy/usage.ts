/** Money is counted in whole nanodollars, so that sums are exact. */
export const NANODOLLARS_PER_DOLLAR = 1e9;

export type MediaKind = 'audioInput' | 'imageInput' | 'cachedAudio' | 'audioOutput' | 'imageOutput';

export type ByMedia = Readonly<Partial<Record<MediaKind, number>>>;

/** The tokens of one call. The first four do not overlap. */
export interface Usage {
  readonly input: number;
  readonly cachedInput: number;
  readonly cacheWrite: number;
  readonly output: number;
  /** The part of `cacheWrite` that is kept for an hour, at a higher price. */
  readonly cacheWrite1h?: number;
  /** The parts of `input`, `cachedInput` and `output` that some models price apart from text. */
  readonly media?: ByMedia;
  /** OpenAI's `service_tier`, where the reply names one other than the default. */
  readonly serviceTier?: string;
}

export const NO_USAGE: Usage = { input: 0, cachedInput: 0, cacheWrite: 0, output: 0 };

/** What a call takes from its limits. */
export interface Charge {
  /** All input, cached or not. */
  readonly inputTokens: number;
  /** The part of `inputTokens` that was read from a cache. */
  readonly cachedInputTokens: number;
  readonly outputTokens: number;
  /** Nanodollars. */
  readonly cost: number;
}

export const NO_CHARGE: Charge = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0, cost: 0 };

export const allInput = (usage: Usage): number =>
  usage.input + usage.cachedInput + usage.cacheWrite;

/** Turns nanodollars into dollars, and leaves other units as they are. */
export const inUsersUnits = (unit: string, amount: number): number =>
  unit === 'cost' ? amount / NANODOLLARS_PER_DOLLAR : amount;

function combine(a: Usage, b: Usage, sign: 1 | -1): Usage {
  const of = (x = 0, y = 0): number => Math.max(0, x + sign * y);
  const kinds = Object.keys({ ...a.media, ...b.media }) as MediaKind[];
  const media = kinds.map((kind) => [kind, of(a.media?.[kind], b.media?.[kind])]);
  const cacheWrite1h = of(a.cacheWrite1h, b.cacheWrite1h);
  return {
    input: of(a.input, b.input),
    cachedInput: of(a.cachedInput, b.cachedInput),
    cacheWrite: of(a.cacheWrite, b.cacheWrite),
    output: of(a.output, b.output),
    ...(a.serviceTier && { serviceTier: a.serviceTier }),
    ...(cacheWrite1h > 0 && { cacheWrite1h }),
    ...(media.length > 0 && { media: Object.fromEntries(media) as ByMedia }),
  };
}

export const addUsage = (a: Usage, b: Usage): Usage => combine(a, b, 1);

/** No count falls below 0. */
export const subtractUsage = (whole: Usage, part: Usage): Usage => combine(whole, part, -1);
