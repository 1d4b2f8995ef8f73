import type { Policy } from './types';

/**
 * What the controller tells a sidecar. The feed is gzipped lines of JSON: the first holds a whole message,
 * and each later one the fields that changed. Fields are only ever added, so that a sidecar keeps
 * working with a newer controller.
 */
export interface FeedMessage {
  /** A hash of the policy's content. */
  readonly version: string;
  readonly policy: Policy;
  /** The number of pods with a sidecar, which share each limit while Redis is down. */
  readonly pods: number;
  /** The Redis address, with its credentials. */
  readonly redisUrl?: string;
}

export const FEED_PATH = '/v1/feed';

/** The controller sends an empty line this often, so that silence means a dead connection. */
export const FEED_HEARTBEAT_MS = 5000;
