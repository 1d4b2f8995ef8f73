// V8's settings are made here, and not on a command line, so that they hold however the program is started.
import { executionAsyncResource } from 'node:async_hooks';
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

const FLAGS = [
  // The old generation would grow to four times what is alive in it.
  '--heap-growing-percent=25',
  // Optimising the HTTP parser's WebAssembly takes 30 MB that are not given back, and gains nothing.
  '--no-wasm-tier-up',
  '--no-wasm-dynamic-tiering',
];

/** Both halves together. A quarter of this costs a tenth more CPU; V8's own bound, 50 MB more memory. */
const YOUNG_GENERATION_BYTES = 7 * 2 ** 20;

/** Its greatest size is fixed before any code runs, but its growth can be switched off and on. */
function boundYoungGeneration(): void {
  let factor: number | undefined;
  const growBy = (wanted: number): void => {
    if (wanted !== factor) setFlagsFromString(`--semi-space-growth-factor=${(factor = wanted)}`);
  };
  growBy(1);
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    growBy(young!.space_size < YOUNG_GENERATION_BYTES ? 2 : 1);
  }).observe({ entryTypes: ['gc'] });
}

const keptAlive: object[] = [];

/** If a full collection finds no tick object, V8 forgets their shape and makes them slowly ever after. */
function keepTicksFast(): void {
  process.nextTick(() => keptAlive.push(executionAsyncResource()));
}

/** Tunes V8 for a small process. Call it before loading the proxy. */
export function tuneEngine(): void {
  FLAGS.forEach((flag) => setFlagsFromString(flag));
  boundYoungGeneration();
  keepTicksFast();
}
