import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../../telemetry/log';
import { KubeError, metadataOnly, type KubeApi, type KubeObject } from './api';

export interface Collection {
  /** Such as `/api/v1/pods`. */
  readonly path: string;
  readonly selectors: Readonly<Record<string, string>>;
  readonly metadataOnly?: boolean;
}

export interface WatchSettings<T, Kept> extends Collection {
  /** What to hold of each object. */
  readonly keep: (object: T) => Kept;
  readonly onChange?: () => void;
  /** The API server ends each watch after this long, so one that lasts longer is dead. */
  readonly watchSeconds?: number;
}

interface Page<T> {
  readonly items: T[] | null;
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

interface WatchEvent<T> {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: T;
}

const RELIST_MS = 5 * 60_000;
const RETRY_MS = 500;
const CHANGES = new Set(['ADDED', 'MODIFIED', 'DELETED']);

export const keyOf = ({ metadata }: KubeObject): string =>
  metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;

/** Throws for an event that cannot be applied: a new list is safer than a guess. */
function readEvent<T>(line: string): WatchEvent<T> {
  const { type, object } = JSON.parse(line);
  if (type === 'ERROR') throw new KubeError(object.code, object.message);
  const { name, resourceVersion } = object?.metadata ?? {};
  if (resourceVersion && (type === 'BOOKMARK' || (name && CHANGES.has(type))))
    return { type, object };
  throw new Error('an event has no known type, no name or no resource version');
}

/** Reads a whole collection a page at a time, and returns its resource version. */
export async function listAll<T>(
  api: KubeApi,
  collection: Collection,
  onItem: (item: T) => void,
): Promise<string> {
  const accept = collection.metadataOnly ? metadataOnly('List') : undefined;
  const query = new URLSearchParams({ ...collection.selectors, limit: '250' });
  for (;;) {
    const page = await api.call<Page<T>>(`${collection.path}?${query}`, {
      accept,
      timeoutMs: 30_000,
    });
    for (const item of page.items ?? []) onItem(item);
    if (!page.metadata.continue) return page.metadata.resourceVersion;
    query.set('continue', page.metadata.continue);
  }
}

/** A live copy of a collection: lists it, watches it, and lists again after any trouble. */
export class Watcher<T extends KubeObject, Kept> {
  /** By `NAMESPACE/NAME`, or by name alone. Replaced only by a complete list. */
  items = new Map<string, Kept>();
  /** When the API server last confirmed the copy, in Unix milliseconds. */
  syncedAt = 0;
  private version = '';

  constructor(
    private readonly api: KubeApi,
    private readonly settings: WatchSettings<T, Kept>,
    private readonly log: Log,
  ) {}

  /** Resolves after the first complete list, and goes on until the signal. */
  start(signal: AbortSignal): Promise<void> {
    return new Promise((listed) => void this.run(listed, signal));
  }

  private async run(listed: () => void, signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      try {
        await this.list();
        listed();
        const relistAt = Date.now() + RELIST_MS;
        while (Date.now() < relistAt) {
          // The pause keeps a server that ends each watch at once from being hammered.
          await Promise.all([this.watch(signal), sleep(RETRY_MS)]);
          failures = 0;
        }
      } catch (error) {
        if (signal.aborted) return;
        if (failures++ % 20 === 0) {
          const cause = (error as Error).message;
          this.log.warn({ path: this.settings.path, cause }, 'A watch broke; listing again.');
        }
        await sleep(RETRY_MS * Math.min(failures, 6) * (0.5 + Math.random() / 2));
      }
    }
  }

  private async list(): Promise<void> {
    const items = new Map<string, Kept>();
    this.version = await listAll<T>(this.api, this.settings, (item) =>
      items.set(keyOf(item), this.settings.keep(item)),
    );
    this.items = items;
    this.syncedAt = Date.now();
    this.settings.onChange?.();
  }

  private async watch(signal: AbortSignal): Promise<void> {
    const { path, selectors, keep, onChange, watchSeconds = 20 } = this.settings;
    const query = new URLSearchParams({
      ...selectors,
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.version,
      timeoutSeconds: String(watchSeconds),
    });
    const response = await this.api.open(`${path}?${query}`, {
      accept: this.settings.metadataOnly ? metadataOnly() : undefined,
      timeoutMs: watchSeconds * 1250,
      signal,
    });
    try {
      for await (const line of createInterface({ input: response })) {
        const { type, object } = readEvent<T>(line);
        this.version = object.metadata.resourceVersion!;
        if (type === 'BOOKMARK') continue;
        if (type === 'DELETED') this.items.delete(keyOf(object));
        else this.items.set(keyOf(object), keep(object));
        onChange?.();
      }
      this.syncedAt = Date.now();
    } finally {
      response.destroy();
    }
  }
}
