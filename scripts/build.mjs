import { bundle } from './bundle.mjs';

await bundle('src/cli/main.ts', 'dist/tokenweir.js', { banner: { js: '#!/usr/bin/env node' } });
