import type { HeaderMap } from './types';

export function header(headers: HeaderMap, name: string): string | undefined {
  const value = headers[name];
  return Array.isArray(value) ? value[0] : value;
}

/** Undefined unless the header holds a number of 0 or more. */
export function numberHeader(headers: HeaderMap, name: string): number | undefined {
  const text = header(headers, name);
  if (!text) return undefined;
  const value = Number(text);
  return value >= 0 && value <= Number.MAX_SAFE_INTEGER ? value : undefined;
}
