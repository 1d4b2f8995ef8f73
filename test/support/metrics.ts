export interface MetricSample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

export function parseMetrics(text: string): MetricSample[] {
  return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
    name,
    labels: Object.fromEntries(
      [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map(([, key, escaped]) => [
        key,
        escaped.replace(/\\(.)/g, (_, char) => (char === 'n' ? '\n' : char)),
      ]),
    ),
    value: Number(value),
  }));
}

/** The sum of a metric's samples that have these labels. */
export function sumOf(samples: MetricSample[], name: string, labels = {}): number {
  return samples
    .filter((sample) => sample.name === name)
    .filter((sample) => Object.entries(labels).every(([key, is]) => sample.labels[key] === is))
    .reduce((sum, { value }) => sum + value, 0);
}
