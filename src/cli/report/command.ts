import { type Command, InvalidArgumentError } from 'commander';
import type { DailyTotal } from '../../limiter/types';
import { isMonth, thisMonth } from '../../limiter/calendar';
import { DIMENSIONS, rollUp, type Dimension } from '../../telemetry/overview/roll-up';
import { adminFlags, openAdmin, type AdminOptions } from '../admin-client';
import { commandWith, flag, toggle } from '../flags';
import { asCsv, asTable } from './render';

interface ReportOptions extends AdminOptions {
  readonly month: string;
  readonly by: readonly Dimension[];
  readonly csv?: boolean;
}

function month(text: string): string {
  if (!isMonth(text)) throw new InvalidArgumentError('Write a month as in 2027-01.');
  return text;
}

function dimensions(text: string): Dimension[] {
  const names = new Set(text.split(',').map((name) => name.trim().toLowerCase()));
  return [...names].map((name) => {
    const dimension = DIMENSIONS.find((known) => known === name);
    if (!dimension) throw new InvalidArgumentError(`Choose from ${DIMENSIONS.join(', ')}.`);
    return dimension;
  });
}

export function reportCommand(): Command {
  return commandWith('report', 'Shows who spent what in a month, in UTC.', [
    flag('--month <month>', 'as in 2027-01').default(thisMonth(), 'this one').argParser(month),
    flag('--by <names>', `any of ${DIMENSIONS.join(', ')}, with commas`)
      .default(['team'], 'team')
      .argParser(dimensions),
    toggle('--csv', 'write CSV'),
    ...adminFlags(),
  ]).action(async (options: ReportOptions) => {
    const { ask } = await openAdmin(options);
    const totals = await ask<DailyTotal[]>(`/totals?month=${options.month}`);
    const rows = rollUp(totals, options.by);
    console.log(options.csv ? asCsv(options.by, rows) : asTable(options.month, options.by, rows));
  });
}
