import { InvalidArgumentError, Option } from 'commander';

/** A flag that is also an environment variable: `--admin-port` is `TOKENWEIR_ADMIN_PORT`. */
export function flag(syntax: string, description: string): Option {
  const option = new Option(syntax, description);
  return option.env(`TOKENWEIR_${option.name().toUpperCase().replaceAll('-', '_')}`);
}

/** A flag without a value. Its variable takes `true` or `false`, where commander would take any text as true. */
export function toggle(syntax: string, description: string): Option {
  const option = flag(syntax, description);
  return option.argParser((text: string | undefined) => {
    const value = text ?? (process.argv.includes(syntax) ? 'true' : process.env[option.envVar!]!);
    if (/^(1|true|yes|on)$/i.test(value)) return true;
    if (/^(0|false|no|off|)$/i.test(value)) return false;
    throw new InvalidArgumentError('Use true or false.');
  });
}

/** A flag that may be given several times. */
export function repeatable(syntax: string, description: string): Option {
  return flag(syntax, description).argParser((value, earlier: string[] = []) => [
    ...earlier,
    value,
  ]);
}

export function portFlag(syntax: string, description: string, byDefault: number): Option {
  return flag(syntax, description)
    .default(byDefault)
    .argParser((text) => {
      if (!/^\d+$/.test(text) || Number(text) > 65_535) {
        throw new InvalidArgumentError('A port is a number from 0 to 65535.');
      }
      return Number(text);
    });
}
