// Each kind of Redis over TLS, with a replica where it can fail over.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { eventually } from '../../support/eventually';
import { ask } from '../../support/redis-clusters';
import { freePort, startRedis, type RedisOptions } from '../../support/redis-server';
import { scratchDir, stopLater } from '../../support/scene';

/** Made by openssl, since the nodes of a Cluster also show theirs to each other as clients. */
export function certificateFor(altNames: string) {
  const dir = scratchDir();
  const make = (name: string, more: string) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const line = `req -x509 ${key} -out ${name}.crt -subj /CN=${name}-${basename(dir)} ${more}`;
    execFileSync('openssl', line.trim().split(' '), { cwd: dir, stdio: 'pipe' });
  };
  make('ca', '');
  make('node', `-CA ca.crt -CAkey ca.key -addext subjectAltName=${altNames}`);
  const [key, cert, ca] = ['node.key', 'node.crt', 'ca.crt'].map((file) => join(dir, file));
  return { tls: { key, cert, ca }, ca: [readFileSync(ca, 'utf8')] };
}

type Tls = RedisOptions['tls'];

const node = async (tls: Tls, lines: string[] = [], more: RedisOptions = {}) =>
  stopLater(
    await startRedis({
      tls,
      password: 'data',
      config: () => ['masterauth data', 'repl-diskless-sync-delay 0', ...lines],
      ...more,
    }),
  );

const says = (server: { url: string }, words: string, text: string) =>
  eventually(
    async () => expect(JSON.stringify(await ask(server, ...words.split(' ')))).toContain(text),
    40_000,
  );

/** `announced` is the host that the servers give clients for the primary. */
export async function tlsSentinel(tls: Tls, announced = '127.0.0.1') {
  const primary = await node(tls);
  const replica = await node(tls, [
    `replicaof ${announced} ${primary.tlsPort}`,
    `replica-announce-ip ${announced}`,
  ]);
  await says(primary, 'info replication', 'state=online');
  const config = () => [
    'sentinel resolve-hostnames yes',
    'sentinel announce-hostnames yes',
    `sentinel monitor main ${announced} ${primary.tlsPort} 1`,
    'sentinel auth-pass main data',
    'sentinel down-after-milliseconds main 1500',
    'sentinel failover-timeout main 3000',
  ];
  const sentinel = await node(tls, [], { sentinel: true, password: 'watch', config });
  await says(sentinel, 'sentinel replicas main', '"master-link-status","ok"');
  return {
    url: `rediss+sentinel://:data@localhost:${sentinel.tlsPort}/main?sentinelPassword=watch`,
    primary,
    replica,
    promote: () => says(replica, 'role', 'master'),
  };
}

export async function tlsCluster(tls: Tls, announced?: string) {
  const names = announced
    ? [`cluster-announce-hostname ${announced}`, 'cluster-preferred-endpoint-type hostname']
    : [];
  const member = async () => {
    const bus = await freePort();
    return { bus, ...(await node(tls, ['cluster-enabled yes', `cluster-port ${bus}`, ...names])) };
  };
  const [primary, replica] = [await member(), await member()];
  await ask(primary, 'cluster', 'addslotsrange', 0, 16_383);
  await ask(replica, 'cluster', 'meet', '127.0.0.1', primary.tlsPort, primary.bus);
  const id = await ask(primary, 'cluster', 'myid');
  await eventually(() => ask(replica, 'cluster', 'replicate', id), 40_000);
  await says(primary, 'info replication', 'state=online');
  for (const server of [primary, replica]) await says(server, 'cluster info', 'cluster_state:ok');
  return {
    url: `rediss+cluster://:data@localhost:${primary.tlsPort},localhost:${replica.tlsPort}`,
    primary,
    replica,
    // One shard has no majority to elect it.
    promote: () => ask(replica, 'cluster', 'failover', 'takeover'),
  };
}
