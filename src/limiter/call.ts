import type { Lane } from './lane';
import type { Admission, Demand, RefusalReason } from './types';

/** What one call needs from one lane. */
export interface Step {
  readonly lane: Lane;
  /** What it takes from a rate, or holds of a budget or of slots. */
  readonly need: number;
  /** An earlier attempt of the same call has taken enough, so it passes whatever is left. */
  readonly inherited: boolean;
  /** What an earlier attempt holds of a budget, which must not stand in its own way. */
  readonly credit: number;
  /** A learned quota that the call could not wait for, and that may not refuse it. */
  waived: boolean;
  /** Set where it would have been refused, had the limit been enforced. */
  excused?: RefusalReason;
}

export const isBinding = (step: Step): boolean => !step.waived && !step.lane.rule.observe;

/** Whether an admitted call took anything. A budget counts all spend, excused or not. */
export const isCharged = (step: Step): boolean => !step.excused || step.lane.rule.kind === 'budget';

/** A call from its arrival until it is admitted or refused. */
export class Call {
  readonly deadline: number;
  steps: readonly Step[] = [];
  /** When a budget's period ends, and the steps have to be worked out again. */
  staleAt = 0;
  /** The store is being asked, for it or for a lease that it needs. */
  asking = false;
  /** Where it stands in a line. */
  place?: Step;
  /** Set once it has joined a line. */
  stopWaiting?: () => void;
  result?: Admission;
  resolve?: (result: Admission) => void;

  constructor(
    public demand: Demand,
    /** Rises with each call. */
    readonly order: number,
    readonly arrivedAt: number,
  ) {
    this.deadline = arrivedAt + demand.maxWaitMs;
  }

  /** A round trip to the store does not count as waiting. */
  waitedMs(now: number): number {
    return this.stopWaiting ? Math.max(0, now - this.arrivedAt) : 0;
  }
}

export function stepFor(lane: Lane, { estimate, worstCase }: Demand, earlier?: number): Step {
  const { rule } = lane;
  let need = rule.measure(estimate);
  if (rule.kind === 'budget') {
    if (rule.limit?.hold === 'worst') need = Math.max(need, rule.measure(worstCase));
    need = Math.min(need, rule.size);
  }
  // A dearer target needs room of its own, or a failover would multiply every hold in flight.
  const mustCover = rule.kind === 'budget' || rule.unit === 'cost';
  const inherited = earlier !== undefined && (earlier >= need || !mustCover);
  const credit = rule.kind === 'budget' ? (earlier ?? 0) : 0;
  return { lane, need, inherited, credit, waived: false, excused: undefined };
}
