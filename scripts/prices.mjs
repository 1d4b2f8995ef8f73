// Reduces the price data of @pydantic/genai-prices (MIT, Pydantic Services Inc.), which holds about
// 16 MB once loaded, to the table that src/policy/prices/built-in.ts reads.
import { renameSync, writeFileSync } from 'node:fs';
import { waitForUpdate } from '@pydantic/genai-prices';

const TABLE = 'src/policy/prices/table.generated.json';

const MEDIA = {
  audioInput: 'input_audio_mtok',
  imageInput: 'input_image_mtok',
  cachedAudio: 'cache_audio_read_mtok',
  audioOutput: 'output_audio_mtok',
  imageOutput: 'output_image_mtok',
};

const escape = (text) => text.toLowerCase().replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/** The package's match logic as a regular expression over lower-case text. */
function toPattern(match) {
  if (match.or) return match.or.map(toPattern).join('|');
  if (match.and) return `^${match.and.map((each) => `(?=.*(?:${toPattern(each)}))`).join('')}`;
  if (match.equals) return `^${escape(match.equals)}$`;
  if (match.starts_with) return `^${escape(match.starts_with)}`;
  if (match.ends_with) return `${escape(match.ends_with)}$`;
  if (match.contains) return escape(match.contains);
  if (match.regex) return match.regex;
  throw new Error(`Unknown kind of match: ${JSON.stringify(match)}`);
}

const alternatives = (match) => (match.or ? match.or.flatMap(alternatives) : [match]);

/** The prices for a call with this much input. A kind of token with no price of its own costs as text. */
function tokenPrices(listed, inputTokens) {
  const at = (key) => {
    const price = listed[key];
    if (typeof price !== 'object') return price;
    return price.tiers.findLast((tier) => inputTokens > tier.start)?.price ?? price.base;
  };
  const input = at('input_mtok');
  const cacheWrite = at('cache_write_mtok') ?? input;
  // Without a cache price of any kind, cached audio costs as audio.
  const keys = {
    ...MEDIA,
    ...(!('cache_read_mtok' in listed) && { cachedAudio: MEDIA.audioInput }),
  };
  const media = Object.entries(keys).filter(([, key]) => key in listed);
  return {
    input,
    cachedInput: at('cache_read_mtok') ?? input,
    cacheWrite,
    cacheWrite1h: at('cache_write_1h_mtok') ?? cacheWrite,
    output: at('output_mtok') ?? input,
    ...(media.length > 0 && {
      media: Object.fromEntries(media.map(([kind, key]) => [kind, at(key)])),
    }),
  };
}

/** Nothing for a model with no price, or one by the hour or the page. */
function toPrice(listed) {
  if (listed.input_mtok === undefined) return undefined;
  const starts = Object.values(listed).flatMap((price) => price.tiers?.map((it) => it.start) ?? []);
  const steps = [...new Set(starts)]
    .sort((a, b) => a - b)
    .map((above) => ({ above, ...tokenPrices(listed, above + 1) }));
  return { ...tokenPrices(listed, 0), ...(steps.length > 0 && { steps }) };
}

function toPeriod({ constraint, prices }) {
  const price = toPrice(prices);
  if (!constraint) return { price };
  if (constraint.type === 'start_date') return { price, from: Date.parse(constraint.start_date) };
  const daily = [constraint.start_time, constraint.end_time];
  return { price, daily: daily.map((time) => Date.parse(`1970-01-01T${time}`)) };
}

/** Service tiers change some of a model's current prices. */
function serviceTiers(current, variants = []) {
  const tiers = variants
    .filter(({ when, prices }) => when.service_tier && Object.keys(prices).length > 0)
    .map(({ when, prices }) => ({
      name: when.service_tier,
      ...toPrice({ ...current, ...prices }),
    }));
  return tiers.length > 0 ? tiers : undefined;
}

function toModel({ match, prices, price_variants }) {
  const listed = Array.isArray(prices) ? prices : [{ prices }];
  const periods = listed.map(toPeriod);
  const current = periods.at(-1).price;
  if (current) current.serviceTiers = serviceTiers(listed.at(-1).prices, price_variants);
  const all = alternatives(match);
  const loose = all.filter((each) => !each.equals);
  return {
    names: all.flatMap((each) => each.equals?.toLowerCase() ?? []),
    pattern: loose.length > 0 ? toPattern({ or: loose }) : undefined,
    periods,
  };
}

const toSeller = (provider) => ({
  id: provider.id,
  url: `^(?:${provider.api_pattern})`,
  name: provider.provider_match && toPattern(provider.provider_match),
  makes: provider.model_match && toPattern(provider.model_match),
  resells: provider.fallback_model_providers ?? [],
  // Text, so that a sidecar builds objects only for the sellers that it calls.
  models: JSON.stringify(provider.models.map(toModel)),
});

export async function writePriceTable() {
  // With no update asked for, this is the data that the package ships.
  const providers = await waitForUpdate();
  const draft = TABLE.replace('table', `table-${process.pid}`);
  writeFileSync(draft, JSON.stringify(providers.map(toSeller)));
  renameSync(draft, TABLE);
}
