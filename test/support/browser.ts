import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { locate } from './redis-binary';

export async function browserProgram() {
  if (process.env.CHROMIUM) return { path: process.env.CHROMIUM, env: process.env };
  const { path, env } = await locate('chromium', 'chromium');
  // Debian's launcher works only where it is installed.
  const itself = join(dirname(path), '../lib/chromium/chromium');
  return { path: existsSync(itself) ? itself : path, env };
}

/** $CHROMIUM, the one on PATH, or Debian's, fetched once into .cache/. */
export async function startBrowser() {
  const { path, env } = await browserProgram();
  const args = ['--disable-quic', '--disable-background-networking', '--disable-component-update'];
  return chromium.launch({ executablePath: path, env, args });
}
