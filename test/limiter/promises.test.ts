import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { isKept, SCENARIOS } from './simulation/promises';
import type { Figure } from './simulation/scenario';

let figures: Figure[][];

// In a process of its own, because jest's sandbox makes it four times slower.
beforeAll(async () => {
  const program = ['scripts/run.mjs', 'test/limiter/simulation/print.ts'];
  figures = JSON.parse((await promisify(execFile)(process.execPath, program)).stdout);
}, 600_000);

test.each(SCENARIOS.map((each, i) => ({ ...each, i })))('$promise: $title', ({ i }) => {
  expect(figures[i]).not.toEqual([]);
  expect(figures[i].filter((figure) => !isKept(figure))).toEqual([]);
});
