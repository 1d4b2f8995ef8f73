let writes: (() => void)[] = [];

function flush(): void {
  const due = writes;
  writes = [];
  for (const write of due) write();
}

/**
 * Runs a write at the end of this turn of the event loop, back to back with the others. Waking
 * the process at the other end costs more than the write itself, and so it is woken once.
 */
export function writeSoon(write: () => void): void {
  if (writes.push(write) === 1) setImmediate(flush);
}
