import type { Limit } from '../policy/types';
import { sumUse } from './activity/callers';
import { namesCallers } from './bucket-metrics';
import type { PodSummary } from './status';

/** A pod's summary with every user and key left out, so that it may leave the pod. */
export function withoutCallers(summary: PodSummary, limits: readonly Limit[]): PodSummary {
  const harmless = new Set(limits.filter((limit) => !namesCallers(limit)).map(({ name }) => name));
  const masked = <Row extends { bucket: string }>(limit: string, row: Row): Row => ({
    ...row,
    user: '',
    bucket: harmless.has(limit) ? row.bucket : '*',
  });
  return {
    ...summary,
    // A fault quotes the policy's text, which may name users.
    policy: summary.policy && { ...summary.policy, fault: summary.policy.fault && 'see its log' },
    refusals: summary.refusals.map((run) => masked(run.limit, run)),
    limits: summary.limits.map((limit) => ({
      ...limit,
      callers: sumUse(
        limit.callers.map((caller) => masked(limit.name, caller)),
        ({ bucket }) => bucket,
      ),
    })),
  };
}
