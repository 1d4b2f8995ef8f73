import { readFileSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import type { KubeConfig } from '@kubernetes/client-node';

/** An API server, and the credentials for it. */
export interface Connection {
  readonly server: string;
  authorize(options: RequestOptions): void | Promise<void>;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export function kubeconfigConnection(config: KubeConfig): Connection {
  const server = config.getCurrentCluster()?.server;
  if (!server) throw new Error('The kubeconfig has no current cluster.');
  return { server, authorize: (options) => config.applyToHTTPSOptions(options) };
}

/** The pod's service account. The client library would hold 40 MB to read these two files. */
export function podConnection(host: string, port: string): Connection {
  const ca = readFileSync(`${SERVICE_ACCOUNT}/ca.crt`, 'utf8');
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    authorize(options): void {
      // The kubelet replaces the token from time to time.
      const token = readFileSync(`${SERVICE_ACCOUNT}/token`, 'utf8');
      options.ca = ca;
      options.headers = { ...options.headers, authorization: `Bearer ${token}` };
    },
  };
}
