// Makes a fresh clone ready to run. It imports no package, since none may be installed yet.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, statSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const modified = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command) {
  // To standard error, since `npm pack` prints the archive's name for scripts to read.
  const { status } = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

// To prepare a git dependency npm runs an install in a temporary clone. Under `-g` that install is
// global too: it links the clone where the package is about to be unpacked, and then deletes it.
if (process.env._PACOTE_NO_PREPARE_ && process.env.npm_config_global === 'true') {
  const installed = join(process.env.npm_config_global_prefix, 'lib/node_modules/tokenweir');
  if (existsSync(installed) && realpathSync(installed) === realpathSync('.')) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
}

// As `prepare`, this runs inside an install that has not finished, or before `npm pack`.
const outdated =
  process.env.npm_lifecycle_event === 'prepare'
    ? !existsSync('node_modules/esbuild')
    : modified('node_modules/.package-lock.json') < modified('package-lock.json');
if (outdated) run('npm ci --include=dev --ignore-scripts --no-global --no-dry-run');
run('node scripts/build.mjs');
