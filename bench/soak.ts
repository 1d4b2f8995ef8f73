// Runs mixed traffic through a real proxy and Redis, with aborts, edits and restarts, then audits the books.
// node scripts/run.mjs bench/soak.ts [--minutes 20]
import { once } from 'node:events';
import http from 'node:http';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { eventually } from '../test/support/eventually';
import { chatBody, startProxy } from '../test/support/proxy';
import { startRedis } from '../test/support/redis-server';
import { memoryOf, socketsOf } from '../test/support/resources';
import { check } from './check';
import { checkBooks, checkMemory, Logged } from './soak/audit';
import { startTraffic } from './soak/traffic';

const { values } = parseArgs({ options: { minutes: { type: 'string', default: '20' } } });
const LENGTH_MS = Number(values.minutes) * 60_000;
const CALLS_A_SECOND = 100;

const policy = (edit: number, all = {}): object => ({
  models: { '*': { price: { input: 2, output: 8 } } },
  limits: [
    {
      name: 'all',
      requests: `${60_000 + edit}/min`,
      concurrency: 500,
      budget: '$1M/month',
      ...all,
    },
    { name: 'model', per: 'model', budget: ['$1M/month', '1B requests/month'] },
    { name: 'user', per: 'user', tokens: '100M/min' },
    { name: 'greedy', match: { user: 'greedy' }, requests: '60/min' },
    { name: `passing-${edit}`, match: { provider: 'openai' }, cost: '$1000/min' },
  ],
});

async function soak(): Promise<void> {
  const redis = await startRedis({ persistent: true });
  const traffic = await startTraffic();
  const { provider } = traffic;
  const args = ['--redis', redis.url, '--log-calls'];
  const proxy = await startProxy({ policy: policy(0), provider, args });
  process.on('exit', () => proxy.child.kill('SIGKILL'));
  const pid = proxy.child.pid!;
  await sleep(1000);
  const socketsAtRest = socketsOf(pid);

  const end = Date.now() + LENGTH_MS;
  /** Repeats a step until the end, and gives the number of times. */
  async function every(ms: number, step: (count: number) => unknown): Promise<number> {
    let count = 0;
    while (Date.now() + ms < end) await sleep(ms).then(() => step(++count));
    return count;
  }

  async function sendCalls(): Promise<void> {
    const inFlight = new Set<Promise<unknown>>();
    for (let due = Date.now(); due < end; due += 1000 / CALLS_A_SECOND) {
      const early = due - Date.now();
      if (early > 0) await sleep(early);
      const call = traffic.call(proxy.url).then((): unknown => inFlight.delete(call));
      inFlight.add(call);
    }
    await Promise.all(inFlight);
  }

  async function restartRedis(): Promise<void> {
    const socket = connect(redis.port, '127.0.0.1').resume();
    socket.write('SHUTDOWN\r\n');
    await once(socket, 'close');
    await sleep(Math.random() * 3000);
    await redis.restart();
  }

  const memory: number[] = [];
  const logged = new Logged();
  const readLog = (): void => logged.add(proxy.logs.splice(0));

  const [edits, restarts] = await Promise.all([
    every(10_000, (edit) => proxy.setPolicy(policy(edit))),
    every(Math.min(120_000, LENGTH_MS / 3), restartRedis),
    every(15_000, proxy.metricsText),
    every(1000, () => memory.push(memoryOf(pid, 'VmRSS'))),
    every(1000, readLog),
    sendCalls(),
  ]);
  await sleep(6000);
  readLog();

  console.log(
    `Node ${process.version}, ${values.minutes} min, ${edits} edits, ${restarts} restarts`,
  );
  const spent = await checkBooks(proxy, traffic, logged);

  // One slot and one cent are enough for another call only if none is still held.
  const budget = `$${(spent / 1e9 + 0.01).toFixed(4)}/month`;
  await proxy.setPolicy(policy(0, { concurrency: 1, budget }));
  const headers = { 'x-fate': 'completed' };
  const init = { method: 'POST', headers, agent: false };
  const request = http.request(`${proxy.url}/openai/v1/chat/completions`, init);
  const [last] = await once(
    request.end(JSON.stringify(chatBody({ max_tokens: 1000 }))),
    'response',
  );
  check('status of a call with one slot and one cent left', last.resume().statusCode, 200);
  await eventually(() => {
    traffic.closeIdle();
    if (socketsOf(pid) > socketsAtRest) throw new Error('sockets');
  }, 30_000).catch(() => {});
  check('sockets left over', Math.max(0, socketsOf(pid) - socketsAtRest), 0);
  check('errors in the log', logged.errors + proxy.stderr().length, 0);

  checkMemory(memory, memoryOf(pid, 'VmHWM'));
  check('exit status after SIGTERM', await proxy.stop('SIGTERM'), 0);
  await Promise.all([redis.stop(), provider.stop()]);
}

void soak();
