import { Command } from 'commander';
import { portFlags, type PortOptions } from '../proxy/command';

export function demoCommand(): Command {
  const command = new Command('demo').description(
    'Runs a fake provider, a real proxy and workloads that compete for its limits.',
  );
  for (const option of portFlags()) command.addOption(option);
  return command.action(async (options: PortOptions) => {
    const { runDemo } = await import('./run');
    await runDemo(options);
  });
}
