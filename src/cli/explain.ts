import { Command, InvalidArgumentError } from 'commander';
import { BUILT_IN_PROVIDERS } from '../policy/providers';
import type { CallFacts } from '../policy/types';
import { flag, repeatable, toggle } from './flags';

interface ExplainOptions {
  readonly config: readonly string[];
  readonly provider: string;
  readonly model: string;
  readonly endpoint?: string;
  readonly cluster: string;
  readonly namespace: string;
  readonly team?: string;
  readonly workload: string;
  readonly tier: string;
  readonly user?: string;
  readonly inputTokens: number;
  readonly tools?: boolean;
  readonly json?: boolean;
}

function parseTokens(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number of tokens.');
}

function factsOf(options: ExplainOptions): CallFacts {
  const { provider, model, cluster, namespace, workload, tier } = options;
  const usualEndpoint = BUILT_IN_PROVIDERS.get(provider.toLowerCase())?.native[0];
  return {
    provider,
    model,
    endpoint: options.endpoint ?? usualEndpoint ?? 'chat/completions',
    cluster,
    team: options.team ?? namespace,
    namespace,
    workload,
    tier,
    user: options.user ?? workload,
    pod: 'POD',
    key: 'KEY',
  };
}

async function runExplain(options: ExplainOptions): Promise<void> {
  const { readPolicyFiles } = await import('./policy-files');
  const { explain, explanationWords } = await import('../policy/explain');
  const policy = await readPolicyFiles(options.config);
  const call = { inputTokens: options.inputTokens, hasTools: options.tools ?? false };
  const explanation = explain(policy, factsOf(options), call, Date.now());
  console.log(options.json ? JSON.stringify(explanation, null, 2) : explanationWords(explanation));
}

export function explainCommand(): Command {
  return new Command('explain')
    .description('Show which limits, price and route a call would get, and why not the others.')
    .addOption(repeatable('--config <FILE>', 'a policy; repeatable').makeOptionMandatory())
    .addOption(flag('--provider <NAME>', 'the provider that is called').makeOptionMandatory())
    .addOption(flag('--model <NAME>', 'the model that is asked for').makeOptionMandatory())
    .addOption(flag('--endpoint <NAME>', "the API (default: the provider's own for chat)"))
    .addOption(flag('--cluster <NAME>', "the caller's cluster").default('default'))
    .addOption(flag('--namespace <NAME>', "the caller's namespace").default('default'))
    .addOption(flag('--team <NAME>', "the caller's team (default: the namespace)"))
    .addOption(flag('--workload <NAME>', "the caller's workload").default('default'))
    .addOption(flag('--tier <NAME>', "the caller's tier").default('basic'))
    .addOption(flag('--user <NAME>', 'the end user (default: the workload)'))
    .addOption(
      flag('--input-tokens <COUNT>', 'the size of the input').default(0).argParser(parseTokens),
    )
    .addOption(toggle('--tools', 'the call offers tools'))
    .addOption(toggle('--json', 'print JSON'))
    .action(runExplain);
}
