import type { ApiName, Operation } from '../types';
import { anthropic } from './anthropic';
import { converse } from './bedrock-converse';
import { invoke } from './bedrock-invoke';
import { gemini, geminiEmbed } from './gemini';
import { interactions } from './gemini-interactions';
import { chat } from './openai-chat';
import { embeddings } from './openai-embeddings';
import { images, speech, transcription } from './openai-media';
import { responses } from './openai-responses';
import { analysis, generation } from './other-models';
import type { WireApi } from './wire-api';

const WIRE_APIS: Readonly<Record<ApiName, WireApi>> = {
  chat,
  responses,
  embeddings,
  images,
  speech,
  transcription,
  anthropic,
  gemini,
  geminiEmbed,
  interactions,
  converse,
  invoke,
  analysis,
  generation,
};

export const wireApiOf = ({ api = 'chat' }: Operation): WireApi => WIRE_APIS[api];

/** Works something out once for each wire API that is called, and returns the way to look it up. */
export function perApi<T>(prepare: (api: WireApi) => T): (operation: Operation) => T {
  const prepared: Partial<Record<ApiName, T>> = {};
  return (operation) => (prepared[operation.api ?? 'chat'] ??= prepare(wireApiOf(operation)));
}
