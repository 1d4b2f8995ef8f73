// Prints every scenario's figures as one JSON list.
import { SCENARIOS } from './promises';

async function main() {
  const figures = [];
  for (const { run } of SCENARIOS) figures.push(await run(1));
  console.log(JSON.stringify(figures));
}

void main();
