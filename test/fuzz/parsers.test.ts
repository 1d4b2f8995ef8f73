import { seeded } from '../limiter/support/virtual-clock';
import { mutant, shown } from './fuzzer';
import { stopServers } from './servers';
import { TARGETS } from './targets';

afterAll(stopServers);

test.each(Object.entries(TARGETS))(
  '%s: damaged input is read or clearly refused',
  async (_, target) => {
    const random = seeded(1);
    const inputs = Array.from({ length: 200 }, () => mutant({ ...target, maxBytes: 2048 }, random));
    const failures: string[] = [];
    for (const input of [...target.samples, ...inputs]) {
      try {
        await target.check(Buffer.from(input), random);
      } catch (error) {
        failures.push(`${error}: ${shown(Buffer.from(input))}`);
      }
    }
    expect(failures).toEqual([]);
  },
);
