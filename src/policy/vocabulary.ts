import type { Attribute, Scope, Unit } from './types';

export const ATTRIBUTES = [
  'provider',
  'model',
  'endpoint',
  'cluster',
  'team',
  'namespace',
  'workload',
  'tier',
  'user',
] as const satisfies readonly Attribute[];

/** Bucket names follow this order, and stored spend is found by them: never reorder it. */
export const SCOPES = [...ATTRIBUTES, 'pod', 'key'] as const satisfies readonly Scope[];

export const UNITS = [
  'requests',
  'tokens',
  'inputTokens',
  'outputTokens',
  'cost',
] as const satisfies readonly Unit[];

export const ENDPOINTS: readonly string[] = [
  'chat/completions',
  'completions',
  'responses',
  'embeddings',
  'messages',
  'generateContent',
  'embedContent',
  'converse',
  'invoke',
  'images',
  'audio',
  'realtime',
  'other',
];
