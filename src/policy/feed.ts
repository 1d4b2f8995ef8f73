import type { Policy } from './types';

/** One line of the controller's feed to a sidecar. */
export interface FeedMessage {
  /** A hash of the policy's content. */
  readonly version: string;
  readonly policy: Policy;
  /** The number of pods with a sidecar, which share each limit while Redis is down. */
  readonly pods: number;
  /** The Redis address, with its credentials. */
  readonly redisUrl?: string;
}
