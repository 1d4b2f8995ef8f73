import { JsonCursor, OPEN_ARRAY, OPEN_OBJECT, UncheckableCall, type Span } from './json/cursor';
import { count, text } from './json/values';
import { PromptSurvey } from './prompt-survey';
import type { CallRequest, Operation } from './types';
import { perApi } from './wire';

const MAX_FIELDS = 1000;
/** Each takes time, however short. The most in real calls are token ids: OpenAI embeds 300,000 at once. */
const MAX_VALUES = 2_000_000;
const MAX_SETTING_BYTES = 16 * 1024;
export const MAX_CHOICES = 1024;
/** What a provider puts around the messages. */
const FRAME_TOKENS = 3;
const INCLUDE_USAGE = 'stream_options.include_usage';
const TOOLS = new Set(['tools', 'functions', 'toolConfig.tools', 'mcp_servers']);
/** Top-level fields that the model never sees, though they may hold text. */
const NOT_PROMPT = new Set(
  `metadata requestMetadata labels stop stop_sequences include safetySettings safety_settings
  anthropic_version anthropic_beta tool_choice reasoning reasoning_effort service_tier
  encoding_format prompt_cache_key provider stream_options thinking`.split(/\s+/),
);
/** Tools that the provider runs itself, adding their results to the input. */
const SERVER_TOOL =
  /"type"\s*:\s*"(web_|file_search|code_|mcp|image_gen|advisor|tool_search)|"(google_?search|url_?context|code_?execution|file_?search|retrieval|systemTool)/i;

const formatOf = perApi((api) => {
  const names = ['models', 'stream', INCLUDE_USAGE, api.user, api.maxOutput, api.choices].flat();
  const settings = new Set(names.filter((name) => name !== undefined));
  const groups = [...settings, ...TOOLS].filter((name) => name.includes('.'));
  return { api, settings, groups: new Set(groups.map((name) => name.split('.')[0]!)) };
});

/** Reads what a metered call asks for. Of two equal keys the last counts, as it does for providers. */
export function readCall(operation: Operation, body: Buffer): CallRequest {
  const { api, settings, groups } = formatOf(operation);
  const cursor = new JsonCursor(body, MAX_VALUES);
  const survey = new PromptSurvey(cursor, body);
  const values = new Map<string, unknown>();
  let modelKey: string | undefined;
  let fields = 0;
  let hasTools = false;
  let serverTools = false;

  const visit = (name: string, key: string, outer: string): void => {
    if (++fields > MAX_FIELDS) {
      throw new UncheckableCall(`The request has more than ${MAX_FIELDS} top-level fields.`);
    }
    const start = cursor.at;
    if (groups.has(name)) {
      for (const known of values.keys()) if (known.startsWith(`${name}.`)) values.delete(known);
    }
    if (settings.has(name)) values.set(name, setting(cursor, name, cursor.skip()));
    else if (groups.has(name) && cursor.peek() === OPEN_OBJECT) {
      cursor.each((inner) => visit(`${name}.${inner}`, inner, name));
    } else if (NOT_PROMPT.has(outer || name)) cursor.skip();
    else if (name.length === 5 && name.toLowerCase() === 'model') {
      // Servers written in Go take a key in any letter case, and pass over a null.
      if ((modelKey ??= name) !== name) {
        throw new UncheckableCall('The request has `model` twice, in different letter case.');
      }
      values.set('model', setting(cursor, name, cursor.skip()) ?? values.get('model'));
    } else if (TOOLS.has(name) && cursor.peek() === OPEN_ARRAY) {
      cursor.each(() => {
        hasTools = true;
        survey.add(key, outer);
      });
      serverTools ||=
        name === 'mcp_servers' || SERVER_TOOL.test(body.toString('latin1', start, cursor.at));
    } else {
      serverTools ||= name === 'web_search_options';
      survey.add(key, outer);
    }
  };
  cursor.each((key) => (key.includes('.') ? cursor.skip() : visit(key, key, '')));
  cursor.expectEnd();

  const models = values.get('models');
  const fallbackModels = Array.isArray(models) ? (models.filter(text) as string[]) : undefined;
  const model = operation.model ?? text(values.get('model')) ?? fallbackModels?.[0] ?? '';
  const stream = operation.streams === true || isTrue(values.get('stream'));
  const generates = api.choices && !(operation.api === 'invoke' && /embed|rerank/i.test(model));
  const toolPrompt = hasTools ? (api.toolPromptTokens ?? 0) : 0;
  return {
    model,
    fallbackModels,
    stream,
    user: first(values, api.user, text),
    maxOutputTokens: first(values, api.maxOutput, count),
    choices: generates ? Math.min(first(values, api.choices, count) ?? 1, MAX_CHOICES) : 0,
    hasTools,
    storedState: survey.storedState,
    hiddenInput: serverTools || survey.storedState !== undefined,
    omitsUsage: stream && api.usageOnRequest === true && !isTrue(values.get(INCLUDE_USAGE)),
    textTokens: Math.ceil(survey.textTokens) + toolPrompt + (generates ? FRAME_TOKENS : 0),
    mediaTokens: Math.ceil(survey.mediaTokens),
  };
}

function setting(cursor: JsonCursor, name: string, span: Span): unknown {
  if (span.end - span.start <= MAX_SETTING_BYTES) return cursor.parse(span);
  throw new UncheckableCall(`The request's \`${name}\` is longer than ${MAX_SETTING_BYTES} bytes.`);
}

/** Servers written in Python also take these. */
const isTrue = (value: unknown): boolean => value === true || value === 1 || value === 'true';

function first<T>(
  values: ReadonlyMap<string, unknown>,
  names: readonly string[] = [],
  read: (value: unknown) => T | undefined,
): T | undefined {
  for (const name of names) {
    const value = read(values.get(name));
    if (value) return value;
  }
  return undefined;
}
