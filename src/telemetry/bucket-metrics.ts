import { spanAt } from '../limiter/calendar';
import type { BucketView } from '../limiter/types';
import { isNameFor } from '../policy/bucket-name';
import type { Allowance, BudgetPeriod, Limit } from '../policy/types';
import { inUsersUnits } from '../policy/usage';
import { addGauge, type Labels, type Metrics, type Room, type Sample } from './instruments';

/** Callers choose model names, so a limit per model shows only its emptiest buckets. */
const MAX_MODEL_BUCKETS = 20;

type Views = () => readonly BucketView[] | Promise<readonly BucketView[]>;

/** A budget of nothing counts as spent. */
export const shareUsed = ({ used, capacity }: BucketView): number =>
  capacity > 0 ? used / capacity : 1;

export const mostUsedFirst = <View extends BucketView>(views: readonly View[]): View[] =>
  views.toSorted((a, b) => shareUsed(b) - shareUsed(a));

export const namesCallers = ({ per }: Limit): boolean =>
  per.includes('user') || per.includes('key');

const labelsOf = ({ limit, unit, bucket, period }: BucketView): Labels =>
  period ? { limit, unit, bucket, period } : { limit, unit, bucket };

/**
 * Drops the buckets of limits that are gone, those that would name a user or a key, and the least
 * used of those that do not fit.
 */
export function publicBuckets(
  views: readonly BucketView[],
  limits: readonly Limit[],
  room: Room,
): BucketView[] {
  const byName = new Map(limits.map((limit) => [limit.name, limit]));
  const shown = new Map<string, number>();
  return mostUsedFirst(views)
    .flatMap((view) => {
      const limit = byName.get(view.limit);
      if (!limit || !isNameFor(limit.per, view.bucket)) return [];
      const group = `${view.limit}\n${view.unit}\n${view.period}`;
      const rank = shown.get(group) ?? 0;
      shown.set(group, rank + 1);
      if (namesCallers(limit)) return rank ? [] : { ...view, bucket: '*' };
      return limit.per.includes('model') && rank >= MAX_MODEL_BUCKETS ? [] : view;
    })
    .filter((view) => room.take(labelsOf(view), 2));
}

/** The limit without its other amounts, so that the store is asked for budgets alone. */
export function budgetsOnly(limit: Limit): Limit {
  const strip = <Rule extends { allowance: Allowance }>(rule: Rule): Rule => ({
    ...rule,
    allowance: { budgets: rule.allowance.budgets, rates: [], deny: false },
  });
  return { ...strip(limit), overrides: limit.overrides.map(strip) };
}

function gauges(metrics: Metrics, views: Views, ofBudgets: boolean) {
  const labelNames = ['limit', 'unit', 'bucket', ...(ofBudgets ? ['period'] : [])];
  return (name: string, help: string, amount: (view: BucketView) => number): void =>
    addGauge(metrics, {
      name,
      help,
      labelNames,
      samples: async () =>
        (await views())
          .filter(({ period }) => (period !== undefined) === ofBudgets)
          .map((view): Sample => [labelsOf(view), inUsersUnits(view.unit, amount(view))]),
    });
}

export function addRateGauges(metrics: Metrics, views: Views): void {
  const add = gauges(metrics, views, false);
  add('token_bucket_available_tokens', 'What is left in a bucket.', ({ capacity, used }) =>
    Math.max(0, capacity - used),
  );
  add('token_bucket_capacity_tokens', 'What a full bucket holds.', ({ capacity }) => capacity);
}

export function addBudgetGauges(metrics: Metrics, views: Views): void {
  const add = gauges(metrics, views, true);
  add('rate_limit_budget_used', 'What a budget has spent in this period.', ({ used }) => used);
  add('rate_limit_budget_allowed', 'What a budget allows a period.', ({ capacity }) => capacity);
  addGauge(metrics, {
    name: 'tokenweir_period_elapsed_ratio',
    help: 'How much of this day, week and month in UTC has gone by.',
    labelNames: ['period'],
    samples: () =>
      Object.entries(elapsedShares(Date.now())).map(([period, share]) => [{ period }, share]),
  });
}

export function elapsedShares(now: number): Record<BudgetPeriod, number> {
  const shareOf = (period: BudgetPeriod): number => {
    const { starts, ends } = spanAt(period, now);
    return (now - starts) / (ends - starts);
  };
  return { day: shareOf('day'), week: shareOf('week'), month: shareOf('month') };
}
