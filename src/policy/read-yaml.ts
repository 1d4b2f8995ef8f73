import { Composer, CST, isAlias, isMap, isScalar, Lexer, LineCounter } from 'yaml';
import { type ParsedNode, Parser, type YAMLError, type YAMLMap } from 'yaml';
import { MOST } from './bounds';
import { type Fault, type Place, quote } from './fault';
import {
  isMapping,
  type Mapping,
  type Origin,
  type Path,
  type Tree,
  type YamlDocument,
} from './tree';

/** How much the aliases of all the texts that are read together have repeated. */
export interface AliasTally {
  size: number;
}

/** The pieces of YAML read so far, in one file or in all the keys of a ConfigMap. */
export interface PieceTally {
  count: number;
  readonly most: number;
}

export interface YamlText {
  readonly documents: readonly YamlDocument[];
  readonly faults: readonly Fault[];
  /** False if a fault kept some document from being read. */
  readonly isComplete: boolean;
}

interface Offsets {
  readonly key: number;
  readonly value: number;
}

/** Ends the reading of a text, once its fault is reported. */
class GaveUp extends Error {}

const NULLS = new Set(['', '~', 'null', 'Null', 'NULL']);
const STAR_HINT = 'a glob that starts with * needs quotes, like "*-mini"';
/** What each value counts for, besides its text, when an alias repeats it. */
const NODE_SIZE = 8;

const notYaml = (message: string): string => `not valid YAML: ${message.slice(0, 200)}`;

/** Reads one text, with aliases and merge keys written out, and remembers where each value is. */
class TreeReader {
  readonly faults: Fault[] = [];
  /** How many of the faults cost a whole document. */
  losses = 0;
  private readonly lines = new LineCounter();
  private readonly offsets = new WeakMap<object, Map<PropertyKey, Offsets>>();
  private readonly anchors = new Map<string, { tree: Tree; size: number }>();
  private size = 0;

  constructor(
    private readonly text: string,
    private readonly origin: Origin,
    private readonly aliases: AliasTally,
    private readonly pieces: PieceTally,
  ) {}

  documents(): YamlDocument[] {
    const documents: YamlDocument[] = [];
    try {
      const composer = new Composer({ schema: 'core', resolveKnownTags: false, uniqueKeys: false });
      for (const parsed of composer.compose(this.tokens())) {
        // Errors after the first are mostly its echoes.
        const [error] = [...parsed.errors, ...parsed.warnings];
        if (error) this.report(error.pos[0], this.causeOf(error));
        const lossesBefore = this.losses;
        const tree = error ? null : this.read(parsed.contents);
        if (tree !== null && this.losses === lossesBefore) {
          documents.push(this.document(tree, parsed.contents!.range[0]));
        }
        this.anchors.clear();
        if (documents.length > MOST.documents) {
          this.giveUp(parsed.range[0], `more than ${MOST.documents} documents`);
        }
      }
    } catch (error) {
      if (!(error instanceof GaveUp)) throw error;
    }
    return documents;
  }

  private *tokens(): Generator<CST.Token> {
    const parser = new Parser(this.lines.addNewLine);
    this.lines.addNewLine(0);
    for (const lexeme of new Lexer().lex(this.text)) {
      if (lexeme !== CST.SCALAR && lexeme[0] !== ' ') this.countPiece(parser.offset);
      for (const token of parser.next(lexeme)) {
        // After this kind of error the parser would report all that follows.
        if (token.type === 'error') this.giveUp(token.offset, notYaml(token.message));
        yield token;
      }
      if (this.faults.length > MOST.faults) return;
      if (parser.stack.length > MOST.nesting + 2) {
        this.giveUp(parser.offset, `nested more than ${MOST.nesting} levels deep`);
      }
    }
    yield* parser.end();
  }

  private countPiece(offset: number): void {
    const { most } = this.pieces;
    if (++this.pieces.count <= most) return;
    this.giveUp(offset, `more than ${most} keys, values, punctuation marks and lines; split it`);
  }

  private causeOf({ code, message, pos }: YAMLError): string {
    if (code === 'BAD_ALIAS' && this.text[pos[0]] === '*') return STAR_HINT;
    if (this.text.startsWith('{{', pos[0])) return 'this is a template; render it first';
    return notYaml(message);
  }

  private read(node: ParsedNode | null): Tree {
    if (node === null) return null;
    const sizeBefore = this.size;
    const tree = this.contentOf(node);
    this.size += NODE_SIZE;
    if (node.anchor) this.anchors.set(node.anchor, { tree, size: this.size - sizeBefore });
    return tree;
  }

  private contentOf(node: ParsedNode): Tree {
    if (isAlias(node)) {
      const anchor = this.anchors.get(node.source);
      if (!anchor) this.report(node.range[0], `no anchor ${quote(node.source)}; ${STAR_HINT}`);
      this.size += anchor?.size ?? 0;
      this.aliases.size += anchor?.size ?? 0;
      if (this.aliases.size > MOST.aliasedSize) {
        this.giveUp(node.range[0], `aliases repeat more than ${MOST.aliasedSize / 2 ** 20} MiB`);
      }
      return anchor?.tree ?? null;
    }
    if (isScalar(node)) {
      this.size += node.source.length;
      return node.type === 'PLAIN' && NULLS.has(node.source) ? null : node.source;
    }
    if (isMap(node)) return this.readMapping(node);
    const list = node.items.map((item) => this.read(item));
    const starts = node.items.map((item) => item.range?.[0] ?? node.range[0]);
    this.offsets.set(list, new Map(starts.map((at, i) => [i, { key: at, value: at }])));
    return list;
  }

  private readMapping(node: YAMLMap.Parsed): Mapping {
    const mapping: Mapping = Object.create(null);
    const offsets = new Map<PropertyKey, Offsets>();
    const merged: Mapping[] = [];
    for (const pair of node.items) {
      if (this.faults.length > MOST.faults) break;
      const key = this.read(pair.key);
      const value = this.read(pair.value);
      const at = pair.key.range[0];
      if (typeof key !== 'string') this.report(at, 'a key must be text');
      else if (key === '<<') {
        const sources = [value].flat();
        if (sources.every(isMapping)) merged.push(...sources);
        else this.report(at, '<< takes a mapping, or a list of them');
      } else if (offsets.has(key)) {
        const { line } = this.placeAt(offsets.get(key)!.key);
        const cause = `the key ${quote(key)} is written twice; the first is on line ${line}`;
        this.faults.push({ ...this.placeAt(at), cause });
      } else {
        mapping[key] = value;
        offsets.set(key, { key: at, value: value === null ? at : pair.value!.range[0] });
      }
    }
    for (const source of merged) {
      for (const [key, where] of this.offsets.get(source)!) {
        if (offsets.has(key)) continue;
        mapping[key as string] = source[key as string]!;
        offsets.set(key, where);
      }
    }
    this.offsets.set(mapping, offsets);
    return mapping;
  }

  private document(tree: Tree, start: number): YamlDocument {
    const offsetOf = (path: Path, part: keyof Offsets): number => {
      let offset = start;
      let current: unknown = tree;
      for (const step of path) {
        const found = this.offsets.get(current as object)?.get(step);
        if (!found) break;
        offset = found[part];
        current = (current as Record<PropertyKey, unknown>)[step];
      }
      return offset;
    };
    return {
      tree,
      placeOf: (path, part) => this.placeAt(offsetOf(path, part ?? 'value')),
      originOf: (path) => this.originAt(offsetOf(path, 'value')),
    };
  }

  /** Lines of a `|` block are lines of the file. Any other scalar is pointed at as a whole. */
  private originAt(offset: number): Origin {
    if (this.text[offset] !== '|') return () => this.placeAt(offset);
    const header = this.lines.linePos(offset).line;
    const indent = /\n( *)[^ \n]/.exec(this.text.slice(offset))?.[1]!.length ?? 0;
    return (line, column) => this.origin(header + line, indent + column);
  }

  private placeAt(offset: number): Place {
    const { line, col } = this.lines.linePos(offset);
    return this.origin(line, col);
  }

  private report(offset: number, cause: string): void {
    this.losses++;
    this.faults.push({ ...this.placeAt(offset), cause });
  }

  private giveUp(offset: number, cause: string): never {
    this.report(offset, cause);
    throw new GaveUp();
  }
}

/** The documents of a YAML or JSON text that are not empty. */
export function readYaml(
  text: string,
  origin: Origin,
  aliases: AliasTally,
  pieces: PieceTally,
): YamlText {
  const refused = (cause: string): YamlText => ({
    isComplete: false,
    documents: [],
    faults: [{ ...origin(1, 1), cause }],
  });
  if (Buffer.byteLength(text) > MOST.fileBytes) {
    return refused(`larger than ${MOST.fileBytes / 2 ** 20} MiB; split it into several files`);
  }
  if (text.includes('\0')) return refused('not UTF-8 text; save it as UTF-8');

  const clean = text
    .replace(/\r\n?/g, '\n')
    .replace(/^\ufeff+/gm, '')
    .replaceAll('\u00a0', ' ');
  const reader = new TreeReader(clean, origin, aliases, pieces);
  const documents = reader.documents();
  const { faults, losses } = reader;
  if (documents.length + faults.length > 0) return { documents, faults, isComplete: losses === 0 };
  return refused('the policy is empty, which may be a half-saved file; `limits: []` says none');
}
