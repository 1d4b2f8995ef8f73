import type { CallFacts } from '../policy/types';
import type { Charge } from '../policy/usage';
import type { Sums, Total } from '../store/types';
import { covers, spanAt } from './calendar';
import { whole } from './rule';
import type { DailyTotal } from './types';

/** Callers choose the model's name, so a pod books only this many a day by name. */
const NAMES_A_DAY = 200;
const LONGEST_MODEL = 128;
export const OTHER_MODELS = '(other)';

/** A line of the daily totals. */
export interface Row {
  readonly day: string;
  readonly name: string;
}

const nameOf = (facts: CallFacts, model: string): string =>
  JSON.stringify([
    facts.cluster,
    facts.team,
    facts.namespace,
    facts.workload,
    facts.provider,
    model,
  ]);

const sameRow = (a: CallFacts, b: CallFacts): boolean =>
  a.model === b.model &&
  a.provider === b.provider &&
  a.workload === b.workload &&
  a.namespace === b.namespace &&
  a.team === b.team &&
  a.cluster === b.cluster;

export function sumsOf({ inputTokens, outputTokens, cost }: Charge, estimated: boolean): Sums {
  return [1, whole(inputTokens), whole(outputTokens), whole(cost), estimated ? whole(cost) : 0];
}

export const totalOf = ({ day, name }: Row, sums: Sums): Total => ({ day, name, sums });

export function toDailyTotal({ day, name, sums }: Total): DailyTotal {
  const [cluster = '', team = '', namespace = '', workload = '', provider = '', model = ''] =
    JSON.parse(name) as string[];
  const [requests, inputTokens, outputTokens, cost, estimatedCost] = sums;
  const who = { day, cluster, team, namespace, workload, provider, model };
  return { ...who, requests, inputTokens, outputTokens, cost, estimatedCost };
}

/** Finds the row that a call is booked in. */
export class Rows {
  private today = spanAt('day', 0);
  private readonly named = new Map<string, Row>();
  private last?: { facts: CallFacts; row: Row };

  /** Only a call that was served takes up one of the day's names. */
  find(facts: CallFacts, admittedAt: number, served: boolean): Row {
    if (admittedAt >= this.today.ends) {
      this.today = spanAt('day', admittedAt);
      this.named.clear();
      this.last = undefined;
    }
    const isToday = covers(this.today, admittedAt);
    if (isToday && this.last && sameRow(this.last.facts, facts)) return this.last.row;

    const name = nameOf(facts, facts.model.slice(0, LONGEST_MODEL));
    if (!isToday) return { day: spanAt('day', admittedAt).name, name };
    const { named, today } = this;
    const key = named.has(name) || named.size < NAMES_A_DAY ? name : nameOf(facts, OTHER_MODELS);
    const row = named.get(key) ?? { day: today.name, name: key };
    if (served) {
      named.set(key, row);
      this.last = { facts, row };
    }
    return row;
  }
}
