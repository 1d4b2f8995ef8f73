import { runInThisContext } from 'node:vm';

/** Google's SDK looks for `fetch`'s dispatcher on `globalThis`, which Jest's sandbox replaces. */
export function shareFetchDispatcher() {
  const real = runInThisContext('new Headers(), globalThis');
  for (const symbol of Object.getOwnPropertySymbols(real)) {
    if (symbol.description?.startsWith('undici.')) globalThis[symbol] = real[symbol];
  }
}
