import { Transform } from 'node:stream';
import { readModels } from '../apis/session';
import type { Refusal } from '../limiter/types';
import type { SessionAccount } from './session-account';

/** Passes on a caller's frames, but holds the end of each message until its model is admitted. */
export function gateSession(
  session: SessionAccount,
  onRefusal: (refusal: Refusal) => void,
): Transform {
  const models = new Set<string>();
  const frames = readModels((model) => models.add(model));
  return new Transform({
    async transform(chunk: Buffer, _, done) {
      models.clear();
      for (let at = 0; at < chunk.length;) at = frames.read(chunk, at);
      for (const model of models) {
        const admission = await session.admit(model);
        if (admission?.outcome === 'refused') return onRefusal(admission);
        if (admission?.outcome === 'left') return;
      }
      done(null, chunk);
    },
  });
}
