import type { Policy } from './types';

/** What one namespace may see: the platform's policy, and no limits of other teams. */
export function policyForNamespace(policy: Policy, namespace: string): Policy {
  const limits = policy.limits.filter((limit) => (limit.namespace ?? namespace) === namespace);
  return { ...policy, limits };
}
