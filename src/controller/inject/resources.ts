import type { V1ResourceRequirements } from '@kubernetes/client-node';

const MEBIBYTE = 2 ** 20;
/** Under this the sidecar would be killed at its first burst of calls. */
export const LEAST_MEMORY = '96Mi';
const HEAP_WITHOUT_LIMIT = 512;

const SUFFIXES = new Map([
  ['', 1],
  ['m', 1e-3],
  ...['k', 'M', 'G', 'T'].map((unit, index) => [unit, 1000 ** (index + 1)] as const),
  ...['Ki', 'Mi', 'Gi', 'Ti'].map((unit, index) => [unit, 1024 ** (index + 1)] as const),
]);

/** A Kubernetes quantity as a number, or NaN. */
export function quantity(text: string | number): number {
  const [, amount, suffix] = /^(\d+(?:\.\d*)?(?:e\d+)?|\.\d+)([a-zA-Z]*)$/.exec(String(text)) ?? [];
  return Number(amount) * (SUFFIXES.get(suffix!) ?? NaN);
}

/** A pod's own figure is the request. It is also the limit for memory, and raises a lower CPU limit. */
export function sidecarResources(
  defaults: V1ResourceRequirements,
  { cpu, memory }: { cpu?: string; memory?: string },
): V1ResourceRequirements {
  const raisesCpu = cpu && defaults.limits?.cpu && quantity(defaults.limits.cpu) < quantity(cpu);
  return {
    requests: { ...defaults.requests, ...(cpu && { cpu }), ...(memory && { memory }) },
    limits: { ...defaults.limits, ...(raisesCpu && { cpu }), ...(memory && { memory }) },
  };
}

/** Half the memory limit: Node itself and buffered bodies live outside the heap. */
export function heapMegabytes({ limits }: V1ResourceRequirements): number {
  return Math.floor(quantity(limits?.memory ?? '') / MEBIBYTE / 2) || HEAP_WITHOUT_LIMIT;
}
