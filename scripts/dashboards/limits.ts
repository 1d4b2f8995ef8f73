import {
  bars,
  figure,
  inRange,
  lines,
  perSecond,
  quantile,
  select,
  WHO,
  type DashboardSpec,
} from './panels';

const rejections = (mode: string): string =>
  select('rate_limit_rejections_total', [...WHO, 'limit'], `mode="${mode}"`);
const bucket = (part: string): string => select(`token_bucket_${part}_tokens`, [...WHO, 'limit']);
// Pods share a bucket, and each exports what it last saw. The emptiest view is the latest.
const inUse = `1 - min by (limit, bucket, unit) (${bucket('available')} / ${bucket('capacity')})`;
const BUCKET_LEGEND = '{{limit}} {{bucket}} ({{unit}})';
const depth = select('tokenweir_queue_depth', WHO);
const waits = (part: string): string => select(`tokenweir_queue_wait_seconds_${part}`, WHO);

export const limits: DashboardSpec = {
  name: 'limits',
  title: 'Limits and queues',
  filters: [...WHO, 'limit'],
  panels: [
    figure({ title: 'Refusals', warn: 1 }, `${inRange(rejections('enforce'))} or vector(0)`),
    figure(
      { title: 'Would be refused', about: 'By limits in observe mode.' },
      `${inRange(rejections('observe'))} or vector(0)`,
    ),
    figure({ title: 'Calls that waited' }, `${inRange(waits('count'))} or vector(0)`),
    figure({ title: 'Waiting now' }, `sum(${depth})`),
    lines({
      title: 'Refusals by limit',
      about: '`tokenweir status --limit NAME` shows who used it up.',
      unit: 'reqps',
      queries: { '{{limit}} {{reason}}': perSecond('limit, reason', rejections('enforce')) },
    }),
    lines({
      title: 'Refusals by workload',
      unit: 'reqps',
      queries: {
        '{{namespace}}/{{workload}}': perSecond('namespace, workload', rejections('enforce')),
      },
    }),
    bars({
      title: 'Most used buckets',
      about: 'A limit for each user or key shows only its most used bucket, as *.',
      unit: 'percentunit',
      warn: 0.8,
      queries: { [BUCKET_LEGEND]: `topk(20, ${inUse})` },
    }),
    lines({
      title: 'Buckets in use',
      unit: 'percentunit',
      queries: { [BUCKET_LEGEND]: inUse },
    }).height(9),
    lines({
      title: 'Would be refused, by limit',
      unit: 'reqps',
      queries: { '{{limit}} {{reason}}': perSecond('limit, reason', rejections('observe')) },
    }),
    lines({
      title: 'Queue depth',
      queries: { '{{namespace}}/{{workload}}': `sum by (namespace, workload) (${depth})` },
    }),
    lines({
      title: 'Calls that waited, by tier',
      unit: 'reqps',
      queries: { '{{tier}}': perSecond('tier', waits('count')) },
    }),
    lines({
      title: 'Wait by tier, p95',
      unit: 's',
      queries: { '{{tier}}': quantile(0.95, waits('bucket'), 'tier') },
    }),
  ],
};
