// Tables as Postgres's catalog describes them.
import { suggestName } from '../../../core/common/nearest.ts';
import { ConfigError } from '../../connector.ts';
import { matchesPattern } from '../keys.ts';
import type { PostgresColumn, TypeCatalog, TypeUse } from './column-types.ts';
import { type Database, labelOf, quoteTable, type TableName } from './database.ts';

/** Where a sink keeps its offsets. It is never captured, or a pipeline could feed on itself. */
export const OFFSETS_TABLE: string = 'millrace_offsets';

interface ColumnFacts extends TypeUse {
  readonly name: string;
  readonly number: number;
  readonly isNullable: boolean;
  /** A row gets a value without being given one. */
  readonly isFilled: boolean;
  /** A constraint may refuse a new row for lacking it. */
  readonly isRequired: boolean;
  readonly isGenerated: boolean;
  readonly isAlwaysIdentity: boolean;
  /** Its collation is not deterministic, so different texts can be equal. */
  readonly isLoose: boolean;
  /** The transaction that last altered it. */
  readonly revision: string;
}

export type CatalogColumn = ColumnFacts & PostgresColumn;

export interface ListedTable extends TableName {
  readonly oid: number;
  /** pg_class.relkind */
  readonly kind: string;
  readonly isPartition: boolean;
}

export interface CatalogTable extends ListedTable {
  readonly columns: readonly CatalogColumn[];
  /** Empty where there is none, or where it is deferrable and so can repeat inside a transaction. */
  readonly primaryKey: readonly string[];
  /** The columns of each unique index with NULLS NOT DISTINCT. */
  readonly keysWithNulls: readonly (readonly string[])[];
  /** pg_class.relreplident */
  readonly identity: string;
  readonly identityIndex: readonly string[];
  readonly isLogged: boolean;
  /** The tables that its foreign keys, or those of its partitions, refer to. */
  readonly parents: readonly number[];
  readonly isReferenced: boolean;
  readonly hasTriggers: boolean;
  /** Null until the table has been analyzed. */
  readonly estimatedRows: number | null;
  /** pg_class.relfilenode, which is new after a rewrite or a truncation. */
  readonly file: number;
  /** The oid and label of each value of its columns' enums. */
  readonly enumValues: readonly (readonly [number, string])[];
  readonly leaves: readonly { readonly name: string; readonly identity: string; readonly file: number }[];
}

const LISTED = `c.oid::int8 AS oid, n.nspname AS schema, c.relname AS table, c.relkind AS kind,
  c.relispartition AS "isPartition"`;

const indexColumns = (condition: string): string => `ARRAY(
  SELECT a.attname FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(number, place), pg_attribute a
  WHERE i.indrelid = c.oid AND ${condition} AND k.place <= i.indnkeyatts AND a.attrelid = c.oid AND a.attnum = k.number
  ORDER BY k.place)`;

/** A default is taken to satisfy the constraints on its column alone. */
const IS_REQUIRED = `attgenerated = '' AND (
  NOT atthasdef AND attidentity = '' AND (attnotnull OR (SELECT typtype = 'd' FROM pg_type WHERE oid = atttypid))
  OR EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid AND contype = 'c' AND attnum = ANY(conkey)
    AND (NOT atthasdef OR cardinality(conkey) > 1)))`;

/** pg_partition_tree would wait for locks on the partitions. Before Postgres 15 there is no indnullsnotdistinct. */
const TABLES = `
  WITH RECURSIVE tree(root, member) AS (
    SELECT oid, oid FROM unnest($1::oid[]) oid
    UNION ALL SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = member
      JOIN pg_class ON pg_class.oid = inhrelid AND relispartition)
  SELECT ${LISTED}, c.relreplident AS identity, c.relpersistence = 'p' AS "isLogged",
    ${indexColumns('i.indisprimary AND i.indimmediate')} AS "primaryKey",
    ${indexColumns('i.indisreplident')} AS "identityIndex",
    ARRAY(SELECT to_json(${indexColumns('i.indexrelid = own.indexrelid')}) FROM pg_index own
      WHERE indrelid = c.oid AND indisunique AND indpred IS NULL AND indexprs IS NULL
        AND to_json(own) ->> 'indnullsnotdistinct' = 'true' ORDER BY indexrelid) AS "keysWithNulls",
    ARRAY(SELECT DISTINCT confrelid::int8 FROM tree JOIN pg_constraint ON conrelid = member AND contype = 'f'
      WHERE root = c.oid) AS parents,
    EXISTS(SELECT FROM pg_constraint WHERE confrelid = c.oid) AS "isReferenced",
    EXISTS(SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgenabled = 'O') AS "hasTriggers", c.relfilenode::int8 AS file,
    (SELECT sum(l.reltuples::int8) FROM tree JOIN pg_class l ON l.oid = member
      WHERE root = c.oid AND l.relkind = 'r' AND l.reltuples >= 0) AS "estimatedRows",
    ARRAY(SELECT json_build_array(e.oid::int8, enumlabel) FROM pg_enum e WHERE enumtypid IN (
      SELECT unnest(ARRAY[t.oid, typelem, typbasetype]) FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
      WHERE attrelid = c.oid) ORDER BY e.oid) AS "enumValues",
    ARRAY(SELECT json_build_object('name', l.oid::regclass::text, 'identity', l.relreplident, 'file', l.relfilenode::int8)
      FROM tree JOIN pg_class l ON l.oid = member WHERE root = c.oid AND member <> root AND l.relkind = 'r') AS leaves,
    ARRAY(SELECT json_build_object('name', attname, 'number', attnum, 'typeOid', atttypid::int8, 'modifier', atttypmod,
        'isNullable', NOT attnotnull, 'isFilled', atthasdef OR atthasmissing OR attidentity <> '',
        'isRequired', ${IS_REQUIRED},
        'isLoose', EXISTS(SELECT FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic),
        'isGenerated', attgenerated <> '', 'isAlwaysIdentity', attidentity = 'a', 'revision', xmin::text)
      FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum) AS columns
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY($1::oid[]) ORDER BY 2, 3`;

/** Tables and views, outside the system's own schemas. */
export function listTables(database: Database): Promise<ListedTable[]> {
  return database.objects<ListedTable>(`
    SELECT ${LISTED} FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND c.relname <> '${OFFSETS_TABLE}' ORDER BY 2, 3`);
}

/** Tables come after those that they refer to. */
export async function readTables(
  database: Database,
  types: TypeCatalog,
  listed: readonly Pick<ListedTable, 'oid'>[],
): Promise<CatalogTable[]> {
  type Facts = Omit<CatalogTable, 'columns'> & { readonly columns: ColumnFacts[] };
  const tables: CatalogTable[] = [];
  for (const facts of await database.objects<Facts>(TABLES, [listed.map(({ oid }) => String(oid))])) {
    tables.push({ ...facts, columns: await types.columns(facts.columns) });
  }
  return parentsFirst(tables);
}

const CHANGED_COLUMNS = `
  SELECT FROM unnest($1::text[], $2::text[]) known(name, columns) WHERE NOT starts_with(array_to_string(ARRAY(
    SELECT format('%s %s %s %s %s,', attrelid, attname, atttypid, atttypmod, (attgenerated <> '')::text) FROM pg_attribute
    WHERE attrelid = to_regclass(known.name) AND attnum > 0 AND NOT attisdropped ORDER BY attnum), ''), known.columns)`;

/** Since the tables were read, or another table has taken the name of one. Columns that were added do not count. */
export async function haveColumnsChanged(database: Database, tables: readonly CatalogTable[]): Promise<boolean> {
  const known = tables.map(({ oid, columns }) =>
    columns.map((each) => `${oid} ${each.name} ${each.typeOid} ${each.modifier} ${each.isGenerated},`).join(''),
  );
  return (await database.runPrepared(CHANGED_COLUMNS, [tables.map(quoteTable), known])) > 0;
}

export function parentsFirst<Table extends Pick<CatalogTable, 'oid' | 'parents'>>(tables: readonly Table[]): Table[] {
  const unvisited = new Map(tables.map((table) => [table.oid, table]));
  const ordered: Table[] = [];
  const visit = (oid: number): void => {
    const table = unvisited.get(oid);
    if (!table) return;
    unvisited.delete(oid);
    for (const parent of table.parents) visit(parent);
    ordered.push(table);
  };
  for (const { oid } of tables) visit(oid);
  return ordered;
}

/** Without the tables that inherit from it, which are tables of their own. */
export function ownRows(table: ListedTable): string {
  return `${table.kind === 'r' ? 'ONLY ' : ''}${quoteTable(table)}`;
}

/** `*` is any text, and a name with no dot lies in `public`. */
export function matcher(pattern: string): (table: TableName) => boolean {
  const whole = pattern.includes('.') ? pattern : `public.${pattern}`;
  return (table) => matchesPattern(whole, labelOf(table));
}

export interface TableChoice {
  readonly tables: readonly string[];
  readonly exclude: readonly string[];
}

/** A pattern with `*` takes neither views nor partitions, whose rows come with their parent's. */
export function chooseTables(all: readonly ListedTable[], { tables, exclude }: TableChoice): ListedTable[] {
  const excluded = exclude.map(matcher);
  const wanted = tables.map((pattern) => ({ matches: matcher(pattern), isExact: !pattern.includes('*') }));
  return all.filter((table) => {
    const isPlain = !table.isPartition && 'rp'.includes(table.kind);
    const isWanted = wanted.some(({ matches, isExact }) => (isExact || isPlain) && matches(table));
    return isWanted && !excluded.some((matches) => matches(table));
  });
}

export function checkChoice(all: readonly ListedTable[], choice: TableChoice): void {
  for (const [index, pattern] of choice.tables.entries()) {
    if (chooseTables(all, { tables: [pattern], exclude: [] }).length > 0) continue;
    const hint = suggestName(pattern.includes('.') ? pattern : `public.${pattern}`, all.map(labelOf));
    throw new ConfigError(['tables', index], `No table matches "${pattern}".`, hint ?? 'Write SCHEMA.TABLE.');
  }
  if (chooseTables(all, choice).length === 0) throw new ConfigError(['exclude'], 'This leaves no table to read.');
}
