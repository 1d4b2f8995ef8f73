import { parseRedisUrl } from '../store/redis-url';

/** The address with this password, keeping the user that it names. */
export function withPassword(url: string, password: string): string {
  const { username = '' } = parseRedisUrl(url);
  // A Secret made from a file often ends in a line break.
  const login = [username, password.replace(/[\r\n]+$/, '')].map(encodeURIComponent).join(':');
  return url.replace(/\/\/(.*@)?/, `//${login}@`);
}

export function portsOf(url: string): number[] {
  const { nodes, mode } = parseRedisUrl(url);
  // Sentinels name a primary, whose port can only be guessed here.
  return [...new Set([...nodes.map(({ port }) => port), ...(mode === 'sentinel' ? [6379] : [])])];
}
