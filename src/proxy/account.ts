import type { Reading } from '../apis/types';
import { denial, isEnforcedDeny } from '../limiter/refusals';
import type { Admission, Refusal, Ticket } from '../limiter/types';
import type { AppliedLimit, CallFacts } from '../policy/types';
import { Bill, NOT_SERVED } from './bill';
import type { Rejection } from '../telemetry/events';
import { limitsForAnyModel } from './any-model';
import type { Order } from './order';
import type { Target } from './targets';

/** A call's standing with its limits. However many attempts it takes, it holds one ticket at most. */
export class Account {
  ticket: Ticket | undefined = undefined;
  /** The call has yet to name its model, which `admitAs` is then given. */
  awaitsModel: boolean;
  private bill?: Bill;
  private target?: Target;
  private facts?: CallFacts;
  private closed = false;

  constructor(private readonly order: Order) {
    const { operation, payload } = order;
    this.awaitsModel = operation.modelInMessages ?? (payload.isFollowed && !payload.request);
  }

  /** Whether the call still has to be admitted for this target and key. */
  needsTicket(target: Target, keyHash: string): boolean {
    if (this.order.operation.handling === 'free') return false;
    return !this.ticket || target !== this.target || keyHash !== this.facts!.key;
  }

  /** Asks for a ticket. An earlier attempt's is given back only then, so the call always counts once. */
  async admit(target: Target, keyHash: string): Promise<Admission> {
    const { call, services, payload, tier, maxWaitMs } = this.order;
    const { record } = call;
    const { name: provider, learnQuota } = target.upstream.provider;

    const facts = { ...this.order.facts, provider, model: target.model, key: keyHash };
    const bill = new Bill(this.order, provider, target.model);
    const match = (): readonly AppliedLimit[] => (record.limits = this.limitsFor(facts));
    if (record.limits) (record.earlierLimits ??= []).push(...record.limits);
    const admission = await services.limiter.admit({
      facts,
      limits: match(),
      rematch: match,
      priority: tier.priority,
      maxWaitMs: Math.max(0, maxWaitMs - record.waitedMs),
      bytes: payload.size,
      estimate: bill.estimate,
      worstCase: bill.worstCase,
      free: bill.free,
      learnQuota,
      caller: call,
      replaces: this.ticket,
    });
    if (admission.outcome === 'left') return admission;

    record.waitedMs += admission.waitedMs;
    if (admission.outcome === 'refused') {
      this.noteRejection(admission, 'enforce');
    } else if (call.left || this.closed) {
      admission.cancel();
      return { outcome: 'left' };
    } else {
      this.ticket?.cancel();
      this.ticket = admission;
      this.bill = bill;
      this.target = target;
      this.facts = facts;
      for (const observed of admission.observed) this.noteRejection(observed, 'observe');
    }
    return admission;
  }

  /** Puts a call that was admitted before its model was known under that model's limits. */
  admitAs(model: string): Promise<Admission> {
    this.awaitsModel = false;
    this.order.call.record.model = model;
    return this.admit({ upstream: this.target!.upstream, model }, this.facts!.key);
  }

  /** A session that turns to another model stays under the first one's limits, unless it is denied. */
  turnTo(model: string): Refusal | undefined {
    this.bill!.hasOtherModels ||= model !== this.target!.model;
    return denial({ limits: this.limitsFor({ ...this.facts!, model }) });
  }

  noteRejection(
    { limit = '', reason }: Pick<Refusal, 'limit' | 'reason'>,
    mode: Rejection['mode'],
  ): void {
    (this.order.call.record.rejections ??= []).push({ limit, reason, mode });
  }

  /** A provider may itself fall back to models that the call lists, so none of them may be denied. */
  private limitsFor(facts: CallFacts): readonly AppliedLimit[] {
    const { services, payload } = this.order;
    const matcher = services.currentMatcher();
    const now = Date.now();
    if (this.awaitsModel) return limitsForAnyModel(matcher, facts, now);
    const limits = matcher.match(facts, now);
    const denying = payload.request?.fallbackModels
      ?.flatMap((model) => matcher.match({ ...facts, model }, now))
      .find(isEnforcedDeny);
    return denying ? [denying] : limits;
  }

  /** Whether another key has a bucket of its own for what refused the call. */
  isAboutKey({ limit: name }: Refusal): boolean {
    if (name === undefined) return true;
    const { limits = [] } = this.order.call.record;
    return limits.some(({ limit }) => limit.name === name && limit.per.includes('key'));
  }

  /** Charges the call for a reply, or for what the provider may bill without one. */
  charge(reading: Reading, callerLeft: boolean): void {
    this.ticket?.settle(this.bill!.reckon(reading, callerLeft));
    this.ticket = undefined;
  }

  /** Charges a session for one more reply. A refusal says that it must end. */
  chargeReply(reading: Reading): Refusal | undefined {
    return this.ticket?.update(this.bill!.reckonReply(reading));
  }

  /** If it was not charged, it stays one request and gets its tokens and cost back. */
  close(): void {
    this.closed = true;
    this.ticket?.settle(NOT_SERVED);
    this.ticket = undefined;
  }
}
