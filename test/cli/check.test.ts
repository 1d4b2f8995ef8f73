import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { configMap, EVERYTHING, EVERYTHING_FILE } from '../policy/policies';

const folder = mkdtempSync(join(tmpdir(), 'tokenweir-check-'));
afterAll(() => rmSync(folder, { recursive: true }));

const tokenweir = (...args) =>
  spawnSync(process.execPath, [join(__dirname, '../../dist/tokenweir.js'), ...args], {
    cwd: folder,
    encoding: 'utf8',
  });

function save(name, text) {
  writeFileSync(join(folder, name), text);
  return name;
}

describe('check', () => {
  test('says what a good policy allows, and what its dollars buy', () => {
    const { status, stdout } = tokenweir('check', EVERYTHING_FILE);
    expect(status).toBe(0);
    for (const words of [
      'The policy is valid: 4 limits, 1 route.',
      '5,000 requests per minute, 2,000,000 tokens per minute',
      'where tier is pro: 240 requests per minute (burst 60 requests)',
      '125,000 output or 500,000 input tokens of gpt-4.1',
      '2,380,000 output or 2,380,000 input tokens of deepseek-v3.2',
      'deepseek/deepseek-v3.2',
      'vllm (http://vllm.ml.svc:8000) needs base-url mode',
    ]) {
      expect(stdout).toContain(words);
    }
  });

  test('names an override that covers every caller', () => {
    const text = 'limits: [{ name: a, deny: true, overrides: [{ match: {}, deny: false }] }]';
    expect(tokenweir('check', save('all.yaml', text)).stdout).toContain('for all: allowed');
  });

  test('lists the faults of every file, and exits with 1', () => {
    expect(tokenweir('check', save('a.yaml', 'limts: []'), save('b.yaml', ''))).toMatchObject({
      status: 1,
      stdout: '',
      stderr: expect.stringMatching(/^a.yaml:1:1: .*"limits"\?\nb.yaml:1:1: .* empty.*\n$/),
    });
  });

  test('names files that it cannot read', () => {
    expect(tokenweir('check', 'missing.yaml', '.')).toMatchObject({
      status: 1,
      stderr: 'missing.yaml: no such file\n.: this is a folder; name the files in it\n',
    });
    expect(tokenweir('check', save('big.yaml', '#'.repeat(3e6))).stderr).toContain('than 2 MiB');
  });

  test("takes another namespace as the platform's", () => {
    const file = save('ai.yaml', configMap(EVERYTHING, { namespace: 'ai' }));
    expect(tokenweir('check', file).status).toBe(1);
    expect(tokenweir('check', '--platform-namespace', 'ai', file).status).toBe(0);
    const explain = ['explain', '--config', file, '--provider=openai', '--model=m'];
    expect(tokenweir(...explain, '--controller-namespace', 'ai').status).toBe(0);
  });

  test('without a file is a wrong call', () => {
    expect(tokenweir('check').status).toBe(2);
  });
});

describe('explain', () => {
  const explain = (flags) => tokenweir('explain', '--config', EVERYTHING_FILE, ...flags.split(' '));

  test("gives a call's route, and the price and limits at each target", () => {
    const { stdout } = explain('--provider openai --model auto --team search');
    expect(stdout).toContain('Route: simple, to deepseek/deepseek-v3.2, then openai/gpt-4.1');
    expect(stdout).toContain('$2 input, $0.50 cached input, $8 output per million tokens');
    expect(stdout).toMatch(/team: .*\$1,000 per calendar month.*override where team is search/);
    expect(stdout).toContain('company: the provider is deepseek, not openai');
  });

  test('says why a route, a limit or a tier is not given', () => {
    const { stdout } = explain('--provider openai --model auto --tools --tier enterprise');
    expect(stdout).toContain('simple: it has tools');
    expect(stdout).toContain('the tier enterprise is not granted to the namespace default');
    const asData = explain('--provider openai --model o1-pro --team research --json');
    expect(JSON.parse(asData.stdout).targets[0].otherLimits).toContainEqual({
      name: 'no-o1-pro',
      why: 'it excepts calls where team is research',
    });
  });

  test('refuses an unknown provider', () => {
    expect(explain('--provider opnai --model m')).toMatchObject({
      status: 1,
      stderr: 'unknown provider "opnai"; did you mean "openai"?\n',
    });
  });
});
