import express, { type Express } from 'express';
import { Gauge, Registry } from 'prom-client';
import type { Controller } from './controller';

function metricsOf(controller: Controller): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, read: () => number): Gauge =>
    new Gauge({
      name: `tokenweir_controller_${name}`,
      help,
      registers: [registry],
      collect() {
        this.set(read());
      },
    });
  const { policies, pods, feed, missedPods } = controller;
  const faulty = (): number =>
    [...policies.set.verdicts.values()].filter(({ outcome }) => outcome !== 'accepted').length;
  gauge('sidecars', 'Sidecars that follow this replica.', () => feed.size);
  gauge('pods', 'Running or starting pods that have the sidecar.', () => pods.items.size);
  gauge('configmaps', 'ConfigMaps that hold policies.', () => policies.set.verdicts.size);
  gauge('faulty_configmaps', 'Those of them that are refused or stale.', faulty);
  gauge(
    'sync_age_seconds',
    'Time since the API server last confirmed the ConfigMaps; normally under 25.',
    () => (Date.now() - policies.watcher.syncedAt) / 1000,
  );
  gauge('resident_memory_bytes', "This replica's memory.", () => process.memoryUsage.rss());
  if (missedPods)
    gauge('missed_pods', 'Pods that ask for the sidecar and lack it.', () => missedPods().length);
  return registry;
}

/** Probes and metrics, over plain HTTP. It is served only once the controller is ready. */
export function adminApp(controller: Controller): Express {
  const registry = metricsOf(controller);
  return express()
    .disable('x-powered-by')
    .get(['/healthz', '/readyz'], (_request, response) => void response.type('text').send('ok\n'))
    .get('/metrics', async (_request, response) => {
      response.type(registry.contentType).send(await registry.metrics());
    });
}
