import { explain } from '../../src/policy/explain';
import { facts, policyOf } from './policies';

const policy = policyOf(`
models: { dear: { price: 20 }, fair: { price: 4 } }
limits: [{ name: all, requests: 1/s }]
routes: [{ name: cheap, match: { provider: openai }, to: { provider: openai }, maxPrice: 10 }]`);
const explained = (call) => explain(policy, facts(call), { inputTokens: 0, hasTools: false }, 0);

test.each(['images', 'audio', 'realtime'])('a call for %s takes no route', (endpoint) => {
  expect(explained({ model: 'fair' }).route).toBe('cheap');
  expect(explained({ model: 'fair', endpoint })).toMatchObject({
    route: undefined,
    otherRoutes: [{ name: 'cheap', why: 'only text and embedding calls are routed' }],
  });
});

test('a call whose route leaves no target meets the limits where it asked', () => {
  expect(explained({ model: 'dear' })).toMatchObject({
    route: undefined,
    otherRoutes: [{ name: 'cheap', why: expect.stringContaining('goes where it asked') }],
    otherTargets: [{ name: 'openai/dear', why: 'its output price $20 is over maxPrice 10' }],
    targets: [{ provider: 'openai', model: 'dear', limits: [{ name: 'all' }] }],
  });
});
