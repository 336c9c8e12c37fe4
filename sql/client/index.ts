/// <reference types="node" preserve="true" />
import { refuseUnknownOptions } from '../../core/client/options.ts';
import { UsageError } from '../../core/common/errors.ts';
import { Connection, DEFAULT_URL } from './connection.ts';
import type { Parameter } from './parameters.ts';
import { createQuery, type Query } from './query.ts';
import { splitStatements } from './text.ts';
import type { SqlRow } from './values.ts';

export type { UserAggregateFunction, UserFunction, UserScalarFunction } from '../functions/own.ts';
export type { Parameter } from './parameters.ts';
export { isDeleted, type Query } from './query.ts';
export type { SqlRow, SqlValue } from './values.ts';

export interface SqlClientOptions {
  /** As if given to SET. */
  readonly properties?: Readonly<Record<string, string>>;
  /** The server's `--http-token`. Default: the URL's password. */
  readonly token?: string | undefined;
}

export interface SqlClient {
  /** One statement. `?`, or `$1`, `$2` and so on, stand for the parameters. */
  query<Row = SqlRow>(sql: string, parameters?: readonly Parameter[]): Query<Row>;
  /** Runs statements in order, up to the first that fails. With parameters it takes only one. */
  execute(sql: string, parameters?: readonly Parameter[]): Promise<void>;
  /** Ends its push queries and connections. */
  close(): Promise<void>;
}

function checked(sql: string, parameters: readonly Parameter[]): readonly Parameter[] {
  if (typeof sql === 'string' && Array.isArray(parameters)) return [...parameters];
  throw new UsageError('SQL_PARAMETER', { message: 'Give the SQL as a string, and its parameters as an array.' });
}

/** A session with the server whose HTTP port is at `url`. SET and DEFINE last as long as it does. */
export function connect(url: string | URL = DEFAULT_URL, options: SqlClientOptions = {}): SqlClient {
  refuseUnknownOptions('SQL client', options, ['properties', 'token']);
  const connection = new Connection(url, options);
  return {
    query: <Row>(sql: string, parameters: readonly Parameter[] = []): Query<Row> =>
      createQuery(connection, sql, checked(sql, parameters)) as unknown as Query<Row>,
    async execute(sql: string, parameters: readonly Parameter[] = []): Promise<void> {
      const values = checked(sql, parameters);
      const statements = values.length > 0 ? [sql] : splitStatements(sql).map(({ text }) => text);
      for (const statement of statements) await createQuery(connection, statement, values);
    },
    close: async (): Promise<void> => connection.close(),
  };
}
