import type { MediaKind } from '../../policy/usage';
import { FINAL_USAGE } from './openai-usage';
import { ERROR, MODEL, type Tally } from './tally';
import type { WireApi } from './wire-api';

const reply = { model: MODEL, usage: FINAL_USAGE, error: ERROR };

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
  reply,
  conclude: outputIs('imageOutput'),
};

export const speech: WireApi = { reply, conclude: outputIs('audioOutput') };

export const transcription: WireApi = { reply };
