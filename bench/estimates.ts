// The error of the input estimate on recorded calls: node scripts/run.mjs bench/estimates.ts [--all]
import { classify } from '../src/apis/classify';
import { Estimator } from '../src/apis/estimator';
import { readCall } from '../src/apis/request';
import { loadRecordings } from '../test/recordings/recordings';

const LONG_PROMPT_TOKENS = 200;

const rows = loadRecordings().flatMap(({ name, request, expected }) => {
  if (!expected || request.shortened) return [];
  const { pathname, search } = new URL(request.url);
  const call = readCall(classify('POST', pathname + search, '', {}), Buffer.from(request.body));
  if (call.mediaTokens > 0 || call.hiddenInput) return [];
  const estimate = new Estimator().estimate('', call).inputTokens;
  const actual = expected.inputTokens;
  return [{ name, estimate, actual, error: Math.abs(estimate - actual) / actual }];
});
rows.sort((a, b) => a.error - b.error);

function summarize(title: string, some: typeof rows): void {
  const percent = (row: (typeof rows)[number]): string => `${Math.round(row.error * 100)}%`;
  const worst = some.at(-1)!;
  console.log(
    `${title}: ${some.length} calls, median error ${percent(some[some.length >> 1]!)}, ` +
      `worst ${percent(worst)} (${worst.estimate} for ${worst.actual}, ${worst.name})`,
  );
}

if (process.argv.includes('--all')) console.table(rows);
summarize('Whole text-only requests', rows);
summarize(
  `Of ${LONG_PROMPT_TOKENS} tokens or more`,
  rows.filter((row) => row.actual >= LONG_PROMPT_TOKENS),
);
