import { once, EventEmitter } from 'node:events';

const MB = 2 ** 20;
/** Bodies up to this size are not counted: each costs less than its connection. */
const UNCOUNTED_BYTES = 64 * 1024;
const LARGE_BYTES = MB;
/** Kept back from large bodies, so that ordinary calls keep flowing. */
const ORDINARY_BYTES = 16 * MB;

/** The memory that request bodies may take together. They sit outside the heap and its limit. */
export class BodyRoom {
  private taken = 0;
  private largeBodies = 0;
  private readonly events = new EventEmitter().setMaxListeners(0);

  constructor(private readonly capacity: number) {}

  /** Changes what one body takes. The only large body always fits, so that one can always pass. */
  resize(from: number, to: number): boolean {
    const taken = this.taken - counted(from) + counted(to);
    const otherLarge = this.largeBodies - Number(from > LARGE_BYTES);
    const fits =
      to > LARGE_BYTES
        ? otherLarge === 0 || taken <= this.capacity - ORDINARY_BYTES
        : taken <= this.capacity || counted(to) === 0;
    if (to > from && !fits) return false;
    this.taken = taken;
    this.largeBodies = otherLarge + Number(to > LARGE_BYTES);
    if (counted(to) < counted(from)) this.events.emit('freed');
    return true;
  }

  /** Waits for room for a new body, until the signal aborts. */
  async waitFor(bytes: number, signal: AbortSignal): Promise<boolean> {
    try {
      while (!this.resize(0, bytes)) await once(this.events, 'freed', { signal });
      return true;
    } catch {
      return false;
    }
  }
}

const counted = (bytes: number): number => (bytes > UNCOUNTED_BYTES ? bytes : 0);

/** Half of what a container's memory limit leaves beside the program itself, or 1 GB without one. */
export function bodyRoomCapacity(): number {
  const limit = process.constrainedMemory() || Infinity;
  return Math.min(1024 * MB, Math.max(2 * ORDINARY_BYTES, (limit - 128 * MB) / 2));
}
