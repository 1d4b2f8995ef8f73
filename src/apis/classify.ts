import { header } from './headers';
import { encodeModel, lastSegment, normalizePath, splitAtModel, withoutQuery } from './path';
import type { ApiName, Dialect, HeaderMap, Operation } from './types';

/** The end of a normalised path, then its endpoint, format and dialect. The first that matches applies. */
const APIS: readonly (readonly [RegExp, string, ApiName, Dialect])[] = [
  [/\/chat\/completions$/i, 'chat/completions', 'chat', 'openai'],
  [/\/(fim\/|agents\/)?completions$/i, 'completions', 'chat', 'openai'],
  [/\/responses(\/compact)?$/i, 'responses', 'responses', 'openai'],
  [/\/embeddings$/i, 'embeddings', 'embeddings', 'openai'],
  [/\/messages$(?<!\/(threads|sessions)\/[^/]+\/messages)/i, 'messages', 'anthropic', 'anthropic'],
  [/:(stream)?generateContent$/i, 'generateContent', 'gemini', 'gemini'],
  [/:(embedContent|batchEmbedContents)$/i, 'embedContent', 'geminiEmbed', 'gemini'],
  [/:predict$(?<=embedding[^/]{0,64})/i, 'embedContent', 'geminiEmbed', 'gemini'],
  [/\/imagen[^/]{0,64}:predict$/i, 'images', 'images', 'gemini'],
  [/\/interactions$/i, 'other', 'interactions', 'gemini'],
  [/\/claude[^/]{0,64}:(stream)?rawPredict$/i, 'messages', 'anthropic', 'anthropic'],
  [/\/mistralai\/models\/[^/]+:(stream)?rawPredict$/i, 'chat/completions', 'chat', 'gemini'],
  [/\/converse(-stream)?$/i, 'converse', 'converse', 'bedrock'],
  [/\/invoke(-with-response-stream)?$(?<=\/model\/.+)/is, 'invoke', 'invoke', 'bedrock'],
  [/\/images\/(generations|edits|variations)$/i, 'images', 'images', 'openai'],
  [/\/audio\/speech$/i, 'audio', 'speech', 'openai'],
  [/\/audio\/(transcriptions|translations)$/i, 'audio', 'transcription', 'openai'],
  [/\/(rerank|classify|score|ocr|v\d\/embed)$/i, 'other', 'analysis', 'openai'],
  [
    /\/(videos(\/[^/]+\/remix|\/generations)?|threads(\/[^/]+)?\/runs|v\d\/chat)$/i,
    'other',
    'generation',
    'openai',
  ],
  [/\/v1\/complete$/i, 'other', 'generation', 'anthropic'],
  [/:predictLongRunning$/i, 'other', 'generation', 'gemini'],
];

/** Their bodies need not be JSON, so they are passed on whatever they hold. */
const MAY_BE_FORMS = new Set<ApiName>([
  'images',
  'speech',
  'transcription',
  'analysis',
  'generation',
]);
const UNBILLED =
  /([/:]cancel|\/calls\/[^/]+\/(hangup|reject)|\/count[_-]tokens(:rawPredict)?|\/input_tokens|:(count|compute)Tokens|\/(de)?tokenize(-text)?|\/batchDelete)$/i;
const REALTIME = /\/realtime(\/|$)|BidiGenerateContent|\/invoke-with-bidirectional-stream$/i;
const NAMES_MODEL_IN_MESSAGES = /\/responses$|BidiGenerate/i;
const STREAMS = /(:stream[a-z]+|-stream)$/i;
const READS = new Set(['GET', 'HEAD', 'OPTIONS', 'DELETE']);

const MAX_CACHED_PATHS = 500;
const MAX_CACHED_URL_LENGTH = 512;
const knownPaths = new Map<string, Operation>();

/** Tells what a call asks for. `url` is its raw path and query, after the provider's prefix. */
export function classify(
  method: string,
  url: string,
  provider: string,
  headers: HeaderMap,
): Operation {
  const rawPath = withoutQuery(url);
  const writes = !READS.has(method) || overridesMethod(url, headers);
  const cached = writes ? knownPaths.get(rawPath) : undefined;
  if (cached) return cached;

  const path = normalizePath(rawPath);
  const known = knownApi(path);
  if (known && writes) {
    if (knownPaths.size >= MAX_CACHED_PATHS) knownPaths.clear();
    if (url.length <= MAX_CACHED_URL_LENGTH) knownPaths.set(rawPath, known);
    return known;
  }

  const dialect = known?.dialect ?? guessDialect(path, provider, headers);
  const endpoint = known?.endpoint ?? (REALTIME.test(path) ? 'realtime' : 'other');
  if (header(headers, 'upgrade')?.toLowerCase().includes('websocket')) {
    const query = new URLSearchParams(url.slice(rawPath.length));
    const modelInMessages = NAMES_MODEL_IN_MESSAGES.test(path);
    const model =
      (!modelInMessages && (query.get('deployment') ?? query.get('model'))) || undefined;
    return { endpoint, dialect, handling: 'counted', model, modelInMessages, apiPath: rawPath };
  }
  // Servers disagree on where a path with `;` ends, so such a path is never taken to be free.
  const free = !writes || (UNBILLED.test(path) && !rawPath.includes(';'));
  if (free) return { endpoint, dialect, handling: 'free', apiPath: rawPath };
  const model = splitAtModel(path)?.[1] ?? routedModel(headers);
  return { endpoint, dialect, handling: 'counted', model, apiPath: rawPath };
}

/** Google's gRPC clients repeat the model in a header, by which its servers route the call. */
function routedModel(headers: HeaderMap): string | undefined {
  const params = header(headers, 'x-goog-request-params');
  const name = params && new URLSearchParams(params).get('model');
  return name ? lastSegment(name) : undefined;
}

/** Google's servers take a GET that says it is a POST. */
const overridesMethod = (url: string, headers: HeaderMap): boolean =>
  headers['x-http-method-override'] !== undefined || /[?&](\$|%24)httpMethod=/i.test(url);

function knownApi(path: string): Operation | undefined {
  for (const [pattern, endpoint, api, dialect] of APIS) {
    const suffix = pattern.exec(path)?.[0];
    if (suffix === undefined) continue;
    const [, model, after] = splitAtModel(path) ?? [];
    const apiPath =
      model === undefined || /^\/(?!converse|invoke)/i.test(after!)
        ? suffix.toLowerCase()
        : `/${dialect === 'bedrock' ? 'model' : 'models'}/${encodeModel(model)}${after}`;
    const handling = MAY_BE_FORMS.has(api) ? 'counted' : 'metered';
    return { endpoint, dialect, handling, model, apiPath, api, streams: STREAMS.test(path) };
  }
  return undefined;
}

function guessDialect(path: string, provider: string, headers: HeaderMap): Dialect {
  if (headers['anthropic-version'] !== undefined) return 'anthropic';
  if (/\/openai\//i.test(path)) return 'openai';
  if (headers['x-goog-api-key'] !== undefined || headers['x-goog-api-client'] !== undefined) {
    return 'gemini';
  }
  if (headers['x-amz-date'] !== undefined || /bedrock/i.test(provider)) return 'bedrock';
  if (/anthropic|claude/i.test(provider)) return 'anthropic';
  return /gemini|vertex|google/i.test(provider) ? 'gemini' : 'openai';
}
