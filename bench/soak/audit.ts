import type { DailyTotal } from '../../src/limiter/types';
import type { ProxyStatus } from '../../src/telemetry/status';
import type { TestProxy } from '../../test/support/proxy';
import { check } from '../check';
import { PROMPT, type startTraffic } from './traffic';

const NANODOLLARS_A_TOKEN = { input: 2000, output: 8000 };
const MOST_GROWTH = 1.05;
const LEFT = ['left-early', 'left-midway'] as const;

const sum = (numbers: number[]): number => numbers.reduce((all, one) => all + one, 0);

/** What the proxy's log says of errors and of aborted calls. */
export class Logged {
  errors = 0;
  readonly estimates = { count: 0, implausible: 0, nanodollars: 0 };

  add(lines: TestProxy['logs']): void {
    const { estimates } = this;
    for (const { level, estimated, usage, dollars } of lines) {
      if (level === 'error') this.errors++;
      if (estimated !== 'aborted') continue;
      estimates.count++;
      estimates.nanodollars += Math.round(dollars * 1e9);
      // The provider counts about a token for every 3.5 characters, and never sends over 400.
      const inputRatio = usage.input / (PROMPT.length / 3.5);
      const plausible =
        inputRatio > 0.5 && inputRatio < 1.5 && usage.output > 0 && usage.output <= 400;
      if (!plausible) estimates.implausible++;
    }
  }
}

/** Compares the proxy's books with the provider's and the callers'. Gives the nanodollars spent. */
export async function checkBooks(
  proxy: TestProxy,
  { sent, served, surprises }: Awaited<ReturnType<typeof startTraffic>>,
  { estimates }: Logged,
): Promise<number> {
  const month = new Date().toISOString().slice(0, 7);
  const answer = await fetch(`${proxy.adminUrl}/totals?month=${month}`);
  const totals = (await answer.json()) as DailyTotal[];
  const { buckets, inFlight, queued }: ProxyStatus = await proxy.status();

  /** What the metrics, the daily totals and the budget each say of these models. */
  async function audit(models: readonly string[], requests: number, cost: number): Promise<void> {
    const metric = async (name: string): Promise<number> =>
      sum(await Promise.all(models.map((model) => proxy.metric(name, { model }))));
    const rows = totals.filter(({ model }) => models.includes(model));
    const budget = (unit: string): number =>
      sum(
        buckets
          .filter((view) => view.limit === 'model' && view.unit === unit)
          .filter((view) => models.some((model) => view.bucket.includes(model)))
          .map((view) => view.used),
      );
    const name = models.join(' and ');
    check(`${name}: calls in the totals`, sum(rows.map((row) => row.requests)), requests);
    check(`${name}: calls in the budget`, budget('requests'), requests);
    const dollars = await metric('ai_api_cost_dollars_total');
    check(`${name}: nanodollars in the metrics`, Math.round(dollars * 1e9), cost);
    check(`${name}: nanodollars in the totals`, sum(rows.map((row) => row.cost)), cost);
    check(`${name}: nanodollars in the budget`, budget('cost'), cost);
  }

  console.log(JSON.stringify(sent), surprises.slice(0, 5));
  check('calls that ended otherwise than planned', surprises.length, 0);
  check('completed: calls at the callers', sent.completed, served.requests);
  const successes = await proxy.metric('ai_api_requests_total', { status: 'success' });
  check('completed: calls in the metrics', successes, served.requests);
  for (const type of ['input', 'output'] as const) {
    const tokens = await proxy.metric('ai_api_tokens_total', { model: 'completed', type });
    check(`completed: ${type} tokens in the metrics`, tokens, served[type]);
    const rows = totals.filter(({ model }) => model === 'completed');
    const booked = sum(rows.map((row) => row[`${type}Tokens`]));
    check(`completed: ${type} tokens in the totals`, booked, served[type]);
  }
  const cost =
    served.input * NANODOLLARS_A_TOKEN.input + served.output * NANODOLLARS_A_TOKEN.output;
  await audit(['completed'], served.requests, cost);

  const aborted = sum(LEFT.map((fate) => sent[fate]));
  check('aborted: estimates in the log', estimates.count, aborted);
  check('aborted: estimates of an implausible size', estimates.implausible, 0);
  const estimated = await proxy.metric('ai_api_estimated_requests_total');
  check('aborted: estimates in the metrics', estimated, aborted);
  await audit(LEFT, aborted, estimates.nanodollars);

  const spent = cost + estimates.nanodollars;
  const whole = buckets.find((view) => view.limit === 'all' && view.unit === 'cost');
  check("all calls: nanodollars in the budget, with providers' errors free", whole?.used, spent);
  check('calls in flight or queued', inFlight + queued, 0);
  return spent;
}

export function checkMemory(memory: readonly number[], peakMb: number): void {
  // The first quarter is the warm-up.
  const quarters = [0, 1, 2, 3].map((quarter) => {
    const part = memory.slice((quarter * memory.length) / 4, ((quarter + 1) * memory.length) / 4);
    return part.sort((a, b) => a - b)[part.length >> 1]!;
  });
  const medians = quarters.map((mb) => mb.toFixed(1)).join(', ');
  const peak = peakMb.toFixed(0);
  const isFlat = quarters[3]! <= quarters[1]! * MOST_GROWTH;
  check(`memory is flat (medians by quarter ${medians} MB, peak ${peak} MB)`, isFlat, true);
}
