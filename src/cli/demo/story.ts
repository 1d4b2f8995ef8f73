import { STANDBY } from './policy';
import type { Habits } from './workload';

const GPT = { path: '/openai/v1/chat/completions', model: 'gpt-4.1' };
const OPUS = { path: '/anthropic/v1/messages', model: 'claude-opus-4-1' };

export const CAST = [
  { user: 'chat', tier: 'pro', ...GPT, promptWords: 400, maxTokens: 300 },
  { user: 'batch', tier: 'free', ...GPT, promptWords: 1500, maxTokens: 500 },
  { user: 'agent', tier: 'basic', ...OPUS, promptWords: 1200, maxTokens: 500 },
] as const satisfies readonly Habits[];

export interface Act {
  readonly seconds: number;
  readonly caption: string;
  /** Calls a second. */
  readonly calls: Partial<Record<(typeof CAST)[number]['user'], number>>;
  readonly failing?: string;
}

const CALM: Act = {
  seconds: 3,
  caption: 'An interactive service (chat) and a batch job share 12 calls a second.',
  calls: { chat: 4, batch: 3 },
};
const FLOOD: Act = {
  seconds: 6,
  caption: 'The batch job floods the limit. Chat has the higher tier, and loses no call.',
  calls: { chat: 4, batch: 40 },
};
const RUNAWAY: Act = {
  seconds: 7,
  caption: 'An agent gets stuck in a loop, until its budget of $2 a day runs out.',
  calls: { chat: 4, batch: 3, agent: 9 },
};
const OUTAGE: Act = {
  seconds: 6,
  caption: `OpenAI goes down. Its breaker opens, and the route sends calls to "${STANDBY}".`,
  calls: { chat: 4, batch: 3 },
  failing: 'openai',
};
const RECOVERY: Act = {
  seconds: 7,
  caption: 'OpenAI is back. A few probes close the breaker, and calls return to it.',
  calls: { chat: 4, batch: 3 },
};

/** The budget runs out once; the flood and the outage come round again. */
export function* story(): Generator<Act> {
  yield* [CALM, FLOOD, RUNAWAY];
  for (;;) yield* [OUTAGE, RECOVERY, FLOOD, CALM];
}
