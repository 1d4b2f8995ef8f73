import { Command, InvalidArgumentError } from 'commander';
import type { DailyTotal } from '../../limiter/types';
import { adminFlags, openAdmin, type AdminOptions } from '../admin-client';
import { flag, toggle } from '../flags';
import { isMonth, thisMonth } from '../../telemetry/overview/month';
import { asCsv, asTable } from './render';
import { DIMENSIONS, rollUp, type Dimension } from '../../telemetry/overview/roll-up';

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
  const command = new Command('report').description('Shows who spent what in a month, in UTC.');
  for (const option of [
    flag('--month <month>', 'as in 2027-01').default(thisMonth(), 'this one').argParser(month),
    flag('--by <names>', `any of ${DIMENSIONS.join(', ')}, with commas`)
      .default(['team'], 'team')
      .argParser(dimensions),
    toggle('--csv', 'write CSV'),
    ...adminFlags(),
  ]) {
    command.addOption(option);
  }
  return command.action(async (options: ReportOptions) => {
    const { ask } = await openAdmin(options);
    const totals = await ask<DailyTotal[]>(`/totals?month=${options.month}`);
    const rows = rollUp(totals, options.by);
    process.stdout.write(
      options.csv ? asCsv(options.by, rows) : asTable(options.month, options.by, rows),
    );
  });
}
