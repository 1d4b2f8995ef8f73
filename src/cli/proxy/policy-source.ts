import { execFile } from 'node:child_process';
import { watchFile } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { FeedMessage } from '../../policy/feed';
import type { Policy } from '../../policy/types';
import { policyVersion } from '../../policy/version';
import type { Log } from '../../telemetry/log';
import type { Sidecar } from '../sidecar';
import type { ProxyOptions } from './command';
import { LastGood } from './last-good';

const POLL_MS = 200;
/** Lets a writer that truncates and then writes get to its end. */
const SETTLE_MS = 50;

export interface PolicyTaker {
  take(message: FeedMessage): Promise<void>;
  /** An edit was refused. */
  refuse(fault: string): void;
}

/** Gives the taker each good policy, from the controller or from files. Rejects if files give none. */
export async function followPolicy(
  options: ProxyOptions,
  sidecar: Sidecar,
  taker: PolicyTaker,
  log: Log,
): Promise<void> {
  const files = options.config ?? [];
  const source = sidecar.follow ? [options.feedUrl!] : files.map((file) => resolve(file));
  const lastGood = new LastGood(options.stateDir, source, log);
  const accept = async (message: FeedMessage): Promise<void> => {
    await taker.take(message);
    lastGood.save(message);
  };
  // One change at a time, so that a slow one cannot land after a later one.
  let changes = Promise.resolve();
  const enqueue = (change: () => Promise<void>): void => {
    changes = changes.then(change).catch((error: Error) => taker.refuse(error.message));
  };

  if (sidecar.follow) {
    const saved = lastGood.load();
    if (saved) enqueue(() => taker.take(saved));
    sidecar.follow((message) => enqueue(() => accept(message)));
    return;
  }

  // Polling follows renames and symlink swaps, and works on any file system.
  let settling: NodeJS.Timeout | undefined;
  for (const file of files) {
    watchFile(file, { interval: POLL_MS, persistent: false }, () => {
      clearTimeout(settling);
      settling = setTimeout(() => enqueue(async () => accept(await read(files))), SETTLE_MS);
    });
  }
  changes = read(files).then(accept, async (error: Error) => {
    const saved = lastGood.load();
    if (!saved) throw error;
    await taker.take(saved);
    taker.refuse(error.message);
  });
  await changes;
}

async function read(files: readonly string[]): Promise<FeedMessage> {
  const reader = [join(__dirname, 'policy-reader.js'), ...files];
  const { stdout } = await promisify(execFile)(process.execPath, reader, {
    maxBuffer: Infinity,
    // None of ours: NODE_OPTIONS may cap the heap or open a debugger's port.
    env: {},
  }).catch((error: Error & { stderr?: string }) => {
    throw new Error(error.stderr?.trim() || error.message);
  });
  const policy = JSON.parse(stdout) as Policy;
  return { policy, version: policyVersion(policy), pods: 1 };
}
