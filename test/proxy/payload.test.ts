import { PassThrough } from 'node:stream';
import { BodyRoom } from '../../src/proxy/body-room';
import { Payload } from '../../src/proxy/payload';
import { PATHS, post } from '../apis/wire';

afterEach(() => jest.useRealTimers());

test.each([100, 40_000, 2 ** 21])('a body of %i bytes may stall for two minutes', async (bytes) => {
  jest.useFakeTimers({ doNotFake: ['nextTick'] });
  const request = new PassThrough();
  const headers = { 'content-length': `${bytes}` };
  const call: any = { request, header: (name) => headers[name], cut: () => request.destroy() };
  const reading = new Payload(call, new BodyRoom(undefined)).read(post(PATHS.chat), 0);
  jest.advanceTimersByTime(119_000);
  expect(request.destroyed).toBe(false);
  jest.advanceTimersByTime(1000);
  await expect(reading).rejects.toThrow('the body was cut');
});
