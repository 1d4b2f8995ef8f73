// Runs a TypeScript program of this repository: node scripts/run.mjs FILE [ARG...]
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { bundle } from './bundle.mjs';

const [entry] = process.argv.splice(2, 1);
const outfile = resolve('.cache/run', entry.replace(/\.ts$/, '.js'));
await bundle(entry, outfile);
await import(pathToFileURL(outfile).href);
