import type { CallRecord, CallStatus } from './events';
import { OTHER, shortLabel, type Room } from './instruments';

const MAX_SERIES = 100;
/** Names that no provider has served take only this many, so that junk cannot crowd out real ones. */
const MAX_UNPROVEN_SERIES = 30;
/** Up to this many series are timed under their own name before a provider has served them. */
const TIMED_ON_TRUST = 8;
/** The lines of a series in a scrape: its counters, and its two histograms. */
const COUNTER_LINES = 8;
const TIMING_LINES = 34;

type SeriesLabels = { provider: string; model: string; endpoint: string };

/** The running totals of one provider, model and endpoint. */
export class CallSeries {
  readonly requests: Record<CallStatus, Map<number, number>> = {
    success: new Map(),
    rate_limited: new Map(),
    error: new Map(),
    aborted: new Map(),
  };
  readonly tokens = { input: 0, cached_input: 0, cache_write: 0, output: 0 };
  /** Nanodollars. */
  cost = 0;
  charged = false;
  proven = false;
  /** The labels of its histograms. They take far more room, so fewer series get their own. */
  timedAs: SeriesLabels;

  constructor(readonly labels: SeriesLabels) {
    this.timedAs = { provider: labels.provider, model: OTHER, endpoint: OTHER };
  }

  add({ status, code, usage, cost }: CallRecord): void {
    const byCode = this.requests[status];
    byCode.set(code, (byCode.get(code) ?? 0) + 1);
    if (!usage) return;
    this.charged = true;
    this.tokens.input += usage.input;
    this.tokens.cached_input += usage.cachedInput;
    this.tokens.cache_write += usage.cacheWrite;
    this.tokens.output += usage.output;
    this.cost += cost;
  }
}

/** Finds a call's series. Once there are too many, new models share the label `other`. */
export class CallSeriesTable {
  readonly all: CallSeries[] = [];
  private readonly byModel = new Map<string, CallSeries[]>();
  private unproven = 0;

  constructor(
    private readonly counterRoom: Room,
    private readonly timingRoom: Room,
  ) {}

  find(call: CallRecord): CallSeries {
    const model = shortLabel(call.model);
    const served = call.status === 'success';
    const series =
      this.existing(call, model) ??
      (this.hasRoom(call, model, served)
        ? this.create(call, model)
        : (this.existing(call, OTHER) ?? this.create(call, OTHER)));
    if (served && !series.proven) {
      series.proven = true;
      this.unproven--;
      this.time(series);
    }
    return series;
  }

  private hasRoom({ provider, endpoint }: CallRecord, model: string, served: boolean): boolean {
    if (this.all.length >= MAX_SERIES) return false;
    if (!served && this.unproven >= MAX_UNPROVEN_SERIES) return false;
    return this.counterRoom.take({ provider, model, endpoint }, COUNTER_LINES);
  }

  private time(series: CallSeries): void {
    const { labels, timedAs } = series;
    if (timedAs !== labels && this.timingRoom.take(labels, TIMING_LINES)) series.timedAs = labels;
  }

  private existing({ provider, endpoint }: CallRecord, model: string): CallSeries | undefined {
    return this.byModel
      .get(model)
      ?.find(({ labels }) => labels.provider === provider && labels.endpoint === endpoint);
  }

  private create({ provider, endpoint }: CallRecord, model: string): CallSeries {
    const series = new CallSeries({ provider, model, endpoint });
    if (this.all.length < TIMED_ON_TRUST) this.time(series);
    this.all.push(series);
    this.byModel.set(model, [...(this.byModel.get(model) ?? []), series]);
    this.unproven++;
    return series;
  }
}
