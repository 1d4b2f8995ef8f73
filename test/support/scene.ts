import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startProvider, type Behaviour } from './provider';
import { startProxy, type ProxySetup } from './proxy';

// Whatever a test starts through this module is stopped after it, in reverse order.
const started: { stop(): unknown }[] = [];

afterEach(async () => {
  for (const part of started.splice(0).reverse()) await part.stop();
});

export function stopLater<T extends { stop(): unknown }>(part: T): T {
  started.push(part);
  return part;
}

export function scratchDir(): string {
  const dir = mkdtempSync(join(tmpdir(), 'tokenweir-'));
  stopLater({ stop: () => rmSync(dir, { recursive: true, force: true }) });
  return dir;
}

export const fakeProvider = async (behaviour?: Behaviour, server?: unknown) =>
  stopLater(await startProvider(behaviour, server));

export const realProxy = async (setup: ProxySetup) => stopLater(await startProxy(setup));

/** A proxy whose built-in providers all lead to one fake. */
export async function scene(policy?: object, setup: ProxySetup = {}) {
  const provider = await fakeProvider();
  return { provider, proxy: await realProxy({ policy, provider, ...setup }) };
}
