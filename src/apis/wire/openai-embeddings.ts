import { FINAL_USAGE } from './openai-usage';
import { ERROR, MODEL } from './tally';
import type { WireApi } from './wire-api';

/** Embeddings. Replies with images or audio give their usage in the same way. */
export const embeddings: WireApi = {
  user: ['user'],
  reply: { model: MODEL, usage: FINAL_USAGE, error: ERROR },
};
