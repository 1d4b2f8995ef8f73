import { Redis } from 'ioredis';
import { eventually } from './eventually';
import { freePort, startRedis, type RedisServer } from './redis-server';

/** Runs one command on a connection of its own. */
export async function ask(server: { url: string }, ...words: (string | number)[]): Promise<any> {
  const client = new Redis(server.url, { protocol: 2, enableReadyCheck: false });
  try {
    return await client.call(String(words[0]), words.slice(1));
  } finally {
    client.disconnect();
  }
}

const until = (server: RedisServer, words: string, pattern: RegExp) =>
  eventually(async () => {
    const answer = JSON.stringify(await ask(server, ...words.split(' ')));
    if (!pattern.test(answer)) throw new Error(`${words} still says ${answer}`);
  }, 40_000);

const hosts = (servers: RedisServer[]) => servers.map(({ port }) => `127.0.0.1:${port}`).join();
const stopAll = (servers: RedisServer[]) => Promise.all(servers.map((server) => server.stop()));

/** A primary, its replica and a Sentinel, each with a password. */
export async function startSentinel() {
  const common = ['masterauth data', 'repl-diskless-sync-delay 0'];
  const primary = await startRedis({ password: 'data', config: () => common });
  const replica = await startRedis({
    password: 'data',
    config: () => [...common, `replicaof 127.0.0.1 ${primary.port}`],
  });
  await until(primary, 'info replication', /state=online/);
  const sentinel = await startRedis({
    sentinel: true,
    password: 'watch',
    config: () => [
      `sentinel monitor main 127.0.0.1 ${primary.port} 1`,
      'sentinel auth-pass main data',
      'sentinel down-after-milliseconds main 1500',
      'sentinel failover-timeout main 3000',
    ],
  });
  await until(sentinel, 'sentinel replicas main', /"master-link-status","ok"/);
  return {
    url: `redis+sentinel://:data@${hosts([sentinel])}/main?sentinelPassword=watch`,
    primary,
    replica,
    sentinel,
    promoted: () =>
      until(sentinel, 'sentinel get-master-addr-by-name main', RegExp(`${replica.port}`)),
    stop: () => stopAll([sentinel, replica, primary]),
  };
}

/** Three shards, with a password. */
export async function startCluster() {
  const nodes: RedisServer[] = [];
  for (const [from, to] of [
    [0, 5460],
    [5461, 10_922],
    [10_923, 16_383],
  ]) {
    let bus = 0;
    const node = await startRedis({
      password: 'data',
      config: async () => ['cluster-enabled yes', `cluster-port ${(bus = await freePort())}`],
    });
    await ask(node, 'cluster', 'addslotsrange', from, to);
    for (const other of nodes) await ask(other, 'cluster', 'meet', '127.0.0.1', node.port, bus);
    nodes.push(node);
  }
  for (const node of nodes) await until(node, 'cluster info', /cluster_state:ok/);
  return { url: `redis+cluster://:data@${hosts(nodes)}`, nodes, stop: () => stopAll(nodes) };
}
