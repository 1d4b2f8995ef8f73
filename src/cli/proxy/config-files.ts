import { execFile } from 'node:child_process';
import { watchFile } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Policy } from '../../policy/types';

const POLL_MS = 200;
/** Lets a writer that truncates and then writes get to its end. */
const SETTLE_MS = 50;

/** The files of `--config`. The first reading starts at once, and goes on while the proxy loads. */
export class ConfigFiles {
  readonly first: Promise<Policy>;
  private onChange?: () => void;
  private changed = false;

  constructor(readonly paths: readonly string[]) {
    let settling: NodeJS.Timeout | undefined;
    for (const path of paths) {
      // Polling follows renames and symlink swaps, and works on any file system.
      watchFile(path, { interval: POLL_MS, persistent: false }, () => {
        this.changed = true;
        clearTimeout(settling);
        settling = setTimeout(() => this.onChange?.(), SETTLE_MS);
      });
    }
    this.first = this.read();
    // Its failure is handled once the proxy has loaded.
    this.first.catch(() => {});
  }

  watch(onChange: () => void): void {
    this.onChange = onChange;
    if (this.changed) onChange();
  }

  /** Rejects with the faults, one on each line. */
  async read(): Promise<Policy> {
    const reader = [join(__dirname, 'policy-reader.js'), ...this.paths];
    // Ours may cap the heap or open a debugger's port.
    const env = { ...process.env, NODE_OPTIONS: '' };
    try {
      const { stdout } = await promisify(execFile)(process.execPath, reader, {
        env,
        maxBuffer: Infinity,
      });
      return JSON.parse(stdout) as Policy;
    } catch (cause) {
      const { stderr, message } = cause as Error & { stderr?: string };
      throw new Error(stderr?.trim() || message, { cause });
    }
  }
}
