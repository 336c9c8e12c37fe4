// Which columns an expression can name, and where each lies in the row that it is computed from.
import type { Column } from '../../core/schema/types.ts';
import { SqlError } from '../errors.ts';
import type { ExpressionOf, Name } from '../parser/syntax.ts';
import type { CatalogRelation } from './catalog.ts';
import type { Environment } from './environment.ts';
import { findNamed, matches, unknownName } from './names.ts';
import type { Input, Typed } from './typed.ts';
import { BIGINT, INTEGER } from './types.ts';

export type PseudoName = 'ROWTIME' | 'ROWPARTITION' | 'ROWOFFSET' | 'WINDOWSTART' | 'WINDOWEND';

export interface ScopeColumn extends Column {
  /** In the joined row. */
  readonly index: number;
  readonly label: string;
  readonly from:
    | { readonly part: 'key' | 'value' | 'header'; readonly position: number }
    | { readonly part: PseudoName };
}

export interface ScopeSource {
  /** The alias, or else the relation's name. */
  readonly name: string;
  /** Tells it from the query's other sources whatever its alias. */
  readonly label: string;
  readonly relation: CatalogRelation;
  /** Its part of the joined row. The value's columns come first, so a decoded value is already such a row. */
  readonly row: readonly ScopeColumn[];
  readonly keys: readonly ScopeColumn[];
  /** What `*` stands for. */
  readonly columns: readonly ScopeColumn[];
}

const RECORD_COLUMNS: readonly (Column & { name: PseudoName })[] = [
  { name: 'ROWTIME', type: BIGINT },
  { name: 'ROWPARTITION', type: INTEGER },
  { name: 'ROWOFFSET', type: BIGINT },
];

export const WINDOW_COLUMNS: readonly (Column & { name: PseudoName })[] = [
  { name: 'WINDOWSTART', type: BIGINT },
  { name: 'WINDOWEND', type: BIGINT },
];

export const PSEUDO_NAMES: readonly string[] = [...RECORD_COLUMNS, ...WINDOW_COLUMNS].map(({ name }) => name);

export function isWindowBound({ from }: ScopeColumn): boolean {
  return from.part === 'WINDOWSTART' || from.part === 'WINDOWEND';
}

/** Whether it comes from neither the key nor the value, and so is gone once its record has passed. */
export function isFromRecord({ from }: ScopeColumn): boolean {
  return from.part === 'header' || from.part.startsWith('ROW');
}

export function inputOf(column: ScopeColumn, offset: number): Input {
  const { type, index, label, from } = column;
  const isMillis = from.part === 'ROWTIME' || isWindowBound(column);
  return { kind: 'input', type, index, label, offset, isMillis, isDeclared: 'position' in from };
}

export interface JoinKey {
  readonly name: string;
  readonly expression: Typed;
}

function labelOf(name: string): string {
  return /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
}

export class Scope {
  readonly environment: Environment;
  readonly sources: readonly ScopeSource[];
  /** The key columns of a join that no source has. */
  readonly joinKeys: readonly JoinKey[];

  constructor(environment: Environment, sources: readonly ScopeSource[] = [], joinKeys: readonly JoinKey[] = []) {
    this.environment = environment;
    this.sources = sources;
    this.joinKeys = joinKeys;
  }

  /** Whether the joined rows are a table's. */
  get isTable(): boolean {
    return this.sources[0]?.relation.schema.kind === 'table';
  }

  /** The joined row's columns. */
  get row(): ScopeColumn[] {
    return this.sources.flatMap(({ row }) => row);
  }

  with(relation: CatalogRelation, name: string): Scope {
    const { key, value, window } = relation.schema;
    // A subquery can have the name of a stream or table, and expressions with equal labels count as one.
    const uses = this.sources.filter((source) => source.relation.name === relation.name).length;
    const label = `${labelOf(relation.name)}${uses > 0 ? `#${uses + 1}` : ''}`;
    const first = this.row.length;
    const row: ScopeColumn[] = [];
    const add = (column: Column, from: ScopeColumn['from']): ScopeColumn => {
      const added = { ...column, index: first + row.length, label: `${label}.${labelOf(column.name)}`, from };
      row.push(added);
      return added;
    };
    const values = value.columns.map((column, position) => add(column, { part: 'value', position }));
    const keys = key.columns.map(
      (column, position) =>
        values.find((other) => other.name === column.name) ?? add(column, { part: 'key', position }),
    );
    const ownKeys = row.slice(values.length);
    const headers = (relation.headers ?? []).map(({ name, type }, position) =>
      add({ name, type }, { part: 'header', position }),
    );
    const columns = [...ownKeys, ...values, ...headers];
    for (const column of [...RECORD_COLUMNS, ...(window ? WINDOW_COLUMNS : [])]) {
      if (!columns.some((other) => other.name.toUpperCase() === column.name)) add(column, { part: column.name });
    }
    return new Scope(this.environment, [...this.sources, { name, label, relation, row, keys, columns }]);
  }

  withJoinKeys(expressions: readonly Typed[]): Scope {
    const taken = new Set(this.row.map(({ name }) => name.toUpperCase()));
    const joinKeys = expressions.map((expression) => {
      let name = 'ROWKEY';
      for (let number = 1; taken.has(name); number++) name = `ROWKEY_${number}`;
      taken.add(name);
      return { name, expression };
    });
    return new Scope(this.environment, this.sources, joinKeys);
  }

  joinKey({ qualifier, name }: ExpressionOf<'column'>): JoinKey | undefined {
    return qualifier ? undefined : findNamed(name, this.joinKeys);
  }

  source(qualifier: Name): ScopeSource {
    const source = findNamed(qualifier, this.sources);
    if (source) return source;
    const renamed = this.sources.find(({ relation }) => matches(qualifier, relation.name));
    throw unknownName('stream, table or alias', qualifier, renamed ? [renamed] : this.sources);
  }

  /** The sources that have a column of this name. */
  owners(name: Name): ScopeSource[] {
    return this.sources.filter(({ row }) => row.some((column) => matches(name, column.name)));
  }

  /** With no qualifier, a pseudo column is the stream's and not that of a table which it looks up. */
  #candidates(name: Name): ScopeSource[] {
    const owners = this.owners(name);
    if (this.isTable || !RECORD_COLUMNS.some((pseudo) => matches(name, pseudo.name))) return owners;
    return owners.filter(({ relation }) => relation.schema.kind === 'stream');
  }

  resolve({ qualifier, name }: ExpressionOf<'column'>): { source: ScopeSource; column: ScopeColumn } {
    const [source, other] = qualifier ? [this.source(qualifier)] : this.#candidates(name);
    if (other) {
      const choices = this.owners(name).map((owner) => `${owner.name}.${name.text}`);
      const message = `More than one stream or table has a column "${name.text}".`;
      throw new SqlError('SQL_AMBIGUOUS_NAME', name.offset, message, `Write ${choices.join(' or ')}.`);
    }
    const column = source && findNamed(name, source.row);
    if (source && column) return { source, column };
    if (WINDOW_COLUMNS.some((pseudo) => matches(name, pseudo.name))) {
      const hint = 'Use it in the SELECT or HAVING of a query with a WINDOW, outside aggregate functions.';
      throw new SqlError('SQL_INVALID', name.offset, `There is no window here to give ${name.text}.`, hint);
    }
    const candidates = (source ? [source] : this.sources).flatMap(({ columns }) => columns);
    throw unknownName('column', name, candidates);
  }
}
