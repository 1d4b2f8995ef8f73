import { seeded } from '../limiter/support/virtual-clock';
import { mutant, shown } from './fuzzer';
import { TARGETS } from './targets';

test.each(Object.entries(TARGETS))('%s: damaged input is read or clearly refused', (_, target) => {
  const random = seeded(1);
  const inputs = Array.from({ length: 200 }, () => mutant({ ...target, maxBytes: 2048 }, random));
  const failures = [...target.samples, ...inputs].flatMap((input) => {
    try {
      target.check(Buffer.from(input), random);
      return [];
    } catch (error) {
      return `${error}: ${shown(Buffer.from(input))}`;
    }
  });
  expect(failures).toEqual([]);
});
