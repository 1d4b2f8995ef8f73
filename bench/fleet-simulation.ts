// Prints the range of every figure that the simulation measures.
// node scripts/run.mjs bench/fleet-simulation.ts [SEEDS] [PATTERN]
import { isKept, SCENARIOS } from '../test/limiter/simulation/promises';

async function main(seeds: number, pattern: RegExp): Promise<void> {
  const ranges: Record<string, { lowest: number; highest: number; runs: number }> = {};
  for (const { promise, title, run } of SCENARIOS) {
    if (!pattern.test(`${promise}: ${title}`)) continue;
    for (let seed = 1; seed <= seeds; seed++) {
      for (const figure of await run(seed)) {
        const value = Number(figure.value.toFixed(3));
        const name = `${promise}: ${figure.name}`;
        const { lowest = value, highest = value, runs = 0 } = ranges[name] ?? {};
        ranges[name] = {
          lowest: Math.min(lowest, value),
          highest: Math.max(highest, value),
          runs: runs + 1,
        };
        if (isKept(figure)) continue;
        console.log(`Not kept: ${name} is ${value} (${title}, seed ${seed})`);
        process.exitCode = 1;
      }
    }
  }
  console.table(ranges);
}

void main(Number(process.argv[2] ?? 5), new RegExp(process.argv[3] ?? ''));
