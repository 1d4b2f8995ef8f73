import type { Reading } from '../apis/types';
import type { Limiter } from '../limiter/limiter';
import type { Admission, Refusal, Sequel } from '../limiter/types';
import { plainName } from '../policy/model-names';
import type { Account } from './account';
import { Bill } from './bill';
import type { Order } from './order';

const MAX_MODELS = 100;

/** Charges a WebSocket's replies one by one, and says when a limit ends the session. */
export class SessionAccount {
  /** The one that was named last. */
  private model: string;
  /** Replies may overtake each other. These are the models asked for, by the name that a reply has too. */
  private readonly asked = new Map<string, string>();

  constructor(
    private readonly order: Order,
    private readonly account: Account,
  ) {
    this.model = order.facts.model;
  }

  /** For each of the caller's messages, where they name the model. */
  async admit(model: string): Promise<Admission | undefined> {
    if (model !== '') this.model = model;
    if (this.asked.size < MAX_MODELS) this.asked.set(plainName(model), model);
    if (this.account.isProvisional) return this.account.admitAs(model);
    if (model === '') return undefined;
    const { limiter, sequel } = this.sequelFor(model);
    return limiter.judge(sequel);
  }

  charge(reading: Reading): Promise<Refusal | undefined> {
    const named = reading.model && this.asked.get(plainName(reading.model));
    const { limiter, sequel, bill } = this.sequelFor(named || this.model);
    limiter.charge(sequel, bill.reckon(reading, false));
    return limiter.judge(sequel);
  }

  /** By the policy and the store of this moment. */
  private sequelFor(model: string): { limiter: Limiter; sequel: Sequel; bill: Bill } {
    const order = { ...this.order, ...this.order.services.current() };
    const { rules, services, tier, call } = order;
    const facts = { ...this.account.facts!, model };
    const bill = new Bill(order, facts.provider, model);
    const limits = rules.matcher.match(facts, Date.now());
    const sequel = { facts, limits, priority: tier.priority, free: bill.free, caller: call };
    return { limiter: services.limiter, sequel, bill };
  }
}
