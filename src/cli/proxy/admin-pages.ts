import { setTimeout as sleep } from 'node:timers/promises';
import type { DailyTotal } from '../../limiter/types';
import type { Pod } from '../../proxy/identify';
import type { Pipeline } from '../../proxy/pipeline';
import { upstreamStatus } from '../../proxy/upstream-status';
import type { Activity } from '../../telemetry/activity/activity';
import { commonPages, json, type AdminPages } from '../../telemetry/admin-pages';
import { addBudgetGauges, addRateGauges, publicBuckets } from '../../telemetry/bucket-metrics';
import type { PodIdentity } from '../../telemetry/events';
import { addHealthGauges } from '../../telemetry/health-metrics';
import type { Metrics } from '../../telemetry/instruments';
import { oncePerTurn } from '../../telemetry/lately';
import { Observer } from '../../telemetry/overview/observer';
import type { LivePolicyAnswer } from '../../telemetry/overview/types';
import { addSpendGauge } from '../../telemetry/spend-metrics';
import type { PodSummary, ProxyHealth, ProxyStatus } from '../../telemetry/status';
import { withoutCallers } from '../../telemetry/summary';
import type { LivePolicy } from './live-policy';

const KILOBYTES = { buckets: 180, spend: 20 };
/** A scrape waits no longer than this for the store, and otherwise shows the spend read before. */
const SPEND_PATIENCE_MS = 20;
const NO_POLICY = 'There is no policy yet.';

export interface ProxyParts {
  readonly identity: PodIdentity;
  readonly defaults: Pick<Pod, 'tier' | 'user'>;
  /** The controller sends its policy, and exports what is the same for all pods. */
  readonly fed: boolean;
  readonly live: LivePolicy;
  readonly pipeline: Pipeline;
  readonly activity: Activity;
  readonly metrics: Metrics;
}

function present<T>(part: T | undefined): T {
  if (!part) throw new Error(NO_POLICY);
  return part;
}

function healthOf({ identity, live, pipeline, fed }: ProxyParts): ProxyHealth {
  const { rules, limiter, fault, wipedAt } = live;
  const stats = limiter?.stats();
  return {
    ...identity,
    policy: rules && { version: rules.version, from: fed ? 'controller' : 'files', fault },
    store: { kind: live.redisUrl ? 'redis' : 'embedded', up: stats?.storeUp ?? false, wipedAt },
    inFlight: pipeline.inFlight,
    queued: stats?.queued ?? 0,
    ...upstreamStatus(rules),
  };
}

function addGauges(parts: ProxyParts, observer: Observer): void {
  const { metrics, live, fed } = parts;
  const shown = oncePerTurn(() => {
    const views = (live.limiter?.buckets() ?? []).filter(({ period }) => !(fed && period));
    return publicBuckets(views, live.rules?.policy.limits ?? [], metrics.room(KILOBYTES.buckets));
  });
  addRateGauges(metrics, shown);
  addHealthGauges(
    metrics,
    oncePerTurn(() => healthOf(parts)),
  );
  if (fed) return;
  addBudgetGauges(metrics, shown);
  let totals: readonly DailyTotal[] = [];
  const latestTotals = async (): Promise<readonly DailyTotal[]> => {
    const reading = observer.monthTotals().catch(() => []);
    await Promise.race([reading.then((read) => (totals = read)), sleep(SPEND_PATIENCE_MS)]);
    return totals;
  };
  addSpendGauge(metrics, latestTotals, KILOBYTES.spend);
}

/** A proxy's metrics, probes and status. */
export function adminPages(parts: ProxyParts): AdminPages {
  const { identity, defaults, live, activity, metrics } = parts;
  const limits = () => live.rules?.policy.limits ?? [];
  const summary = (): PodSummary => ({
    ...healthOf(parts),
    ...activity.read(limits(), Date.now()),
  });
  const status = (): ProxyStatus => ({ ...summary(), buckets: live.limiter?.buckets() ?? [] });
  const { cluster, namespace, pod } = identity;
  const observer = new Observer({
    kind: 'proxy',
    cluster,
    policy: () => present(live.rules).policy,
    limiter: () => present(live.limiter),
    store: () => healthOf(parts).store,
    fleet: async () => ({ pods: [{ namespace, pod, summary: summary() }], findings: [] }),
  });
  addGauges(parts, observer);
  const inForce = (): LivePolicyAnswer => ({
    policy: present(live.rules).policy,
    caller: { ...identity, ...defaults },
  });
  return {
    ...commonPages(metrics, observer),
    '/readyz': {
      open: true,
      answer: () => (live.rules ? { body: 'ok\n' } : { status: 503, body: `${NO_POLICY}\n` }),
    },
    '/summary': { open: true, answer: () => json(withoutCallers(summary(), limits())) },
    '/status': { answer: () => json(status()) },
    '/policy': { answer: () => json(inForce()) },
  };
}
