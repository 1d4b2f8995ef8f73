import { Estimator } from '../../src/apis/estimator';
import { tokens } from './wire';

const call = (changes = {}) => ({
  model: 'm',
  stream: false,
  choices: 1,
  hasTools: false,
  omitsUsage: false,
  textTokens: 1000,
  mediaTokens: 0,
  ...changes,
});

function taught(...lessons) {
  const estimator = new Estimator();
  for (const [request, usage] of lessons) estimator.learn('p', request, usage);
  return estimator;
}
const times = (count, lesson) => Array.from({ length: count }, () => lesson);

test('a rate reserves the mean output, and a budget the most that can come', () => {
  const estimator = taught([call(), tokens(1000, 100)], [call(), tokens(1000, 300)]);
  const output = (changes) => {
    const { outputTokens, worstOutputTokens } = estimator.estimate('p', call(changes));
    return [outputTokens, worstOutputTokens];
  };
  expect(output({ maxOutputTokens: 32_000, choices: 2 })).toEqual([400, 64_000]);
  expect(output({ maxOutputTokens: 50 })).toEqual([50, 50]);
  expect(output({ maxOutputTokens: 1e10 })).toEqual([200, 1e6]);
  expect(output({ choices: 0 })).toEqual([0, 0]);
  expect(output({})).toEqual([200, 4096]);
  estimator.learn('p', call(), tokens(1000, 9000));
  expect(output({})[1]).toBe(9000);
});

test('learns how a model counts, for that provider and model alone', () => {
  const short = call({ textTokens: 10 });
  const estimator = taught(
    ...times(3, [short, tokens(80, 1)]),
    ...times(3, [call(), tokens(570, 1, 1000)]),
  );
  expect(estimator.estimate('p', call({ textTokens: 2000 })).inputTokens).toBe(3070);
  expect(estimator.estimate('q', call()).inputTokens).toBe(1000);
  expect(estimator.estimate('p', call({ model: 'other' })).inputTokens).toBe(1000);
});

test.each([
  ['one odd call', [[call(), tokens(90_000, 1)]]],
  ['hidden input', times(9, [call({ hiddenInput: true }), tokens(90_000, 1)])],
  ['media', times(9, [call({ mediaTokens: 1200 }), tokens(30_000, 1)])],
  ['tools', times(9, [call({ hasTools: true }), tokens(3000, 1)])],
])('%s leaves the estimate of a plain call alone', (_, lessons) => {
  expect(taught(...lessons).estimate('p', call()).inputTokens).toBe(1000);
});

test('forgets old models when callers make up names', () => {
  const estimator = taught([call(), tokens(1000, 7)]);
  expect(estimator.estimate('p', call()).outputTokens).toBe(7);
  for (let i = 0; i < 1000; i++) estimator.learn('p', call({ model: `m${i}` }), tokens(1, 1));
  expect(estimator.estimate('p', call())).toEqual(new Estimator().estimate('p', call()));
});
