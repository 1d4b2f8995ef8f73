import type { Provider } from '../policy/types';

/** A caller is told to come back, and not kept, for any longer wait. */
export const LONGEST_RETRY_WAIT_MS = 60_000;

/** The wait after `attempts` attempts, or nothing if there is to be no other. */
export function retryDelayMs(
  retry: Provider['retry'],
  attempts: number,
  retryAfterMs: number | undefined,
): number | undefined {
  if (attempts >= retry.attempts || (retryAfterMs ?? 0) > LONGEST_RETRY_WAIT_MS) return undefined;
  const delay = retryAfterMs ?? retry.backoffMs * 2 ** (attempts - 1);
  // Jitter only lengthens a wait, so none is shorter than the provider or the policy asked.
  return Math.min(delay * (1 + Math.random() / 4), LONGEST_RETRY_WAIT_MS);
}
