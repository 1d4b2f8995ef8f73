import { readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import { printable, quote } from '../../policy/fault';

export interface KubeconfigOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
}

/** A line that is no comment and no document marker. The library fails on a file without one. */
const CONTENT = /^(?!---$)[ \t\ufeff]*[^\s#]/m;

/** YAML may give a number, a list or a mapping where a name belongs. */
const isText = (value: unknown): value is string => typeof value === 'string';

export function readKubeconfig(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    const text = readFileSync(file, 'utf8');
    // As kubectl does, it passes over a broken entry that is not in use.
    if (CONTENT.test(text)) config.loadFromString(text, { onInvalidEntry: 'filter' });
    config.makePathsAbsolute(dirname(file));
    if (!isText(config.currentContext ?? '')) throw new Error('current-context must be text');
  } catch (error) {
    const cause = (error as Error).message.split('\n')[0];
    throw new Error(printable(`Cannot read the kubeconfig ${file}: ${cause}`), { cause: error });
  }
  return config;
}

/**
 * The files that kubectl would read, where the first to give a name wins. The library's own way
 * refuses a name given twice, and without any file tries whatever listens on localhost:8080.
 */
export function loadKubeconfig({ kubeconfig, context }: KubeconfigOptions): KubeConfig {
  const listed = process.env.KUBECONFIG || join(homedir(), '.kube', 'config');
  const paths = kubeconfig ? [kubeconfig] : listed.split(delimiter);
  const files = paths
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.size)
    .map(readKubeconfig);
  if (files.length === 0) {
    throw new Error(
      `There is no kubeconfig at ${paths.join(' or ')}. ` +
        'Give --kubeconfig FILE, or ask a proxy with --url, as in --url http://127.0.0.1:7421.',
    );
  }
  const config = new KubeConfig();
  config.loadFromOptions({
    clusters: files.flatMap(({ clusters }) => clusters),
    users: files.flatMap(({ users }) => users),
    contexts: files.flatMap(({ contexts }) => contexts).filter(({ name }) => isText(name)),
    currentContext: context ?? files.find((file) => file.currentContext)?.currentContext ?? '',
  });
  if (config.getCurrentCluster()) return config;
  const { currentContext, contexts } = config;
  const lacks = currentContext
    ? `no usable context ${quote(currentContext)}`
    : 'no current context';
  const names = contexts.map(({ name }) => name).join(', ') || 'none';
  throw new Error(printable(`The kubeconfig has ${lacks}. Choose with --context from: ${names}.`));
}
