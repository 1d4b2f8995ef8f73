import { health } from './health';
import { limits } from './limits';
import { build } from './panels';
import { spend } from './spend';
import { traffic } from './traffic';

/** The text of each dashboard, by its file in the chart. */
export const DASHBOARD_FILES = [traffic, spend, limits, health].map((spec) => ({
  path: `charts/tokenweir/files/dashboards/${spec.name}.json`,
  text: `${JSON.stringify(build(spec), null, 2)}\n`,
}));
