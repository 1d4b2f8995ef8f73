import { gzipSync } from 'node:zlib';
import { classify } from '../../src/apis/classify';
import { readCall, withModel } from '../../src/apis/request';
import { scene } from '../support/scene';
import { json, PATHS, post } from './wire';

const fields = (count: number) => Array.from({ length: count }, (_, at) => `"k${at}":1`).join();
const tokenIds = (count: number) => `{"model":"m","input":[${'1,'.repeat(count - 1)}1]}`;

const OVERSIZED: [number, string, string | Buffer, object?][] = [
  [413, 'larger than 64 MB', Buffer.alloc(2 ** 26 + 1)],
  [413, 'larger than 64 MB', gzipSync(Buffer.alloc(2 ** 26 + 1)), { 'content-encoding': 'gzip' }],
  [400, 'more than 500 levels', `{"a":${'['.repeat(500)}${']'.repeat(500)}}`],
  [400, 'more than 2000000 JSON values', tokenIds(2e6)],
  [400, 'more than 1000 top-level fields', `{${fields(1001)}}`],
  [400, 'longer than 16384 bytes', `{"model":"${'m'.repeat(2 ** 14)}"}`],
];

test.each([
  [`/openai${PATHS.chat}`, (message) => ({ error: { message, type: expect.any(String) } })],
  [`/anthropic${PATHS.messages}`, (message) => ({ type: 'error', error: { message } })],
  [`/gemini${PATHS.gemini}`, (message, code) => ({ error: { message, code } })],
  [`/openai${PATHS.converse}`, (message) => ({ message })],
])('%s: a call past a bound is refused in the shape of its API', async (path, shape) => {
  const { provider, proxy } = await scene();
  for (const [status, cause, body, headers] of OVERSIZED) {
    const response = await proxy.post(path, body, headers);
    expect([response.status, await response.json()]).toMatchObject([
      status,
      shape(expect.stringContaining(cause), status),
    ]);
  }
  expect(provider.calls).toEqual([]);
});

test('an image call cannot hide a denied model behind a bound', async () => {
  const limits = [{ name: 'no', match: { model: 'dear' }, deny: true }];
  const { provider, proxy } = await scene({ limits });
  const part = (name) => `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\ndear\r\n`;
  const form = (parts) => `${part('a').repeat(parts - 1)}${part('model')}--b--`;
  const asForm = { 'content-type': 'multipart/form-data; boundary=b' };
  const statusOf = async (body, headers = {}) =>
    (await proxy.post(`/openai${PATHS.images}`, body, headers)).status;
  expect(await statusOf(form(1000), asForm)).toBe(403);
  expect(await statusOf(form(1001), asForm)).toBe(400);
  expect(await statusOf(form(1).replace('; ', `;${' '.repeat(4096)}`), asForm)).toBe(400);
  expect(await statusOf('{"model":"dear"}x')).toBe(400);
  expect(await statusOf(`{${fields(999)},"model":"dear"}`)).toBe(403);
  expect(await statusOf(`{${fields(1000)},"model":"dear"}`)).toBe(400);
  expect(provider.calls).toEqual([]);
});

test.each([
  [`/openai${PATHS.chat}`, '{"model":"cheap","Model":"dear"}', 400],
  [`/openai${PATHS.images}`, '{"MODEL":"dear","model":"cheap"}', 400],
  [`/openai${PATHS.chat}`, '{"model":"dear","model":null}', 403],
  [`/openrouter/api${PATHS.chat}`, '{"models":["dear"]}', 403],
  ['/gemini/v1beta/models/dear:batchGenerateContent', '{}', 403],
  ['/anthropic/v1/complete', '{"model":"dear"}', 403],
])('%s with %s does not reach a denied model', async (path, body, status) => {
  const { proxy } = await scene({ limits: [{ name: 'no', match: { model: 'dear' }, deny: true }] });
  expect((await proxy.post(path, body)).status).toBe(status);
});

test("OpenRouter's other models are read", () => {
  const call = readCall(post(PATHS.chat), json({ model: 'a', models: ['b', 1, 'c'] }));
  expect(call).toMatchObject({ model: 'a', fallbackModels: ['b', 'c'] });
});

test('the most values that a call may have are all counted', () => {
  expect(readCall(post(PATHS.embeddings), Buffer.from(tokenIds(2e6 - 2))).textTokens).toBe(2e6 - 2);
});

test('a huge key is not read again for each value under it', () => {
  const body = json({ ['k'.repeat(1e6)]: { url: Array(1e6).fill('') } });
  expect(readCall(post(PATHS.chat), body).mediaTokens).toBe(0);
});

test('a bounded number of strings are looked into as files', () => {
  const call = readCall(post(PATHS.chat), json({ images: Array(5001).fill('QUJD'.repeat(16)) }));
  expect(call.mediaTokens).toBe(5000 * 1200);
  expect(call.textTokens).toBeGreaterThan(16);
});

test('a route renames a bounded number of the requests in a batch', () => {
  const path = '/v1beta/models/m:batchEmbedContents';
  const batch = json({ requests: Array(10_001).fill({ model: 'm' }) });
  const { requests } = JSON.parse(withModel(post(path), path, batch, 'other').body.toString());
  expect(requests.slice(9999)).toEqual([{ model: 'models/other' }, { model: 'm' }]);
});

test.each([
  '/v1/a%0ab/models/m:generateContent',
  '/a%0ab/deployments/m/chat/completions',
  '/a%0ab/model/m/invoke',
])('a line break in %s does not hide its model', (path) => {
  expect(classify('POST', path, 'openai', {}).model).toBe('m');
});
