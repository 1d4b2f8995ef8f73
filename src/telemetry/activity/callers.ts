import type { Limit } from '../../policy/types';

/** Stands for the light users that were not kept apart. */
const OTHER_USERS = '(others)';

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

function addUse<Sum extends Use>(sum: Sum, use: Use): Sum {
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
    const key = keyOf(row);
    const sum = sums.get(key);
    sums.set(key, sum ? addUse(sum, row) : { ...row });
  }
  return [...sums.values()];
}

export type Measure = 'requests' | 'tokens' | 'cost';

/** What a limit's callers are ranked by: the first thing that it counts. */
export function measureOf({ allowance: { rates, budgets } }: Limit): Measure {
  const unit = (rates[0] ?? budgets[0])?.unit ?? 'requests';
  return unit === 'requests' || unit === 'cost' ? unit : 'tokens';
}

export const heaviestFirst = <Row extends Use>(rows: readonly Row[], measure: Measure): Row[] =>
  rows.toSorted((a, b) => b[measure] - a[measure] || b.refused - a.refused);

/** A user's use of one bucket. Most users have only one, so theirs are a chain and not a map. */
interface Caller extends CallerUse {
  sameUser: Caller | undefined;
}

/** What each caller of one limit has used. When it is full, the lighter half is added together. */
export class Callers {
  private all: Caller[] = [];
  private readonly byUser = new Map<string, Caller>();
  private others?: CallerUse;

  constructor(private readonly measure: Measure) {}

  of(bucket: string, user: string, most: number): Use {
    let caller = this.byUser.get(user);
    while (caller && caller.bucket !== bucket) caller = caller.sameUser;
    if (caller) return caller;
    if (this.all.length >= most) this.keepHeaviest(most / 2);
    caller = { user, bucket, requests: 0, tokens: 0, cost: 0, refused: 0, sameUser: undefined };
    this.all.push(caller);
    this.index(caller);
    return caller;
  }

  read(): CallerUse[] {
    const named = this.all.map(({ user, bucket, requests, tokens, cost, refused }) => ({
      user,
      bucket,
      requests,
      tokens,
      cost,
      refused,
    }));
    return this.others ? [...named, this.others] : named;
  }

  private index(caller: Caller): void {
    caller.sameUser = this.byUser.get(caller.user);
    this.byUser.set(caller.user, caller);
  }

  private keepHeaviest(count: number): void {
    this.others ??= { user: OTHER_USERS, bucket: '*', requests: 0, tokens: 0, cost: 0, refused: 0 };
    this.all = heaviestFirst(this.all, this.measure);
    for (const light of this.all.splice(count)) addUse(this.others, light);
    this.byUser.clear();
    for (const caller of this.all) this.index(caller);
  }
}
