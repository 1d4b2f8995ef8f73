import { styleText } from 'node:util';
import { CAST, type Act } from './story';
import type { Outcomes } from './workload';

const COLUMN = 24;

type Style = Parameters<typeof styleText>[0];

export const introduction = (url: string, adminUrl: string, policyFile: string): string => `
${styleText('bold', 'tokenweir demo')}: a real proxy before a fake provider. No call leaves this machine.

  Live page   ${adminUrl}/
  Policy      ${policyFile} (edits apply at once)
  Who, why    tokenweir status --url ${adminUrl} --limit company-rate

Try a call of your own. The fourth in a row is refused:

  curl -i ${url}/openai/v1/chat/completions -H 'content-type: application/json' -d '{"model":"gpt-4.1-mini","messages":[{"role":"user","content":"Hello"}]}'

Each line below is one second. Ctrl-C ends the demo.`;

export function heading({ caption }: Act): string {
  const names = CAST.map(({ user, tier }) => `${user} (${tier} tier)`.padEnd(COLUMN));
  return `\n${styleText('bold', caption)}\n${styleText('dim', `  ${names.join('')}gpt-4.1 from`)}`;
}

function cell({ passed, refused, failed }: Outcomes): string {
  const counts: [number, string, Style][] = [
    [passed, 'passed', 'green'],
    [refused, 'refused', 'yellow'],
    [failed, 'failed', 'red'],
  ];
  const parts = counts
    .filter(([count]) => count > 0)
    .map(([count, word, style]) => ({ text: `${String(count).padStart(2)} ${word} `, style }));
  const width = parts.reduce((sum, { text }) => sum + text.length, 0);
  const padding = ' '.repeat(Math.max(0, COLUMN - width));
  return parts.map(({ text, style }) => styleText(style, text)).join('') + padding;
}

export function row(outcomes: readonly Outcomes[]): string {
  const providers = new Set(outcomes.flatMap(({ servedBy }) => [...servedBy]));
  return `  ${outcomes.map(cell).join('')}${[...providers].sort().join(', ')}`.trimEnd();
}

export const refusal = (user: string, message: string): string =>
  styleText('yellow', `    ${user} got 429: ${message}`);
