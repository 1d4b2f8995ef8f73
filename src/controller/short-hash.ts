import { createHash } from 'node:crypto';

/** Last good copies are named by it, so it must stay the same from release to release. */
export const shortHash = (text: string): string =>
  createHash('sha256').update(text).digest('hex').slice(0, 20);
