import type { Option } from 'commander';
import { flag } from './flags';

const TIMEOUT_MS = 30_000;

export interface AdminOptions {
  readonly url: string;
}

export function adminFlags(): Option[] {
  return [flag('--url <url>', "a proxy's admin address").makeOptionMandatory()];
}

/** Fetches JSON from a proxy's admin port. */
export async function askAdmin<Answer>({ url }: AdminOptions, path: string): Promise<Answer> {
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(url.replace(/\/+$/, '') + path, { signal });
    if (!response.ok) throw new Error(`${response.status} ${(await response.text()).trim()}`);
    return (await response.json()) as Answer;
  } catch (error) {
    const { message } = ((error as Error).cause ?? error) as Error;
    throw new Error(`Cannot ask the proxy's admin port at ${url}: ${message}`, { cause: error });
  }
}
