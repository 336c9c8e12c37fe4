// Making tables and adding columns.
import { createHash } from 'node:crypto';
import { postgresTypeOf, SYSTEM } from '../column-types.ts';
import { type Database, quoteName, quoteTable, type TableName, type Text } from '../database.ts';
import { sqlBuilder } from '../sql-builder.ts';
import type { Field } from './changes.ts';
import { nameFault } from './config.ts';

export interface NewColumn {
  readonly field: Field;
  /** For a field with no type: one of its values. */
  readonly sample?: Text | undefined;
}

/** Each is the widest of its kind, so that no later value of that kind is refused. */
function typeOfJson(json: string): string {
  if (json.startsWith('"')) return 'text';
  if (json === 'true' || json === 'false') return 'boolean';
  return json.startsWith('{') || json.startsWith('[') ? 'jsonb' : 'numeric';
}

async function typeOf(database: Database, { field: { type, origin }, sample }: NewColumn): Promise<string> {
  if (origin?.system !== SYSTEM) return type ? postgresTypeOf(type) : typeOfJson(sample ?? '""');
  // This also refuses any text that is more than a type's name.
  const exists = (await database.value('SELECT to_regtype($1)', [origin.type])) !== null;
  return exists || origin.builtIn === undefined ? origin.type : origin.builtIn;
}

/** Lasts until the transaction ends. Sinks make what they share under it, since IF NOT EXISTS fails in a race. */
export const SHARED_DEFINITIONS_LOCK = "SELECT pg_advisory_xact_lock(hashtext('millrace definitions'))";

export async function ensureSchema(database: Database, schema: string): Promise<void> {
  // IF NOT EXISTS would need the right to make one.
  const exists = (): Promise<unknown> => database.value('SELECT 1 FROM pg_namespace WHERE nspname = $1', [schema]);
  if (await exists()) return;
  await database.run(SHARED_DEFINITIONS_LOCK);
  if (!(await exists())) await database.run(`CREATE SCHEMA ${quoteName(schema)}`);
}

/** With a key, even an empty one, the table is made. Without, the columns are added to it. */
export async function define(
  database: Database,
  table: TableName,
  columns: readonly NewColumn[],
  key?: readonly string[],
): Promise<void> {
  const { knex, name, verbatim, finish } = await sqlBuilder();
  const typed: [string, string][] = [];
  for (const column of columns) typed.push([name(column.field.name), verbatim(await typeOf(database, column))]);
  const usual = `${table.table}_pkey`;
  const constraint = nameFault(usual) ? `pkey_${createHash('sha256').update(usual).digest('hex').slice(0, 16)}` : usual;
  const statements = knex.schema[key ? 'createTable' : 'alterTable'](verbatim(quoteTable(table)), (builder) => {
    for (const [column, type] of typed) builder.specificType(column, type);
    if (key?.length) builder.primary(key.map(name), { constraintName: name(constraint) });
  }).toSQL();
  if (key) await ensureSchema(database, table.schema);
  for (const { sql } of await statements) await database.run(finish(sql));
}
