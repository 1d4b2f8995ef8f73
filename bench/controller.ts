// The controller and the sidecar on a real cluster:
//   test/e2e/run.sh -- node scripts/run.mjs bench/controller.ts
import { cpus } from 'node:os';
import { createNamespace } from '../test/e2e/support/cluster';
import { measureFanOut, measureIdle, measureStarts, median } from '../test/e2e/support/scale';
import { setUpWorld } from '../test/e2e/support/world';

const spread = (ms: number[]): string =>
  `median ${Math.round(median(ms))} ms, ${Math.round(Math.min(...ms))} to ${Math.round(Math.max(...ms))}`;

function report(what: string, figure: string, isMet = true): void {
  console.log(`${what.padEnd(44)}${figure}${isMet ? '' : '   OVER THE TARGET'}`);
  if (!isMet) process.exitCode = 1;
}

async function main(): Promise<void> {
  console.log(`${cpus().length} × ${cpus()[0]!.model}, shared with the whole cluster`);
  await setUpWorld();
  await createNamespace('starts');
  const { plain, injected } = await measureStarts('starts', 11);
  const added = median(injected) - median(plain);
  report('Pod start without the sidecar', spread(plain));
  report('Pod start with it', spread(injected));
  report('Added', `${added} ms`, added < 2000);
  const idle = await measureIdle('starts');
  report("An idle sidecar's memory", `${Math.round(idle)} MB`, idle <= 70);

  const size = { sidecars: 2000, namespaces: 500, configMaps: 500, edits: 20 };
  const { connectMs, editMs, peakMegabytes } = await measureFanOut(size);
  report('2,000 sidecars connect to one replica', `${Math.round(connectMs)} ms`);
  report('An edit reaches them all (500 ConfigMaps)', spread(editMs), Math.max(...editMs) < 2000);
  report("That replica's peak memory", `${Math.round(peakMegabytes)} MB`, peakMegabytes < 300);
}

void main();
