import { bundle } from './bundle.mjs';
import { writePriceTable } from './prices.mjs';

await writePriceTable();
await bundle('src/cli/main.ts', 'dist/tokenweir.js', { banner: { js: '#!/usr/bin/env node' } });
