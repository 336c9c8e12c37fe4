// The transforms that move columns and leave their values alone.
import { z } from 'zod';
import type { Row, Value } from '../../core/schema/types.ts';
import { ConfigError } from '../connector.ts';
import { namesKey } from '../connectors/keys.ts';
import { defineTransform, type Transform } from '../transform.ts';
import { type Derived, positionOf, positionsOf, projection, textByNameKey, unchanged } from './columns.ts';

export const rename: Transform = defineTransform({
  summary: 'Gives columns other names.',
  config: z.strictObject({ columns: textByNameKey.describe('The new name of each column, by its old one.') }),
  plan({ columns }, table) {
    const derived = unchanged(table);
    for (const [from, name] of columns) {
      const position = positionOf(table, from, ['columns', from]);
      if (name === '') throw new ConfigError(['columns', from], 'A column needs a name.');
      const old = derived[position] as Derived;
      derived[position] = { ...old, column: { ...old.column, name } };
    }
    return projection(table, derived);
  },
});

export const drop: Transform = defineTransform({
  summary: 'Removes columns.',
  config: z.strictObject({ columns: namesKey.describe('The columns to remove.') }),
  plan({ columns }, table) {
    const dropped = positionsOf(table, columns);
    const kept = unchanged(table).filter((_, position) => !dropped.includes(position));
    return projection(table, kept);
  },
});

export const keep: Transform = defineTransform({
  summary: 'Removes all columns but those listed.',
  config: z.strictObject({ columns: namesKey.describe('The columns to keep, in their new order.') }),
  plan({ columns }, table) {
    const all = unchanged(table);
    const kept = positionsOf(table, columns).map((position) => all[position] as Derived);
    return projection(table, kept);
  },
});

function fieldsOf(parent: Derived, delimiter: string): Derived[] {
  const { name, type } = parent.column;
  if (type.kind !== 'STRUCT') return [parent];
  return type.fields.flatMap((field, position) => {
    const value = (row: Row, deleted: boolean): Value | undefined => {
      const struct = parent.value(row, deleted) as Value[] | null | undefined;
      return struct === null ? null : struct?.[position];
    };
    return fieldsOf({ column: { name: `${name}${delimiter}${field.name}`, type: field.type }, value }, delimiter);
  });
}

export const flatten: Transform = defineTransform({
  summary: 'Turns the fields of STRUCT columns into columns, at any depth.',
  config: z.strictObject({
    columns: namesKey.optional().describe('The columns to flatten. Default: every STRUCT.'),
    delimiter: z.string().default('_').describe("What goes between a column's name and its field's."),
  }),
  plan({ columns, delimiter }, table) {
    const chosen = columns && positionsOf(table, columns);
    const flat = chosen?.map((position) => table.columns[position]).find((column) => column?.type.kind !== 'STRUCT');
    if (flat) throw new ConfigError(['columns'], `The column ${flat.name} is no STRUCT.`, 'Cast it to one first.');
    const derived = unchanged(table).flatMap((each, position) =>
      !chosen || chosen.includes(position) ? fieldsOf(each, delimiter) : [each],
    );
    return projection(table, derived);
  },
});

export const setKey: Transform = defineTransform({
  summary: 'Keys a stream by some of its columns.',
  config: z.strictObject({
    columns: namesKey.describe('The columns of the new key.'),
    as: z.enum(['stream', 'table']).default('stream').describe('`table` keeps only the latest row of each key.'),
  }),
  plan({ columns, as }, table) {
    if (table.kind === 'table') {
      const message = `${table.name} is a table, whose updates and deletions would not find their rows under another key.`;
      throw new ConfigError([], message, 'Use GROUP BY in SQL, or list the streams in tables.');
    }
    const key = positionsOf(table, columns).map((position) => table.columns[position]?.name ?? '');
    if (new Set(key).size < key.length) throw new ConfigError(['columns'], 'The key names a column twice.');
    return {
      tables: [{ ...table, kind: as, key }],
      apply(change) {
        if (!change.deleted) return change;
        throw new Error('A deletion holds only its old key, so it has no new one.');
      },
    };
  },
});
