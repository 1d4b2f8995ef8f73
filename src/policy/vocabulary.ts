/** Where the chart is installed, unless users say otherwise. */
export const PLATFORM_NAMESPACE = 'tokenweir';

/** Such a name is also safe in a path. */
export const isNamespaceName = (name: unknown): boolean =>
  typeof name === 'string' && /^[a-z0-9-]{1,63}$/.test(name);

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
] as const;

/** Bucket names follow this order, and stored spend is found by them: never reorder it. */
export const SCOPES = [...ATTRIBUTES, 'pod', 'key'] as const;

export const UNITS = ['requests', 'tokens', 'inputTokens', 'outputTokens', 'cost'] as const;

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
