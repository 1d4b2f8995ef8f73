import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { eventually } from './eventually';
import { locate } from './redis-binary';
import { freePort } from './redis-server';

export const ALERTS_FILE = resolve('charts/tokenweir/files/alerts.yaml');
const DASHBOARDS = 'charts/tokenweir/files/dashboards';

/** Resolves to its exit status and all that it printed. */
export async function promtool(args: string[], input?: string) {
  const { path, env } = await locate('promtool', 'prometheus');
  const ran = spawnSync(path, args, { env, input, encoding: 'utf8' });
  return { status: ran.status, output: `${ran.stdout}${ran.stderr}${ran.error ?? ''}` };
}

/** A real Prometheus on loopback, with the chart's alerts. */
export async function startPrometheus(scrape_configs: object[], interval: string) {
  // conda-forge's build can discover pods, which Debian's cannot; only Debian's has promtool.
  const { path, env } = await locate('prometheus');
  const dir = mkdtempSync(join(tmpdir(), 'prometheus-'));
  const global = { scrape_interval: interval, evaluation_interval: '1s' };
  const config = { global, scrape_configs, rule_files: [ALERTS_FILE] };
  writeFileSync(join(dir, 'prometheus.yml'), JSON.stringify(config));
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data'];
  const child = spawn(path, [...flags, `--web.listen-address=${address}`], {
    cwd: dir,
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const exited = once(child, 'close');

  async function api(path: string, parameters = {}) {
    const url = `http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`;
    const { data, error } = (await (await fetch(url)).json()) as any;
    if (error) throw new Error(`${error} in ${JSON.stringify(parameters)}`);
    return data;
  }
  await eventually(() => api('query', { query: '1' }), 30_000).catch(() => {
    child.kill('SIGKILL');
    throw new Error(`Prometheus did not start:\n${log}`);
  });
  return {
    api,
    query: async (query: string, time = Date.now()) =>
      (await api('query', { query, time: time / 1000 })).result,
    async stop() {
      child.kill('SIGKILL');
      await exited;
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

export const dashboards = () =>
  readdirSync(DASHBOARDS).map((file) => JSON.parse(readFileSync(join(DASHBOARDS, file), 'utf8')));

export const panels = () => dashboards().flatMap(({ panels }) => panels);

export const needsController = (panel) => JSON.stringify(panel).includes('tokenweir_controller_');

/** Fills in variables as Grafana does. A filter that is not given stands at "All". */
export const filledIn = (expression: string, variables: Record<string, string>) =>
  expression.replace(/\$([a-z_]+)/g, (_, name) => variables[name] ?? '.*');

/** What a panel would show at one moment, by legend. */
export async function shownBy(prometheus, panel, variables = {}, time?: number) {
  const shown: Record<string, number> = {};
  for (const { expr, legendFormat } of panel.targets) {
    for (const { metric, value } of await prometheus.query(filledIn(expr, variables), time)) {
      const legend = legendFormat.replace(/\{\{(\w+)\}\}/g, (_, label) => metric[label] ?? '');
      if (legend in shown) throw new Error(`"${panel.title}" shows "${legend}" twice`);
      shown[legend] = Number(value[1]);
    }
  }
  return shown;
}
