import { quote } from './fault';
import { compileGlobs, hasWildcard } from './glob';
import { modelSpellings } from './model-names';
import { BUILT_IN_PROVIDERS } from './providers';
import { exclusion, isRoutable, ONLY_TEXT_IS_ROUTED, type Router } from './routes';
import type { Attribute, Limit, Match, Policy, Route, RouteTarget } from './types';
import { ENDPOINTS } from './vocabulary';
import type { Path } from './tree';

/** Why a route can never work, and where in the route. */
export interface Flaw {
  readonly path: Path;
  readonly cause: string;
}

const matching = (globs: readonly string[], names: readonly string[]): string[] => {
  const matches = compileGlobs(globs);
  return names.filter((name) => matches(name.toLowerCase()));
};

/** The APIs that the route's callers speak, as far as its match tells. */
function callerEndpoints(route: Route, callers: readonly string[]): readonly string[] {
  if (route.match.endpoint) return matching(route.match.endpoint, ENDPOINTS);
  return [...new Set(callers.flatMap((name) => BUILT_IN_PROVIDERS.get(name)?.native ?? ENDPOINTS))];
}

function targetFlaw(route: Route, target: RouteTarget, policy: Policy): string | undefined {
  const callers = matching(route.match.provider ?? ['*'], Object.keys(policy.providers));
  if (callers.includes(target.provider)) return undefined;
  const provider = policy.providers[target.provider]!;
  const builtIn = BUILT_IN_PROVIDERS.get(provider.name);
  const endpoints = callerEndpoints(route, callers);
  if (builtIn && endpoints.every((endpoint) => builtIn.lacks.includes(endpoint))) {
    return `${provider.name} does not speak the caller's API (${endpoints.join(', ')}), and nothing is translated`;
  }
  if (provider.keys.length > 0) return undefined;
  return `${provider.name} has no \`keys\`, and a caller's own key is never sent to another provider`;
}

/** The models that a target may stand for; none where that depends on the call. */
function modelsOf(route: Route, target: RouteTarget): readonly string[] {
  if (target.model) return [target.model];
  const asked = route.match.model ?? [];
  return asked.some(hasWildcard) ? [] : asked;
}

/** Why the route's filters leave a target out of every call, if they do. */
export function lastingExclusion(
  route: Route,
  target: RouteTarget,
  router: Router,
): string | undefined {
  const causes = modelsOf(route, target).map((model) =>
    exclusion(route, router.rate(target.provider, model)),
  );
  return causes.includes(undefined) ? undefined : causes[0];
}

export const targetName = ({ provider, model }: Omit<RouteTarget, 'weight'>): string =>
  model ? `${provider}/${model}` : provider;

/** Whether every call that `later` matches is taken by `earlier`. */
function shadows(earlier: Route, later: Route): boolean {
  if ((earlier.inputTokensBelow ?? Infinity) < (later.inputTokensBelow ?? Infinity)) return false;
  if (earlier.tools !== undefined && earlier.tools !== later.tools) return false;
  return coversMatch(earlier.match, later.match);
}

/** Every route is held against every earlier route and every `deny`, so each list is compiled once. */
const coverTests = new WeakMap<readonly string[], (glob: string) => boolean>();

function coverTest(wide: readonly string[]): (glob: string) => boolean {
  if (!coverTests.has(wide)) {
    // Read as text, a glob is matched by a wider one, unless a `?` stands in for its `*`.
    const matches = compileGlobs(wide.filter((glob) => !glob.includes('?')));
    const written = new Set(wide);
    coverTests.set(wide, (glob) => written.has(glob) || matches(glob));
  }
  return coverTests.get(wide)!;
}

/** Whether `outer` matches every call that `inner` does. */
const coversMatch = (outer: Match, inner: Match): boolean =>
  (Object.keys(outer) as Attribute[]).every((attribute) => {
    const wide = outer[attribute];
    return !wide || (inner[attribute] ?? ['*']).every(coverTest(wide));
  });

const alwaysDenies = (limit: Limit): boolean =>
  limit.allowance.deny &&
  limit.mode === 'enforce' &&
  limit.overrides.length === 0 &&
  !(limit.except ?? limit.until ?? limit.namespace);

/**
 * A limit that refuses every call at this target. One that names the route's own calls too does not
 * count: it is meant to stop them, and no route may stand in the way of such an edit.
 */
function lastingDenial(route: Route, target: RouteTarget, policy: Policy): Limit | undefined {
  const models = target.model
    ? modelSpellings(target.model).map((name) => [name])
    : [route.match.model];
  const calls = models.map((model) => ({ ...route.match, provider: [target.provider], model }));
  return policy.limits.find(
    (limit) =>
      alwaysDenies(limit) &&
      calls.some((call) => coversMatch(limit.match, call)) &&
      !coversMatch(limit.match, route.match),
  );
}

/** Expects every provider that the route names to be defined. */
export function routeFlaws(route: Route, policy: Policy, router: Router): Flaw[] {
  const flaws: Flaw[] = [];
  const add = (path: Path, why: string): void => {
    flaws.push({ path, cause: `the route ${quote(route.name)} can never work: ${why}` });
  };

  const earlier = policy.routes
    .slice(0, policy.routes.indexOf(route))
    .find((each) => shadows(each, route));
  if (earlier) add(['match'], `the earlier route ${quote(earlier.name)} takes all of its calls`);

  const endpoints = matching(route.match.endpoint ?? ['*'], ENDPOINTS);
  if (!endpoints.some(isRoutable)) {
    add(['match', 'endpoint'], ONLY_TEXT_IS_ROUTED);
  }

  route.to.forEach((target, position) => {
    const why = targetFlaw(route, target, policy);
    if (why) add(['to', position], why);
    if (route.order !== 'value') return;
    const unrated = modelsOf(route, target).find(
      (model) => router.rate(target.provider, model).quality === undefined,
    );
    if (unrated === undefined) return;
    add(
      ['to', position],
      `\`order: value\` needs a quality for ${quote(unrated)} under \`models\``,
    );
  });

  const exclusions = route.to.map((target) => {
    const denial = lastingDenial(route, target, policy);
    return denial
      ? `the limit ${quote(denial.name)} denies it`
      : lastingExclusion(route, target, router);
  });
  if (!exclusions.includes(undefined)) {
    const each = route.to.map((target, i) => `${targetName(target)}: ${exclusions[i]}`);
    add(['to'], `every target is left out (${each.join('; ')})`);
  }
  return flaws;
}
