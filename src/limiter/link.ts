import type { Ask, Command, Reply, Store } from '../store/types';
import type { Clock, Timer } from './clock';
import type { Mirror } from './mirror';
import type { Outbox } from './outbox';
import { receiptOf, Receipts } from './receipts';

/** No call waits longer than this for the store, */
const TIMEOUT_MS = 150;
/** except while the first connection opens. */
const OPENING_MS = 1500;
const PROBE_MS = 250;

export interface Request {
  readonly ask?: Ask;
  readonly reads?: readonly Mirror[];
  readonly rollCall?: Command['rollCall'];
  readonly withTotals?: boolean;
  /** Gets a reply that came after the command was given up. */
  readonly onLate?: (reply: Reply) => void;
}

/** Gets the reply, or none if the store failed. Called once. */
type OnReply = (reply?: Reply) => void;

interface Sent {
  command: Command;
  readonly mirrors: readonly Mirror[];
  readonly onLate?: Request['onLate'];
  onReply?: OnReply;
  timer?: Timer;
}

export interface LinkEvents {
  down(error: Error): void;
  up(): void;
  /** Called before any mirror is updated from the empty store. */
  wiped(): void;
}

/**
 * This pod's conversation with the store. It numbers its commands and keeps each until it is
 * confirmed; after a failure it sends them again under the same numbers, so each counts once.
 */
export class Link {
  up = true;
  error?: Error;
  /** How many pods the store has heard from lately. */
  pods = 0;
  /** Whether this pod takes calls, and so counts as one of those. */
  member = false;
  private readonly pod: string;
  private readonly unconfirmed = new Map<number, Sent>();
  private readonly receipts = new Receipts();
  private readonly openingEnds: number;
  private seq = 0;
  private since?: number;
  private probe?: Timer;
  private stopped = false;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly outbox: Outbox,
    pod: string,
    private readonly events: LinkEvents,
  ) {
    // A pod that restarts keeps its name, but not its numbers or its holds.
    const run = Math.floor(clock.random() * 2 ** 52).toString(36);
    this.pod = `${pod.replace(/[^\w.-]/g, '_')}/${run}`;
    this.openingEnds = clock.now() + OPENING_MS;
  }

  /** Sends a request along with what is in the outbox. */
  send(
    { ask, reads, rollCall, withTotals = false, onLate }: Request,
    now: number,
    onReply?: OnReply,
  ): void {
    const { changes, mirrors, totals, holds, release } = this.outbox.take(now, withTotals);
    if (reads) {
      changes.push(...reads.map((mirror) => mirror.change(0, now)));
      mirrors.push(...reads);
    }
    const { pod, member, unconfirmed } = this;
    const seq = ++this.seq;
    const done = (unconfirmed.size > 0 ? unconfirmed.keys().next().value! : seq) - 1;
    const command = { pod, seq, done, member, changes, totals, holds, release, rollCall, ask };
    this.transmit({ command, mirrors, onLate, onReply, timer: undefined }, now);
  }

  /** Sends all that is owed, a command at a time, and says whether the store confirmed it. */
  catchUp(done: (confirmed: boolean) => void, rollCall?: Command['rollCall']): void {
    const now = this.clock.now();
    const again = (reply?: Reply): void => (reply ? this.catchUp(done, rollCall) : done(false));
    for (const sent of this.unconfirmed.values()) {
      if (sent.timer) continue;
      sent.onReply = again;
      // What was confirmed since it was first sent may have been lost too.
      sent.command = { ...sent.command, done: this.unconfirmed.keys().next().value! - 1 };
      return this.transmit(sent, now);
    }
    if (this.outbox.isBacklogged) this.send({ withTotals: true }, now, again);
    else this.send({ withTotals: true, rollCall }, now, (reply) => done(reply !== undefined));
  }

  /** Whether any spend has yet to reach the store. */
  get owesSpend(): boolean {
    const sent = [...this.unconfirmed.values()];
    return this.outbox.hasSpend || sent.some(({ command, mirrors }) => receiptOf(command, mirrors));
  }

  /** Makes no more attempts to come back. */
  stop(): void {
    this.stopped = true;
    this.probe?.cancel();
  }

  private transmit(sent: Sent, now: number): void {
    let answer: Reply | Promise<Reply>;
    try {
      answer = this.store.exchange(sent.command);
    } catch (error) {
      answer = Promise.reject(error as Error);
    }
    if (!(answer instanceof Promise)) return this.confirm(sent, answer, now);

    const patienceMs = Math.max(TIMEOUT_MS, this.since || !this.up ? 0 : this.openingEnds - now);
    const late = (): void => this.fail(new Error(`Redis: no answer within ${patienceMs} ms`));
    const timer = (sent.timer = this.clock.after(patienceMs, late));
    this.unconfirmed.set(sent.command.seq, sent);
    answer.then(
      (reply) =>
        sent.timer === timer ? this.confirm(sent, reply, this.clock.now()) : sent.onLate?.(reply),
      (error: Error) => sent.timer === timer && this.fail(error),
    );
  }

  private confirm(sent: Sent, reply: Reply, now: number): void {
    const { command, mirrors, onReply } = sent;
    if (reply.repeated && command.ask) return this.fail(new Error('Redis: an answer was lost'));
    sent.timer?.cancel();
    sent.timer = undefined;
    if (this.unconfirmed.size > 0) this.unconfirmed.delete(command.seq);
    if (command.release) for (const id of command.release) this.outbox.forget(id);

    if (this.since !== undefined && reply.since !== this.since) {
      this.receipts.clear();
      this.events.wiped();
    } else if (reply.lost > 0) {
      const lost = this.receipts.take(command.done - reply.lost, command.done);
      for (const receipt of lost) this.outbox.repeat(receipt);
      this.outbox.placeAgain();
    }
    if (this.store.remote) this.receipts.keep(command, mirrors);
    this.since = reply.since;
    this.pods = reply.pods;
    for (let i = 0; i < mirrors.length; i++) {
      mirrors[i]!.sent -= command.changes[i]!.add;
      mirrors[i]!.see(reply.levels[i]!, reply.now, now);
    }
    onReply?.(reply);
    if (this.up && this.outbox.isUrgent) this.send({}, now);
  }

  /** Gives up on every command in flight. Its ask is not repeated: the call is decided here. */
  private fail(error: Error): void {
    const waiting: (OnReply | undefined)[] = [];
    for (const sent of this.unconfirmed.values()) {
      waiting.push(sent.onReply);
      sent.timer?.cancel();
      sent.timer = sent.onReply = undefined;
      sent.command = { ...sent.command, ask: undefined };
    }
    this.error = error;
    if (this.up) {
      this.up = false;
      this.events.down(error);
      this.probeLater();
    }
    for (const onReply of waiting) onReply?.();
  }

  private probeLater(): void {
    if (this.stopped) return;
    this.probe = this.clock.after(PROBE_MS * (1 + this.clock.random()), () =>
      this.catchUp((confirmed) => {
        if (!confirmed) return this.probeLater();
        this.up = true;
        this.events.up();
      }),
    );
  }
}
