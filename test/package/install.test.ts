import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { scene, scratchDir } from '../support/scene';

const INSTALL_MS = 600_000;

const run = (cwd: string, command: string, ...args: string[]) =>
  execFileSync(command, args, { cwd, encoding: 'utf8', stdio: 'pipe' });

/** The work tree as a fresh clone has it: no dependencies and nothing built. */
function freshRepository() {
  const dir = scratchDir();
  const files = run('.', 'git', 'ls-files', '-coz', '--exclude-standard').split('\0');
  for (const file of files.filter(Boolean)) cpSync(file, join(dir, file));
  run(dir, 'git', 'init', '-q');
  run(dir, 'git', 'add', '.');
  run(
    dir,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '-qm',
    '.',
  );
  return dir;
}

function packed(repository: string) {
  const dir = scratchDir();
  run(repository, 'npm', 'pack', '--pack-destination', dir);
  return join(dir, readdirSync(dir)[0]);
}

const fromGit = (repository: string) => `git+file://${repository}`;

test.each([
  ['npm pack', packed, [], 'node_modules/.bin'],
  ['a git+file URL', fromGit, [], 'node_modules/.bin'],
  ['a git+file URL, globally', fromGit, ['--global'], 'bin'],
])(
  'installed from %s, the program limits a call',
  async (_, source, flags, programs) => {
    const home = scratchDir();
    run(home, 'npm', 'install', '--prefix', home, ...flags, source(freshRepository()));
    const program = join(home, programs, 'tokenweir');

    const policy = { limits: [{ name: 'one', requests: '1/day' }] };
    const { proxy } = await scene(policy, { command: [program] });
    expect([(await proxy.chat()).status, (await proxy.chat()).status]).toEqual([200, 429]);
    expect(run(home, program, 'check', proxy.policyFile)).toContain('one');
  },
  INSTALL_MS,
);
