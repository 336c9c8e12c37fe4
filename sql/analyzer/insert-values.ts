import { equalityFor } from '../../core/schema/compare.ts';
import type { Column, Row, Value } from '../../core/schema/types.ts';
import { compileValue } from '../compiler/compile.ts';
import { located, SqlError } from '../errors.ts';
import type { Expression, Name, StatementOf } from '../parser/syntax.ts';
import { eventTimeOf } from '../planner/read.ts';
import { canonicalKey } from '../planner/serdes.ts';
import { DEFAULT_SETTINGS } from '../settings.ts';
import type { CatalogRelation } from './catalog.ts';
import { adapted } from './coerce.ts';
import { cast } from './convert.ts';
import { ExpressionAnalyzer } from './expression.ts';
import type { Surroundings } from './from.ts';
import { findNamed, repeatedNames, unknownName } from './names.ts';
import { insertionTarget } from './query.ts';
import { Scope } from './scope.ts';
import { BIGINT, commonType, isNumber, nameOfType } from './types.ts';

export interface InsertedRow {
  /** `null` when no key column has a value. */
  readonly key: Row | null;
  readonly value: Row;
  /** From ROWTIME. Without it, the time of the insertion applies. */
  readonly timestampMs: number | undefined;
}

export interface Insertion {
  readonly relation: CatalogRelation;
  readonly rows: readonly InsertedRow[];
}

const ROWTIME: Column = { name: 'ROWTIME', type: BIGINT };

/** Throws for a row with no event time, which would stop every query that reads it. */
export function eventTimeCheck(relation: CatalogRelation): (row: InsertedRow) => void {
  const timeOf = eventTimeOf(relation, DEFAULT_SETTINGS);
  const record = { topic: relation.topic, partition: 0, offset: 0, timestampMs: 0, headers: [] };
  return ({ key, value }) => void timeOf?.(value, key, record);
}

/** Equal keys of a table must get equal bytes, or a row and its replacement could lie in different partitions. */
export function insertedKey({ schema: { kind, key } }: CatalogRelation): (key: Row) => Row {
  return kind === 'table' ? canonicalKey(key.columns) : (given) => given;
}

export function analyzeInsertValues(statement: StatementOf<'insertValues'>, surroundings: Surroundings): Insertion {
  const { name } = statement;
  const { environment, mistakes } = surroundings;
  const relation = insertionTarget(name, surroundings);
  const { kind, key, value, window } = relation.schema;
  if (window)
    throw new SqlError(
      'SQL_INVALID',
      name.offset,
      `The keys of ${relation.name} have windows, which INSERT cannot give.`,
    );
  const all = [
    ...key.columns.filter((column) => !value.columns.some((other) => other.name === column.name)),
    ...value.columns,
  ];
  const columns = statement.columns ? namedColumns(statement.columns, all, relation) : all;
  const analyzer = new ExpressionAnalyzer(new Scope(environment), mistakes, 'VALUES');
  const checkTime = eventTimeCheck(relation);
  const keyOf = insertedKey(relation);
  const rows = mistakes.each(statement.rows, (expressions): InsertedRow => {
    const offset = expressions[0]?.offset ?? name.offset;
    if (expressions.length !== columns.length) {
      const message = `There are ${expressions.length} values for the ${columns.length} columns ${columns.map((column) => column.name).join(', ')}.`;
      throw new SqlError(
        'SQL_INVALID',
        offset,
        message,
        relation.headers?.length ? 'Header columns cannot be written.' : undefined,
      );
    }
    const given = new Map(
      mistakes.each(
        columns,
        (column, index) => [column.name, valueFor(column, expressions[index] as Expression, analyzer)] as const,
      ),
    );
    const rowOf = (wanted: readonly Column[]): Row => wanted.map((column) => given.get(column.name) ?? null);
    const keyRow = rowOf(key.columns);
    const hasKey = keyRow.some((each) => each !== null);
    if (kind === 'table' && !hasKey)
      throw new SqlError(
        'SQL_INVALID',
        offset,
        `A row of ${relation.name} needs a primary key.`,
        'Give it a value other than NULL.',
      );
    const time = columns.includes(ROWTIME) ? given.get(ROWTIME.name) : null;
    const row = {
      key: hasKey ? keyOf(keyRow) : null,
      value: rowOf(value.columns),
      timestampMs: time === null ? undefined : Number(time),
    };
    if (!environment.settings.ksqldb) located('SQL_INVALID', offset, () => checkTime(row));
    return row;
  });
  return { relation, rows };
}

function namedColumns(names: readonly Name[], all: readonly Column[], { headers = [] }: CatalogRelation): Column[] {
  const [repeated] = repeatedNames(names, 'column', 'Remove one.');
  if (repeated) throw repeated;
  return names.map((name) => {
    const column = findNamed(name, all) ?? findNamed(name, [ROWTIME]);
    if (column) return column;
    if (findNamed(name, headers))
      throw new SqlError('SQL_INVALID', name.offset, `${name.text} is a header column, which cannot be written.`);
    throw unknownName('column', name, all);
  });
}

/** A value is converted only where that loses nothing, or gives the nearest DOUBLE. */
function valueFor({ name, type }: Column, expression: Expression, analyzer: ExpressionAnalyzer): Value {
  const { offset } = expression;
  const written = analyzer.towards(expression, type);
  const typed = type.kind === 'STRING' || isNumber(type) ? written : adapted(written, type, offset);
  const shared = commonType(typed.type, type);
  const refuse = (what: string): SqlError =>
    new SqlError(
      'SQL_TYPE',
      offset,
      `The column ${name} is ${nameOfType(type)}, and cannot hold ${what}.`,
      'CAST the value.',
    );
  if (!shared || shared.kind === 'NULL') throw refuse(nameOfType(typed.type));
  return located('SQL_INVALID', offset, () => {
    const once = { kind: 'constant', type: typed.type, value: compileValue(typed)([]) } as const;
    const stored = cast(once, type, offset);
    const [before, after] = [once, stored].map((each) => compileValue(cast(each, shared, offset))([]));
    if (!equalityFor(shared)(before ?? null, after ?? null)) throw refuse('this value exactly');
    return compileValue(stored)([]);
  });
}
