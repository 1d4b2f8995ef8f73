// The limiter's own CPU for one call: admit plus settle.
// node scripts/run.mjs bench/fleet-admit.ts
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { systemClock as clock } from '../src/limiter/clock';
import { Limiter } from '../src/limiter/limiter';
import type { Demand, Ticket } from '../src/limiter/types';
import { openEmbeddedStore } from '../src/store/embedded-store';
import { openRedisStore } from '../src/store/redis-store';
import type { Store } from '../src/store/types';
import {
  budget,
  demand,
  forUser,
  limit,
  rate,
  SECOND,
  served,
} from '../test/limiter/support/builders';
import { startRedis } from '../test/support/redis-server';

const CALLS = 300_000;
const rates = limit({ rates: [rate('requests', 1e9, SECOND), rate('tokens', 1e11, SECOND)] });

async function microsecondsACall(store: Store, demands: Demand[]): Promise<number> {
  const limiter = new Limiter({
    store,
    clock,
    pod: 'bench',
    queue: { size: 1, maxWaitMs: 0 },
    pods: 1,
  });
  const settlement = served(90);
  let started = process.cpuUsage();
  for (let i = -CALLS / 3; i < CALLS; i++) {
    if (i === 0) started = process.cpuUsage();
    if (i % 1000 === 0) await setImmediate();
    const answer = limiter.admit(demands[Math.abs(i) % demands.length]);
    ((answer instanceof Promise ? await answer : answer) as Ticket).settle(settlement);
  }
  const { user, system } = process.cpuUsage(started);
  await limiter.close();
  return Number(((user + system) / CALLS).toFixed(2));
}

async function main(): Promise<void> {
  const stateDir = await mkdtemp(join(tmpdir(), 'tokenweir-bench-'));
  const redis = await startRedis();
  const embedded = (): Promise<Store> => openEmbeddedStore({ stateDir, clock });
  const users = Array.from({ length: 1000 }, (_, i) => demand([forUser(rates, i)]));
  console.table({
    'two rates, embedded': await microsecondsACall(await embedded(), [demand([rates])]),
    'two rates, leased': await microsecondsACall(openRedisStore(redis.url), [demand([rates])]),
    'two rates for each of 1,000 users, embedded': await microsecondsACall(await embedded(), users),
    'no limit': await microsecondsACall(await embedded(), [demand([])]),
    'a budget, written to disk': await microsecondsACall(await embedded(), [
      demand([budget(1e15)]),
    ]),
  });
  await redis.stop();
  await rm(stateDir, { recursive: true });
}

void main();
