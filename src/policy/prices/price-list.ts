import { MOST } from '../bounds';
import { compileGlobs, hasWildcard } from '../glob';
import { modelSpellings, withPlainGlobs } from '../model-names';
import { remembering } from '../remembering';
import type { ModelEntry, Policy, Price } from '../types';
import { builtInPrices, priceNow, type PricePeriod } from './built-in';

interface Entry extends ModelEntry {
  readonly matches: (lowerCaseName: string) => boolean;
}

interface ModelFacts {
  readonly periods: readonly PricePeriod[];
  /** The policy gives the price, or says whose it is. */
  readonly stated: boolean;
  readonly quality?: number;
  readonly sameAsSteps: number;
}

/** The more of a name a glob spells out, the more it is about that model. */
const specificity = ({ glob }: ModelEntry): number =>
  glob.replace(/[*?]/g, '').length + (hasWildcard(glob) ? 0 : 0.5);

const compile = (entries: readonly ModelEntry[]): Entry[] =>
  entries
    .toSorted((a, b) => specificity(b) - specificity(a))
    .map((entry) => ({
      ...entry,
      matches: compileGlobs(withPlainGlobs([entry.glob.toLowerCase()])),
    }));

/** What each model costs under one policy: as the policy says, else as the built-in table does. */
export class PriceList {
  private readonly providers = new Map<string, (model: string) => ModelFacts>();
  private readonly everywhere: readonly Entry[];

  constructor(
    policy: Pick<Policy, 'providers' | 'models'>,
    private readonly now: () => number = Date.now,
  ) {
    this.everywhere = compile(policy.models);
    for (const [name, { url, models }] of Object.entries(policy.providers)) {
      const entries = [...compile(models), ...this.everywhere];
      this.providers.set(
        name,
        remembering((model) => resolve(name, url, entries, model)),
      );
    }
  }

  /** Undefined for a model with no known price. */
  find(provider: string, model: string): Price | undefined {
    return priceNow(this.facts(provider, model).periods, this.now);
  }

  /** Only a price that the policy gives, itself or through `sameAs`. */
  stated(provider: string, model: string): Price | undefined {
    const { stated, periods } = this.facts(provider, model);
    return stated ? priceNow(periods, this.now) : undefined;
  }

  quality(provider: string, model: string): number | undefined {
    return this.facts(provider, model).quality;
  }

  /** How many `sameAs` entries lead to the price. Past the bound they are not followed. */
  sameAsSteps(provider: string, model: string): number {
    return this.facts(provider, model).sameAsSteps;
  }

  private facts(provider: string, model: string): ModelFacts {
    return this.providers.get(provider)?.(model) ?? resolve(provider, '', this.everywhere, model);
  }
}

function resolve(
  provider: string,
  url: string,
  entries: readonly Entry[],
  model: string,
  sameAsSteps = 0,
): ModelFacts {
  const spellings = modelSpellings(model);
  const matching = entries.filter((entry) => spellings.some(entry.matches));
  const quality = matching.find((entry) => entry.quality !== undefined)?.quality;
  const priced = matching.find((entry) => entry.price ?? entry.sameAs);
  if (!priced) {
    const periods = builtInPrices(provider, url, spellings) ?? [];
    return { periods, stated: false, quality, sameAsSteps };
  }
  if (!priced.sameAs || sameAsSteps === MOST.sameAsSteps) {
    return { periods: [{ price: priced.price }], stated: true, quality, sameAsSteps };
  }
  // Each entry is followed once, so `"gpt-*": { sameAs: gpt-4.1 }` ends at the built-in price.
  const rest = entries.filter((entry) => entry !== priced);
  const same = resolve(provider, url, rest, priced.sameAs, sameAsSteps + 1);
  return { ...same, stated: true, quality: quality ?? same.quality };
}
