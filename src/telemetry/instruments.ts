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

const escaped = (character: string): string => (character === '\n' ? '\\n' : `\\${character}`);

const pairOf = (label: string, labels: Labels): string =>
  `${label}="${String(labels[label]).replace(/["\\\n]/g, escaped)}"`;

/** What one process exports. Every series carries the shared labels. */
export class Metrics extends Registry {
  private readonly collected: [type: string, metric: Collected][] = [];

  constructor(private readonly shared: Labels = {}) {
    super();
    this.setDefaultLabels(shared);
  }

  room(kilobytes: number): Room {
    return new Room(kilobytes * 1000, LINE_BYTES + bytesOf(this.shared));
  }

  add(type: 'counter' | 'gauge', metric: Collected): void {
    this.collected.push([type, metric]);
  }

  override async metrics(): Promise<string> {
    const texts = this.collected.map(([type, metric]) => this.textOf(type, metric));
    return (await Promise.all([...texts, super.metrics()])).join('\n');
  }

  /** Samples with the same labels add up. Written here, since prom-client would copy each four times. */
  private async textOf(
    type: string,
    { name, help, labelNames = [], samples }: Collected,
  ): Promise<string> {
    const shared = Object.keys(this.shared)
      .filter((label) => !labelNames.includes(label))
      .map((label) => pairOf(label, this.shared));
    const sums = new Map<string, number>();
    for (const [labels, value] of await samples()) {
      const pairs = labelNames
        .map((label) => pairOf(label, labels))
        .concat(shared)
        .join();
      sums.set(pairs, (sums.get(pairs) ?? 0) + value);
    }
    let text = `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
    for (const [pairs, sum] of sums) text += `${name}${pairs && `{${pairs}}`} ${sum}\n`;
    return text;
  }
}

export interface Collected {
  readonly name: string;
  readonly help: string;
  readonly labelNames?: readonly string[];
  /** Called at each scrape, so that calls pay nothing for labels. */
  readonly samples: () => Iterable<Sample> | Promise<Iterable<Sample>>;
}

export const addCounter = (metrics: Metrics, metric: Collected): void =>
  metrics.add('counter', metric);
export const addGauge = (metrics: Metrics, metric: Collected): void => metrics.add('gauge', metric);

/** The samples of a metric that has no labels. */
export const only = (value: number | boolean): Sample[] => [[{}, Number(value)]];

/** Counts rare events by label values. Once its room is full, new ones count as `overflow` says. */
export class Tally {
  private readonly counts = new Map<string, [Labels, number]>();

  constructor(
    registry: Metrics,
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
