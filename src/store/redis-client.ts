import { isIP } from 'node:net';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import type { RedisTarget } from './redis-url';

const retryAfter = (attempt: number): number =>
  Math.min(100 * attempt, 500) * (0.5 + Math.random());

/** A client that fails a command at once, and never holds one back or sends one again. */
export function connect(target: RedisTarget, ca?: string[]): Redis | Cluster {
  const { mode, nodes, username, password, db } = target;
  const host = nodes[0]?.host ?? '';
  // Managed services pick their certificate by the name that the client sends.
  const servername = mode === 'single' && !isIP(host) ? host : undefined;
  const tls = target.tls ? { ca, servername } : undefined;
  const common = {
    username,
    password,
    tls,
    // Every server and proxy speaks RESP2, and nothing here needs RESP3.
    protocol: 2,
    disableClientInfo: true,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    connectTimeout: 3000,
    commandTimeout: 5000,
    socketTimeout: 2000,
    disconnectTimeout: 100,
  } satisfies RedisOptions;

  if (mode === 'cluster') {
    return new Cluster([...nodes], {
      redisOptions: common,
      enableOfflineQueue: false,
      clusterRetryStrategy: retryAfter,
      // A certificate names the host, not its address.
      dnsLookup: (name, done) => done(null, name),
    });
  }
  const options = {
    ...common,
    db,
    enableOfflineQueue: false,
    retryStrategy: retryAfter,
    // A primary that was demoted.
    reconnectOnError: (error) => error.message.includes('READONLY'),
  } satisfies RedisOptions;
  if (mode === 'single') return new Redis({ ...options, ...nodes[0] });
  return new Redis({
    ...options,
    sentinels: [...nodes],
    name: target.name,
    sentinelUsername: target.sentinelUsername,
    sentinelPassword: target.sentinelPassword,
    sentinelTLS: tls,
    enableTLSForSentinelMode: target.tls,
    sentinelRetryStrategy: retryAfter,
    sentinelCommandTimeout: 1000,
    failoverDetector: true,
  });
}
