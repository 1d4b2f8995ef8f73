import type { Registry } from 'prom-client';
import type { BucketView } from '../limiter/types';
import type { Limit } from '../policy/types';
import { inUsersUnits } from '../policy/usage';
import { addGauge, type Labels, type Sample } from './instruments';

/** Callers choose model names, so a limit per model shows only its emptiest buckets. */
const MAX_MODEL_BUCKETS = 20;

type Views = () => readonly BucketView[] | Promise<readonly BucketView[]>;

const shareUsed = ({ used, capacity }: BucketView): number => used / (capacity || 1);

/** Drops the buckets of limits that are gone, and those that would name a user or a key. */
export function publicBuckets(
  views: readonly BucketView[],
  limits: readonly Limit[],
): BucketView[] {
  const scopes = new Map(limits.map(({ name, per }) => [name, per]));
  const shown = new Map<string, number>();
  return views
    .toSorted((a, b) => shareUsed(b) - shareUsed(a))
    .flatMap((view) => {
      const per = scopes.get(view.limit);
      if (!per) return [];
      const group = `${view.limit}\n${view.unit}\n${view.period}`;
      const rank = shown.get(group) ?? 0;
      shown.set(group, rank + 1);
      if (per.includes('user') || per.includes('key')) return rank ? [] : { ...view, bucket: '*' };
      return per.includes('model') && rank >= MAX_MODEL_BUCKETS ? [] : view;
    });
}

function gauges(registry: Registry, views: Views, ofBudgets: boolean) {
  const labelNames = ['limit', 'unit', 'bucket', ...(ofBudgets ? ['period'] : [])];
  const labelsOf = ({ limit, unit, bucket, period }: BucketView): Labels =>
    period ? { limit, unit, bucket, period } : { limit, unit, bucket };
  return (name: string, help: string, amount: (view: BucketView) => number): void =>
    addGauge(registry, {
      name,
      help,
      labelNames,
      samples: async () =>
        (await views())
          .filter(({ period }) => (period !== undefined) === ofBudgets)
          .map((view): Sample => [labelsOf(view), inUsersUnits(view.unit, amount(view))]),
    });
}

export function addRateGauges(registry: Registry, views: Views): void {
  const add = gauges(registry, views, false);
  add('token_bucket_available_tokens', 'What is left in a bucket.', ({ capacity, used }) =>
    Math.max(0, capacity - used),
  );
  add('token_bucket_capacity_tokens', 'What a full bucket holds.', ({ capacity }) => capacity);
}

export function addBudgetGauges(registry: Registry, views: Views): void {
  const add = gauges(registry, views, true);
  add('rate_limit_budget_used', 'What a budget has spent in this period.', ({ used }) => used);
  add('rate_limit_budget_allowed', 'What a budget allows a period.', ({ capacity }) => capacity);
}
