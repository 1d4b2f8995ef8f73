import { quantity } from '../../src/controller/inject/resources';

test('a quantity is read without backtracking, however long it is', () => {
  expect(['1.', '1.5k', '.5', '2e3', '100m'].map(quantity)).toEqual([1, 1500, 0.5, 2000, 0.1]);
  expect(quantity(`${'1'.repeat(1e6)}!`)).toBeNaN();
});
