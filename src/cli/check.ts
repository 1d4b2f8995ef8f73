import { Command } from 'commander';
import { flag } from './flags';

export function checkCommand(): Command {
  return new Command('check')
    .description('Validate policies, and say in plain words what they allow.')
    .argument('<FILE...>', 'policies, or ConfigMap manifests that hold them; they are merged')
    .addOption(
      flag('--platform-namespace <NAME>', "the namespace of the platform's ConfigMaps").default(
        'tokenweir',
      ),
    )
    .action(async (paths: string[], options: { platformNamespace: string }) => {
      const { checkPolicyFiles } = await import('./policy-files');
      const { summarize } = await import('../policy/summary');
      const { policy, notes } = await checkPolicyFiles(paths, options.platformNamespace);
      console.log(summarize(policy, notes, Date.now()));
    });
}
