import { ensureCredentials } from '../../src/controller/credentials';

test("a Secret's empty values are filled once, and the others kept", async () => {
  let secret = { data: { 'redis-password': '', 'ca.crt': '', 'redis-admin-password': 'b3du' } };
  let writes = 0;
  const api: any = {
    async call(_, { body }: any = {}) {
      if (body) [secret, writes] = [body, writes + 1];
      return secret;
    },
  };
  const first = await ensureCredentials(api, 'tokenweir', 'credentials');
  expect(first.redisPassword).toMatch(/^[0-9a-f]{48}$/);
  expect(first.authority.cert).toContain('BEGIN CERTIFICATE');
  expect(secret.data['redis-admin-password']).toBe('b3du');
  expect(await ensureCredentials(api, 'tokenweir', 'credentials')).toEqual(first);
  expect(writes).toBe(1);
});
