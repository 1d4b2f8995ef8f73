import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs a TypeScript program outside jest, and parses the JSON that it prints. */
export async function printedBy(program: string) {
  const { stdout } = await promisify(execFile)(process.execPath, ['scripts/run.mjs', program]);
  return JSON.parse(stdout);
}
