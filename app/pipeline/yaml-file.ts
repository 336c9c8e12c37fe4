import {
  type Document,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  type Pair,
  parseDocument,
  type Scalar,
  visit,
  type YAMLError,
  type YAMLMap,
} from 'yaml';
import { type FileLocation, UsageError } from '../../core/common/errors.ts';
import { orderedObject } from '../../core/common/ordered-object.ts';
import { isSecretName, type Mask, maskOf, secretsIn } from '../../core/common/secrets.ts';
import { PipelineMistakes } from './mistakes.ts';
import { type Environment, hasForeignReference, substitute } from './variables.ts';

export type KeyPath = readonly PropertyKey[];

const MAX_DEPTH = 64;
/** Counted after aliases are expanded, which is how a small file can become a huge one. */
const MAX_VALUES = 200_000;
const MERGE_KEY = '<<';

const SYNTAX_HINTS: Readonly<Partial<Record<YAMLError['code'], string>>> = {
  TAB_AS_INDENT: 'Indent with spaces.',
  DUPLICATE_KEY: 'Remove or rename one of the two.',
  BAD_DQ_ESCAPE: 'Write a path with forward slashes, or put it in single quotes.',
  MULTIPLE_DOCS: 'A file holds one pipeline: remove the --- line.',
};
/** These say no more than the key that they stand at does. */
const HARMLESS_TAG = /^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)$/;
/** How one character that is not white space is typed. */
const VISIBLE: Readonly<Partial<Record<Scalar.Type, RegExp>>> = {
  QUOTE_SINGLE: /''|\S/g,
  QUOTE_DOUBLE: /\\["\\]|\S/g,
};
const QUOTING_HINT = 'Check the indentation, and put quotes around a value that holds any of : , { } [ ] # *';

/** A parsed YAML file that knows where each of its values stands. Every scalar in it is text. */
export class YamlFile {
  readonly file: string;
  readonly mistakes: UsageError[] = [];
  readonly root: unknown;
  /** Hides the passwords that the file and its variables hold. */
  readonly secrets: readonly string[];
  readonly mask: Mask;
  readonly #text: string;
  readonly #lines: LineCounter = new LineCounter();
  readonly #document: Document;
  readonly #environment: Environment;
  /** What each alias stands for. The library would search the whole file at every use. */
  readonly #anchored: Map<Node, Node | undefined> = new Map();
  #valueCount: number = 0;

  constructor(file: string, text: string, environment: Environment) {
    this.file = file;
    this.#text = text;
    this.#environment = environment;
    // With the failsafe schema 007 and 1e3 keep their spelling. Keys that want a number or a boolean convert later.
    this.#document = parseDocument(text, { schema: 'failsafe', lineCounter: this.#lines, prettyErrors: false });
    // One slip in the syntax sets off a train of others, so only the first is worth showing.
    const [error] = this.#document.errors;
    if (error) {
      const message = `This is not valid YAML: ${error.message.replace(/\.$/, '')}.`;
      // It looks like a space, and is what a copy from a web page often has for one.
      const pasted = text.search(/^ *\u00a0/m);
      const otherHint =
        pasted < 0
          ? QUOTING_HINT
          : `Line ${this.#lines.linePos(pasted).line} is indented with a no-break space (U+00A0). Use plain spaces.`;
      this.#refuse(error.pos[0], message, SYNTAX_HINTS[error.code] ?? otherHint);
    }
    const anchors = new Map<string, Node>();
    visit(this.#document, {
      Node: (_, node) => {
        this.#refuseLostText(node);
        if (isAlias(node)) this.#anchored.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
    this.root = this.#convert(this.#document.contents, []);
    const named = Object.entries(environment).filter(([name]) => isSecretName(name) && text.includes(`\${${name}`));
    this.secrets = [...secretsIn(this.root), ...named.map(([, value]) => value ?? '')];
    this.mask = maskOf(this.secrets);
  }

  /** Where the value at the path stands, or else its nearest ancestor's key. */
  locate(path: KeyPath, part: 'key' | 'value' = 'value'): FileLocation {
    const { key, value, whole } = this.#find(path);
    const node = whole && part === 'value' && isScalar(value) && value.source !== '' ? value : (key ?? value);
    return this.#locationOf(node?.range?.[0] ?? 0);
  }

  /** Where a character of a text value stands. YAML folds and strips only white space, so the rest is counted. */
  locateInText(path: KeyPath, offset: number): FileLocation {
    const { value } = this.#find(path);
    if (!isScalar(value) || !value.range) return this.locate(path);
    const [start, end] = value.range;
    const isBlock = value.type === 'BLOCK_LITERAL' || value.type === 'BLOCK_FOLDED';
    const first = isBlock ? this.#text.indexOf('\n', start) : start + (value.type === 'PLAIN' ? 0 : 1);
    const before = String(value.value).slice(0, offset).replace(/\s/g, '').length;
    const visible = [...this.#text.slice(first, end).matchAll(VISIBLE[value.type ?? 'PLAIN'] ?? /\S/g)];
    return this.#locationOf(first + (visible[before]?.index ?? (visible.at(-1)?.index ?? -1) + 1));
  }

  /** Whether YAML joins the lines of this text. One with escapes that upset `locateInText` does not count. */
  isFolded(path: KeyPath): boolean {
    const { value } = this.#find(path);
    if (!isScalar(value) || !value.range) return false;
    if (value.type !== 'QUOTE_DOUBLE') return value.type !== 'BLOCK_LITERAL';
    const typed = this.#text.slice(value.range[0], value.range[1]);
    return !typed.replace(/\\["\\]/g, '').includes('\\');
  }

  /** The value as the user typed it, which unlike the value itself cannot hold a secret from a variable. */
  written(path: KeyPath): string | undefined {
    const { value, whole } = this.#find(path);
    return whole && isScalar(value) ? String(value.value) : undefined;
  }

  report(code: string, at: FileLocation, message: string, hint?: string): void {
    this.mistakes.push(new UsageError(code, { message, hint, at }));
  }

  throwIfMistaken(): void {
    if (this.mistakes.length > 0) throw new PipelineMistakes(this.file, this.mistakes);
  }

  #locationOf(offset: number): FileLocation {
    const { line, col } = this.#lines.linePos(offset);
    return { file: this.file, line, column: col };
  }

  #refuse(offset: number, message: string, hint: string): never {
    this.report('INVALID_YAML', this.#locationOf(offset), message, hint);
    throw new PipelineMistakes(this.file, this.mistakes);
  }

  /** YAML drops the start of `! paid` or `&x7Tq`, and what is left may well be valid. It may be a password, so is not shown. */
  #refuseLostText(node: Node): void {
    const offset = node.range?.[0] ?? 0;
    const hint = 'If it is part of the value, put the value in quotes.';
    if (node.tag && !HARMLESS_TAG.test(node.tag)) {
      this.#refuse(offset, 'YAML reads the ! here as a tag, which a pipeline has no use for.', hint);
    }
    if (node.anchor && isScalar(node) && node.type === 'PLAIN' && node.source === '') {
      this.#refuse(offset, 'YAML reads the & here as an anchor, which leaves no value.', hint);
    }
  }

  #resolve(node: unknown): Node | undefined {
    if (!isAlias(node)) return (node ?? undefined) as Node | undefined;
    const hint = 'If this is a file pattern, put it in quotes.';
    return this.#anchored.get(node) ?? this.#refuse(node.range?.[0] ?? 0, `*${node.source} names no anchor.`, hint);
  }

  #count(node: Node, depth: number): void {
    if (depth <= MAX_DEPTH && ++this.#valueCount <= MAX_VALUES) return;
    const message = `The file nests deeper than ${MAX_DEPTH} levels or holds more than ${MAX_VALUES} values.`;
    this.#refuse(node.range?.[0] ?? 0, message, 'Look for an alias that repeats or contains itself.');
  }

  /** A map's pairs by key, with those of `<<` merged in beneath its own. */
  #pairs(map: YAMLMap, depth: number): Map<string, Pair> {
    const pairs = new Map<string, Pair>();
    for (const pair of map.items) {
      this.#count(map, depth);
      const key = this.#resolve(pair.key);
      const offset = key?.range?.[0] ?? map.range?.[0] ?? 0;
      if (!isScalar(key)) this.#refuse(offset, 'A key must be plain text.', QUOTING_HINT);
      const name = String(key.value);
      if (name === '__proto__') this.#refuse(offset, 'A key cannot be named __proto__.', 'Choose another name.');
      if (map.flow && pair.value === null) {
        const hint = 'Inside { } a comma ends a value, so quote one that holds a comma, as in "DECIMAL(10,2)".';
        this.#refuse(offset, `The key "${name}" has no value.`, hint);
      }
      if (name !== MERGE_KEY) {
        pairs.set(name, pair);
        continue;
      }
      const value = this.#resolve(pair.value);
      for (const item of isSeq(value) ? value.items : [value]) {
        const merged = this.#resolve(item);
        if (!isMap(merged)) this.#refuse(offset, '<< can only merge maps.', 'Give it an alias of a map.');
        for (const [inner, innerPair] of this.#pairs(merged, depth + 1)) {
          if (!pairs.has(inner)) pairs.set(inner, innerPair);
        }
      }
    }
    return pairs;
  }

  #convert(written: unknown, path: KeyPath): unknown {
    const node = this.#resolve(written);
    if (node === undefined) return undefined;
    this.#count(node, path.length);
    if (isSeq(node)) return node.items.map((item, index) => this.#convert(item, [...path, index]));
    if (!isMap(node)) return this.#convertScalar(node as Scalar, path);
    const pairs = [...this.#pairs(node, path.length)];
    return orderedObject(pairs.map(([key, pair]) => [key, this.#convert(pair.value, [...path, key])]));
  }

  #convertScalar(node: Scalar, path: KeyPath): string | undefined {
    const text = String(node.value ?? '');
    if (node.type === 'PLAIN' && !node.tag?.endsWith(':str') && ['', '~', 'null'].includes(text)) return undefined;
    // A variable pasted into SQL would become code.
    if (path[0] === 'sql') return text;
    const at = this.#locationOf(node.range?.[0] ?? 0);
    if (hasForeignReference(text)) {
      const hint = `Write \${NAME} or \${NAME:-default}, with no variable in the default. For the text \${, write $\${.`;
      this.report('INVALID_VARIABLE', at, 'This is not how a variable is written.', hint);
      return text;
    }
    return substitute(text, this.#environment, (name) => {
      const hint = `Set it, or give a default: \${${name}:-value}.`;
      this.report('UNSET_VARIABLE', at, `The environment variable ${name} is not set.`, hint);
    });
  }

  #find(path: KeyPath): { key: Node | undefined; value: Node | undefined; whole: boolean } {
    let key: Node | undefined;
    let value = this.#resolve(this.#document.contents);
    this.#valueCount = 0;
    for (const segment of path) {
      const pair = isMap(value) ? this.#pairs(value, 0).get(String(segment)) : undefined;
      const item = isSeq(value) ? value.items[Number(segment)] : undefined;
      if (!pair && !item) return { key, value, whole: false };
      key = (pair?.key ?? item) as Node;
      value = this.#resolve(pair ? pair.value : item);
    }
    return { key, value, whole: true };
  }
}
