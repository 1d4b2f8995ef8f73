import { bars, CALL, figure, lines, perSecond, select, WHO, type DashboardSpec } from './panels';

const calls = (status: string): string =>
  perSecond('provider', select('ai_api_requests_total', CALL, status));
const steps = (name: string): string =>
  perSecond('provider', select(`tokenweir_${name}_total`, CALL));
const policy = (...more: string[]): string => select('tokenweir_policy_info', WHO, ...more);
const latest =
  'label_replace(tokenweir_controller_policy_info, "namespace", "$1", "for_namespace", "(.*)")';
const stale = `${policy('from="controller"')} unless on (namespace, version) ${latest}`;
const memory = select('tokenweir_resident_memory_bytes', WHO);

export const health: DashboardSpec = {
  name: 'health',
  title: 'Providers and health',
  filters: CALL,
  panels: [
    figure({ title: 'Sidecars' }, `count(${policy()})`),
    figure(
      { title: 'Sidecars without Redis', alarm: 1 },
      `sum(1 - ${select('tokenweir_redis_up', WHO, 'workload!=""')})`,
    ),
    figure(
      {
        title: 'Sidecars with an old policy',
        about: 'All of them while no controller is scraped.',
        alarm: 1,
      },
      `count(${stale}) or vector(0)`,
    ),
    figure({ title: 'Faulty ConfigMaps', alarm: 1 }, 'max(tokenweir_controller_faulty_configmaps)'),
    lines({
      title: 'Calls that failed, by provider',
      about: 'After retries and routes: what callers saw.',
      unit: 'percentunit',
      queries: {
        '{{provider}}': `${calls('status="error"')} / ${calls('status=~"success|error"')}`,
      },
    }),
    lines({
      title: 'Pods whose breaker is open',
      queries: {
        '{{provider}}/{{model}}': `sum by (provider, model) (${select('tokenweir_breaker_state', CALL)} == bool 2)`,
      },
    }),
    lines({
      title: 'Retries, fallbacks and key moves',
      about: 'By the provider that did not serve the attempt.',
      unit: 'reqps',
      queries: {
        '{{provider}} retries': steps('retries'),
        '{{provider}} fallbacks': steps('fallbacks'),
        '{{provider}} key moves': steps('key_moves'),
      },
    }),
    lines({
      title: 'Pods in which a key rests',
      queries: {
        '{{provider}} {{name}}': `sum by (provider, name) (${select('tokenweir_key_resting', [...WHO, 'provider'])})`,
      },
    }),
    bars({
      title: 'Sidecars by policy version',
      about: 'A namespace with limits of its own has a version of its own.',
      queries: { '{{version}}': `count by (version) (${policy()})` },
    }),
    lines({
      title: 'Memory of the largest sidecar',
      unit: 'bytes',
      queries: { '{{namespace}}/{{workload}}': `max by (namespace, workload) (${memory})` },
    }).height(9),
    figure(
      { title: 'Controllers', about: 'Replicas that are scraped.' },
      'count(tokenweir_controller_pods) or vector(0)',
    ),
    figure({ title: 'Sidecars that follow a controller' }, 'sum(tokenweir_controller_sidecars)'),
    figure(
      { title: 'Since ConfigMaps were confirmed', unit: 's', warn: 60, alarm: 120 },
      'max(tokenweir_controller_sync_age_seconds)',
    ),
    figure(
      { title: "Controller's memory", unit: 'bytes' },
      'max(tokenweir_controller_resident_memory_bytes)',
    ),
  ],
};
