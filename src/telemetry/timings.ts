import type { MetricObjectWithValues, MetricValueWithName, Registry } from 'prom-client';
import Gauge from 'prom-client/lib/gauge';
import type { Labels } from './instruments';

interface Counts {
  readonly labels: Labels;
  /** For each bound, and last for all above them. */
  readonly buckets: number[];
  sum: number;
}

type Exported = MetricObjectWithValues<MetricValueWithName<string>>;

/**
 * A histogram for every call. prom-client's own checks and hashes the labels each time, which is
 * 3% of a call's CPU; this knows a labels object that it has seen.
 */
export class Timings extends Gauge {
  private readonly byValue = new Map<string, Counts>();
  private readonly byIdentity = new WeakMap<Labels, Counts>();

  constructor(
    registry: Registry,
    name: string,
    help: string,
    private readonly bounds: readonly number[],
  ) {
    super({ name, help, registers: [registry] });
  }

  observe(labels: Labels, seconds: number): void {
    const counts = this.byIdentity.get(labels) ?? this.countsOf(labels);
    let bucket = 0;
    while (bucket < this.bounds.length && seconds > this.bounds[bucket]!) bucket++;
    counts.buckets[bucket]!++;
    counts.sum += seconds;
  }

  override async get(): Promise<Exported> {
    const metric = await super.get();
    const values = [...this.byValue.values()].flatMap(({ labels, buckets, sum }) => {
      let count = 0;
      const lines = buckets.map((calls, index) => ({
        metricName: `${metric.name}_bucket`,
        labels: { le: this.bounds[index] ?? '+Inf', ...labels },
        value: (count += calls),
      }));
      return [
        ...lines,
        { metricName: `${metric.name}_sum`, labels, value: sum },
        { metricName: `${metric.name}_count`, labels, value: count },
      ];
    });
    return { ...metric, type: 'histogram' as unknown as Exported['type'], values };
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
