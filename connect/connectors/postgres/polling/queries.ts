import type { Knex } from 'knex';
import { comparable } from '../column-types.ts';
import { type Database, quoteName, quoteText, type Text } from '../database.ts';
import { sqlBuilder } from '../sql-builder.ts';
import type { PolledColumn, Reading } from './readings.ts';

/** The rows after one cursor and below a ceiling. */
export interface Stretch {
  readonly after: readonly Text[] | undefined;
  /** An SQL condition on the cursor's first column. */
  readonly ceiling: string;
}

/** Such a column can round a later time down to below the present. A domain's precision is that of its base. */
export function isCoarse(column: PolledColumn | undefined): boolean {
  return /^timestamp\([0-5]\)/.test(column?.builtIn ?? '');
}

export function isZoneless(column: PolledColumn): boolean {
  return column.base === 'timestamp without time zone';
}

/** No transaction that starts after this returns can write a cursor below the ceiling. Null where there are no rows. */
export async function findCeiling(database: Database, { from, cursor, updatedAt }: Reading): Promise<string | null> {
  const name = quoteName(cursor[0]?.name ?? '');
  if (!updatedAt) {
    const highest = await database.value(`SELECT max(${name}) FROM ${from}`);
    return highest && `${name} <= ${quoteText(highest)}`;
  }
  const now = isCoarse(updatedAt) ? "date_trunc('second', now())" : 'now()';
  const local = (instant: string): string => `(${instant}) AT TIME ZONE ${quoteText(database.timeZone)}`;
  // In the hour before clocks go back, local time is about to repeat, so the ceiling waits an hour behind.
  const zoneless = `least(${local(now)}, ${local(`${now} + interval '1 hour'`)} - interval '1 hour')`;
  return `${name} < ${quoteText((await database.value(`SELECT ${isZoneless(updatedAt) ? zoneless : now}`)) ?? '')}`;
}

export async function selectRows(reading: Reading, stretch?: Stretch, limit?: number): Promise<string> {
  const { knex, name, verbatim, finish } = await sqlBuilder();
  const query: Knex.QueryBuilder = knex.select(reading.columns.map((column) => name(column.name)));
  query.from(verbatim(reading.from));
  if (stretch) {
    const cursor = reading.cursor.map((column) => name(column.name));
    const after = stretch.after?.map((text) => verbatim(quoteText(text ?? '')));
    query.whereRaw(verbatim(stretch.ceiling)).orderBy(cursor.map((column) => ({ column })));
    // A query's columns are reported by their base types.
    const operands = reading.cursor.map((column) =>
      verbatim(reading.table.origin ? comparable(column) : comparable(column, true)),
    );
    if (after) query.whereRaw(`(${operands.join(', ')}) > (${after.join(', ')})`);
    for (const column of cursor) query.whereNotNull(column);
  }
  if (limit !== undefined) query.limit(limit);
  return finish(query.toString());
}
