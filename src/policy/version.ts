import { createHash } from 'node:crypto';
import type { Policy } from './types';

/** A short hash of what a policy says. Where its limits are written is no part of that. */
export function policyVersion(policy: Policy): string {
  const limits = policy.limits.map((limit) => ({ ...limit, source: undefined }));
  const content = JSON.stringify({ ...policy, limits });
  return createHash('sha256').update(content).digest('hex').slice(0, 12);
}
