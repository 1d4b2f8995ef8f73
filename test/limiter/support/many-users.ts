// Calls once as each of a million users, and prints the heap's megabytes as it goes.
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Ticket } from '../../../src/limiter/types';
import { demand, forUser, MINUTE, requests, served } from './builders';
import { Fleet } from './fleet';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

function main() {
  const [pod] = new Fleet(1, { embedded: true }).pods;
  const own = requests(60, MINUTE, { per: ['user'] });
  const megabytes = [];
  for (let user = 0; user <= 1e6; user++) {
    (pod.admit(demand([forUser(own, user)])) as Ticket).settle(served(1));
    if (user % 250_000 !== 0) continue;
    collect();
    megabytes.push(process.memoryUsage().heapUsed / 2 ** 20);
  }
  console.log(JSON.stringify({ megabytes, buckets: pod.buckets().length }));
}

main();
