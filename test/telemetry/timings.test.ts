import { Histogram, Registry } from 'prom-client';
import { Metrics } from '../../src/telemetry/instruments';
import { Timings } from '../../src/telemetry/timings';

test("it exports what prom-client's own histogram does", async () => {
  const [ours, theirs] = [new Metrics(), new Registry()];
  const buckets = [0.5, 1, 10];
  const histograms = [
    new Timings(ours, 'seconds', 'Time.', buckets),
    new Histogram({
      name: 'seconds',
      help: 'Time.',
      labelNames: ['model'],
      buckets,
      registers: [theirs],
    }),
  ];
  const kept = { model: 'a' };
  for (const histogram of histograms) {
    for (const seconds of [0, 0.5, 0.75, 11]) histogram.observe(kept, seconds);
    histogram.observe({ model: 'a' }, 2);
    histogram.observe({ model: 'b"\n' }, 1);
  }
  expect(await ours.metrics()).toBe(await theirs.metrics());
});
