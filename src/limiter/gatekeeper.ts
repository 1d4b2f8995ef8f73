import { EPSILON, MEMORY_MS } from '../store/constants';
import type { Reply } from '../store/types';
import type { Accounts } from './accounts';
import { answersIn, askFor, giveBack, keepHold } from './asking';
import { Call, isBinding, isCharged, stepFor, type Step } from './call';
import { Pass, type Parts } from './pass';
import { GRACE_MS, Queue } from './queue';
import { Quotas } from './quotas';
import { denial, refusal } from './refusals';
import { rulesOf, type Rule } from './rule';
import type { Answer } from './shares';
import type { Admission, Demand, RefusalReason } from './types';

/** A call that would wait this long may well outlast an outage. */
const PATIENT_MS = 10_000;

const LEFT: Admission = { outcome: 'left' };

const isFunded = ({ lane, need }: Step): boolean => lane.lease.left >= lane.rule.least(need);
const canLease = ({ lane, inherited }: Step): boolean =>
  !inherited && lane.rule.kind === 'rate' && lane.lease.hot;

/** Takes each call from its arrival to its admission or refusal. */
export class Gatekeeper implements Parts {
  readonly queue: Queue;
  readonly quotas: Quotas;
  private calls = 0;

  constructor(
    readonly accounts: Accounts,
    private readonly remote: boolean,
    queueSize: number,
  ) {
    this.quotas = new Quotas(accounts);
    this.queue = new Queue(accounts.clock, this, queueSize);
  }

  admit(demand: Demand): Admission | Promise<Admission> {
    const denied = denial(demand);
    if (denied) return denied;
    const now = this.accounts.clock.now();
    const call = new Call(demand, ++this.calls, now);
    this.plan(call, now);
    if (this.remote) for (const { lane, need } of call.steps) lane.lease.count(need, now);
    this.attempt(call, now);
    return call.result ?? new Promise((resolve) => (call.resolve = resolve));
  }

  /** Decides here where the pod knows enough, and otherwise asks. */
  attempt(call: Call, now = this.accounts.clock.now()): void {
    if (call.demand.caller.left) return this.finish(call, LEFT);
    if (now >= call.staleAt) this.plan(call, now);

    let blocker: Step | undefined;
    for (const step of call.steps) {
      const { line, rule } = step.lane;
      step.excused = undefined;
      if (!this.isHeldBack(call, step, now)) continue;
      if (isBinding(step)) blocker = later(blocker, step);
      else if (rule.kind === 'rate') step.excused = line.reason;
    }
    if (blocker) return this.block(call, blocker, now);

    const steps = call.steps.filter((step) => !step.excused);
    if (steps.every(isFunded)) {
      for (const { lane, need } of steps) lane.lease.left -= need;
      return this.pass(call, 0, now);
    }
    for (const step of steps) {
      const { lease } = step.lane;
      if (!lease.followers) continue;
      // One lease at a time, or calls that come together would each take one and strand the burst.
      lease.followers.push({ call, step });
      lease.waiting += step.need;
      call.asking = true;
      return;
    }
    for (const { lane } of steps) this.accounts.recall(lane.mirror);
    if (this.accounts.link.up) this.askStore(call, steps, now);
    else this.askShares(call, steps, now);
  }

  /** Puts the calls that wait under the limits that match them now, in their order of arrival. */
  reconsider(): void {
    const calls = this.queue.waiting().sort((a, b) => a.order - b.order);
    for (const call of calls) {
      call.demand = { ...call.demand, limits: call.demand.rematch?.() ?? call.demand.limits };
      call.staleAt = 0;
    }
    const free = calls.filter((call) => !call.asking);
    for (const call of free) this.queue.stepOut(call);
    for (const call of free) {
      const denied = denial(call.demand);
      if (denied) this.finish(call, denied);
      else this.attempt(call);
    }
  }

  expire(call: Call): void {
    const now = this.accounts.clock.now();
    if (call.demand.caller.left) this.finish(call, LEFT);
    else if (call.place) this.turnAway(call, call.place, call.place.lane.line.reason, now);
  }

  private plan(call: Call, now: number): void {
    const { demand } = call;
    const steps: Step[] = [];
    call.staleAt = Infinity;
    const add = (rule: Rule, name: string): void => {
      const lane = this.accounts.mirrors.lane(rule, name, demand.priority, now);
      const earlier = demand.replaces instanceof Pass ? demand.replaces.took(lane) : undefined;
      steps.push(stepFor(lane, demand, earlier));
      call.staleAt = Math.min(call.staleAt, lane.mirror.ends);
    };
    for (const { limit, allowance, bucket } of demand.limits) {
      for (const rule of rulesOf(limit, allowance)) {
        if (!demand.free || rule.unit !== 'cost') add(rule, bucket);
      }
    }
    const quota = demand.learnQuota && this.quotas.find(demand.facts, now);
    if (quota) for (const { rule } of quota.windows.values()) add(rule, quota.name);
    call.steps = steps;
  }

  /** Behind an older call, or under a refusal that stands. A lane with few calls always asks. */
  private isHeldBack(call: Call, step: Step, now: number): boolean {
    const { line, lease } = step.lane;
    const head = line.calls[0];
    if (step.inherited || isFunded(step)) return false;
    if (head && head.order < call.order) return true;
    return (head !== undefined || lease.hot) && line.isClosed(now);
  }

  private askStore(call: Call, steps: readonly Step[], sentAt: number): void {
    const { accounts } = this;
    const leasing = steps.every(canLease);
    const ask = askFor(accounts, call, steps, leasing, sentAt);
    if (leasing) for (const { lane } of steps) lane.lease.followers = [];
    if (ask.id) accounts.outbox.expect(ask.id);
    call.asking = true;
    const onLate = (reply: Reply): void => giveBack(accounts, reply, steps);
    accounts.link.send({ ask, onLate }, sentAt, (reply) => {
      const now = this.remote ? accounts.clock.now() : sentAt;
      call.asking = false;
      const followers = leasing ? steps.flatMap(({ lane }) => lane.lease.followers ?? []) : [];
      if (leasing) for (const { lane } of steps) lane.lease.followers = undefined;
      if (!reply) {
        // Nobody knows whether the store took the hold.
        accounts.outbox.release(ask.id);
        this.attempt(call, now);
      } else {
        const blocker = this.hear(steps, answersIn(accounts, reply, steps, now), now);
        if (blocker) {
          accounts.outbox.forget(ask.id);
          this.block(call, blocker, now);
        } else {
          keepHold(accounts, ask, steps);
          this.pass(call, ask.id, now);
        }
      }
      for (const follower of followers) {
        follower.step.lane.lease.waiting -= follower.step.need;
        follower.call.asking = false;
        this.attempt(follower.call, now);
      }
    });
  }

  private askShares(call: Call, steps: readonly Step[], now: number): void {
    const blocker = this.hear(steps, this.accounts.shares.decide(steps, now), now);
    if (blocker) return this.block(call, blocker, now);
    const ask = askFor(this.accounts, call, steps, false, now);
    keepHold(this.accounts, ask, steps);
    this.pass(call, ask.id, now);
  }

  /** Closes the lines that have no room, and finds the step that keeps the call longest. */
  private hear(steps: readonly Step[], answers: readonly Answer[], now: number): Step | undefined {
    let blocker: Step | undefined;
    for (let i = 0; i < steps.length; i++) {
      const step = steps[i]!;
      const { lane } = step;
      const { reason, room, rate } = answers[i]!;
      const short = lane.rule.least(step.need) - room;
      lane.hear(room, rate, now);
      // A lease that emptied the bucket is as good as a refusal, once it is spent.
      if (reason || (short > EPSILON && canLease(step))) {
        this.close(step, reason ?? lane.reason(), short, now);
      } else lane.line.open();
      if (reason && isBinding(step)) blocker = later(blocker, step);
      else step.excused = reason;
    }
    return blocker;
  }

  private close({ lane }: Step, reason: RefusalReason, short: number, now: number): void {
    const { line, mirror, rate, rule } = lane;
    // Under 15 asks a second, and out of step with other pods. A free slot idles until the next.
    const jitterMs = (rate === 0 ? 60 : 85) + 25 * this.accounts.clock.random();
    if (reason === 'budget') return line.close(reason, mirror.lifeMs(now), 0, now);
    if (rate === 0) return line.close(reason, 0, jitterMs, now);
    // Pausing until the bucket is more than half full would waste some of the rate.
    const waitMs = short / rate;
    const spareMs = (rule.size - 1) / rate / 2;
    const pauses = this.remote && this.accounts.link.up;
    line.close(reason, waitMs, pauses ? Math.min(jitterMs, waitMs + spareMs) : 1, now);
  }

  private block(call: Call, step: Step, now: number): void {
    const { queue } = this;
    const { reason } = step.lane.line;
    if (call.demand.caller.left) return this.finish(call, LEFT);
    const deadline = call.deadline + (call.place ? GRACE_MS : 0);
    // A share says little of when a turn will come: the store may be back in a moment.
    const knowsTurn = this.accounts.link.up || step.lane.rule.kind !== 'rate';
    const turnAt =
      knowsTurn || call.demand.maxWaitMs < PATIENT_MS ? queue.turnAt(call, step, now) : now;
    if (now >= deadline || turnAt > deadline || reason === 'redis_down') {
      return this.turnAway(call, step, reason, now);
    }
    queue.join(call, step);
    for (let surplus; (surplus = queue.surplus());) {
      this.turnAway(surplus, surplus.place!, 'queue_full', now);
    }
  }

  private turnAway(call: Call, step: Step, reason: RefusalReason, now: number): void {
    const { lane } = step;
    if (!lane.rule.limit && now - lane.mirror.rejectedAt > MEMORY_MS) {
      // A guess at a quota refuses nothing until the provider has confirmed it with a 429.
      step.waived = true;
      this.queue.stepOut(call);
      return this.attempt(call, now);
    }
    this.accounts.tally(lane, true);
    this.finish(call, refusal(call, step, reason, this.queue.turnAt(call, step, now), now));
  }

  private pass(call: Call, holdId: number, now: number): void {
    const { accounts } = this;
    for (const step of call.steps) {
      const { lane, need } = step;
      const { rule, mirror } = lane;
      accounts.tally(lane, step.excused !== undefined);
      if (!isCharged(step)) continue;
      if (rule.kind !== 'rate') mirror.held += need;
      if (accounts.link.up) mirror.count(rule.measure(call.demand.estimate), now);
    }
    const ticket = new Pass(this, call, holdId, now);
    const { left } = call.demand.caller;
    this.finish(call, left ? LEFT : ticket);
    if (left) ticket.cancel();
  }

  private finish(call: Call, result: Admission): void {
    call.result = result;
    call.resolve?.(result);
    if (call.stopWaiting) this.queue.leave(call);
  }
}

const later = (a: Step | undefined, b: Step): Step =>
  a && a.lane.line.retryAt >= b.lane.line.retryAt ? a : b;
