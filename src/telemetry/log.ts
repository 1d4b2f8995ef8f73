import pino from 'pino';

export type Log = pino.Logger;

/** JSON lines on standard output. */
export function createLog(): Log {
  return pino({
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
}
