// Makes a fresh clone ready to run. It imports no package, since none may be installed yet.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';

const modified = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command) {
  // To standard error, since `npm pack` prints the archive's name for scripts to read.
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

// As `prepare`, this runs inside an install that has not finished, or before `npm pack`.
const outdated =
  process.env.npm_lifecycle_event === 'prepare'
    ? !existsSync('node_modules/esbuild')
    : modified('node_modules/.package-lock.json') < modified('package-lock.json');
if (outdated) run('npm ci --include=dev --ignore-scripts --no-global --no-dry-run');
run('node scripts/build.mjs');
