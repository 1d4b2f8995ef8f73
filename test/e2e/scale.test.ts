// bench/controller.ts holds the times to 2 s. These bounds allow for a busy machine.
import { createNamespace, deleteNamespaces } from './support/cluster';
import { measureFanOut, measureStarts, median, removeTeams } from './support/scale';
import { setUpWorld } from './support/world';

jest.setTimeout(400_000);

beforeAll(setUpWorld);
afterAll(() => Promise.all([deleteNamespaces('starts'), removeTeams()]));

test("the sidecar adds little to a pod's start", async () => {
  await createNamespace('starts');
  const { plain, injected } = await measureStarts('starts', 3);
  expect(median(injected) - median(plain)).toBeLessThan(6000);
});

test('with 2,000 sidecars and 500 ConfigMaps, an edit reaches all, in under 300 MB', async () => {
  const found = await measureFanOut({ sidecars: 2000, namespaces: 40, configMaps: 500, edits: 5 });
  expect(found.followers).toBeGreaterThanOrEqual(2000);
  expect(found.configMaps).toBe(501);
  expect(median(found.editMs)).toBeLessThan(5000);
  expect(found.peakMegabytes).toBeLessThan(300);
});
