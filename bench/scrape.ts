// The size and time of a scrape after 100,000 different models, users and paths, and what the page
// and `status` cost each call: npm run build && node scripts/run.mjs bench/scrape.ts [CALLS]
import { readFileSync } from 'node:fs';
import { LimitMatcher } from '../src/policy/matcher';
import { Activity } from '../src/telemetry/activity/activity';
import { crowdedProxy } from '../test/telemetry/crowd';
import { policyOf, record } from '../test/telemetry/records';

const CALLS = Number(process.argv[2] ?? 100_000);

/** Of a process's main thread, on Linux. Unlike the time, it does not grow on a busy machine. */
const cpuMsOf = (pid: number): number =>
  parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8')) / 1e6;

async function timed(url: string, pid: number): Promise<string> {
  const cpuBefore = cpuMsOf(pid);
  const times: number[] = [];
  let bytes = 0;
  for (let i = 0; i < 11; i++) {
    // Longer than any reading is shared, so that each does all its work.
    await new Promise((resolve) => setTimeout(resolve, 700));
    const startedAt = performance.now();
    bytes = (await (await fetch(url)).arrayBuffer()).byteLength;
    times.push(performance.now() - startedAt);
  }
  const cpu = ((cpuMsOf(pid) - cpuBefore) / times.length).toFixed(0);
  const [median, most] = [5, 10].map((rank) => times.toSorted((a, b) => a - b)[rank]!.toFixed(0));
  return `${Math.round(bytes / 1000)} KB, median ${median} ms, slowest ${most} ms, mean CPU ${cpu} ms`;
}

function activityCost(users: number): string {
  const limits = [
    { name: 'a', requests: '9/s' },
    { name: 'b', per: 'team', tokens: '9/s' },
  ];
  const matcher = new LimitMatcher(policyOf({ limits }));
  const calls = Array.from({ length: 5 * CALLS }, (_, i) =>
    record({ user: `user-${i % users}`, limits: matcher.match({ team: 'shop' } as never, 0) }),
  );
  const activity = new Activity();
  const before = process.cpuUsage();
  for (const call of calls) activity.record(call, Date.now());
  const { user, system } = process.cpuUsage(before);
  return `${((user + system) / calls.length).toFixed(2)} µs a call`;
}

async function main(): Promise<void> {
  for (const users of [1, CALLS]) console.log(`activity, ${users} users: ${activityCost(users)}`);
  for (const crowd of [
    { limits: 0, long: false },
    { limits: 997, long: true },
  ]) {
    const proxy = await crowdedProxy({ calls: CALLS, ...crowd });
    console.log(`${crowd.limits + 3} limits, ${crowd.long ? 'long' : 'short'} names`);
    for (const path of ['/metrics', '/overview'])
      console.log(`  ${path}: ${await timed(proxy.adminUrl + path, proxy.child.pid!)}`);
    await proxy.stop();
  }
}

void main();
