import type { CallRecord } from '../events';
import { shortLabel } from '../instruments';

const MOST_KEPT = 50;
/** Refusals further apart than this are not counted together. */
const RUN_GAP_MS = 5 * 60_000;
/** Refusals of ours that are not a limit's. */
const OTHER_REASONS = new Set(['breaker_open', 'forbidden_tier']);

/** A run of calls by one user that were refused for one reason. */
export interface RefusalRun {
  /** Empty if no limit of the policy refused them. */
  readonly limit: string;
  readonly bucket: string;
  readonly reason: string;
  /** The limit is in `observe` mode, and let them pass. */
  readonly observed: boolean;
  readonly user: string;
  readonly provider: string;
  readonly model: string;
  count: number;
  /** Of the latest. */
  at: number;
  callId: string;
}

/** The latest refusals. Runs are counted, so that one flood does not wash out all others. */
export class Refusals {
  private readonly runs = new Map<string, RefusalRun>();

  record(call: CallRecord, now: number): void {
    const { status, reason, limit = '', bucket = '', rejections, limits } = call;
    if (reason && (status === 'rate_limited' || OTHER_REASONS.has(reason))) {
      const byLimit = status === 'rate_limited' ? limit : '';
      this.note(call, now, { limit: byLimit, bucket, reason, observed: false });
    }
    rejections?.forEach(({ limit, reason, mode }) => {
      if (mode !== 'observe') return;
      const bucket = limits?.find((applied) => applied.limit.name === limit)?.bucket ?? '';
      this.note(call, now, { limit, bucket, reason, observed: true });
    });
  }

  /** The latest first. */
  read(): RefusalRun[] {
    return [...this.runs.values()].reverse();
  }

  private note(
    call: CallRecord,
    at: number,
    why: Pick<RefusalRun, 'limit' | 'bucket' | 'reason' | 'observed'>,
  ): void {
    const { runs } = this;
    const { provider, id: callId } = call;
    const user = shortLabel(call.user);
    const model = shortLabel(call.model);
    const key = `${why.limit}\n${why.bucket}\n${why.reason}\n${provider}\n${model}\n${user}`;
    const run = runs.get(key) ?? { ...why, user, provider, model, count: 0, at, callId };
    run.count = at - run.at > RUN_GAP_MS ? 1 : run.count + 1;
    run.at = at;
    run.callId = callId;
    runs.delete(key);
    runs.set(key, run);
    if (runs.size > MOST_KEPT) runs.delete(runs.keys().next().value!);
  }
}
