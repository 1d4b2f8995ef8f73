/** Prints one condition of a run, and makes the program exit with 1 if it does not hold. */
export function check(what: string, found: unknown, expected: unknown): void {
  const passed = found === expected;
  if (!passed) process.exitCode = 1;
  console.log(`${passed ? 'ok  ' : 'FAIL'} ${what}: ${found}${passed ? '' : `, not ${expected}`}`);
}
