import { USAGE } from './openai-usage';
import { ERROR, FINISH, GENERATED, MODEL } from './tally';
import type { WireApi } from './wire-api';

const message = {
  content: GENERATED,
  refusal: GENERATED,
  reasoning: GENERATED,
  reasoning_content: GENERATED,
  function_call: { name: GENERATED, arguments: GENERATED },
  tool_calls: { function: { name: GENERATED, arguments: GENERATED } },
};

/** Chat completions, and the older completions. */
export const chat: WireApi = {
  user: ['safety_identifier', 'user'],
  maxOutput: ['max_completion_tokens', 'max_tokens'],
  choices: ['best_of', 'n'],
  usageOnRequest: true,
  reply: {
    model: MODEL,
    usage: USAGE,
    x_groq: { usage: USAGE, error: ERROR },
    error: ERROR,
    // Moonshot puts a stream's usage in the choice.
    choices: { delta: message, message, text: GENERATED, finish_reason: FINISH, usage: USAGE },
  },
};
