import { Command, InvalidArgumentError } from 'commander';
import { parseDuration } from '../policy/amounts';
import type { ControllerOptions } from './controller-run';
import { flag, portFlag, toggle } from './flags';

function json(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
}

function lifetime(text: string): number {
  const ms = parseDuration(text) ?? 0;
  if (ms < 10_000) throw new InvalidArgumentError('Give a duration of 10s or more, as in 30 days.');
  return ms;
}

export function controllerCommand(): Command {
  const options = [
    flag('--namespace <name>', "the platform's namespace, where it runs").default('tokenweir'),
    flag('--name <prefix>', "the prefix of the chart's objects").default('tokenweir'),
    flag('--kubeconfig <file>', "credentials to use in place of the pod's service account"),
    flag('--host <address>', 'where to listen (default: every address)'),
    portFlag('--port <port>', 'the webhooks and the policy feed, over TLS', 10250),
    portFlag('--admin-port <port>', '/metrics, /healthz and /readyz', 7421),
    flag('--certificate-lifetime <duration>', 'how long its certificate is valid')
      .argParser(lifetime)
      .default(lifetime('30 days'), '30 days'),
    flag('--cluster <name>', "this cluster's name in policies and reports").default('default'),
    flag('--team-label <label>', 'the namespace label that names a team').default(
      'tokenweir.dev/team',
    ),
    flag('--redis <url>', 'the Redis that sidecars share'),
    flag('--redis-password <password>', 'its password, if the address holds none'),
    toggle('--own-redis', "Redis is the chart's: make its password"),
    toggle('--flag-missed-pods', 'raise an Event on pods that ask for the sidecar and lack it'),
    flag('--extra-ca <pem>', 'more certificate authorities for pods to trust'),
    toggle('--scrape-annotations', 'give injected pods prometheus.io annotations'),
    flag('--sidecar-image <image>', "the sidecar's image").makeOptionMandatory(),
    flag('--sidecar-pull-policy <policy>', 'when to pull it').default('IfNotPresent'),
    flag('--sidecar-pull-secrets <names>', 'Secrets to pull it with, with commas')
      .argParser((text) => text.split(','))
      .default([], 'none'),
    flag('--sidecar-resources <json>', 'its requests and limits').argParser(json).default({}),
    flag('--sidecar-env <json>', 'a list of more variables for it').argParser(json).default([]),
  ];
  const command = new Command('controller')
    .description('Watch ConfigMaps, feed sidecars their policy and serve the admission webhooks.')
    .action(async (given: ControllerOptions) => {
      const { runController } = await import('./controller-run');
      await runController(given);
    });
  for (const option of options) command.addOption(option);
  return command;
}
