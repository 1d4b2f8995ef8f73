import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { eventually } from '../support/eventually';
import { answering, failing } from '../support/provider';
import { PROGRAM } from '../support/proxy';
import { startRedis } from '../support/redis-server';
import { fakeProvider, realProxy, scene, scratchDir, stopLater } from '../support/scene';

const policy = { models: { small: { price: { input: 0.1, output: 0.3 } }, '*': { price: 1000 } } };
const FIGURES = 'requests,input_tokens,output_tokens,dollars,estimated_dollars';

const report = async (url: string, ...args: string[]) =>
  (await promisify(execFile)(process.execPath, [PROGRAM, 'report', '--url', url, ...args])).stdout;

test("a fleet's totals equal what the provider served", async () => {
  const redis = stopLater(await startRedis());
  const provider = await fakeProvider();
  const start = (team) =>
    realProxy({ provider, policy, args: ['--redis', redis.url, '--team', team] });
  const [shop, search] = [await start('shop'), await start('search')];
  for (let i = 1; i <= 10; i++) {
    provider.behaviour = answering({ inputTokens: i, outputTokens: 100 * i });
    await shop.chat({ model: 'large', stream: i % 2 === 0 });
    await search.chat({ model: 'small' });
  }
  provider.behaviour = failing(500);
  await shop.chat({ model: 'large' });

  await eventually(async () =>
    expect(await report(shop.adminUrl, '--by', 'team,model', '--csv')).toBe(
      `team,model,${FIGURES}\nshop,large,10,55,5500,5.555,0.00\nsearch,small,10,55,5500,0.0016555,0.00\n`,
    ),
  );
  expect(await report(search.adminUrl)).toMatch(/^total +20 +110 +11,000 +5\.56 +0\.00$/m);
  expect(await report(shop.adminUrl, '--month', '2020-01')).toBe(
    'No calls are booked for 2020-01.\n',
  );
});

test('totals outlive a restart, and estimates are told apart', async () => {
  const dir = scratchDir();
  const { provider, proxy } = await scene({}, { dir });
  await proxy.chat({ model: 'nobody-knows' });
  await proxy.stop('SIGTERM');
  const restarted = await realProxy({ dir, provider });
  expect(await report(restarted.adminUrl, '--by', 'provider', '--csv')).toBe(
    `provider,${FIGURES}\nopenai,1,10,20,0.00165,0.00165\n`,
  );
});

test('names stay text in a spreadsheet and in a terminal', async () => {
  const { proxy } = await scene(policy, { args: ['--team', '=1+1'] });
  for (const model of ['@sum(a1)', '-2', 'a,"b"', 'x\u001b[2jy']) await proxy.chat({ model });
  const csv = await report(proxy.adminUrl, '--by', 'team,model', '--csv');
  for (const cell of ["'@sum(a1)", "'-2", '"a,""b"""']) expect(csv).toContain(`\n'=1+1,${cell},1,`);
  expect(csv + (await report(proxy.adminUrl, '--by', 'model'))).not.toContain('\u001b');
});

test('a reader that leaves early, as `head` does, causes no error', async () => {
  const { proxy } = await scene();
  const run = promisify(execFile)(process.execPath, [PROGRAM, 'report', '--url', proxy.adminUrl]);
  run.child.stdout.destroy();
  expect((await run).stderr).toBe('');
});

test.each([
  [['--by', 'user'], 2, /Choose from cluster, team/],
  [['--month', '01/2027'], 2, /as in 2027-01/],
  [[], 1, /Cannot ask .*127\.0\.0\.1:2: .*ECONNREFUSED/],
])('%j ends with status %i and the cause', async (args, code, message) => {
  await expect(report('http://127.0.0.1:2', ...args)).rejects.toMatchObject({
    code,
    stderr: expect.stringMatching(message),
  });
});
