// Shows /overview, and asks for it again each second while the page is in view.
import { bar, byId, h, heading, named, plot, soft, table, update } from './drawing.client.js';
import { ago, compact, count, dollars, whole } from './figures.client.js';
import { callerName, limitBlocks } from './limits.client.js';
import { fold, onChoice, wanted } from './lists.client.js';

const REFRESH_MS = 1000;
const SHOWN = { refusals: 6, pods: 10, spenders: 5 };

const sum = (values) => values.reduce((total, value) => total + value, 0);
let overview;
const noSpend = () => soft('Unknown while the store cannot be read.');

const SECTIONS = {
  scope({ kind, cluster, pods, store }) {
    const [{ pod, version }] = [...pods, {}];
    const where = store.kind === 'redis' ? 'Redis' : 'embedded store';
    return kind === 'cluster'
      ? `cluster ${cluster} · ${whole(pods.length)} ${pods.length === 1 ? 'sidecar' : 'sidecars'} · ${where}`
      : `proxy ${pod} · policy ${version} · ${where}`;
  },

  findings: ({ findings }) => findings.map(({ level, text }) => h(`li.dot.${level}`, text)),

  figures({ traffic, pods, spend, at }) {
    const lastMinute = (...outcomes) =>
      count(sum(outcomes.flatMap((each) => traffic[each].slice(-60))));
    const today = new Date(at).toISOString().slice(0, 10);
    const spent = (days) => (days ? dollars(sum(days.map(({ cost }) => cost))) : '?');
    return [
      ['Passed, last minute', lastMinute('passed', 'rerouted')],
      ['Refused, last minute', lastMinute('refused')],
      ['Failed, last minute', lastMinute('failed')],
      ['Waiting now', count(sum(pods.map(({ queued = 0 }) => queued)))],
      ['Spent today', spent(spend?.days.filter(({ name }) => name === today))],
      ['Spent this month', spent(spend?.days)],
    ].map(([label, value]) => h('div', soft(label), h('strong', value)));
  },

  traffic({ traffic }) {
    const outcomes = Object.keys(traffic);
    const columns = traffic.passed.map((_, index, { length }) => ({
      parts: outcomes.map((outcome) => [outcome, traffic[outcome][index]]),
      title: outcomes.map((outcome) => `${traffic[outcome][index]} ${outcome}`).join(', '),
      label:
        index === length - 1 ? 'now' : index > 0 && index % 30 === 0 && `${length - index} s ago`,
    }));
    return [
      heading(
        'Calls a second',
        outcomes.map((outcome) => h(`span.soft.dot.${outcome}`, outcome)),
      ),
      plot({ name: 'Calls a second', columns, height: 110, least: 2, format: compact }),
    ];
  },

  rates: () => [
    heading('Rate limits', soft('the part in use')),
    limitBlocks(overview, 'rates', false),
  ],

  budgets: () => [
    heading('Budgets', soft('the tick marks how much of the period has gone')),
    limitBlocks(overview, 'budgets', true),
  ],

  refusals({ refusals, at }) {
    const rows = refusals
      .map((run) => [
        ago(at - run.at),
        run.limit,
        run.bucket || (run.limit && 'shared'),
        run.observed ? `${run.reason} (only observed)` : run.reason,
        callerName(overview, run),
        `${run.provider}/${run.model}`,
        whole(run.count),
      ])
      .filter((row) => wanted(...row));
    const [shown, button] = fold('refusals', rows, SHOWN.refusals);
    const headings = ['Latest', 'Limit', 'Bucket', 'Reason', 'Caller', 'Model', 'Calls'];
    return [
      heading('Recent refusals'),
      rows.length > 0 ? table(headings, shown, 6) : soft('None.'),
      button,
    ];
  },

  days({ spend, at }) {
    const now = new Date(at);
    const length = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1, 0)).getUTCDate();
    const columns = Array.from({ length }, (_, index) => {
      const cost = spend?.days.find(({ name }) => Number(name.slice(8)) === index + 1)?.cost ?? 0;
      return {
        parts: [['passed', cost / 1e9]],
        title: dollars(cost),
        label: index % 5 === 0 && `${index + 1}`,
      };
    });
    const format = (value) => `$${compact(value)}`;
    return [
      heading('Spend by day', soft('this month, in UTC')),
      spend ? plot({ name: 'Spend by day', columns, height: 210, least: 0.01, format }) : noSpend(),
    ];
  },

  spenders({ spend }) {
    const list = (key) => {
      const rows = spend[key].filter(({ name }) => wanted(name));
      const [shown, button] = fold(key, rows, SHOWN.spenders);
      const bars = shown.map(({ name, cost, requests }) => [
        named(name),
        bar(cost / (spend[key][0].cost || 1), 'passed'),
        h('span.figure', `${dollars(cost)} in ${count(requests)} calls`),
      ]);
      return (
        rows.length > 0 && h('article', soft(`By ${key.slice(0, -1)}`), h('div.bars', bars), button)
      );
    };
    return [
      heading('Spend this month'),
      spend ? ['teams', 'workloads', 'models'].map(list) : noSpend(),
    ];
  },

  pods({ kind, pods }) {
    if (kind !== 'cluster') return [];
    const rows = pods
      .map(
        ({ namespace, pod, workload = '', version, expected, fault, calls, inFlight, queued }) => [
          `${namespace}/${pod}`,
          workload,
          fault ? 'no answer' : `${version ?? 'none'}${version === expected ? '' : ' (stale)'}`,
          ...[calls, inFlight, queued].map((figure) => (fault ? '' : whole(figure))),
        ],
      )
      .filter((row) => wanted(...row));
    const [shown, button] = fold('pods', rows, SHOWN.pods);
    const headings = ['Pod', 'Workload', 'Policy', 'Calls', 'In flight', 'Waiting'];
    return [heading('Pods'), rows.length > 0 ? table(headings, shown, 3) : soft('None.'), button];
  },
};

function draw() {
  if (!overview) return;
  for (const [id, content] of Object.entries(SECTIONS))
    update(byId(id), h('div', content(overview)));
}

async function refresh() {
  let fault;
  try {
    const response = await fetch('overview', { signal: AbortSignal.timeout(60_000) });
    if (response.ok) overview = await response.json();
    else fault = await response.text();
  } catch {
    fault = 'tokenweir does not answer.';
  }
  byId('lost').hidden = !fault;
  byId('lost').textContent = fault ? `${fault} Trying again.` : '';
  document.querySelector('main').classList.toggle('stale', !!fault);
  draw();
}

onChoice(draw);
for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
}
