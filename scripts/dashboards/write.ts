// Writes the chart's Grafana dashboards: node scripts/run.mjs scripts/dashboards/write.ts
import { writeFileSync } from 'node:fs';
import { DASHBOARD_FILES } from './all';

for (const { path, text } of DASHBOARD_FILES) writeFileSync(path, text);
