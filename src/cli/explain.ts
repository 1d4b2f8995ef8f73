import { Command, InvalidArgumentError } from 'commander';
import { BUILT_IN_PROVIDERS } from '../policy/providers';
import type { CallFacts } from '../policy/types';
import type { LivePolicyAnswer } from '../telemetry/overview/types';
import { adminFlags, openAdmin, type AdminOptions } from './admin-client';
import { flag, repeatable, toggle } from './flags';
import { printableJson } from './table';

interface ExplainOptions extends AdminOptions {
  readonly config?: readonly string[];
  readonly provider: string;
  readonly model: string;
  readonly endpoint?: string;
  readonly cluster?: string;
  readonly namespace?: string;
  readonly team?: string;
  readonly workload?: string;
  readonly tier?: string;
  readonly user?: string;
  readonly inputTokens: number;
  readonly tools?: boolean;
  readonly json?: boolean;
}

function parseTokens(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number of tokens.');
}

/** What the flags leave open is as it is for `usual`, the proxy or namespace that was asked. */
function factsOf(options: ExplainOptions, usual: LivePolicyAnswer['caller']): CallFacts {
  const { provider, model } = options;
  const {
    cluster = 'default',
    namespace = 'default',
    workload = 'default',
    tier = 'basic',
    user = workload,
  } = { ...usual, ...options };
  const usualTeam = namespace === usual.namespace ? usual.team : undefined;
  const usualEndpoint = BUILT_IN_PROVIDERS.get(provider.toLowerCase())?.native[0];
  return {
    provider,
    model,
    endpoint: options.endpoint ?? usualEndpoint ?? 'chat/completions',
    cluster,
    team: options.team ?? usualTeam ?? namespace,
    namespace,
    workload,
    tier,
    user,
    pod: 'POD',
    key: 'KEY',
  };
}

async function policyOf(options: ExplainOptions): Promise<LivePolicyAnswer> {
  const { config, namespace = '' } = options;
  if (!config)
    return (await openAdmin(options)).ask(`/policy?${new URLSearchParams({ namespace })}`);
  const { readPolicyFiles } = await import('./policy-files');
  return { policy: await readPolicyFiles(config), caller: {} };
}

async function runExplain(options: ExplainOptions): Promise<void> {
  const { explain } = await import('../policy/explain');
  const { explanationWords } = await import('../policy/explanation-words');
  const { policy, caller } = await policyOf(options);
  const call = { inputTokens: options.inputTokens, hasTools: options.tools ?? false };
  const explanation = explain(policy, factsOf(options, caller), call, Date.now());
  console.log(options.json ? printableJson(explanation) : explanationWords(explanation));
}

export function explainCommand(): Command {
  const command = new Command('explain')
    .description('Show which limits, price and route a call would get, and why not the others.')
    .addOption(
      repeatable('--config <FILE>', 'a policy to use in place of the live one; repeatable'),
    )
    .addOption(flag('--provider <NAME>', 'the provider that is called').makeOptionMandatory())
    .addOption(flag('--model <NAME>', 'the model that is asked for').makeOptionMandatory())
    .addOption(flag('--endpoint <NAME>', "the API (default: the provider's own for chat)"))
    .addOption(flag('--cluster <NAME>', "the caller's cluster"))
    .addOption(flag('--namespace <NAME>', "the caller's namespace"))
    .addOption(flag('--team <NAME>', "the caller's team (default: the namespace's)"))
    .addOption(flag('--workload <NAME>', "the caller's workload"))
    .addOption(flag('--tier <NAME>', "the caller's tier (default: basic)"))
    .addOption(flag('--user <NAME>', 'the end user (default: the workload)'))
    .addOption(
      flag('--input-tokens <COUNT>', 'the size of the input').default(0).argParser(parseTokens),
    )
    .addOption(toggle('--tools', 'the call offers tools'))
    .addOption(toggle('--json', 'print JSON'))
    .action(runExplain);
  for (const option of adminFlags()) command.addOption(option);
  return command;
}
