import type { Reading } from '../apis/types';
import { isEnforcedDeny } from '../limiter/refusals';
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
  private bill?: Bill;
  private target?: Target;
  private keyHash?: string;
  private closed = false;

  constructor(private readonly order: Order) {}

  /** Whether the call still has to be admitted for this target and key. */
  needsTicket(target: Target, keyHash: string): boolean {
    if (this.order.operation.handling === 'free') return false;
    return !this.ticket || target !== this.target || keyHash !== this.keyHash;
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
      this.keyHash = keyHash;
      for (const observed of admission.observed) this.noteRejection(observed, 'observe');
    }
    return admission;
  }

  /** Puts a call that was admitted before its model was known under that model's limits. */
  admitAs(model: string): Promise<Admission> {
    this.order.call.record.model = model;
    return this.admit({ upstream: this.target!.upstream, model }, this.keyHash!);
  }

  private noteRejection(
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
    if (payload.awaitsModel) return limitsForAnyModel(matcher, facts, now);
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

  /** Charges a session for what it has reported so far. A refusal says that it must end. */
  chargeSoFar(reading: Reading): Refusal | undefined {
    const refusal = this.ticket?.update(this.bill!.reckon(reading, false));
    if (refusal) this.noteRejection(refusal, 'enforce');
    return refusal;
  }

  /** If it was not charged, it stays one request and gets its tokens and cost back. */
  close(): void {
    this.closed = true;
    this.ticket?.settle(NOT_SERVED);
    this.ticket = undefined;
  }
}
