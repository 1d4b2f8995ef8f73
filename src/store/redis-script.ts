// The Lua script, and how commands and replies cross to and from it.
import { groupOf, SHARED } from './constants';
import bucket from './lua/bucket.lua';
import exchange from './lua/exchange.lua';
import holds from './lua/holds.lua';
import room from './lua/room.lua';
import type { BucketRef, Command, Hold, Level, Reply, Total } from './types';

/** The format's version is also the hash tag, which keeps every key on one shard of a Cluster. */
export const PREFIX = 'tokenweir:{v1}:';

export const indexKey = (group: string): string => `${PREFIX}index:${group}`;
export const totalsKey = (day: string): string => `${PREFIX}totals:${day}`;

const constants = Object.entries(SHARED).map(([name, value]) => `local ${name} = ${value}`);
export const SCRIPT = [...constants, bucket, room, holds, exchange].join('\n');

/** The script's keys, and its one argument, in which each key is a place in that list. */
export function encode(command: Command): { keys: string[]; body: string } {
  const places = new Map<string, number>();
  const place = (key: string): number => places.get(key) ?? places.set(key, places.size + 1).size;
  for (const key of ['pods', `pod:${command.pod}`, `holds:${command.pod}`]) place(PREFIX + key);

  const ref = (from: BucketRef): object => {
    const group = groupOf(from.key);
    const index = group === from.key ? undefined : place(indexKey(group));
    return { ...from, key: place(PREFIX + from.key), index };
  };
  const total = ({ day, name, sums }: Total): object => ({
    key: place(totalsKey(day)),
    name,
    sums,
  });
  const hold = (from: Hold): object => ({
    ...from,
    gates: from.gates.map(ref),
    total: from.total && total(from.total),
  });
  const body = JSON.stringify({
    ...command,
    changes: command.changes.map(ref),
    totals: command.totals?.map(total),
    holds: command.holds?.map(hold),
    ask: command.ask && hold(command.ask),
  });
  return { keys: [...places.keys()], body };
}

export function decode(command: Command, packed: Buffer): Reply {
  let offset = -8;
  const next = (): number => packed.readDoubleLE((offset += 8));
  const level = (): Level => ({
    used: next(),
    held: next(),
    size: next(),
    factor: next(),
    rate: next(),
    flow: next(),
    rejectedAt: next(),
  });
  const [now, since, pods, repeated, lost] = [next(), next(), next(), next() === 1, next()];
  const levels = command.changes.map(level);
  const verdicts = (repeated ? [] : (command.ask?.gates ?? [])).map(() => ({
    passed: next() === 1,
    taken: next(),
    room: next(),
    level: level(),
  }));
  return { now, since, pods, repeated, lost, levels, verdicts };
}
