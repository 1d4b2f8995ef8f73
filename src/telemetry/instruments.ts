import { Counter, Gauge, type Registry } from 'prom-client';

export type Labels = Record<string, string | number>;
export type Sample = readonly [labels: Labels, value: number];

/** Cuts a name that a caller chose to a length fit for a label. */
export const shortLabel = (name: string): string => name.slice(0, 100);

export interface Collected {
  readonly name: string;
  readonly help: string;
  readonly labelNames?: readonly string[];
  /** Called at each scrape, so that calls pay nothing for labels. */
  readonly samples: () => Iterable<Sample> | Promise<Iterable<Sample>>;
}

function collected(kind: typeof Counter | typeof Gauge) {
  return (registry: Registry, { samples, ...description }: Collected): void => {
    const metric = new kind({
      ...description,
      registers: [registry],
      async collect() {
        const current = await samples();
        metric.reset();
        // A metric without labels is reset to 0, and one without samples should be absent.
        metric.remove({});
        for (const [labels, value] of current) metric.inc(labels, value);
      },
    }) as Counter;
  };
}

export const addCounter = collected(Counter);
export const addGauge = collected(Gauge);

const MAX_TALLY_SERIES = 1000;

/** Counts rare events by label values. Past a thousand series, new ones are not counted. */
export class Tally {
  private readonly counts = new Map<string, [Labels, number]>();

  constructor(registry: Registry, description: Omit<Collected, 'samples'>) {
    addCounter(registry, { ...description, samples: () => this.counts.values() });
  }

  add(labels: Labels): void {
    const key = Object.values(labels).join('\n');
    const sample = this.counts.get(key);
    if (sample) sample[1]++;
    else if (this.counts.size < MAX_TALLY_SERIES) this.counts.set(key, [labels, 1]);
  }
}
