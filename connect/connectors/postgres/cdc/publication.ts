import { UsageError } from '../../../../core/common/errors.ts';
import { type CatalogTable, ownRows } from '../catalog.ts';
import { type Database, quoteName } from '../database.ts';
import { stateOf } from '../failures.ts';

const OPTIONS = "publish = 'insert, update, delete, truncate', publish_via_partition_root = true";

export interface Publication {
  readonly oid: number;
  readonly isWhole: boolean;
  readonly isViaRoot: boolean;
  readonly tables: readonly { readonly oid: number; readonly name: string }[];
  /** The tables that it lists one by one, as against those of a whole schema or database. */
  readonly named: readonly number[];
  /** Tables with a row filter or a list of columns. */
  readonly narrowed: readonly number[];
}

export async function readPublication(database: Database, name: string): Promise<Publication | undefined> {
  const isNarrowed = database.version >= 150_000 ? 'prqual IS NOT NULL OR prattrs IS NOT NULL' : 'false';
  const [publication] = await database.objects<Publication>(
    `SELECT p.oid::int8 AS oid, pubinsert AND pubupdate AND pubdelete AND pubtruncate AS "isWhole",
       pubviaroot AS "isViaRoot",
       ARRAY(SELECT json_build_object('oid', c.oid::int8, 'name', format('%I.%I', schemaname, tablename))
         FROM pg_publication_tables t JOIN pg_namespace n ON n.nspname = schemaname
         JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = tablename WHERE t.pubname = p.pubname) AS tables,
       ARRAY(SELECT prrelid::int8 FROM pg_publication_rel WHERE prpubid = p.oid) AS named,
       ARRAY(SELECT prrelid::int8 FROM pg_publication_rel WHERE prpubid = p.oid AND (${isNarrowed})) AS narrowed
     FROM pg_publication p WHERE pubname = $1`,
    [name],
  );
  return publication;
}

function refusal(message: string, hint: string): UsageError {
  return new UsageError('UNUSABLE_PUBLICATION', { message, hint });
}

/** The statements after which the publication sends every change of these tables. */
export function publishing(
  name: string,
  existing: Publication | undefined,
  tables: readonly CatalogTable[],
  isOwn: boolean,
): string[] {
  if (!existing) {
    return [`CREATE PUBLICATION ${quoteName(name)} FOR TABLE ${tables.map(ownRows).join(', ')} WITH (${OPTIONS});`];
  }
  const alter = `ALTER PUBLICATION ${quoteName(name)}`;
  if (!existing.isWhole || (!existing.isViaRoot && tables.some(({ kind }) => kind === 'p'))) {
    throw refusal(`The publication ${name} leaves out some changes.`, `Run: ${alter} SET (${OPTIONS});`);
  }
  if (tables.some(({ oid }) => existing.narrowed.includes(oid))) {
    throw refusal(`The publication ${name} filters rows or columns.`, 'Publish whole tables, and use transforms.');
  }
  const missing = tables.filter(({ oid }) => !existing.tables.some((each) => each.oid === oid));
  const unwanted = isOwn ? existing.tables.filter(({ oid }) => !tables.some((each) => each.oid === oid)) : [];
  return [
    ...missing.map((table) => `${alter} ADD TABLE ${ownRows(table)};`),
    ...unwanted.map((table) => `${alter} DROP TABLE ONLY ${table.name};`),
  ];
}

function mayNotPublish(statements: readonly string[]): UsageError {
  return refusal('The user may not publish these tables.', `Have their owner run: ${statements.join(' ')}`);
}

/** Adding a table takes the rights of its owner and of the publication's. */
export async function checkPublishable(
  database: Database,
  name: string,
  existing: Publication,
  tables: readonly CatalogTable[],
): Promise<void> {
  const statements = publishing(name, existing, tables, false);
  if (statements.length === 0) return;
  const missing = tables.filter(({ oid }) => !existing.tables.some((each) => each.oid === oid));
  const denied = await database.rows(
    `SELECT 1 FROM pg_class c, pg_publication WHERE c.oid = ANY($1::oid[]) AND pubname = $2
       AND NOT (pg_has_role(relowner, 'USAGE') AND pg_has_role(pubowner, 'USAGE'))`,
    [missing.map(({ oid }) => String(oid)), name],
  );
  if (denied.length > 0) throw mayNotPublish(statements);
}

export async function publish(database: Database, statements: readonly string[]): Promise<void> {
  if (statements.length === 0) return;
  try {
    // Waiting behind a migration's lock is an outage, which is tried again.
    await database.run(`SET LOCAL lock_timeout = '5s'; ${statements.join(' ')}`);
  } catch (error) {
    if (stateOf(error) !== '42501') throw error;
    throw mayNotPublish(statements);
  }
}
