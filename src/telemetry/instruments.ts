import Counter from 'prom-client/lib/counter';
import Gauge from 'prom-client/lib/gauge';
import Registry from 'prom-client/lib/registry';

export type Labels = Record<string, string | number>;
export type Sample = readonly [labels: Labels, value: number];

const LONGEST_NAME = 100;
const SURROGATE = /[\ud800-\udfff]/;

/** Cuts a name that a caller chose. The copy is valid Unicode, and holds no long original alive. */
export const shortLabel = (name: string): string =>
  name.length <= LONGEST_NAME && !SURROGATE.test(name)
    ? name
    : Buffer.from(name.slice(0, LONGEST_NAME)).toString();

/** What stands for a label's value once there is no room for more. */
export const OTHER = 'other';

/** A line's metric name, its `le` and its value. */
const LINE_BYTES = 60;

const bytesOf = (labels: Labels): number => Buffer.byteLength(JSON.stringify(labels));

/** A share of a scrape's size. Counting bytes, not series, bounds it however long the names are. */
export class Room {
  constructor(
    private bytes: number,
    private readonly bytesALine: number,
  ) {}

  /** False if this many lines with these labels no longer fit. */
  take(labels: Labels, lines = 1): boolean {
    const needed = lines * (this.bytesALine + bytesOf(labels));
    if (needed > this.bytes) return false;
    this.bytes -= needed;
    return true;
  }
}

/** What one process exports. Every series carries the shared labels. */
export class Metrics extends Registry {
  constructor(private readonly shared: Labels = {}) {
    super();
    this.setDefaultLabels(shared);
  }

  room(kilobytes: number): Room {
    return new Room(kilobytes * 1000, LINE_BYTES + bytesOf(this.shared));
  }
}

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

/** The samples of a metric that has no labels. */
export const only = (value: number | boolean): Sample[] => [[{}, Number(value)]];

/** Counts rare events by label values. Once its room is full, new ones count as `overflow` says. */
export class Tally {
  private readonly counts = new Map<string, [Labels, number]>();

  constructor(
    registry: Registry,
    description: Omit<Collected, 'samples'>,
    private readonly room: Room,
    private readonly overflow: Labels,
  ) {
    addCounter(registry, { ...description, samples: () => this.counts.values() });
  }

  add(labels: Labels, force = false): void {
    const key = Object.values(labels).join('\n');
    const sample = this.counts.get(key);
    if (sample) sample[1]++;
    else if (force || this.room.take(labels)) this.counts.set(key, [labels, 1]);
    else this.add({ ...labels, ...this.overflow }, true);
  }
}
