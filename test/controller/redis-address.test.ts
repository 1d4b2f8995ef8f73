import { portsOf, withPassword } from '../../src/controller/redis-address';

test.each([
  ['redis://redis', 'redis://:p%40ss%2F@redis', [6379]],
  ['redis://me:old\n@redis', 'redis://me:p%40ss%2F@redis', [6379]],
  ['rediss://me@redis:6380/2', 'rediss://me:p%40ss%2F@redis:6380/2', [6380]],
  ['redis://me:old@[fd00::1]:7000', 'redis://me:p%40ss%2F@[fd00::1]:7000', [7000]],
  [
    'redis+sentinel://a,b:5000/main',
    'redis+sentinel://:p%40ss%2F@a,b:5000/main',
    [26379, 5000, 6379],
  ],
])('%s takes a password and names its ports', (url, expected, ports) => {
  expect(withPassword(url, 'p@ss/\r\n')).toBe(expected);
  expect(portsOf(url)).toEqual(ports);
});
