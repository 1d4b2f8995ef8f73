import { existsSync, readFileSync, statSync, unwatchFile, watchFile } from 'node:fs';
import { join } from 'node:path';

const POLL_MS = 250;

/** Finds provider keys by name: a file in the keys folder, else an environment variable. */
export class KeySource {
  private readonly secrets = new Map<string, string | undefined>();
  private watched: string[] = [];

  constructor(
    private readonly folder: string | undefined,
    private readonly onFault: (name: string, cause: string) => void,
  ) {
    if (folder !== undefined && !statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Error(`${folder}: no such folder of keys`);
    }
  }

  get(name: string): string | undefined {
    return this.secrets.get(name);
  }

  /** Reads these keys now, and again whenever their files change. */
  follow(names: Iterable<string>): void {
    for (const file of this.watched.splice(0)) unwatchFile(file);
    const wanted = new Set(names);
    for (const name of this.secrets.keys()) if (!wanted.has(name)) this.secrets.delete(name);
    for (const name of wanted) {
      const file = this.folder === undefined ? undefined : join(this.folder, name);
      this.read(name, file);
      if (!file) continue;
      this.watched.push(file);
      // Polling follows renames and the symlink swap with which Kubernetes updates a Secret.
      watchFile(file, { interval: POLL_MS, persistent: false }, () => this.read(name, file));
    }
  }

  /** A file that is unreadable or half saved leaves the key as it was. */
  private read(name: string, file: string | undefined): void {
    try {
      const fromFile = file !== undefined && existsSync(file);
      const secret = (fromFile ? readFileSync(file, 'utf8') : (process.env[name] ?? '')).trim();
      if (!fromFile && secret === '') this.secrets.delete(name);
      else if (/^[!-~]+$/.test(secret)) this.secrets.set(name, secret);
      else this.onFault(name, 'it must hold one key, in ASCII and without spaces');
    } catch (error) {
      this.onFault(name, (error as Error).message);
    }
  }
}
