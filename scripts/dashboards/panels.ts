import { PanelBuilder as BarGauge } from '@grafana/grafana-foundation-sdk/bargauge';
import * as common from '@grafana/grafana-foundation-sdk/common';
import * as dashboard from '@grafana/grafana-foundation-sdk/dashboard';
import { DataqueryBuilder } from '@grafana/grafana-foundation-sdk/prometheus';
import { PanelBuilder as Stat } from '@grafana/grafana-foundation-sdk/stat';
import { PanelBuilder as TimeSeries } from '@grafana/grafana-foundation-sdk/timeseries';

const DATA_SOURCE = { type: 'prometheus', uid: '${datasource}' };

/** Where each filter finds its values. */
const FILTERS = {
  team: 'tokenweir_policy_info',
  namespace: 'tokenweir_policy_info{team=~"$team"}',
  workload: 'tokenweir_policy_info{team=~"$team", namespace=~"$namespace"}',
  provider: 'ai_api_requests_total',
  model: 'ai_api_requests_total{provider=~"$provider"}',
  limit:
    '{__name__=~"token_bucket_capacity_tokens|rate_limit_budget_allowed|rate_limit_rejections_total"}',
};

export type Filter = keyof typeof FILTERS;

export const WHO: Filter[] = ['team', 'namespace', 'workload'];
export const CALL: Filter[] = [...WHO, 'provider', 'model'];

/** A metric narrowed by the dashboard's filters, and by any other matchers. */
export const select = (metric: string, filters: readonly Filter[], ...more: string[]): string =>
  `${metric}{${[...filters.map((name) => `${name}=~"$${name}"`), ...more].join(', ')}}`;

export const perSecond = (by: string, series: string): string =>
  `sum by (${by}) (rate(${series}[$__rate_interval]))`;

export const inRange = (series: string): string => `sum(increase(${series}[$__range]))`;

export const quantile = (share: number, buckets: string, by?: string): string =>
  `histogram_quantile(${share}, ${perSecond(by ? `le, ${by}` : 'le', buckets)})`;

export interface PanelSpec {
  readonly title: string;
  readonly about?: string;
  readonly unit?: string;
  /** Expressions, by their legend. */
  readonly queries: Readonly<Record<string, string>>;
  /** From these values on it is amber, and red. */
  readonly warn?: number;
  readonly alarm?: number;
}

type Panel = Stat | BarGauge | TimeSeries;

function describe<Kind extends Panel>(panel: Kind, spec: PanelSpec, overTime: boolean): Kind {
  const { title, about = '', unit = 'short', queries, warn, alarm } = spec;
  const steps = [
    { value: null, color: 'blue' },
    ...(warn === undefined ? [] : [{ value: warn, color: 'orange' }]),
    ...(alarm === undefined ? [] : [{ value: alarm, color: 'red' }]),
  ];
  const thresholds = new dashboard.ThresholdsConfigBuilder().mode(
    dashboard.ThresholdsMode.Absolute,
  );
  panel.title(title).description(about).unit(unit).min(0).datasource(DATA_SOURCE);
  panel.thresholds(thresholds.steps(steps));
  Object.entries(queries).forEach(([legend, expression], index) => {
    const query = new DataqueryBuilder()
      .refId('ABCD'[index]!)
      .expr(expression)
      .legendFormat(legend);
    panel.withTarget(overTime ? query.range() : query.instant());
  });
  return panel;
}

const latest = () => new common.ReduceDataOptionsBuilder().calcs(['lastNotNull']);

/** One figure, a quarter of the width. */
export const figure = (spec: Omit<PanelSpec, 'queries'>, query: string): Panel =>
  describe(new Stat(), { ...spec, queries: { [spec.title]: query } }, false)
    .span(6)
    .height(4)
    .graphMode(common.BigValueGraphMode.None)
    .reduceOptions(latest());

/** A bar for each series, as it is now. */
export function bars(spec: PanelSpec): Panel {
  const panel = describe(new BarGauge(), spec, false)
    .span(12)
    .height(9)
    .noValue('None')
    .orientation(common.VizOrientation.Horizontal)
    .displayMode(common.BarGaugeDisplayMode.Basic)
    .reduceOptions(latest());
  return spec.unit === 'percentunit' ? panel.max(1) : panel;
}

export const lines = (spec: PanelSpec): Panel =>
  describe(new TimeSeries(), spec, true)
    .span(12)
    .height(8)
    .noValue('None')
    .fillOpacity(10)
    .showPoints(common.VisibilityMode.Never)
    .tooltip(
      new common.VizTooltipOptionsBuilder()
        .mode(common.TooltipDisplayMode.Multi)
        .sort(common.SortOrder.Descending),
    )
    .legend(
      new common.VizLegendOptionsBuilder()
        .showLegend(true)
        .displayMode(common.LegendDisplayMode.List)
        .placement(common.LegendPlacement.Bottom),
    );

export interface DashboardSpec {
  readonly name: string;
  readonly title: string;
  readonly filters: readonly Filter[];
  readonly panels: readonly Panel[];
}

export function build({ name, title, filters, panels }: DashboardSpec): dashboard.Dashboard {
  const others = new dashboard.DashboardLinkBuilder('tokenweir')
    .type(dashboard.DashboardLinkType.Dashboards)
    .tags(['tokenweir'])
    .includeVars(true)
    .keepTime(true);
  const builder = new dashboard.DashboardBuilder(`tokenweir / ${title}`)
    .uid(`tokenweir-${name}`)
    .tags(['tokenweir'])
    .refresh('1m')
    .time({ from: 'now-6h', to: 'now' })
    .tooltip(dashboard.DashboardCursorSync.Crosshair)
    .link(others)
    .withVariable(
      new dashboard.DatasourceVariableBuilder('datasource').label('Data source').type('prometheus'),
    );
  for (const filter of filters) {
    builder.withVariable(
      new dashboard.QueryVariableBuilder(filter)
        .datasource(DATA_SOURCE)
        .query(`label_values(${FILTERS[filter]}, ${filter})`)
        .refresh(dashboard.VariableRefresh.OnTimeRangeChanged)
        .sort(dashboard.VariableSort.AlphabeticalAsc)
        .multi(true)
        .includeAll(true)
        .allValue('.*')
        .current({ text: 'All', value: '$__all' }),
    );
  }
  panels.forEach((panel, index) => builder.withPanel(panel.id(index + 1)));
  return builder.build();
}
