import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { eventually } from './eventually';
import { PROGRAM } from './proxy';

/** Runs `tokenweir demo` on free ports, with `home` as its home and temporary folder. */
export async function startDemo(home: string) {
  const child = spawn(process.execPath, [PROGRAM, 'demo', '--port', '0', '--admin-port', '0'], {
    env: { HOME: home, TMPDIR: home },
  });
  const exited = once(child, 'close').then(([code]) => code);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  const printed = (pattern: RegExp, withinMs?: number) =>
    eventually(() => {
      const found = pattern.exec(output);
      if (!found) throw new Error(`No ${pattern} in:\n${output}`);
      return found;
    }, withinMs);
  const stop = (signal: NodeJS.Signals = 'SIGTERM') => (child.kill(signal), exited);
  return { printed, stop, output: () => output };
}
