import type { Usage } from '../../policy/usage';
import { count, fields, list, text, type Fields } from '../json/values';
import { ERROR, GENERATED, MODEL, onFields, STORED_ID, withHourWrites, type Tally } from './tally';
import type { WireApi } from './wire-api';

function sum(parts: readonly Fields[]): Usage {
  const total = (pick: (part: Fields) => unknown): number =>
    parts.reduce((tokens, part) => tokens + count(pick(part)), 0);
  return withHourWrites(
    {
      input: total((part) => part.input_tokens),
      cachedInput: total((part) => part.cache_read_input_tokens),
      cacheWrite: total((part) => part.cache_creation_input_tokens),
      output: total((part) => part.output_tokens),
    },
    total((part) => fields(part.cache_creation).ephemeral_1h_input_tokens),
  );
}

const COUNTS = [
  'input_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
  'cache_creation',
  'output_tokens',
  'iterations',
];

/** A stream's later reports hold only the fields that changed. */
export function reportAnthropicUsage(tally: Tally, usage: Fields): void {
  const merged: Record<string, unknown> = {};
  for (const key of COUNTS) merged[key] = usage[key] ?? tally.reported?.[key];
  tally.reported = merged;
  // The top level leaves out the iterations for compaction and for advisors.
  const iterations = list(merged.iterations);
  tally.report(sum(iterations.length > 0 ? iterations : [merged]));
}

function findOtherModels(tally: Tally): void {
  const others = list(tally.reported?.iterations).flatMap((iteration) => {
    const model = text(iteration.model);
    return model && model !== tally.model ? [{ model, usage: sum([iteration]) }] : [];
  });
  if (others.length > 0) tally.otherModels = others;
}

const container = { id: STORED_ID };

export const anthropic: WireApi = {
  user: ['metadata.user_id'],
  maxOutput: ['max_tokens'],
  choices: [],
  toolPromptTokens: 450,
  reply: {
    model: MODEL,
    container,
    content: { text: GENERATED, thinking: GENERATED },
    message: { model: MODEL, container, usage: onFields(reportAnthropicUsage) },
    delta: { text: GENERATED, thinking: GENERATED, partial_json: GENERATED, container },
    usage: onFields((tally, usage) => {
      reportAnthropicUsage(tally, usage);
      tally.finished = true;
    }),
    error: ERROR,
  },
  conclude: findOtherModels,
};
