import { equal, ok } from 'node:assert';
import { InvalidArgumentError } from 'commander';
import { controllerCommand } from '../../src/cli/controller/command';
import { explainCommand } from '../../src/cli/explain';
import { proxyCommand } from '../../src/cli/proxy/command';
import { reportCommand } from '../../src/cli/report/command';
import { asCsv } from '../../src/cli/report/render';
import { statusCommand } from '../../src/cli/status/command';
import { printable } from '../../src/policy/fault';
import { grandTotal } from '../../src/telemetry/overview/roll-up';
import { unlessRefused, type Target } from './fuzzer';

const OPTIONS = [proxyCommand, controllerCommand, explainCommand, reportCommand, statusCommand]
  .flatMap((command) => command().options)
  .filter((option) => option.parseArg);

export const FLAG_TARGETS: Record<string, Target> = {
  'command-line flags': {
    samples: [
      '7420',
      '30 days',
      'true',
      '2027-01',
      'team, model',
      'http://[::1]:7421/',
      '[{"a":1}]',
    ],
    maxBytes: 4096,
    check(input) {
      const text = input.toString();
      for (const option of OPTIONS) {
        const value = unlessRefused(InvalidArgumentError, () => option.parseArg!(text, undefined));
        if (value === undefined) continue;
        const { flags } = option;
        if (typeof value === 'number' && !flags.includes('<json>')) {
          ok(value >= 0 && Number.isFinite(value), `${flags} is ${value}`);
        }
        if (flags.includes('<port>')) ok(value === Number(text) && value < 65_536, flags);
        if (option.isBoolean()) equal(typeof value, 'boolean', flags);
        if (option.long === '--url') ok(URL.canParse(`${value}/status`), `${flags} is ${value}`);
        if (option.long === '--month') ok(Date.parse(`${value}-01T00:00Z`) > -1e14, flags);
      }
    },
  },

  'names in CSV': {
    samples: ['retail', '=SUM(A1;A2)', ' -a,"b"'],
    check(input) {
      const name = input.toString();
      const [, line] = asCsv(['team'], [grandTotal([], [name])]).split('\n');
      const [, quoted, bare] = /^(?:"((?:[^"]|"")*)"|([^",;]*)),0,0,0,0\.00,0\.00$/.exec(line)!;
      const cell = bare ?? quoted.replaceAll('""', '"');
      ok([printable(name), `'${printable(name)}`].includes(cell), 'another name');
      ok(!/^\s*[=+@-]/.test(cell), 'a formula');
    },
  },
};
