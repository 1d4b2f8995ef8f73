import { LRUCache } from 'lru-cache';
import { Lane } from './lane';
import { Mirror } from './mirror';
import type { Rule } from './rule';

const MAX_MIRRORS = 4000;

/** The buckets that this pod used last. The store has the truth, so any can be forgotten. */
export class Mirrors {
  private readonly byKey = new LRUCache<string, Mirror>({ max: MAX_MIRRORS });

  /** Most recently used first. */
  all(): Iterable<Mirror> {
    return this.byKey.values();
  }

  of(rule: Rule, name: string, now: number): Mirror {
    const key = rule.keyAt(name, now);
    let mirror = this.byKey.get(key);
    if (mirror) mirror.rule = rule;
    else this.byKey.set(key, (mirror = new Mirror(key, name, rule)));
    return mirror;
  }

  lane(rule: Rule, name: string, priority: number, now: number): Lane {
    const mirror = this.of(rule, name, now);
    for (const lane of mirror.lanes) {
      if (lane.rule === rule && lane.priority === priority) return lane;
    }
    const lane = new Lane(mirror, rule, priority, now);
    const others = mirror.lanes.filter((other) => !other.isIdle(now));
    mirror.lanes =
      others.length === 0 ? [lane] : others.concat(lane).sort((a, b) => b.priority - a.priority);
    return lane;
  }
}
