import { NANODOLLARS_PER_DOLLAR } from '../policy/usage';
import { CallSeriesTable, type CallSeries } from './call-series';
import type { CallRecord } from './events';
import { addCounter, OTHER, shortLabel, Tally, type Metrics, type Sample } from './instruments';
import { Timings } from './timings';

const CALL_SECONDS = [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 300, 600];
const WAIT_SECONDS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2, 3, 10, 30, 60, 300];
const TARGET = ['provider', 'model'];
const OPERATION = [...TARGET, 'endpoint'];
/** With the gauges' shares, these keep a scrape under 1 MB. */
const KILOBYTES = { counters: 180, timings: 220, rejections: 80, eachByModel: 15 };

/** The metrics that each ended call adds to. */
export class CallMetrics {
  private readonly series: CallSeriesTable;
  private readonly duration: Timings;
  private readonly firstByte: Timings;
  private readonly queueWait: Timings;
  private readonly estimates: Tally;
  private readonly rejections: Tally;
  private readonly nextSteps: Record<'key' | 'retry' | 'target', Tally>;

  constructor(registry: Metrics) {
    const tally = (name: string, help: string, labelNames: string[]) =>
      new Tally(registry, { name, help, labelNames }, registry.room(KILOBYTES.eachByModel), {
        model: OTHER,
      });

    this.series = new CallSeriesTable(
      registry.room(KILOBYTES.counters),
      registry.room(KILOBYTES.timings),
    );
    this.addTotals(registry);
    this.duration = new Timings(
      registry,
      'ai_api_request_duration_seconds',
      'Time from the arrival of an admitted call to the last byte of its reply.',
      CALL_SECONDS,
    );
    this.firstByte = new Timings(
      registry,
      'ai_api_time_to_first_byte_seconds',
      "Time from the arrival of a call to the first byte of its reply's body.",
      CALL_SECONDS,
    );
    this.queueWait = new Timings(
      registry,
      'tokenweir_queue_wait_seconds',
      'Time that a queued call waited for its limits.',
      WAIT_SECONDS,
    );
    this.estimates = tally('ai_api_estimated_requests_total', 'Calls charged an estimate.', [
      ...TARGET,
      'reason',
    ]);
    this.rejections = new Tally(
      registry,
      {
        name: 'rate_limit_rejections_total',
        help: 'Calls that a limit refused, or in observe mode would have.',
        labelNames: ['limit', 'endpoint', 'reason', 'mode'],
      },
      registry.room(KILOBYTES.rejections),
      { limit: OTHER, endpoint: OTHER },
    );
    this.nextSteps = {
      key: tally('tokenweir_key_moves_total', "Calls moved to a pool's next key.", TARGET),
      retry: tally('tokenweir_retries_total', 'Attempts made again.', TARGET),
      target: tally('tokenweir_fallbacks_total', 'Calls that a route moved off a target.', TARGET),
    };
  }

  record(call: CallRecord): void {
    const series = this.series.find(call);
    const { labels, timedAs } = series;
    series.add(call);
    // Refusals take no time, and would make an overloaded provider look fast.
    if (call.status !== 'rate_limited') this.duration.observe(timedAs, call.durationMs / 1000);
    if (call.firstByteMs !== undefined) this.firstByte.observe(timedAs, call.firstByteMs / 1000);
    if (call.waitedMs > 0) this.queueWait.observe({ tier: call.tier }, call.waitedMs / 1000);
    if (call.estimated) {
      this.estimates.add({ provider: call.provider, model: labels.model, reason: call.estimated });
    }
    call.rejections?.forEach(({ limit, reason, mode }) =>
      this.rejections.add({ limit, endpoint: call.endpoint, reason, mode }),
    );
    call.tried?.forEach(({ provider, model, next }) => {
      if (next) this.nextSteps[next].add({ provider, model: shortLabel(model) });
    });
  }

  private addTotals(registry: Metrics): void {
    const charged = (samples: (series: CallSeries, target: object) => Sample[]) => () =>
      this.series.all.flatMap((series) => {
        const { provider, model } = series.labels;
        return series.charged ? samples(series, { provider, model }) : [];
      });
    addCounter(registry, {
      name: 'ai_api_requests_total',
      help: 'Calls, by how they ended.',
      labelNames: [...OPERATION, 'status', 'code'],
      samples: () =>
        this.series.all.flatMap(({ labels, requests }) =>
          Object.entries(requests).flatMap(([status, byCode]) =>
            [...byCode].map(([code, count]): Sample => [{ ...labels, status, code }, count]),
          ),
        ),
    });
    addCounter(registry, {
      name: 'ai_api_tokens_total',
      help: 'Tokens charged. The four types do not overlap.',
      labelNames: [...TARGET, 'type'],
      samples: charged(({ tokens }, target) =>
        Object.entries(tokens).map(([type, count]) => [{ ...target, type }, count]),
      ),
    });
    addCounter(registry, {
      name: 'ai_api_cost_dollars_total',
      help: 'Dollars charged.',
      labelNames: TARGET,
      samples: charged(({ cost }, target) => [[{ ...target }, cost / NANODOLLARS_PER_DOLLAR]]),
    });
  }
}
