import { printable } from '../../policy/fault';
import { NANODOLLARS_PER_DOLLAR } from '../../policy/usage';
import { grandTotal, type Dimension, type ReportRow } from '../../telemetry/overview/roll-up';
import { table } from '../terminal';

const COLUMNS = ['requests', 'input_tokens', 'output_tokens', 'dollars', 'estimated_dollars'];
const DOLLAR = BigInt(NANODOLLARS_PER_DOLLAR);

/** Exact, with at least two decimals and never an exponent. */
function exactDollars(nanodollars: bigint): string {
  if (nanodollars < 0n) return `-${exactDollars(-nanodollars)}`;
  const fraction = String(nanodollars % DOLLAR).padStart(9, '0');
  return `${nanodollars / DOLLAR}.${fraction.replace(/0{1,7}$/, '')}`;
}

function csvText(name: string): string {
  const marked = /^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])/.test(name) ? `'${name}` : name;
  // It may be printed to a terminal.
  const text = printable(marked);
  // Where the decimal mark is a comma, spreadsheets split on semicolons.
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function asCsv(by: readonly Dimension[], rows: readonly ReportRow[]): string {
  const lines = rows.map((row) => [
    ...row.names.map(csvText),
    row.requests,
    row.inputTokens,
    row.outputTokens,
    exactDollars(row.cost),
    exactDollars(row.estimatedCost),
  ]);
  return [[...by, ...COLUMNS], ...lines].map((cells) => cells.join(',')).join('\n');
}

export function asTable(
  month: string,
  by: readonly Dimension[],
  rows: readonly ReportRow[],
): string {
  if (rows.length === 0) return `No calls are booked for ${month}.`;
  const total = grandTotal(
    rows,
    by.map((_, column) => (column === 0 ? 'total' : '')),
  );
  const digits = total.cost < DOLLAR ? 6 : 2;
  const dollars = (nanodollars: bigint): string =>
    (Number(nanodollars) / NANODOLLARS_PER_DOLLAR).toLocaleString('en-US', {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
    });
  const lines = [...rows, total].map((row) => [
    ...row.names,
    ...[row.requests, row.inputTokens, row.outputTokens].map((n) => n.toLocaleString('en-US')),
    dollars(row.cost),
    dollars(row.estimatedCost),
  ]);
  return table([[...by, ...COLUMNS], ...lines], by.length).join('\n');
}
