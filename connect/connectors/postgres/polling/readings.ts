// What a polling source reads: each of its tables, or its query.
import { suggestName } from '../../../../core/common/nearest.ts';
import { ConfigError, type ConnectorSetup, type SourceTable } from '../../../connector.ts';
import { checkChoice, chooseTables, listTables, ownRows, readTables } from '../catalog.ts';
import { type PostgresColumn, TypeCatalog } from '../column-types.ts';
import { type Database, labelOf, type TableName } from '../database.ts';
import { PostgresError } from '../failures.ts';
import { refuseSharedNames, sourceTableOf } from '../source-tables.ts';
import type { PollingConfig } from './config.ts';

export type PolledColumn = PostgresColumn & { readonly isNullable?: boolean };

export interface Reading {
  readonly label: string;
  /** What follows FROM. */
  readonly from: string;
  readonly table: SourceTable;
  readonly columns: readonly PolledColumn[];
  readonly updatedAt: PolledColumn | undefined;
  /** What rows are read in the order of. It tells any two apart. Empty for a whole reload. */
  readonly cursor: readonly PolledColumn[];
}

interface Rows {
  readonly origin?: TableName;
  readonly from: string;
  readonly columns: readonly PolledColumn[];
  readonly primaryKey: readonly string[];
}

export function checkKeys({ tables, query }: PollingConfig): void {
  if (tables && query) throw new ConfigError(['query'], 'A source reads tables or a query, not both.');
  if (!tables && !query) throw new ConfigError([], 'The source has nothing to read.', 'Set tables or query.');
}

/** As they are now. Inside a transaction, the locks that this takes keep them so. */
export async function readColumns(database: Database, types: TypeCatalog, from: string): Promise<PolledColumn[]> {
  // With a parameter, Postgres takes only a single statement.
  const { fields } = await database.run(`SELECT * FROM ${from} LIMIT $1`, ['0']);
  return types.columns(
    fields.map(({ name, dataTypeID, dataTypeModifier }) => ({ name, typeOid: dataTypeID, modifier: dataTypeModifier })),
  );
}

async function queryRows(database: Database, types: TypeCatalog, query: string): Promise<Rows> {
  const from = `(${query.replace(/;\s*$/, '')}\n) AS polled`;
  try {
    const columns = await readColumns(database, types, from);
    const repeated = columns.find(({ name }, index) => columns.findIndex((each) => each.name === name) < index);
    if (repeated) throw new ConfigError(['query'], `Two columns are named ${repeated.name}.`, 'Rename one with AS.');
    return { from, columns, primaryKey: [] };
  } catch (error) {
    throw error instanceof PostgresError ? new ConfigError(['query'], error.message, error.hint) : error;
  }
}

function readingOf(
  { name, config }: ConnectorSetup<PollingConfig>,
  { origin, from, columns, primaryKey }: Rows,
): Reading {
  const label = origin ? labelOf(origin) : 'The query';
  const find = (setting: string, wanted: string): PolledColumn => {
    const column = columns.find((each) => each.name === wanted);
    if (column) return column;
    const names = columns.map((each) => each.name);
    throw new ConfigError([setting], `${label} has no column ${wanted}.`, suggestName(wanted, names));
  };
  const key = (config.key ?? primaryKey).map((each) => find('key', each));
  const incrementing = config.incrementing === undefined ? undefined : find('incrementing', config.incrementing);
  const updatedAt = config.updatedAt === undefined ? undefined : find('updatedAt', config.updatedAt);
  if (incrementing && !['INTEGER', 'BIGINT', 'DECIMAL'].includes(incrementing.type.kind)) {
    throw new ConfigError(
      ['incrementing'],
      `${incrementing.name} is of type ${incrementing.declared}, and not a number.`,
    );
  }
  if (updatedAt && updatedAt.type.kind !== 'TIMESTAMP') {
    throw new ConfigError(['updatedAt'], `${updatedAt.name} is of type ${updatedAt.declared}, and not a timestamp.`);
  }
  if (updatedAt && !incrementing && key.length === 0) {
    const message = `${label} has no key to tell rows with the same ${updatedAt.name} apart.`;
    throw new ConfigError(['updatedAt'], message, 'Set key or incrementing.');
  }
  const leading = [updatedAt, incrementing].filter((column) => column !== undefined);
  const cursor = leading.length > 0 ? [...new Set([...leading, ...key])] : [];
  const keyNames = key.map((column) => column.name);
  return { label, from, table: sourceTableOf(name, origin, columns, keyNames), columns, updatedAt, cursor };
}

/** Throws ConfigError. */
export async function findReadings(database: Database, setup: ConnectorSetup<PollingConfig>): Promise<Reading[]> {
  const { tables = [], exclude, query, incrementing, updatedAt } = setup.config;
  if ((incrementing ?? updatedAt) && (await database.value('SELECT pg_is_in_recovery()')) === 't') {
    const message = "A standby does not show the primary's open transactions, so a cursor could pass their rows.";
    throw new ConfigError(['url'], message, 'Name the primary.');
  }
  const types = new TypeCatalog(database);
  if (query) return [readingOf(setup, await queryRows(database, types, query))];
  const listed = await listTables(database);
  checkChoice(listed, { tables, exclude });
  const definitions = await readTables(database, types, chooseTables(listed, { tables, exclude }));
  const readings = definitions.map((table) => readingOf(setup, { ...table, origin: table, from: ownRows(table) }));
  refuseSharedNames(readings.map(({ table }) => table));
  return readings;
}
