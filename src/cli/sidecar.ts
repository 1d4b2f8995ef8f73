import { readFileSync } from 'node:fs';
import type { LookupFunction } from 'node:net';
import type { Option } from 'commander';
import type { FeedMessage } from '../policy/feed';
import type { Log } from '../telemetry/log';
import { commaList, flag, portFlag } from './flags';

export interface SidecarOptions {
  readonly feedUrl?: string;
  readonly feedTokenFile?: string;
  readonly feedCa?: string;
  readonly intercept?: readonly string[];
  readonly interceptPort: number;
  readonly certificateDir?: string;
  readonly trustDir?: string;
  readonly extraCa?: string;
  readonly extraCaFile?: string;
}

/** What a proxy in a pod has beyond one on a laptop. */
export interface Sidecar {
  /** Hosts whose HTTPS calls arrive on loopback at `port`, and the certificate to answer with. */
  interception?: { hosts: readonly string[]; port: number; key: string; cert: string };
  /** All the roots to trust upstream, where they are not Node's own. */
  upstreamCa?: string[];
  /** Finds intercepted hosts past the hosts file, and others as usual. */
  lookup?: LookupFunction;
  follow?: (onMessage: (message: FeedMessage) => void) => { stop(): void };
}

export function sidecarFlags(): Option[] {
  return [
    flag('--feed-url <url>', 'the controller, which sends the policy'),
    flag('--feed-token-file <file>', 'the service-account token to show the controller'),
    flag('--feed-ca <pem>', "the controller's certificate authority"),
    flag('--intercept <hosts>', 'hosts to answer for over HTTPS, with commas').argParser(commaList),
    portFlag('--intercept-port <port>', 'the loopback port for those hosts', 443),
    flag('--certificate-dir <dir>', 'a private folder for their certificate and its key'),
    flag('--trust-dir <dir>', "where to write the app's trust bundle"),
    flag('--extra-ca <pem>', 'more certificate authorities to trust'),
    flag('--extra-ca-file <file>', 'the same, from a file'),
  ].map((option) => option.helpGroup('In a pod (the controller sets these):'));
}

async function prepareTrust(options: SidecarOptions): Promise<Sidecar> {
  const { intercept: hosts, certificateDir, trustDir, extraCa, extraCaFile } = options;
  const { rootCertificates } = await import('node:tls');
  const { readCertificates } = await import('../upstream/certificates');
  const { directLookup } = await import('../upstream/direct-lookup');
  const { podCertificate, writeTrustBundle } = await import('../proxy/sidecar/trust');

  const sidecar: Sidecar = {};
  const trusted = [
    ...(extraCa ? readCertificates(extraCa, '--extra-ca') : []),
    ...(extraCaFile ? readCertificates(readFileSync(extraCaFile, 'utf8'), extraCaFile) : []),
  ];
  if (trusted.length > 0) sidecar.upstreamCa = [...trusted, ...rootCertificates];
  if (hosts) {
    if (!certificateDir || !trustDir) {
      throw new Error('--intercept needs --certificate-dir and --trust-dir.');
    }
    const { key, cert, authority } = podCertificate(certificateDir, hosts);
    sidecar.interception = { hosts, port: options.interceptPort, key, cert };
    sidecar.lookup = directLookup(hosts);
    trusted.push(authority);
  }
  if (trustDir) writeTrustBundle(trustDir, trusted);
  return sidecar;
}

/** Writes the app's trust bundle before it returns, so it must run before the proxy reports ready. */
export async function prepareSidecar(options: SidecarOptions, log: Log): Promise<Sidecar> {
  const sidecar = await prepareTrust(options);
  const { feedUrl: url, feedTokenFile: tokenFile, feedCa: ca } = options;
  if (!url) return sidecar;
  if (!tokenFile || !ca) throw new Error('--feed-url needs --feed-token-file and --feed-ca.');
  const { followFeed } = await import('../proxy/sidecar/feed-client');
  return { ...sidecar, follow: (onMessage) => followFeed({ url, tokenFile, ca }, onMessage, log) };
}
