import type { DailyTotal } from '../../limiter/types';

export const DIMENSIONS = [
  'cluster',
  'team',
  'namespace',
  'workload',
  'provider',
  'model',
] as const;
const FIGURES = ['requests', 'inputTokens', 'outputTokens', 'cost', 'estimatedCost'] as const;

export type Dimension = (typeof DIMENSIONS)[number];

/** Money is in nanodollars, of which a month can hold more than a double counts exactly. */
export type ReportRow = { readonly names: readonly string[] } & Record<
  (typeof FIGURES)[number],
  bigint
>;

const emptyRow = (names: readonly string[]): ReportRow => ({
  names,
  requests: 0n,
  inputTokens: 0n,
  outputTokens: 0n,
  cost: 0n,
  estimatedCost: 0n,
});

function add(row: ReportRow, part: DailyTotal | ReportRow): ReportRow {
  for (const figure of FIGURES) row[figure] += BigInt(part[figure]);
  return row;
}

/** Not localeCompare, whose tables would stay in the memory of a proxy that is scraped. */
function byNames(a: readonly string[], b: readonly string[]): number {
  const differs = a.findIndex((name, at) => name !== b[at]);
  return a[differs]! < b[differs]! ? -1 : 1;
}

/** One row for each combination of names, the dearest first. */
export function rollUp(
  totals: readonly DailyTotal[],
  by: readonly (Dimension | 'day')[],
): ReportRow[] {
  const rows = new Map<string, ReportRow>();
  for (const total of totals) {
    const names = by.map((dimension) => total[dimension]);
    const key = JSON.stringify(names);
    rows.set(key, add(rows.get(key) ?? emptyRow(names), total));
  }
  return [...rows.values()].sort((a, b) => Number(b.cost - a.cost) || byNames(a.names, b.names));
}

export const grandTotal = (rows: readonly ReportRow[], names: readonly string[]): ReportRow =>
  rows.reduce(add, emptyRow(names));
