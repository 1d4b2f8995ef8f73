/** How large a policy may be. docs/policy.md lists these. */
export const MOST = {
  fileBytes: 2 * 1024 * 1024,
  nesting: 64,
  /** Characters of one file once its aliases are written out. */
  expandedSize: 8 * 1024 * 1024,
  limits: 10_000,
  limitsOfOneTeam: 1000,
  overrides: 10_000,
  routes: 1000,
  targets: 32,
  providers: 200,
  keys: 100,
  models: 5000,
  tiers: 32,
  globs: 10_000,
  globLength: 256,
  /** Faults shown for one file. */
  faults: 100,
} as const;
