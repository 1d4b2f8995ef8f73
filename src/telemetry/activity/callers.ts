import type { Limit } from '../../policy/types';

/** Stands for the light users that were not kept apart. */
export const OTHER_USERS = '(others)';

export interface Use {
  requests: number;
  tokens: number;
  /** Nanodollars. */
  cost: number;
  /** Calls that this limit refused. */
  refused: number;
}

export interface CallerUse extends Use {
  readonly user: string;
  readonly bucket: string;
}

export const NO_USE: Readonly<Use> = { requests: 0, tokens: 0, cost: 0, refused: 0 };

export function addUse<Sum extends Use>(sum: Sum, use: Use): Sum {
  sum.requests += use.requests;
  sum.tokens += use.tokens;
  sum.cost += use.cost;
  sum.refused += use.refused;
  return sum;
}

/** Adds up the rows that have the same key. The first of each gives the other fields. */
export function sumUse<Row extends Use>(rows: Iterable<Row>, keyOf: (row: Row) => string): Row[] {
  const sums = new Map<string, Row>();
  for (const row of rows) {
    const sum = sums.get(keyOf(row));
    sums.set(keyOf(row), sum ? addUse(sum, row) : { ...row });
  }
  return [...sums.values()];
}

export type Measure = 'requests' | 'tokens' | 'cost';

/** What a limit's callers are ranked by: the first thing that it counts. */
export function measureOf({ allowance: { rates, budgets } }: Limit): Measure {
  const unit = (rates[0] ?? budgets[0])?.unit ?? 'requests';
  return unit === 'requests' || unit === 'cost' ? unit : 'tokens';
}

export const heaviestFirst = <Row extends Use>(rows: Iterable<Row>, measure: Measure): Row[] =>
  [...rows].sort((a, b) => b[measure] - a[measure] || b.refused - a.refused);

const keyOf = (bucket: string, user: string): string => (bucket ? `${bucket}\n${user}` : user);

/** What each caller of one limit has used. When it is full, the lighter half is added together. */
export class Callers {
  private readonly byKey = new Map<string, CallerUse>();
  private others?: CallerUse;

  constructor(private readonly measure: Measure) {}

  of(bucket: string, user: string, most: number): Use {
    const key = keyOf(bucket, user);
    let caller = this.byKey.get(key);
    if (!caller) {
      if (this.byKey.size >= most) this.keepHeaviest(most / 2);
      caller = { user, bucket, requests: 0, tokens: 0, cost: 0, refused: 0 };
      this.byKey.set(key, caller);
    }
    return caller;
  }

  read(): CallerUse[] {
    const named = [...this.byKey.values()];
    return this.others ? [...named, this.others] : named;
  }

  private keepHeaviest(count: number): void {
    this.others ??= { user: OTHER_USERS, bucket: '*', ...NO_USE };
    for (const caller of heaviestFirst(this.byKey.values(), this.measure).slice(count)) {
      addUse(this.others, caller);
      this.byKey.delete(keyOf(caller.bucket, caller.user));
    }
  }
}
