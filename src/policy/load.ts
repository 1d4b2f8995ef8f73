import { assemble } from './assemble';
import { MOST } from './bounds';
import { Claims } from './claims';
import { PolicyChecker, referenceChecker } from './cross-check';
import { type Fault, formatFault } from './fault';
import { checkFragment, type Fragment } from './fragment';
import { heldPolicies, isManifest } from './manifests';
import type { PolicyPart } from './merge';
import type { Policy } from './types';
import {
  type Origin,
  type PieceTally,
  readYaml,
  type YamlDocument,
  type YamlText,
} from './yaml-tree';

export { type Merged, mergeParts, type PolicyPart } from './merge';

export interface PolicyText {
  readonly name: string;
  readonly text: string;
}

export interface ConfigMapText {
  readonly name: string;
  readonly namespace: string;
  readonly data: Readonly<Record<string, string>>;
  /** Whether it is the platform's, and so may hold more than limits. */
  readonly platform: boolean;
}

type Faulty<Success> = { readonly faults: readonly Fault[] } & { [Key in keyof Success]?: never };
type Checked<Success> = (Success & { readonly faults?: undefined }) | Faulty<Success>;

const originIn =
  (file: string): Origin =>
  (line, column) => ({ file, line, column });

/** Junk can make the YAML parser and the schema build an error for each byte, and stacks are most of their cost. */
function withoutStacks<T>(work: () => T): T {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return work();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Gathers the documents of texts, and the faults that each has on its own. */
class Reading {
  readonly fragments: Fragment[] = [];
  readonly faults: Fault[] = [];
  readonly notes: string[] = [];
  /** False once some text could not be read, so that what it defines is unknown. */
  isComplete = true;
  private readonly configMaps = new Map<string, PieceTally & { bytes: number; keys: number }>();
  private readonly aliases = { size: 0 };

  /** One key of the ConfigMap `id`, which is a team's if it has a `namespace`. */
  addKey(id: string, key: string, text: string, origin: Origin, namespace?: string): void {
    const most = namespace ? MOST.piecesOfOneTeam : MOST.pieces;
    const size = this.configMaps.get(id) ?? { count: 0, most, bytes: 0, keys: 0 };
    this.configMaps.set(id, size);
    if (size.count > most || size.keys > MOST.configMapKeys) return;
    const refuse = (cause: string): void => this.addFaults([{ ...origin(1, 1), cause }], false);
    size.bytes += Buffer.byteLength(text);
    if (++size.keys > MOST.configMapKeys) {
      refuse(`a ConfigMap may have ${MOST.configMapKeys} keys at most`);
    } else if (namespace && size.bytes > MOST.teamConfigMapBytes) {
      refuse(`a team's ConfigMap may hold ${MOST.teamConfigMapBytes / 1024} KiB at most`);
    } else this.check(this.read(text, origin, size).documents, `${id}/${key}`, namespace);
  }

  addFile({ name, text }: PolicyText, platformNamespace: string): void {
    const { documents, faults } = this.read(text, originIn(name), { count: 0, most: MOST.pieces });
    const plain = documents.filter(({ tree }) => !isManifest(tree));
    this.check(plain, name);

    const found = heldPolicies(documents.filter(({ tree }) => isManifest(tree)));
    this.addFaults(found.faults, found.faults.length === 0);
    this.notes.push(...found.notes);
    for (const { namespace = platformNamespace, ...held } of found.held) {
      const team = namespace === platformNamespace ? undefined : namespace;
      this.addKey(`${namespace}/${held.name}`, held.key, held.text, held.origin, team);
    }
    if (plain.length + found.held.length + found.faults.length + faults.length === 0) {
      const cause = 'none of these manifests is a ConfigMap that holds a policy';
      this.faults.push({ file: name, line: 1, column: 1, cause });
    }
  }

  /** Stops once these documents have more faults than are shown. */
  private check(documents: readonly YamlDocument[], source: string, namespace?: string): void {
    const enough = this.faults.length + MOST.faults;
    for (const document of documents) {
      if (this.faults.length > enough) return this.addFaults([], false);
      const fragment = withoutStacks(() => checkFragment(document, source, namespace));
      this.fragments.push(fragment);
      this.addFaults(fragment.faults, true);
    }
  }

  private read(text: string, origin: Origin, pieces: PieceTally): YamlText {
    const read = withoutStacks(() => readYaml(text, origin, this.aliases, pieces));
    this.addFaults(read.faults, read.isComplete);
    return read;
  }

  private addFaults(faults: readonly Fault[], isComplete: boolean): void {
    this.isComplete &&= isComplete;
    for (const fault of faults) this.faults.push(fault);
  }
}

/** File by file and from top to bottom, each fault once. */
function inReadingOrder(faults: readonly Fault[]): Fault[] {
  const distinct = [...new Map(faults.map((fault) => [formatFault(fault), fault])).values()];
  return [...new Set(distinct.map((fault) => fault.file))].flatMap((file) => {
    const sorted = distinct
      .filter((fault) => fault.file === file)
      .sort((a, b) => a.line - b.line || a.column - b.column);
    const cut = sorted[MOST.faults];
    if (!cut) return sorted;
    return [...sorted.slice(0, MOST.faults), { ...cut, cause: 'more faults follow from here' }];
  });
}

/**
 * Checks and merges files, each a policy or manifests that hold some. With no file it gives the
 * defaults. `notes` says what a cluster would do otherwise than these files suggest.
 */
export function loadPolicy(
  files: readonly PolicyText[],
  platformNamespace = 'tokenweir',
): Checked<{ readonly policy: Policy; readonly notes: readonly string[] }> {
  const reading = new Reading();
  for (const file of files) reading.addFile(file, platformNamespace);
  const { fragments, notes } = reading;

  const policy = assemble(fragments);
  const faults = [reading.faults, new Claims().add(fragments)];
  if (reading.isComplete) faults.push(fragments.flatMap(referenceChecker(fragments)));
  if (reading.faults.length === 0) {
    const checker = new PolicyChecker(policy);
    for (const each of fragments) faults.push(checker.fatalFaults(each), checker.otherFaults(each));
  }
  const all = inReadingOrder(faults.flat());
  return all.length > 0 ? { faults: all } : { policy, notes };
}

/** Checks one ConfigMap as far as it can be on its own; `mergeParts` does the rest. */
export function checkConfigMap(configMap: ConfigMapText): Checked<{ readonly part: PolicyPart }> {
  const { name, namespace, data, platform } = configMap;
  const id = `${namespace}/${name}`;
  const keys = Object.keys(data).sort();
  if (keys.length === 0) {
    const cause = `the ConfigMap "${name}" has no \`data\``;
    return { faults: [{ file: id, line: 1, column: 1, cause }] };
  }
  const reading = new Reading();
  for (const key of keys) {
    reading.addKey(id, key, data[key]!, originIn(`${id}/${key}`), platform ? undefined : namespace);
  }
  const { fragments } = reading;
  const faults = inReadingOrder([...reading.faults, ...new Claims().add(fragments)]);
  return faults.length > 0 ? { faults } : { part: { id, fragments } };
}
