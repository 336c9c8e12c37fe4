// The transforms that take SQL expressions. Connect cannot import SQL, so the compiler is passed in.

import { z } from 'zod';
import type { Column, ColumnType, Row, Value } from '../../core/schema/types.ts';
import { atKey } from '../at-key.ts';
import { ConfigError, type SourceTable } from '../connector.ts';
import { type Change, defineTransform, type Transform } from '../transform.ts';
import { type Derived, nameKey, projection, textByNameKey, unchanged } from './columns.ts';

export interface CompiledExpression {
  readonly type: ColumnType;
  compute(row: Row): Value;
}

/** Throws a UsageError for a mistake in the text. */
export type ExpressionCompiler = (text: string, table: string, columns: readonly Column[]) => CompiledExpression;

/** A table's row may have passed before, so one that is left out must be deleted. */
export function leftOut(table: SourceTable, row: Row): Change | undefined {
  if (table.kind === 'stream') return undefined;
  return { row: table.columns.map(({ name }, at) => (table.key.includes(name) ? row[at] : undefined)), deleted: true };
}

export function filter(compile: ExpressionCompiler): Transform {
  return defineTransform({
    summary: "Keeps the rows that meet a condition. A table's row that does not is deleted.",
    config: z.strictObject({ where: nameKey.describe('A SQL condition over the columns.') }),
    plan({ where }, table) {
      const { type, compute } = atKey(['where'], () => compile(where, table.name, table.columns));
      if (type.kind !== 'BOOLEAN')
        throw new ConfigError(['where'], 'This is no condition.', 'Compare it with something.');
      return { apply: (change) => (change.deleted || compute(change.row) ? change : leftOut(table, change.row)) };
    },
  });
}

export function add(compile: ExpressionCompiler): Transform {
  return defineTransform({
    summary: 'Adds columns after the others.',
    config: z
      .strictObject({
        values: textByNameKey.optional().describe('A fixed text for each new column.'),
        computed: textByNameKey.optional().describe('A SQL expression for each new column.'),
      })
      .refine(({ values, computed }) => values || computed, 'give values or computed'),
    plan({ values = new Map(), computed = new Map() }, table) {
      if (table.columns.length === 0) {
        throw new ConfigError([], `${table.name} declares no columns.`, 'Declare them at its source.');
      }
      const column = (name: string, { type, compute }: CompiledExpression): Derived => ({
        column: { name, type },
        value: (row, deleted) => (deleted ? undefined : compute(row)),
      });
      return projection(table, [
        ...unchanged(table),
        ...Array.from(values, ([name, text]) => column(name, { type: { kind: 'STRING' }, compute: () => text })),
        ...Array.from(computed, ([name, text]) =>
          column(
            name,
            atKey(['computed', name], () => compile(text, table.name, table.columns)),
          ),
        ),
      ]);
    },
  });
}
