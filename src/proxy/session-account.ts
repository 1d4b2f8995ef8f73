import type { Reading } from '../apis/types';
import type { Admission, Refusal, Sequel } from '../limiter/types';
import type { Account } from './account';
import { Bill } from './bill';
import type { Order } from './order';

/** Charges a WebSocket's replies one by one, and says when a limit ends the session. */
export class SessionAccount {
  /** The one that was named last. */
  private model: string;
  /** Replies may overtake each other, so with several models only a reply tells whose it is. */
  private hasSeveralModels = false;

  constructor(
    private readonly order: Order,
    private readonly account: Account,
  ) {
    this.model = order.facts.model;
  }

  /** For each of the caller's messages, where they name the model. */
  async admit(model: string): Promise<Admission | undefined> {
    if (this.account.isProvisional) return this.account.admitAs((this.model = model));
    if (model === '') return undefined;
    this.hasSeveralModels ||= model !== this.model;
    this.model = model;
    return this.order.services.currentLimiter().judge(this.sequelOf(model).sequel);
  }

  charge(reading: Reading): Promise<Refusal | undefined> {
    const limiter = this.order.services.currentLimiter();
    const { sequel, bill } = this.sequelOf((this.hasSeveralModels && reading.model) || this.model);
    limiter.charge(sequel, bill.reckon(reading, false));
    return limiter.judge(sequel);
  }

  private sequelOf(model: string): { sequel: Sequel; bill: Bill } {
    const { services, tier, call } = this.order;
    const facts = { ...this.account.facts!, model };
    const bill = new Bill(this.order, facts.provider, model);
    const limits = services.currentMatcher().match(facts, Date.now());
    return {
      bill,
      sequel: { facts, limits, priority: tier.priority, free: bill.free, caller: call },
    };
  }
}
