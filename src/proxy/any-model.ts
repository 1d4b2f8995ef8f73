import type { LimitMatcher } from '../policy/matcher';
import type { AppliedLimit, CallFacts } from '../policy/types';

/** The limits on a call whose model is not known yet, less those that some model would change. */
export function limitsForAnyModel(
  matcher: LimitMatcher,
  facts: CallFacts,
  nowMs: number,
): AppliedLimit[] {
  return matcher.match(facts, nowMs).filter(({ limit, allowance }) =>
    [limit.except, ...limit.overrides.map(({ match }) => match)].every((condition) => {
      // Read as a name, a glob matches itself.
      const model = condition?.model?.[0];
      if (model === undefined) return true;
      const applied = matcher.match({ ...facts, model }, nowMs);
      return applied.some((each) => each.limit === limit && each.allowance === allowance);
    }),
  );
}
