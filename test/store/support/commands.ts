import type { Change, Command, Gate, Store, Total } from '../../../src/store/types';

export const HOUR = 3_600_000;

export const rateGate = (size: number, perMs: number, more?: Partial<Gate>): Gate => ({
  key: 'rate:a:requests|',
  kind: 'rate',
  size,
  rate: perMs,
  lifeMs: 0,
  need: 1,
  least: 1,
  waiting: 0,
  want: 0,
  estimate: 0,
  part: 0,
  windowMs: 0,
  observe: false,
  ...more,
});

export const budgetGate = (size: number, need: number, estimate: number, more?: Partial<Gate>) =>
  rateGate(size, 0, {
    key: 'budget:a:cost|',
    kind: 'budget',
    lifeMs: HOUR,
    need,
    estimate,
    ...more,
  });

export const slotsGate = (size: number) =>
  rateGate(size, 0, { key: 'slots:a:concurrency|', kind: 'slots' });

export const change = ({ key, kind, size, rate, lifeMs }: Gate, add = 0, more = {}): Change => ({
  ...{ key, kind, size, rate, lifeMs, add },
  ...more,
});

export const total = (cost: number, estimated = 0, name = 'row'): Total => ({
  day: '2027-01-13',
  name: JSON.stringify([name]),
  sums: [1, 10, 20, cost, estimated],
});

/** Talks to a store as one pod. */
export function podOf(store: Store, pod = 'a') {
  let [seq, holds] = [0, 0];
  const send = async (parts: Partial<Command> = {}) =>
    store.exchange({ pod, seq: ++seq, done: 0, member: true, changes: [], ...parts });
  return {
    send,
    async ask(gates: Gate[], more = {}) {
      const ask = { id: ++holds, gates, priority: 1, patienceMs: 0, ...more };
      const [verdicts] = (await send({ asks: [ask] })).verdicts;
      const admitted = verdicts.every(({ passed }, i) => passed || gates[i].observe);
      return { id: ask.id, admitted, verdicts, ...verdicts[0] };
    },
    read: async (gate: Gate) => (await send({ changes: [change(gate)] })).levels[0],
  };
}
