import { spanAt } from '../limiter/calendar';
import type { BucketView } from '../limiter/types';
import { isNameFor } from '../policy/bucket-name';
import type { Allowance, BudgetPeriod, Limit } from '../policy/types';
import { inUsersUnits } from '../policy/usage';
import { addGauge, type Labels, type Metrics, type Room, type Sample } from './instruments';

/** Callers choose model names, so a limit per model shows only its emptiest buckets. */
const MAX_MODEL_BUCKETS = 20;
const GAUGES_A_BUCKET = 2;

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

/** How many buckets of each of a limit's amounts are exported. */
function mostShown(limit: Limit): number {
  if (namesCallers(limit)) return 1;
  return limit.per.includes('model') ? MAX_MODEL_BUCKETS : Infinity;
}

function countLike({ unit, period }: BucketView, views: readonly BucketView[]): number {
  let count = 0;
  for (const view of views) if (view.unit === unit && view.period === period) count++;
  return count;
}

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
  const shown = new Map<Limit, BucketView[]>();
  for (const view of mostUsedFirst(views)) {
    const limit = byName.get(view.limit);
    if (!limit) continue;
    const ofLimit = shown.get(limit) ?? [];
    const most = mostShown(limit);
    if (ofLimit.length >= most && countLike(view, ofLimit) >= most) continue;
    if (!isNameFor(limit.per, view.bucket)) continue;
    const masked = namesCallers(limit) ? { ...view, bucket: '*' } : view;
    if (!room.take(labelsOf(masked), GAUGES_A_BUCKET)) break;
    ofLimit.push(masked);
    shown.set(limit, ofLimit);
  }
  return [...shown.values()].flat();
}

const withBudgetsOnly = <Rule extends { allowance: Allowance }>(rule: Rule): Rule => ({
  ...rule,
  allowance: { budgets: rule.allowance.budgets, rates: [], deny: false },
});

/** The limiter compiles each limit that is new to it, so every scrape gives it the same ones. */
const budgetLimits = new WeakMap<Limit, Limit>();

/** The limit without its other amounts, so that the store is asked for budgets alone. */
export function budgetsOnly(limit: Limit): Limit {
  if (!budgetLimits.has(limit)) {
    const overrides = limit.overrides.map(withBudgetsOnly);
    budgetLimits.set(limit, { ...withBudgetsOnly(limit), overrides });
  }
  return budgetLimits.get(limit)!;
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
