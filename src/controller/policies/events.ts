import { ignoreStatus, type KubeApi } from '../kube/api';
import type { Verdict } from './policy-set';
import { shortHash, type Source } from './source';

const LONGEST_MESSAGE = 1000;

export interface PolicyEvent {
  readonly source: Source;
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

export function eventFor(source: Source, verdict: Verdict, hasLastGood: boolean): PolicyEvent {
  if (verdict.outcome === 'accepted') {
    return { source, type: 'Normal', reason: 'PolicyAccepted', message: 'The policy is in force.' };
  }
  const [reason, effect] =
    verdict.outcome === 'stale'
      ? ['PolicyStale', 'It is in force, but names what no longer exists.']
      : ['PolicyRefused', hasLastGood ? 'Its last good text stays in force.' : 'It has no effect.'];
  const message = [effect, ...verdict.faults].join('\n').slice(0, LONGEST_MESSAGE);
  return { source, type: 'Warning', reason, message };
}

/** Shows in `kubectl describe configmap`. Replicas give it the same name, so it is there once. */
export async function postEvent(api: KubeApi, { source, ...event }: PolicyEvent): Promise<void> {
  const { name, namespace, uid, resourceVersion } = source;
  const now = new Date().toISOString();
  const body = {
    metadata: { name: `tokenweir.${shortHash(`${uid} ${resourceVersion} ${event.message}`)}` },
    involvedObject: { apiVersion: 'v1', kind: 'ConfigMap', name, namespace, uid, resourceVersion },
    source: { component: 'tokenweir' },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
    ...event,
  };
  await api
    .call(`/api/v1/namespaces/${namespace}/events`, { method: 'POST', body })
    .catch(ignoreStatus(409));
}
