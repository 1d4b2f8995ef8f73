import type { Usage } from '../../policy/usage';
import { count, fields, type Fields } from '../json/values';
import { ERROR, MODEL, onFields, splitInput, withMedia } from './tally';

/** Reads `usage` as any of OpenAI's APIs, or a provider that follows them, spells it. */
export function openAiUsage(usage: Fields): Usage {
  const inputs = fields(
    usage.prompt_tokens_details ?? usage.input_tokens_details ?? usage.input_token_details,
  );
  const outputs = fields(
    usage.completion_tokens_details ?? usage.output_tokens_details ?? usage.output_token_details,
  );
  const total = count(usage.total_tokens);
  const stated = count(usage.completion_tokens) || count(usage.output_tokens);
  const input = count(usage.prompt_tokens) || count(usage.input_tokens) || count(total - stated);
  const read =
    count(inputs.cached_tokens) ||
    count(usage.prompt_cache_hit_tokens) ||
    count(usage.num_cached_tokens) ||
    count(usage.cached_tokens) ||
    count(usage.cache_read_input_tokens);
  const written = count(inputs.cache_write_tokens) || count(usage.cache_creation_input_tokens);
  // Gemini and xAI count reasoning in the total only.
  const output = Math.max(stated, total - input);

  const cached = fields(inputs.cached_tokens_details);
  return withMedia(splitInput(input, read, written, output), {
    audioInput: count(count(inputs.audio_tokens) - count(cached.audio_tokens)),
    imageInput: count(count(inputs.image_tokens) - count(cached.image_tokens)),
    cachedAudio: count(cached.audio_tokens),
    audioOutput: count(outputs.audio_tokens),
    imageOutput: count(outputs.image_tokens),
  });
}

export const USAGE = onFields((tally, usage) => tally.report(openAiUsage(usage)));

/** For the APIs that report usage once, at the end. */
export const FINAL_USAGE = onFields((tally, usage) => {
  tally.report(openAiUsage(usage));
  tally.finished = true;
});

/** A reply in which nothing else is of use. */
export const PLAIN_REPLY = { model: MODEL, usage: FINAL_USAGE, error: ERROR };
