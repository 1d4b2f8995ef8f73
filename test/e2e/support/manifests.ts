export const INJECT = { 'tokenweir.dev/inject': 'true' };

export const restricted = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

/** A container that runs apps/app.ts. */
export const app = (args = ['serve'], more = {}) => ({
  name: 'app',
  image: 'e2e-apps:e2e',
  command: ['node', 'app.js', ...args],
  securityContext: restricted,
  ...(args[0] === 'serve' && {
    startupProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, failureThreshold: 120 },
  }),
  ...more,
});

export const pod = (namespace: string, name: string, annotations = {}, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { namespace, name, annotations, labels: { app: name } },
  spec: { containers: [app()], ...spec },
});

export const template = (name: string, annotations: object, spec: object) => ({
  metadata: { labels: { app: name }, annotations },
  spec: { containers: [app()], ...spec },
});

export const deployment = (
  namespace: string,
  name: string,
  replicas: number,
  annotations = {},
  spec = {},
) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { namespace, name },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: template(name, annotations, spec),
  },
});

export const policy = (namespace: string, name: string, text: string | object) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { namespace, name, labels: { 'tokenweir.dev/config': 'true' } },
  data: { 'policy.yaml': typeof text === 'string' ? text : JSON.stringify(text) },
});

export const envList = (variables: Record<string, string>) =>
  Object.entries(variables).map(([name, value]) => ({ name, value }));
