// Makes a transform of a user's plain function from row to row.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { BadRecordError } from '../../core/common/errors.ts';
import { inColumn } from '../../core/schema/bad-value.ts';
import { indexOfColumn } from '../../core/schema/type-names.ts';
import type { Column, Row, Value } from '../../core/schema/types.ts';
import { ConfigError } from '../connector.ts';
import { defineTransform, type Transform } from '../transform.ts';
import { textByNameKey, typeAt, unchanged, withColumns } from './columns.ts';
import { leftOut } from './expressions.ts';
import { checkedValue } from './value-check.ts';

/** Gives the new row, or `null` to leave the row out. It is not called for deletions. */
export type RowFunction = (
  row: Record<string, Value | undefined>,
  table: { readonly name: string; readonly topic: string },
) => Readonly<Record<string, unknown>> | null;

function wrongResult(message: string, hint: string): BadRecordError {
  return new BadRecordError('TRANSFORM_FAILED', { message, hint });
}

function rowOf(result: object, columns: readonly Column[], positions: ReadonlyMap<string, number>): Row {
  const row: Row = columns.map(() => undefined);
  for (const [name, value] of Object.entries(result)) {
    const position = positions.get(name);
    if (position === undefined)
      throw wrongResult(`The function gave an unknown column ${name}.`, 'List it in columns.');
    try {
      if (value !== undefined) row[position] = checkedValue((columns[position] as Column).type, value);
    } catch (error) {
      throw inColumn(error, name);
    }
  }
  return row;
}

export function rowFunction(compute: RowFunction): Transform {
  return defineTransform({
    summary: "Passes each row through the file's function.",
    config: z.strictObject({
      columns: textByNameKey.optional().describe('The types of the columns that the function adds or changes.'),
    }),
    plan({ columns = new Map() }, table) {
      if (table.columns.length === 0) {
        throw new ConfigError([], `${table.name} declares no columns.`, 'Declare them at its source.');
      }
      const derived = unchanged(table);
      for (const [name, type] of columns) {
        const position = indexOfColumn(table.columns, name);
        const replaces = table.columns[position]?.name;
        if (replaces !== undefined && table.key.includes(replaces)) {
          throw new ConfigError(['columns', name], `The column ${name} is in the key.`, 'Change its type with cast.');
        }
        const column = { name: replaces ?? name, type: typeAt(['columns', name], type) };
        derived[position < 0 ? derived.length : position] = { column, replaces, value: () => undefined };
      }
      const result = withColumns(table, derived);
      const positions = new Map(result.columns.map(({ name }, position) => [name, position]));
      const fixed = table.kind === 'table' ? table.key.map((name) => positions.get(name) ?? -1) : [];
      return {
        tables: [result],
        apply(change) {
          if (change.deleted) return change;
          const given = compute(Object.fromEntries(table.columns.map(({ name }, at) => [name, change.row[at]])), table);
          if (given === null) return leftOut(table, change.row);
          if (typeof given !== 'object' || given instanceof Promise || Array.isArray(given)) {
            if (given instanceof Promise) given.catch((): void => {});
            throw wrongResult(
              'The function gave no row.',
              'Return an object, or null to leave the row out. It cannot be async.',
            );
          }
          // A Map or a Date would pass for a row in which every column is absent.
          if (Object.keys(given).length === 0) {
            throw wrongResult('The function gave a row with no columns.', 'Return a plain object, or null.');
          }
          const row = rowOf(given, result.columns, positions);
          if (fixed.every((position) => isDeepStrictEqual(row[position], change.row[position])))
            return { row, deleted: false };
          throw wrongResult(
            "The function changed a table's key.",
            'Leave the key as it is, so that deletions find their rows.',
          );
        },
      };
    },
  });
}
