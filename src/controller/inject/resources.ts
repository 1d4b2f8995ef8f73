import type { V1ResourceRequirements } from '@kubernetes/client-node';

const MEBIBYTE = 2 ** 20;
/** Under this the sidecar would be killed at its first burst of calls. */
export const LEAST_MEMORY = '96Mi';
const HEAP_WITHOUT_LIMIT = 512;

const SUFFIXES = new Map([
  ...['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'].map(
    (unit, at) => [unit, 1000 ** (at - 3)] as const,
  ),
  ...['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'].map((unit, at) => [unit, 1024 ** (at + 1)] as const),
]);
/** A number, and then an exponent or a suffix. */
const QUANTITY = /^\+?(\d+(?:\.\d*)?|\.\d+)(?:[eE]([-+]?\d+)|([a-zA-Z]*))$/;

/** A Kubernetes quantity as a number, or NaN. */
export function quantity(text: string | number): number {
  const [, digits, exponent = 0, suffix = ''] = QUANTITY.exec(String(text)) ?? [];
  const amount = Number(`${digits}e${exponent}`) * (SUFFIXES.get(suffix) ?? NaN);
  return Number.isFinite(amount) ? amount : NaN;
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
