import { Transform } from 'node:stream';
import { readModels } from '../apis/session';
import type { Admission, Refusal } from '../limiter/types';
import type { Account } from './account';

/**
 * Passes on the frames of a caller whose messages name the model. The first message's end waits
 * for that model's limits, and a later one's passes unless its model is denied.
 */
export function gateSession(account: Account, onRefusal: (refusal: Refusal) => void): Transform {
  const models = new Set<string>();
  const frames = readModels((model) => models.add(model));

  async function check(model: string): Promise<Admission | undefined> {
    if (account.awaitsModel) return account.admitAs(model);
    return model === '' ? undefined : account.turnTo(model);
  }

  return new Transform({
    async transform(chunk: Buffer, _, done) {
      models.clear();
      for (let at = 0; at < chunk.length;) at = frames.read(chunk, at);
      for (const model of models) {
        const admission = await check(model);
        if (admission?.outcome === 'refused') return onRefusal(admission);
        if (admission?.outcome === 'left') return;
      }
      done(null, chunk);
    },
  });
}
