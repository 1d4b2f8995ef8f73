import {
  CALL,
  figure,
  inRange,
  lines,
  perSecond,
  quantile,
  select,
  WHO,
  type DashboardSpec,
} from './panels';

const calls = (...more: string[]): string => select('ai_api_requests_total', CALL, ...more);
const shareOf = (status: string): string =>
  `(${inRange(calls(`status="${status}"`))} or vector(0)) / ${inRange(calls())}`;
const duration = select('ai_api_request_duration_seconds_bucket', CALL);
const firstByte = select('ai_api_time_to_first_byte_seconds_bucket', CALL);
const inFlight = select('tokenweir_calls_in_flight', WHO);

export const traffic: DashboardSpec = {
  name: 'traffic',
  title: 'Traffic',
  filters: CALL,
  panels: [
    figure({ title: 'Calls' }, inRange(calls())),
    figure({ title: 'Refused', unit: 'percentunit', warn: 0.05 }, shareOf('rate_limited')),
    figure({ title: 'Failed', unit: 'percentunit', warn: 0.01, alarm: 0.05 }, shareOf('error')),
    figure({ title: 'Tokens' }, inRange(select('ai_api_tokens_total', CALL))),
    lines({
      title: 'Calls by outcome',
      unit: 'reqps',
      queries: { '{{status}}': perSecond('status', calls()) },
    }),
    lines({
      title: 'Calls by workload',
      unit: 'reqps',
      queries: { '{{namespace}}/{{workload}}': perSecond('namespace, workload', calls()) },
    }),
    lines({
      title: 'Errors',
      about: "A 429 here is the provider's own.",
      unit: 'reqps',
      queries: { '{{provider}} {{code}}': perSecond('provider, code', calls('status="error"')) },
    }),
    lines({
      title: 'Tokens a second',
      queries: { '{{type}}': perSecond('type', select('ai_api_tokens_total', CALL)) },
    }),
    lines({
      title: 'Duration',
      about: 'To the last byte of the reply, with any wait in the queue. Refusals are left out.',
      unit: 's',
      queries: {
        median: quantile(0.5, duration),
        p95: quantile(0.95, duration),
        p99: quantile(0.99, duration),
      },
    }),
    lines({
      title: 'Time to first byte by model, p95',
      unit: 's',
      queries: { '{{model}}': quantile(0.95, firstByte, 'model') },
    }),
    lines({
      title: 'Calls in flight',
      about: 'Those that wait in the queue too. Not filtered by provider or model.',
      queries: { '{{namespace}}/{{workload}}': `sum by (namespace, workload) (${inFlight})` },
    }),
    lines({
      title: 'Duration by model, p95',
      unit: 's',
      queries: { '{{model}}': quantile(0.95, duration, 'model') },
    }),
  ],
};
