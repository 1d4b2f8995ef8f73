import type { Labels, Metrics } from './instruments';

interface Counts {
  readonly labels: Labels;
  /** For each bound, and last for all above them. */
  readonly buckets: number[];
  sum: number;
}

/** A histogram that is cheap enough for every call: it knows a labels object that it has seen. */
export class Timings {
  private readonly byValue = new Map<string, Counts>();
  private readonly byIdentity = new WeakMap<Labels, Counts>();

  constructor(
    private readonly metrics: Metrics,
    name: string,
    help: string,
    private readonly bounds: readonly number[],
  ) {
    metrics.add('histogram', name, help, () =>
      [...this.byValue.values()].map((counts) => this.linesOf(name, counts)).join(''),
    );
  }

  observe(labels: Labels, seconds: number): void {
    const counts = this.byIdentity.get(labels) ?? this.countsOf(labels);
    let bucket = 0;
    while (bucket < this.bounds.length && seconds > this.bounds[bucket]!) bucket++;
    counts.buckets[bucket]!++;
    counts.sum += seconds;
  }

  private linesOf(name: string, { labels, buckets, sum }: Counts): string {
    const pairs = this.metrics.pairs(Object.keys(labels), labels);
    let count = 0;
    const lines = buckets.map(
      (calls, index) =>
        `${name}_bucket{le="${this.bounds[index] ?? '+Inf'}",${pairs}} ${(count += calls)}\n`,
    );
    return `${lines.join('')}${name}_sum{${pairs}} ${sum}\n${name}_count{${pairs}} ${count}\n`;
  }

  private countsOf(labels: Labels): Counts {
    const key = JSON.stringify(labels);
    const counts = this.byValue.get(key) ?? {
      labels,
      buckets: [...this.bounds.map(() => 0), 0],
      sum: 0,
    };
    this.byValue.set(key, counts);
    this.byIdentity.set(labels, counts);
    return counts;
  }
}
