import type { RefusalReason } from '../limiter/types';
import type { AppliedLimit } from '../policy/types';
import type { Usage } from '../policy/usage';

export type CallStatus = 'success' | 'rate_limited' | 'error' | 'aborted';

export type EstimateReason = 'no_usage' | 'aborted' | 'no_price';

/** A limit that refused a call, or in `observe` mode would have. */
export interface Rejection {
  /** Empty where a provider's learned quota refused. */
  readonly limit: string;
  readonly reason: RefusalReason;
  readonly mode: 'enforce' | 'observe';
}

/** An attempt that did not serve the call. */
export interface FailedAttempt {
  readonly provider: string;
  readonly model: string;
  /** The name of the pool's key. */
  readonly key?: string;
  /** An HTTP status, or a reason of our own. */
  readonly outcome: string;
  /** What followed; absent on the last. */
  next?: 'key' | 'retry' | 'target';
}

/** All that is told of one call. It holds no key, prompt or completion. */
export interface CallRecord {
  readonly id: string;
  policyVersion: string;
  /** Of the target that answered. Empty if the call named no provider of the policy. */
  provider: string;
  model: string;
  endpoint: string;
  user: string;
  tier: string;
  status: CallStatus;
  code: number;
  durationMs: number;
  firstByteMs: number | undefined;
  waitedMs: number;
  route: string | undefined;
  replyModel: string | undefined;
  usage: Usage | undefined;
  /** Nanodollars. */
  cost: number;
  estimated: EstimateReason | undefined;
  /** The limit that refused it, or else the tightest. */
  limit: string | undefined;
  bucket: string | undefined;
  /** Why we refused or failed it. */
  reason: string | undefined;
  message: string | undefined;
  /** Those that matched it at its last target, and at those before. */
  limits: readonly AppliedLimit[] | undefined;
  earlierLimits: AppliedLimit[] | undefined;
  rejections: Rejection[] | undefined;
  tried: FailedAttempt[] | undefined;
}

/** Who this proxy serves. */
export interface PodIdentity {
  readonly cluster: string;
  readonly team: string;
  readonly namespace: string;
  readonly workload: string;
  readonly pod: string;
}
