import { readFileSync } from 'node:fs';
import { bundle } from './bundle.mjs';
import { writeLicences } from './licences.mjs';
import { writePriceTable } from './prices.mjs';

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

// What a sidecar needs is bundled: it then starts in half the time. `dependencies` are the large
// packages that it never loads, whose text would otherwise sit in its memory.
const program = {
  packages: 'bundle',
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: 'none',
  metafile: true,
};

await writePriceTable();
const builds = await Promise.all([
  bundle('src/cli/main.ts', 'dist/tokenweir.js', {
    ...program,
    external: Object.keys(dependencies),
    banner: { js: '#!/usr/bin/env node' },
  }),
  bundle('src/cli/policy-reader.ts', 'dist/policy-reader.js', program),
]);
writeLicences('dist/LICENCES.txt', [
  'node_modules/@pydantic/genai-prices',
  ...builds.flatMap(({ metafile }) => Object.keys(metafile.inputs)),
]);
