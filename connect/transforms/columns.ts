// What the transforms that work on columns share.

import { z } from 'zod';
import { suggestName } from '../../core/common/nearest.ts';
import { inWrittenOrder } from '../../core/common/ordered-object.ts';
import { inColumn } from '../../core/schema/bad-value.ts';
import { indexOfColumn, parseType } from '../../core/schema/type-names.ts';
import type { Column, ColumnType, Row, Value } from '../../core/schema/types.ts';
import { atKey } from '../at-key.ts';
import { ConfigError, type SourceTable } from '../connector.ts';
import type { Change, TransformPlan } from '../transform.ts';

type KeyPath = readonly (string | number)[];

export const nameKey: z.ZodString = z.string().min(1);

export const textByNameKey: z.ZodType<Map<string, string>> = z.preprocess(inWrittenOrder, z.map(nameKey, z.string()));

export function typeAt(path: KeyPath, text: string): ColumnType {
  return atKey(path, () => parseType(text));
}

export function positionOf({ name, columns }: SourceTable, wanted: string, path: KeyPath): number {
  const position = indexOfColumn(columns, wanted);
  if (position >= 0) return position;
  if (columns.length === 0) throw new ConfigError(path, `${name} declares no columns.`, 'Declare them at its source.');
  const names = columns.map((column) => column.name);
  const hint = `${suggestName(wanted, names)} To leave a table out of a transform, list the others in tables.`;
  throw new ConfigError(path, `${name} has no column "${wanted}".`, hint);
}

export function positionsOf(table: SourceTable, names: readonly string[], key: string = 'columns'): number[] {
  return names.map((name, index) => positionOf(table, name, [key, index]));
}

/** A column of the result. */
export interface Derived {
  readonly column: Column;
  /** The column that it stands for, whose place in the key or as event time it takes. */
  readonly replaces?: string | undefined;
  value(row: Row, deleted: boolean): Value | undefined;
}

export function unchanged(table: SourceTable): Derived[] {
  return table.columns.map((column, position) => ({ column, replaces: column.name, value: (row) => row[position] }));
}

/** NULL and absent values stay as they are. */
export function converted(from: Derived, column: Column, convert: (value: Value) => Value): Derived {
  return {
    column,
    replaces: from.replaces,
    value(row: Row, deleted: boolean): Value | undefined {
      const value = from.value(row, deleted);
      try {
        return value === undefined || value === null ? value : convert(value);
      } catch (error) {
        throw inColumn(error, column.name);
      }
    },
  };
}

export function withColumns(table: SourceTable, derived: readonly Derived[]): SourceTable {
  const columns = derived.map(({ column }) => column);
  const twin = columns.find(({ name }, position) => indexOfColumn(columns.slice(0, position), name) >= 0);
  if (twin) throw new ConfigError([], `${table.name} would have two columns named ${twin.name}.`, 'Rename one.');
  if (columns.length === 0) throw new ConfigError([], `${table.name} would have no column left.`, 'Keep at least one.');
  const successor = (name: string, role: string): Column => {
    const found = derived.find(({ replaces }) => replaces === name);
    if (found) return found.column;
    throw new ConfigError(
      [],
      `The column ${name} is ${role} of ${table.name}, and would be lost.`,
      'Leave it as it is.',
    );
  };
  const time = table.timestamp === undefined ? undefined : successor(table.timestamp, 'the event time');
  if (time && !['TIMESTAMP', 'DATE', 'BIGINT'].includes(time.type.kind)) {
    throw new ConfigError(
      [],
      `The column ${time.name} is the event time, so it must stay a TIMESTAMP, DATE or BIGINT.`,
    );
  }
  const key = table.key.map((name) => successor(name, 'in the key').name);
  const bare = table.bare === true && columns.length === 1 && columns[0]?.type.kind === 'STRING';
  return { ...table, columns, key, timestamp: time?.name, bare };
}

export function projection(table: SourceTable, derived: readonly Derived[]): Required<TransformPlan> {
  return {
    tables: [withColumns(table, derived)],
    apply: ({ row, deleted }: Change): Change => ({ row: derived.map(({ value }) => value(row, deleted)), deleted }),
  };
}
