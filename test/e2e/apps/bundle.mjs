// Bundles the programs that run in test pods, with their packages: node bundle.mjs OUT_DIR
import { bundle } from '../../../scripts/bundle.mjs';

for (const name of ['app', 'provider']) {
  await bundle(`test/e2e/apps/${name}.ts`, `${process.argv[2]}/${name}.js`, {
    packages: 'bundle',
    keepNames: true,
  });
}
