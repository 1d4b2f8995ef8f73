import { setFlagsFromString } from 'node:v8';

/** Set here, and not on a command line, so that they hold however the program is started. */
const FLAGS = [
  // Under load the young generation would grow by 60 MB, to save a few percent of CPU.
  '--semi-space-growth-factor=1',
  // And the old one to four times what is alive in it.
  '--heap-growing-percent=25',
  // Optimising the HTTP parser's WebAssembly takes 30 MB that are not given back, and gains nothing.
  '--no-wasm-tier-up',
  '--no-wasm-dynamic-tiering',
  // Each compiler thread keeps the most memory that it ever needed, and inlining multiplies that.
  '--max-inlined-bytecode-size-cumulative=200',
];

/** Tunes V8 for a small process. Call it before loading the proxy. */
export function favourMemory(): void {
  FLAGS.forEach((flag) => setFlagsFromString(flag));
}
