import type { Registry } from 'prom-client';
import { addGauge, shortLabel, type Sample } from './instruments';
import type { ProxyStatus } from './status';

const BREAKER_LEVEL = { closed: 0, half_open: 1, open: 2 };
const MAX_BREAKER_SERIES = 100;

const only = (value: number | boolean): Sample[] => [[{}, Number(value)]];

/** The proxy's own state, read at each scrape. */
export function addHealthGauges(registry: Registry, status: () => ProxyStatus): void {
  const add = (
    name: string,
    help: string,
    labelNames: string[],
    samples: (now: ProxyStatus) => Sample[],
  ): void => addGauge(registry, { name, help, labelNames, samples: () => samples(status()) });

  add('tokenweir_calls_in_flight', 'Calls under way, queued ones too.', [], ({ inFlight }) =>
    only(inFlight),
  );
  add('tokenweir_queue_depth', 'Calls waiting for their limits.', [], ({ queued }) => only(queued));
  add('tokenweir_redis_up', '1 while Redis answers. Absent without Redis.', [], ({ store }) =>
    store.kind === 'redis' ? only(store.up) : [],
  );
  add('tokenweir_policy_info', 'The version of the policy in force.', ['version'], ({ policy }) =>
    policy ? [[{ version: policy.version }, 1]] : [],
  );
  add('tokenweir_policy_refused', '1 while the latest edit stands refused.', [], ({ policy }) =>
    only(policy?.fault !== undefined),
  );
  add(
    'tokenweir_breaker_state',
    '0 closed, 1 half open, 2 open. A breaker appears once it has opened.',
    ['provider', 'model'],
    ({ breakers }) =>
      breakers
        .slice(0, MAX_BREAKER_SERIES)
        .map(({ provider, model, state }) => [
          { provider, model: shortLabel(model) },
          BREAKER_LEVEL[state],
        ]),
  );
  add('tokenweir_key_resting', "1 while a pool's key rests.", ['provider', 'name'], ({ keys }) =>
    keys
      .filter(({ held }) => held)
      .map(({ provider, name, restLeftMs }) => [{ provider, name }, Number(restLeftMs > 0)]),
  );
}
