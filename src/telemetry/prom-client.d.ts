// Its parts alone. The package's entry point also loads OpenTelemetry, clustering and push gateways: 3 MB.
declare module 'prom-client/lib/gauge' {
  export { Gauge as default } from 'prom-client';
}
declare module 'prom-client/lib/registry' {
  export { Registry as default } from 'prom-client';
}
