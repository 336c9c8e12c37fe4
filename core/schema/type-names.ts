import { UsageError } from '../common/errors.ts';
import { suggestName } from '../common/nearest.ts';
import { quoteValue } from './bad-value.ts';
import { decimalTypeName } from './decimal.ts';
import type { Column, ColumnType, DecimalType, PrimitiveKind } from './types.ts';

const MAX_TYPE_DEPTH = 32;
const MAX_PRECISION = 1000;

const PRIMITIVES: ReadonlyMap<string, PrimitiveKind> = new Map([
  ['BOOLEAN', 'BOOLEAN'],
  ['INT', 'INTEGER'],
  ['INTEGER', 'INTEGER'],
  ['BIGINT', 'BIGINT'],
  ['DOUBLE', 'DOUBLE'],
  ['STRING', 'STRING'],
  ['VARCHAR', 'STRING'],
  ['BYTES', 'BYTES'],
  ['DATE', 'DATE'],
  ['TIME', 'TIME'],
  ['TIMESTAMP', 'TIMESTAMP'],
]);
const TYPE_NAMES: readonly string[] = [...PRIMITIVES.keys(), 'DECIMAL', 'ARRAY', 'MAP', 'STRUCT'];

/** Other systems' names, for which the nearest spelling would be the wrong advice. */
const FOREIGN_NAMES: ReadonlyMap<string, string> = new Map([
  ['TEXT', 'STRING'],
  ['CHAR', 'STRING'],
  ['UUID', 'STRING'],
  ['BOOL', 'BOOLEAN'],
  ['SMALLINT', 'INT'],
  ['LONG', 'BIGINT'],
  ['FLOAT', 'DOUBLE'],
  ['REAL', 'DOUBLE'],
  ['NUMBER', 'DECIMAL'],
  ['NUMERIC', 'DECIMAL'],
  ['DATETIME', 'TIMESTAMP'],
  ['TIMESTAMPTZ', 'TIMESTAMP'],
]);

const TOKEN = /`(?:[^`]|``)*`|"(?:[^"]|"")*"|[\p{L}\p{N}_]+|\S/gu;
const PLAIN_NAME = /^[\p{L}_][\p{L}\p{N}_]*$/u;

/** Reads SQL's spelling of a type, in any case. Throws a UsageError with no location, which the caller knows. */
export function parseType(text: string, named?: ReadonlyMap<string, ColumnType>): ColumnType {
  return new TypeReader(text, named).whole();
}

/** The spelling that `parseType` reads back. */
export function formatType(type: ColumnType): string {
  switch (type.kind) {
    case 'DECIMAL':
      return decimalTypeName(type);
    case 'ARRAY':
      return `ARRAY<${formatType(type.element)}>`;
    case 'MAP':
      return `MAP<${formatType(type.key)}, ${formatType(type.value)}>`;
    case 'STRUCT':
      return `STRUCT<${type.fields.map(formatField).join(', ')}>`;
    default:
      return type.kind;
  }
}

/** The position of the column with exactly this name, else of the first with it in any case, else -1. */
export function indexOfColumn(columns: readonly Column[], name: string): number {
  const exact = columns.findIndex((column) => column.name === name);
  return exact >= 0 ? exact : columns.findIndex((column) => column.name.toLowerCase() === name.toLowerCase());
}

function formatField({ name, type }: Column): string {
  return `${PLAIN_NAME.test(name) ? name : `\`${name.replaceAll('`', '``')}\``} ${formatType(type)}`;
}

class TypeReader {
  readonly #text: string;
  readonly #tokens: readonly string[];
  #next: number = 0;
  /** Further types, by name in upper case. */
  readonly #named: ReadonlyMap<string, ColumnType> | undefined;

  constructor(text: string, named: ReadonlyMap<string, ColumnType> | undefined) {
    this.#named = named;
    this.#text = text;
    this.#tokens = text.match(TOKEN) ?? [];
  }

  whole(): ColumnType {
    const type = this.#type(1);
    if (this.#next < this.#tokens.length) throw this.#expected('nothing more');
    return type;
  }

  #type(depth: number): ColumnType {
    if (depth > MAX_TYPE_DEPTH) throw this.#invalid(`it nests deeper than ${MAX_TYPE_DEPTH} levels`);
    const own = this.#named?.get(this.#tokens[this.#next]?.replace(/^[`"]|[`"]$/g, '').toUpperCase() ?? '');
    if (own) {
      this.#next++;
      // Read again from its spelling, so that the limit on depth counts it too.
      return new TypeReader(formatType(own), undefined).#type(depth);
    }
    const written = this.#take(PLAIN_NAME, 'the name of a type');
    const name = written.toUpperCase();
    if (name === 'DECIMAL') return this.#decimal();
    if (name === 'ARRAY' || name === 'MAP' || name === 'STRUCT') {
      this.#expect('<');
      const type = this.#nested(name, depth + 1);
      this.#expect('>');
      return type;
    }
    const kind = PRIMITIVES.get(name);
    if (kind) return { kind };
    const ours = FOREIGN_NAMES.get(name);
    const hint = ours ? `Did you mean "${ours}"?` : suggestName(written, TYPE_NAMES);
    throw new UsageError('UNKNOWN_TYPE', { message: `Unknown type ${quoteValue(written)}.`, hint });
  }

  #nested(kind: 'ARRAY' | 'MAP' | 'STRUCT', depth: number): ColumnType {
    if (kind === 'ARRAY') return { kind, element: this.#type(depth) };
    if (kind === 'STRUCT') return { kind, fields: this.#fields(depth) };
    const key = this.#type(depth);
    if (key.kind === 'ARRAY' || key.kind === 'MAP' || key.kind === 'STRUCT') {
      throw this.#invalid(`the key of a MAP cannot be of type ${key.kind}`);
    }
    this.#expect(',');
    return { kind, key, value: this.#type(depth) };
  }

  #fields(depth: number): Column[] {
    const fields = new Map<string, Column>();
    if (this.#tokens[this.#next] === '>') return [];
    do {
      const name = this.#fieldName();
      if (fields.has(name)) throw this.#invalid(`it has two fields named ${name}`);
      fields.set(name, { name, type: this.#type(depth) });
    } while (this.#accept(','));
    return [...fields.values()];
  }

  #fieldName(): string {
    const token = this.#take(/^(?:[`"].+|[\p{L}\p{N}_]+)$/su, 'the name of a field');
    const quote = token.charAt(0);
    if (quote === '`' || quote === '"') return token.slice(1, -1).replaceAll(quote + quote, quote);
    return token;
  }

  #decimal(): DecimalType {
    if (!this.#accept('(')) return { kind: 'DECIMAL' };
    const precision = Number(this.#take(/^\d+$/, 'a precision'));
    const scale = this.#accept(',') ? Number(this.#take(/^\d+$/, 'a scale')) : 0;
    this.#expect(')');
    if (precision < 1 || precision > MAX_PRECISION) throw this.#invalid(`a precision is from 1 to ${MAX_PRECISION}`);
    if (scale > precision) throw this.#invalid('the scale is larger than the precision');
    return { kind: 'DECIMAL', precision, scale };
  }

  #take(pattern: RegExp, what: string): string {
    const token = this.#tokens[this.#next];
    if (token === undefined || !pattern.test(token)) throw this.#expected(what);
    this.#next++;
    return token;
  }

  #accept(token: string): boolean {
    if (this.#tokens[this.#next] !== token) return false;
    this.#next++;
    return true;
  }

  #expect(token: string): void {
    if (!this.#accept(token)) throw this.#expected(`"${token}"`);
  }

  #expected(what: string): UsageError {
    const found = this.#tokens[this.#next];
    return this.#invalid(`expected ${what}, found ${found === undefined ? 'the end' : quoteValue(found)}`);
  }

  #invalid(reason: string): UsageError {
    return new UsageError('INVALID_TYPE', {
      message: `${quoteValue(this.#text)} is not a type: ${reason}.`,
      hint: 'Write types such as BIGINT, DECIMAL(10, 2), ARRAY<INT>, MAP<STRING, INT> or STRUCT<name STRING>.',
    });
  }
}
