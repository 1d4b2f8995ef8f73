import type { Price, TokenPrices } from '../types';
import { allInput, type ByMedia, type MediaKind, type Usage } from '../usage';

/** A dollar for a million tokens is a thousand nanodollars for each. */
const NANODOLLARS_PER_TOKEN = 1000;

/** The count that each kind of media is a part of. */
const PART_OF: readonly (readonly [MediaKind, 'input' | 'cachedInput' | 'output'])[] = [
  ['audioInput', 'input'],
  ['imageInput', 'input'],
  ['cachedAudio', 'cachedInput'],
  ['audioOutput', 'output'],
  ['imageOutput', 'output'],
];

/** What audio and images cost beyond the same tokens of text. */
function mediaSurcharge(usage: Usage, media: ByMedia, prices: TokenPrices): number {
  let surcharge = 0;
  for (const [kind, whole] of PART_OF) {
    const tokens = Math.min(media[kind] ?? 0, usage[whole]);
    surcharge += tokens * ((prices.media?.[kind] ?? prices[whole]) - prices[whole]);
  }
  return surcharge;
}

/** The cost of a call in whole nanodollars. Whatever is billed at all costs at least one. */
export function costOf(usage: Usage, price: Price): number {
  const served = price.serviceTiers?.find((tier) => tier.name === usage.serviceTier) ?? price;
  const prices = served.steps?.findLast((step) => allInput(usage) > step.above) ?? served;
  const hourWrites = Math.min(usage.cacheWrite1h ?? 0, usage.cacheWrite);
  const cost =
    usage.input * prices.input +
    usage.cachedInput * prices.cachedInput +
    (usage.cacheWrite - hourWrites) * prices.cacheWrite +
    hourWrites * prices.cacheWrite1h +
    usage.output * prices.output +
    (usage.media ? mediaSurcharge(usage, usage.media, prices) : 0);
  return cost > 0 ? Math.max(1, Math.round(cost * NANODOLLARS_PER_TOKEN)) : 0;
}
