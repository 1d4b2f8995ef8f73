import { count } from '../json/values';
import { ERROR, MODEL, onFields, splitInput } from './tally';
import type { WireApi } from './wire-api';

export const embeddings: WireApi = {
  user: ['user'],
  reply: {
    model: MODEL,
    // Some servers give the total alone.
    usage: onFields((tally, { prompt_tokens, total_tokens }) =>
      tally.report(splitInput(count(prompt_tokens) || count(total_tokens), 0, 0, 0)),
    ),
    error: ERROR,
  },
};
