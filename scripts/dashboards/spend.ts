import {
  bars,
  CALL,
  figure,
  inRange,
  lines,
  perSecond,
  select,
  type DashboardSpec,
} from './panels';

const BOOKED = 'As booked in Redis since the 1st, in UTC. Not filtered by namespace or workload.';
const BUDGET = 'limit, bucket, unit, period';
const BUDGET_LEGEND = '{{limit}} {{bucket}} ({{unit}}/{{period}})';

// Every controller replica exports the same fleet-wide figures, so `max` picks one before any sum.
const month = `max by (team, provider, model) (${select('tokenweir_month_cost_dollars', ['team', 'provider', 'model'])})`;
const budget = (part: string, ...more: string[]): string =>
  `max by (${BUDGET}) (${select(`rate_limit_budget_${part}`, ['limit'], ...more)})`;
const budgetShare = `${budget('used')} / (${budget('allowed')} > 0)`;
const elapsed = 'clamp_min(max by (period) (tokenweir_period_elapsed_ratio), 0.2)';

const cost = select('ai_api_cost_dollars_total', CALL);
const estimates = select('ai_api_estimated_requests_total', CALL);
const tokens = (type: string): string => select('ai_api_tokens_total', CALL, type);
const anHour = (by: string): string => `3600 * ${perSecond(by, cost)}`;
const dollars = { unit: 'currencyUSD' };
const share = { unit: 'percentunit', warn: 0.8, alarm: 1 };

export const spend: DashboardSpec = {
  name: 'spend',
  title: 'Spend and budgets',
  filters: [...CALL, 'limit'],
  panels: [
    figure({ title: 'This month', about: BOOKED, ...dollars }, `sum(${month})`),
    figure({ title: 'In this time range', ...dollars }, inRange(cost)),
    figure(
      { title: 'Budgets at 80% or more', warn: 1 },
      `count(${budgetShare} >= 0.8) or vector(0)`,
    ),
    figure(
      { title: 'Input read from a cache', unit: 'percentunit' },
      `${inRange(tokens('type="cached_input"'))} / ${inRange(tokens('type!="output"'))}`,
    ),
    bars({
      title: 'This month by team',
      about: BOOKED,
      ...dollars,
      queries: { '{{team}}': `topk(20, sum by (team) (${month}))` },
    }),
    bars({
      title: 'This month by model',
      about: BOOKED,
      ...dollars,
      queries: { '{{model}}': `topk(20, sum by (model) (${month}))` },
    }),
    bars({
      title: 'Budgets used',
      about: 'The 20 most used. Filtered by limit only.',
      ...share,
      queries: { [BUDGET_LEGEND]: `topk(20, ${budgetShare})` },
    }),
    bars({
      title: 'Budgets at the end of their period',
      about: 'At the pace so far, taking at least a fifth of the period as gone.',
      ...share,
      queries: {
        [BUDGET_LEGEND]: `topk(20, ${budgetShare} / on (period) group_left () ${elapsed})`,
      },
    }),
    lines({
      title: 'Dollars an hour by team',
      ...dollars,
      queries: { '{{team}}': anHour('team') },
    }),
    lines({
      title: 'Dollars an hour by model',
      ...dollars,
      queries: { '{{model}}': anHour('model') },
    }),
    lines({
      title: 'Dollars left in each budget',
      ...dollars,
      queries: { [BUDGET_LEGEND]: `${budget('allowed', 'unit="cost"')} - ${budget('used')}` },
    }),
    lines({
      title: 'Calls charged an estimate',
      about: 'no_price: add the model to the policy. no_usage, aborted: no final usage came.',
      unit: 'reqps',
      queries: { '{{model}} {{reason}}': perSecond('model, reason', estimates) },
    }),
  ],
};
