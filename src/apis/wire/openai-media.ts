import type { MediaKind } from '../../policy/usage';
import { PLAIN_REPLY } from './openai-usage';
import type { Tally } from './tally';
import type { WireApi } from './wire-api';

/** Output that the reply does not break down is all of the kind that the API makes. */
const outputIs =
  (kind: MediaKind) =>
  (tally: Tally): void => {
    const { usage } = tally;
    if (!usage || usage.media?.[kind]) return;
    tally.usage = { ...usage, media: { ...usage.media, [kind]: usage.output } };
  };

export const images: WireApi = {
  user: ['user'],
  choices: ['n'],
  reply: PLAIN_REPLY,
  conclude: outputIs('imageOutput'),
};

export const speech: WireApi = { reply: PLAIN_REPLY, conclude: outputIs('audioOutput') };

export const transcription: WireApi = { reply: PLAIN_REPLY };
