import { bundle } from './bundle.mjs';
import { writeLicences } from './licences.mjs';
import { writePriceTable } from './prices.mjs';

// Everything is bundled: the program starts in half the time, and installs with no dependencies.
const options = {
  packages: 'bundle',
  minifyWhitespace: true,
  lineLimit: 200,
  legalComments: 'none',
  metafile: true,
};

/** Large packages that a sidecar seldom or never loads. In its bundle, their text would fill its memory. */
const APART = ['@kubernetes/client-node', 'express', 'yaml', 'zod'];
const fileOf = (name) => `packages/${name.replace(/^@|\/.*/g, '')}.js`;

const keepApart = {
  name: 'keep-apart',
  setup: (build) =>
    build.onResolve({ filter: new RegExp(`^(${APART.join('|')})$`) }, ({ path }) => ({
      path: `./${fileOf(path)}`,
      external: true,
    })),
};

await writePriceTable();
const builds = await Promise.all([
  bundle('src/cli/main.ts', 'dist/tokenweir.js', {
    ...options,
    plugins: [keepApart],
    banner: { js: '#!/usr/bin/env node' },
  }),
  bundle('src/cli/policy-reader.ts', 'dist/policy-reader.js', options),
  ...APART.map((name) =>
    bundle(undefined, `dist/${fileOf(name)}`, {
      ...options,
      entryPoints: undefined,
      stdin: { contents: `module.exports = require('${name}');`, resolveDir: '.' },
    }),
  ),
]);
writeLicences('dist/LICENCES.txt', [
  'node_modules/@pydantic/genai-prices',
  ...builds.flatMap(({ metafile }) => Object.keys(metafile.inputs)),
]);
