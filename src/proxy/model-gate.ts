import { Transform, type Readable, type TransformCallback } from 'node:stream';
import type { Account } from './account';
import type { Order } from './order';
import type { CallProblem } from './problem';
import { refusalSetback, type Setback } from './setback';

/** Why the gate ended an exchange. */
export class StoppedAtGate extends Error {
  constructor(readonly setback: Setback) {
    super('the upload was stopped');
  }
}

/**
 * Passes on a body that is too large to read first, and may name its model after its file. The
 * chunk that does so waits for that model's limits, so no provider has the whole of a refused call.
 */
export function gateOnModel({ call, payload }: Order, account: Account): Readable {
  const stop = (setback: Setback): void => call.exchange?.abort(new StoppedAtGate(setback));
  const transform = async (chunk: Buffer, _: unknown, done: TransformCallback): Promise<void> => {
    let model: string | undefined;
    try {
      model = payload.readOn(chunk);
    } catch (error) {
      return stop({ kind: 'bad_call', answer: error as CallProblem });
    }
    if (model === undefined) return done(null, chunk);
    const admission = await account.admitAs(model);
    if (admission.outcome === 'refused') stop(refusalSetback(admission));
    else if (admission.outcome === 'admitted') done(null, chunk);
  };
  return call.request.pipe(new Transform({ transform }));
}
