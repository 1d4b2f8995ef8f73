import type { Ask, Command, Reply, RollCall, Store, Verdict } from '../store/types';
import type { Clock, Timer } from './clock';
import type { Mirror } from './mirror';
import type { Outbox } from './outbox';
import { receiptOf, Receipts } from './receipts';

/** No call waits longer than this for the store, */
const TIMEOUT_MS = 150;
/** except while the first connection opens. */
const OPENING_MS = 1500;
const PROBE_MS = 250;
/** More would keep the store from other pods for too long. */
const ASKS_A_COMMAND = 32;

/** One call's ask, and who wants the answer. */
export interface Question {
  readonly ask: Ask;
  /** Called once: with no verdicts if the store failed. */
  onAnswer(verdicts: readonly Verdict[] | undefined, storeAt: number, now: number): void;
  /** Gets verdicts that came after the command was given up. */
  onLate(verdicts: readonly Verdict[]): void;
}

interface Request {
  readonly reads?: readonly Mirror[];
  readonly rollCall?: RollCall;
}

/** Called once, and told whether the store confirmed the command. */
type OnEnd = (confirmed: boolean) => void;

interface Sent {
  command: Command;
  /** One for each of its changes. */
  readonly mirrors: readonly Mirror[];
  /** One for each of its asks. */
  questions: readonly Question[];
  onEnd?: OnEnd;
  /** Set while it is in flight. */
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
 * The calls that ask or end in one turn of the event loop share one command to a remote store.
 */
export class Link {
  readonly remote: boolean;
  up = true;
  error?: Error;
  /** How many pods the store has heard from lately. */
  pods = 0;
  /** Whether this pod takes calls, and so counts as one of those. */
  member = false;
  private readonly pod: string;
  /** Oldest first. A Map's discarded tables would keep their calls from being collected young. */
  private readonly unconfirmed: Sent[] = [];
  private readonly receipts = new Receipts();
  private readonly openingEnds: number;
  private gathered: Question[] = [];
  private wantsTotals = false;
  private gathering = false;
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
    this.remote = store.remote;
    // A pod that restarts keeps its name, but not its numbers or its holds.
    const run = Math.floor(clock.random() * 2 ** 52).toString(36);
    this.pod = `${pod.replace(/[^\w.-]/g, '_')}/${run}`;
    this.openingEnds = clock.now() + OPENING_MS;
  }

  /** What buckets are owed goes along with it. */
  ask(question: Question, now: number): void {
    this.gathered.push(question);
    this.gather(now);
  }

  /** Sends what is in the outbox. */
  flush(now: number): void {
    this.wantsTotals = true;
    this.gather(now);
  }

  /** Sends a request at once, with what is in the outbox. */
  send(request: Request, now: number, onEnd?: OnEnd): void {
    this.transmit(this.compose(request, [], true, now, onEnd), now);
  }

  /** Sends all that is owed, a command at a time. */
  catchUp(onEnd: OnEnd, rollCall?: RollCall): void {
    const now = this.clock.now();
    // A hold that was placed after the last roll call would never end.
    if (this.gathered.length > 0) this.sendGathered(now);
    const again: OnEnd = (confirmed) => (confirmed ? this.catchUp(onEnd, rollCall) : onEnd(false));
    for (const sent of this.unconfirmed) {
      if (sent.timer) continue;
      sent.onEnd = again;
      // What was confirmed since it was first sent may have been lost too.
      sent.command = { ...sent.command, done: this.confirmedUpTo() };
      return this.transmit(sent, now);
    }
    if (this.outbox.isBacklogged) this.send({}, now, again);
    else this.send({ rollCall }, now, onEnd);
  }

  /** Whether any spend has yet to reach the store. */
  get owesSpend(): boolean {
    return (
      this.outbox.hasSpend ||
      this.unconfirmed.some(({ command, mirrors }) => receiptOf(command, mirrors))
    );
  }

  /** Makes no more attempts to come back. */
  stop(): void {
    this.stopped = true;
    this.probe?.cancel();
  }

  private gather(now: number): void {
    if (!this.remote || this.gathered.length >= ASKS_A_COMMAND) return this.sendGathered(now);
    if (this.gathering) return;
    this.gathering = true;
    this.clock.afterBatch(() => {
      this.gathering = false;
      const owes = this.wantsTotals && this.up && !this.outbox.isEmpty;
      if (owes || this.gathered.length > 0) this.sendGathered(this.clock.now());
    });
  }

  private sendGathered(now: number): void {
    const sent = this.compose({}, this.gathered, this.wantsTotals, now);
    this.gathered = [];
    this.wantsTotals = false;
    this.transmit(sent, now);
  }

  private confirmedUpTo(): number {
    return (this.unconfirmed[0]?.command.seq ?? this.seq + 1) - 1;
  }

  private compose(
    { reads, rollCall }: Request,
    questions: readonly Question[],
    withTotals: boolean,
    now: number,
    onEnd?: OnEnd,
  ): Sent {
    const { changes, mirrors, totals, holds, release } = this.outbox.take(now, withTotals);
    if (reads) {
      changes.push(...reads.map((mirror) => mirror.change(0, now)));
      mirrors.push(...reads);
    }
    const { pod, member } = this;
    const done = this.confirmedUpTo();
    const seq = ++this.seq;
    const asks = questions.map(({ ask }) => ask);
    const command = { pod, seq, done, member, changes, totals, holds, release, rollCall, asks };
    return { command, mirrors, questions, onEnd, timer: undefined };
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
    if (!this.unconfirmed.includes(sent)) this.unconfirmed.push(sent);
    const { questions } = sent;
    answer.then(
      (reply) => {
        if (sent.timer === timer) this.confirm(sent, reply, this.clock.now());
        else reply.verdicts.forEach((verdicts, i) => questions[i]!.onLate(verdicts));
      },
      (error: Error) => sent.timer === timer && this.fail(error),
    );
  }

  private confirm(sent: Sent, reply: Reply, now: number): void {
    const { command, mirrors, questions, onEnd } = sent;
    if (reply.repeated && questions.length > 0) {
      return this.fail(new Error('Redis: an answer was lost'));
    }
    sent.timer?.cancel();
    sent.timer = undefined;
    const at = this.unconfirmed.indexOf(sent);
    if (at >= 0) this.unconfirmed.splice(at, 1);
    if (command.release) for (const id of command.release) this.outbox.forget(id);

    if (this.since !== undefined && reply.since !== this.since) {
      this.receipts.clear();
      this.events.wiped();
    } else if (reply.lost > 0) {
      const lost = this.receipts.take(command.done - reply.lost, command.done);
      for (const receipt of lost) this.outbox.repeat(receipt);
      this.outbox.placeAgain();
    }
    if (this.remote) this.receipts.keep(command, mirrors);
    this.since = reply.since;
    this.pods = reply.pods;
    for (let i = 0; i < mirrors.length; i++) {
      mirrors[i]!.sent -= command.changes[i]!.add;
      mirrors[i]!.see(reply.levels[i]!, reply.now, now);
    }
    for (let i = 0; i < questions.length; i++) {
      questions[i]!.onAnswer(reply.verdicts[i], reply.now, now);
    }
    onEnd?.(true);
    if (this.up && this.outbox.isUrgent) this.flush(now);
  }

  /** Gives up on every command in flight. No ask is repeated: its call is decided here. */
  private fail(error: Error): void {
    const unanswered: Question[] = [];
    const ends: (OnEnd | undefined)[] = [];
    for (const sent of this.unconfirmed) {
      unanswered.push(...sent.questions);
      ends.push(sent.onEnd);
      sent.timer?.cancel();
      sent.timer = sent.onEnd = undefined;
      sent.questions = [];
      sent.command = { ...sent.command, asks: undefined };
    }
    unanswered.push(...this.gathered.splice(0));
    this.error = error;
    if (this.up) {
      this.up = false;
      this.events.down(error);
      this.probeLater();
    }
    for (const question of unanswered) question.onAnswer(undefined, 0, this.clock.now());
    for (const onEnd of ends) onEnd?.(false);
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
