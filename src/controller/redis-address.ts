// URL cannot read the Sentinel and Cluster forms, which list several hosts.
const PARTS = /^([a-z+]+:\/\/)(?:([^:@/]*)(?::[^/]*)?@)?(.*)$/;

/** The address with this password, keeping the user that it names. */
export function withPassword(url: string, password: string): string {
  const [, scheme, user = '', rest] = PARTS.exec(url)!;
  // A Secret made from a file often ends in a line break.
  return `${scheme}${user}:${encodeURIComponent(password.replace(/[\r\n]+$/, ''))}@${rest}`;
}

export function portsOf(url: string): number[] {
  const [, scheme, , rest] = PARTS.exec(url)!;
  const usual = scheme!.includes('sentinel') ? 26379 : 6379;
  const hosts = rest!.split(/[/?]/)[0]!.split(',');
  // Sentinels name a primary, whose port cannot be known here.
  const primary = usual === 6379 ? [] : [6379];
  return [...new Set([...hosts.map((it) => Number(/:(\d+)$/.exec(it)?.[1] ?? usual)), ...primary])];
}

export const isRedisUrl = (text: string): boolean => text.startsWith('redis') && PARTS.test(text);
