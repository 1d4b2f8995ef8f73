import type { CallRecord, CallStatus } from './events';
import { shortLabel } from './instruments';

const MAX_SERIES = 100;
/** Names that no provider has served take only this many, so that junk cannot crowd out real ones. */
const MAX_UNPROVEN_SERIES = 30;
const OTHER_MODELS = 'other';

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

  constructor(readonly labels: { provider: string; model: string; endpoint: string }) {}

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

  find(call: CallRecord): CallSeries {
    const model = shortLabel(call.model);
    const served = call.status === 'success';
    const series =
      this.existing(call, model) ??
      (this.all.length < MAX_SERIES && (served || this.unproven < MAX_UNPROVEN_SERIES)
        ? this.create(call, model)
        : (this.existing(call, OTHER_MODELS) ?? this.create(call, OTHER_MODELS)));
    if (served && !series.proven) {
      series.proven = true;
      this.unproven--;
    }
    return series;
  }

  private existing({ provider, endpoint }: CallRecord, model: string): CallSeries | undefined {
    return this.byModel
      .get(model)
      ?.find(({ labels }) => labels.provider === provider && labels.endpoint === endpoint);
  }

  private create({ provider, endpoint }: CallRecord, model: string): CallSeries {
    const series = new CallSeries({ provider, model, endpoint });
    this.all.push(series);
    this.byModel.set(model, [...(this.byModel.get(model) ?? []), series]);
    this.unproven++;
    return series;
  }
}
