import type { V1Container, V1EnvVar } from '@kubernetes/client-node';

/** Keeps the kubelet from reading `$(NAME)` in a value as a reference. */
export const literal = (text: string): string => text.replaceAll('$', '$$$$');

/** The entry of `env` that decides a variable. */
export const declared = (container: V1Container, name: string): V1EnvVar | undefined =>
  container.env?.findLast((entry) => entry.name === name);

export function isSet(container: V1Container, name: string): boolean {
  const entry = declared(container, name);
  return Boolean(entry?.value || entry?.valueFrom);
}

export function addEnv(container: V1Container, ...entries: V1EnvVar[]): void {
  (container.env ??= []).push(...entries);
}

export function setEnv(container: V1Container, name: string, value: string): void {
  const entry = declared(container, name);
  if (!entry) return addEnv(container, { name, value });
  delete entry.valueFrom;
  entry.value = value;
}

/** Entries that give a variable whatever `envFrom` would give it, and otherwise do nothing. */
export function fromSources(container: V1Container, name: string): V1EnvVar[] {
  return (container.envFrom ?? []).flatMap(({ prefix = '', configMapRef, secretRef }) => {
    if (!name.startsWith(prefix) || name === prefix) return [];
    const ref = { name: (configMapRef ?? secretRef)?.name, key: name.slice(prefix.length) };
    const kind = configMapRef ? 'configMapKeyRef' : 'secretKeyRef';
    return [{ name, valueFrom: { [kind]: { ...ref, optional: true } } }];
  });
}

/** Entries that give another container this one's value of a variable, with all it refers to. */
export function copyOf(container: V1Container, name: string, seen = new Set<string>()): V1EnvVar[] {
  if (seen.has(name)) return [];
  seen.add(name);
  const entry = declared(container, name);
  if (!entry) return fromSources(container, name);
  const references = [...(entry.value ?? '').matchAll(/\$\(([^()]+)\)/g)];
  return [...references.flatMap(([, other]) => copyOf(container, other!, seen)), { ...entry }];
}

/** Whether a variable's own text has this among its parts. */
export const lists = (entry: V1EnvVar | undefined, glue: string, text: string): boolean =>
  (glue + (entry?.value ?? '') + glue).includes(glue + text + glue);

/** Adds to the end of a variable, wherever its value comes from. */
export function appendEnv(container: V1Container, name: string, glue: string, text: string): void {
  const entry = declared(container, name);
  if (lists(entry, glue, text)) return;
  if (entry && !entry.valueFrom) {
    entry.value = entry.value ? entry.value + glue + text : text;
    return;
  }
  const sources = entry ? [entry] : fromSources(container, name);
  if (sources.length === 0) return addEnv(container, { name, value: text });
  // A reference to an undefined variable would stay in the value as it is written.
  const env = (container.env ??= []);
  env.splice(entry ? env.indexOf(entry) : env.length, 1, { name, value: '' }, ...sources);
  addEnv(container, { name, value: `$(${name})${glue}${text}` });
}
