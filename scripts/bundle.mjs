import { build } from 'esbuild';

/** Bundles one of our programs as CommonJS, which starts faster and holds less memory than ESM. */
export function bundle(entry, outfile, options = {}) {
  return build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node20.19',
    format: 'cjs',
    packages: 'external',
    // Turns `import()` into a lazy `require()`, so a command loads only the packages it uses.
    supported: { 'dynamic-import': false },
    loader: { '.lua': 'text', '.html': 'text', '.css': 'text', '.client.js': 'text' },
    logLevel: 'warning',
    ...options,
  });
}
