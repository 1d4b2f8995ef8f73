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

/**
 * What one process exports, in Prometheus's text format. Every series carries the shared labels.
 * It is written here because prom-client costs 3% of a call's CPU, and 3 MB.
 */
export class Metrics {
  readonly contentType = 'text/plain; version=0.0.4; charset=utf-8';
  private readonly families: (() => Promise<string>)[] = [];

  constructor(private readonly shared: Labels = {}) {}

  room(kilobytes: number): Room {
    return new Room(kilobytes * 1000, LINE_BYTES + bytesOf(this.shared));
  }

  add(type: string, name: string, help: string, lines: () => string | Promise<string>): void {
    this.families.push(
      async () => `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${await lines()}`,
    );
  }

  /** A series' labels as they stand between braces. */
  pairs(names: readonly string[], labels: Labels): string {
    const pairs = names.map((label) => pairOf(label, labels));
    for (const label in this.shared)
      if (!names.includes(label)) pairs.push(pairOf(label, this.shared));
    return pairs.join();
  }

  async metrics(): Promise<string> {
    return (await Promise.all(this.families.map((text) => text()))).join('\n');
  }
}

export interface Collected {
  readonly name: string;
  readonly help: string;
  readonly labelNames?: readonly string[];
  /** Called at each scrape, so that calls pay nothing for labels. */
  readonly samples: () => Iterable<Sample> | Promise<Iterable<Sample>>;
}

/** Samples with the same labels add up. */
const adding =
  (type: string) =>
  (metrics: Metrics, { name, help, labelNames = [], samples }: Collected): void =>
    metrics.add(type, name, help, async () => {
      const sums = new Map<string, number>();
      for (const [labels, value] of await samples()) {
        const pairs = metrics.pairs(labelNames, labels);
        sums.set(pairs, (sums.get(pairs) ?? 0) + value);
      }
      return [...sums].map(([pairs, sum]) => `${name}${pairs && `{${pairs}}`} ${sum}\n`).join('');
    });

export const addCounter = adding('counter');
export const addGauge = adding('gauge');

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
