import type { CallRecord } from '../events';

const TRAFFIC_SECONDS = 120;
/** `rerouted` calls passed too, at a later target of their route. */
const OUTCOMES = ['passed', 'rerouted', 'refused', 'failed'] as const;

/** The calls that ended in each of the last seconds, the oldest first. */
export type TrafficCounts = Record<(typeof OUTCOMES)[number], number[]>;

const [PASSED, REROUTED, REFUSED, FAILED] = [0, 1, 2, 3];
/** One more than is shown, for the second under way. */
const SLOTS = TRAFFIC_SECONDS + 1;

function outcomeOf({ status, tried }: CallRecord): number {
  if (status === 'rate_limited') return REFUSED;
  if (status !== 'success') return FAILED;
  return tried?.some(({ next }) => next === 'target') ? REROUTED : PASSED;
}

export class Traffic {
  private readonly seconds = new Uint32Array(SLOTS);
  private readonly counts = new Uint32Array(SLOTS * OUTCOMES.length);

  record(call: CallRecord, now: number): void {
    if (call.status === 'aborted') return;
    const second = Math.floor(now / 1000);
    const slot = second % SLOTS;
    const start = slot * OUTCOMES.length;
    if (this.seconds[slot] !== second) this.counts.fill(0, start, start + OUTCOMES.length);
    this.seconds[slot] = second;
    this.counts[start + outcomeOf(call)]!++;
  }

  read(now: number): TrafficCounts {
    const first = Math.floor(now / 1000) - TRAFFIC_SECONDS;
    return trafficOf((outcome, index) => {
      const slot = (first + index) % SLOTS;
      if (this.seconds[slot] !== first + index) return 0;
      return this.counts[slot * OUTCOMES.length + OUTCOMES.indexOf(outcome)]!;
    });
  }
}

export function trafficOf(
  count: (outcome: keyof TrafficCounts, index: number) => number,
): TrafficCounts {
  const series = OUTCOMES.map((outcome) => [
    outcome,
    Array.from({ length: TRAFFIC_SECONDS }, (_, index) => count(outcome, index)),
  ]);
  return Object.fromEntries(series) as TrafficCounts;
}
