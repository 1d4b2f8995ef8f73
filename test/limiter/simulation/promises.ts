import { EXACTNESS } from './exactness';
import { QUOTA } from './quota';
import { REDIS } from './redis';
import type { Figure } from './scenario';
import { SHARING } from './sharing';

export const SCENARIOS = [...EXACTNESS, ...SHARING, ...REDIS, ...QUOTA];

export const isKept = ({ value, min = -Infinity, max = Infinity }: Figure) =>
  Number.isFinite(value) && value >= min && value <= max;
