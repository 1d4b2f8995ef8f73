import type { Registry } from 'prom-client';
import { json, type AdminPage } from '../../proxy/admin';
import type { ProxyStatus } from '../../telemetry/status';
import { isMonth } from '../report/month';
import type { LivePolicy } from './live-policy';

export function adminPages(
  live: LivePolicy,
  registry: Registry,
  status: () => ProxyStatus,
): Record<string, AdminPage> {
  const noPolicy = { status: 503, body: 'There is no policy yet.\n' };
  return {
    '/healthz': { open: true, answer: () => ({ body: 'ok\n' }) },
    '/readyz': { open: true, answer: () => (live.rules ? { body: 'ok\n' } : noPolicy) },
    '/metrics': {
      open: true,
      answer: async () => ({ type: registry.contentType, body: await registry.metrics() }),
    },
    '/status': { answer: () => json(status()) },
    '/totals': {
      answer: async (query) => {
        const month = query.get('month') ?? '';
        if (!isMonth(month)) return { status: 400, body: 'Give a month, as in ?month=2027-01.\n' };
        return live.limiter ? json(await live.limiter.totals(month)) : noPolicy;
      },
    },
  };
}
