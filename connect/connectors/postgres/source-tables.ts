// What both sources offer to SQL and sinks.
import { ConfigError, type SourceTable } from '../../connector.ts';
import { type PostgresColumn, topicColumn } from './column-types.ts';
import { labelOf, type TableName } from './database.ts';

/** The end of a table's topic. A sign that a topic's name cannot hold becomes its code, so that names stay apart. */
export function topicSuffix({ schema, table }: TableName): string {
  const plain = (name: string): string => name.replace(/[^\w-]/gu, (sign) => `_${sign.codePointAt(0)?.toString(16)}_`);
  return `.${plain(schema)}.${plain(table)}`;
}

export function sourceTableOf(
  source: string,
  origin: TableName | undefined,
  columns: readonly PostgresColumn[],
  key: readonly string[],
): SourceTable {
  const rows = { kind: key.length > 0 ? 'table' : 'stream', columns: columns.map(topicColumn), key } as const;
  if (!origin) return { name: source, topic: source, ...rows };
  const { schema, table } = origin;
  const name = [source, ...(schema === 'public' ? [] : [schema]), table].join('_');
  return { name, topic: source + topicSuffix(origin), origin: { schema, table }, ...rows };
}

export function refuseSharedNames(tables: readonly SourceTable[]): void {
  const seen = new Map<string, SourceTable>();
  for (const table of tables) {
    for (const name of [`the SQL name ${table.name}`, `the topic ${table.topic}`]) {
      const other = seen.get(name);
      if (other?.origin && table.origin) {
        const message = `${labelOf(other.origin)} and ${labelOf(table.origin)} would both get ${name}.`;
        throw new ConfigError(['tables'], message, 'Read one of them with another source.');
      }
      seen.set(name, table);
    }
  }
}
