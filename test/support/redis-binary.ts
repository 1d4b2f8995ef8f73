import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';

const run = promisify(execFile);

export type Flavor = 'redis' | 'valkey';

export interface Binary {
  path: string;
  env: NodeJS.ProcessEnv;
}

const onPath = (program: string) =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));

async function fromConda(program: string, folder: string) {
  const places = ['-r', join(folder, 'download'), '-p', join(folder, 'usr')];
  await run('micromamba', ['create', '-qy', ...places, '-c', 'conda-forge', program]);
}

/** Unpacks the package and the libraries that the system lacks. Needs no root. */
async function fromDebian(program: string, folder: string) {
  const download = join(folder, 'download');
  const archives = join(download, 'archives');
  await mkdir(join(download, 'lists/partial'), { recursive: true });
  await mkdir(join(archives, 'partial'), { recursive: true });
  const options = [
    `Dir::State::Lists=${download}/lists`,
    `Dir::Cache=${download}`,
    'Debug::NoLocking=true',
  ].flatMap((option) => ['-o', option]);
  await run('apt-get', [...options, 'update']);
  const onlyFetch = ['--download-only', '--no-install-recommends', '-y'];
  await run('apt-get', [...options, 'install', ...onlyFetch, program]);
  for (const file of await readdir(archives)) {
    if (file.endsWith('.deb')) await run('dpkg', ['-x', join(archives, file), folder]);
  }
}

/** Installs beside `home` and renames, so that parallel workers never see half an install. */
async function fetchInto(home: string, program: string, sources: (typeof fromDebian)[]) {
  const failures: string[] = [];
  await mkdir(resolve(home, '..'), { recursive: true });
  for (const source of sources) {
    const folder = await mkdtemp(`${home}-`);
    try {
      await source(program, folder);
      await rm(join(folder, 'download'), { recursive: true, force: true });
      return await rename(folder, home);
    } catch (error) {
      await rm(folder, { recursive: true, force: true });
      if (existsSync(home)) return;
      failures.push((error as Error).message.trim());
    }
  }
  throw new Error(
    `The tests need ${program}. Install it, or micromamba, which they can fetch it with.\n` +
      failures.join('\n'),
  );
}

/** A program on PATH, or else fetched. With `debianPackage`, only from that package. */
export async function locate(program: string, debianPackage?: string): Promise<Binary> {
  const installed = onPath(program);
  if (installed) return { path: installed, env: process.env };
  const home = resolve('.cache', program);
  const sources = debianPackage ? [fromDebian] : [fromConda, fromDebian];
  if (!existsSync(home)) await fetchInto(home, debianPackage ?? program, sources);
  // Some packages still unpack into lib/, and libpulse seeks its other half by an absolute path.
  const libraries = ['x86_64-linux-gnu', 'aarch64-linux-gnu']
    .flatMap((arch) => [`usr/lib/${arch}`, `lib/${arch}`, `usr/lib/${arch}/pulseaudio`])
    .map((folder) => join(home, folder));
  return {
    path: join(home, 'usr/bin', program),
    env: { ...process.env, LD_LIBRARY_PATH: libraries.join(delimiter) },
  };
}

const located: Partial<Record<Flavor, Promise<Binary>>> = {};

/** A real server: the one on PATH, else conda-forge's or Debian's, fetched once into .cache/. */
export const serverBinary = (flavor: Flavor) => (located[flavor] ??= locate(`${flavor}-server`));
