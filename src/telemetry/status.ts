import type { BucketView } from '../limiter/types';
import type { PodIdentity } from './events';

export interface BreakerStatus {
  readonly provider: string;
  readonly model: string;
  readonly state: 'closed' | 'half_open' | 'open';
}

export interface KeyStatus {
  readonly provider: string;
  readonly name: string;
  /** Whether this pod has it. */
  readonly held: boolean;
  readonly inFlight: number;
  readonly restLeftMs: number;
}

/** A route's target that calls to other providers cannot use, since this pod has none of its keys. */
export interface SkippedTarget {
  readonly route: string;
  readonly provider: string;
  readonly model?: string;
}

/** One proxy as it stands: the JSON at `/status`. */
export interface ProxyStatus extends PodIdentity {
  readonly policy?: {
    readonly version: string;
    /** Why the latest edit was refused, while an earlier policy stays in force. */
    readonly fault?: string;
  };
  readonly store: { readonly kind: 'embedded' | 'redis'; readonly up: boolean };
  readonly inFlight: number;
  readonly queued: number;
  readonly buckets: readonly BucketView[];
  /** Those that have opened at some time. */
  readonly breakers: readonly BreakerStatus[];
  readonly keys: readonly KeyStatus[];
  readonly skippedTargets: readonly SkippedTarget[];
}
