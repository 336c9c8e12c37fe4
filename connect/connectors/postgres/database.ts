import type pg from 'pg';
import { ConfigError } from '../../connector.ts';
import { translate } from './failures.ts';

/** A value as Postgres prints it. */
export type Text = string | null;
export type Parameter = Text | Buffer | readonly Text[];

/** What the driver's connection has beyond its declared type. */
export interface CopyConnection extends pg.Connection {
  /** Copies the bytes. */
  sendCopyFromChunk(chunk: Buffer): void;
  endCopyFrom(): void;
  sendCopyFail(reason: string): void;
}

interface TimedClient extends pg.Client {
  readonly connectionParameters: { query_timeout: number };
}

const CONNECT_TIMEOUT_MS = 15_000;

/** Values are spelt the same on every connection, and no limit meant for an application cuts a long copy short. */
const SETTINGS: Readonly<Record<string, string>> = {
  TimeZone: 'UTC',
  DateStyle: 'ISO, YMD',
  IntervalStyle: 'postgres',
  extra_float_digits: '3',
  bytea_output: 'hex',
  lc_monetary: 'C',
  client_encoding: 'UTF8',
  standard_conforming_strings: 'on',
  statement_timeout: '0',
  idle_in_transaction_session_timeout: '0',
  default_transaction_isolation: 'read committed',
  tcp_keepalives_idle: '30',
};

/** More such limits, by the version that brought each. */
const LATER_LIMITS: Readonly<Record<string, number>> = { idle_session_timeout: 140_000, transaction_timeout: 170_000 };

/** Set on each connection, so that other users of the driver keep their own parsers. */
const AS_TEXT = { getTypeParser: () => (text: string) => text } as pg.CustomTypesConfig;

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function quoteText(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export interface TableName {
  readonly schema: string;
  readonly table: string;
}

export function quoteTable({ schema, table }: TableName): string {
  return `${quoteName(schema)}.${quoteName(table)}`;
}

export function labelOf({ schema, table }: TableName): string {
  return `${schema}.${table}`;
}

/** Throws a ConfigError that does not quote the URL. */
export function checkUrl(url: string): void {
  // The driver also takes a URL with no host, for a socket that a parameter names.
  if (/^postgres(?:ql)?:\/\/[^/?#]*(?:\/[^@#]*)?(?:\?[^#]*)?$/.test(url) && URL.canParse(url.replace('@/', '@host/'))) {
    // A password with a bare "/" or "?" would be taken for the port and the database, and shown as those.
    if (!/^[^@]*\?[^=]*@/.test(url)) return;
  }
  const hint = 'Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode signs in the password.';
  throw new ConfigError(['url'], 'This is not a Postgres URL.', hint);
}

/** One connection. Every value comes back as text, and every failure as a MillraceError. */
export class Database {
  readonly client: pg.Client;
  /** The server's own zone for this user, in which applications write times that state none. */
  timeZone: string = 'UTC';
  version: number = 0;
  processId: string = '';
  readonly #place: string;
  readonly #statements: Map<string, string> = new Map();
  #lost: unknown;

  private constructor(client: pg.Client) {
    this.client = client;
    // The URL's limit would end each stream of changes and long copy, and its timer outlives a copy into a table.
    (client as TimedClient).connectionParameters.query_timeout = 0;
    this.#place = `Postgres at ${client.host}:${client.port}/${client.database}`;
    // An idle connection that breaks would otherwise end the process.
    client.on('error', (error: unknown) => {
      this.#lost ??= error;
    });
  }

  static async connect(url: string, purpose: string, { replication = false, tag = '' } = {}): Promise<Database> {
    checkUrl(url);
    const { Client } = (await import('pg')).default;
    const options = { connectionString: url, types: AS_TEXT, connectionTimeoutMillis: CONNECT_TIMEOUT_MS };
    const liveness = { keepAlive: true, keepAliveInitialDelayMillis: 30_000 };
    const database = new Database(
      new Client({ ...options, ...liveness, ...(replication && { replication: 'database' }) }),
    );
    try {
      await database.client.connect();
      const [[zone, version, processId] = []] = await database.rows(
        "SELECT current_setting('TimeZone'), current_setting('server_version_num'), pg_backend_pid()",
      );
      database.timeZone = zone ?? 'UTC';
      database.version = Number(version);
      database.processId = processId ?? '';
      const settings = Object.entries({ ...SETTINGS, application_name: sessionName(purpose, tag) });
      for (const [name, since] of Object.entries(LATER_LIMITS))
        if (database.version >= since) settings.push([name, '0']);
      await database.run(settings.map(([name, value]) => `SET ${name} = ${quoteText(value)}`).join('; '));
      return database;
    } catch (error) {
      const failure = database.failure(error);
      await database.close();
      throw failure;
    }
  }

  static async using<Result>(url: string, work: (database: Database) => Promise<Result>): Promise<Result> {
    const database = await Database.connect(url, 'setup');
    try {
      return await work(database);
    } finally {
      await database.close();
    }
  }

  failure(error: unknown): Error {
    return translate(this.#lost ?? error, this.#place);
  }

  /** Without parameters, the text may hold several statements. */
  async run(text: string, values?: readonly Parameter[]): Promise<pg.QueryArrayResult<Text[]>> {
    return this.#query({ text, values: values as Parameter[] | undefined, rowMode: 'array' });
  }

  /** For a statement that is run again and again. Gives the number of rows that it changed. */
  async runPrepared(text: string, values: readonly Parameter[]): Promise<number> {
    const name = this.#statements.get(text) ?? `millrace_${this.#statements.size}`;
    // Records with ever new sets of fields must not fill the server's memory.
    if (this.#statements.size < 1000) this.#statements.set(text, name);
    const named = this.#statements.has(text) && { name };
    return (await this.#query({ ...named, text, values: values as Parameter[], rowMode: 'array' })).rowCount ?? 0;
  }

  async rows(text: string, values?: readonly Parameter[]): Promise<Text[][]> {
    return (await this.run(text, values)).rows;
  }

  async value(text: string, values?: readonly Parameter[]): Promise<Text> {
    return (await this.rows(text, values))[0]?.[0] ?? null;
  }

  /** For the catalog only: its numbers all fit a double. */
  async objects<Shape>(text: string, values?: readonly Parameter[]): Promise<Shape[]> {
    const rows = await this.rows(`SELECT row_to_json(found) FROM (${text}) found`, values);
    return rows.map(([json]) => JSON.parse(json as string) as Shape);
  }

  /** Never fails and never waits for the server, which rolls back what is open. */
  async close(): Promise<void> {
    const ended = this.client.end().catch(() => {});
    this.client.connection.stream.destroy();
    await ended;
  }

  async #query(query: pg.QueryArrayConfig): Promise<pg.QueryArrayResult<Text[]>> {
    try {
      return await this.client.query(query);
    } catch (error) {
      throw this.failure(error);
    }
  }
}

/** As pg_stat_activity shows it, which has room for 63 bytes. A tag has 13. */
export function sessionName(purpose: string, tag: string = ''): string {
  return `${`millrace ${purpose}`.slice(0, 49)} ${tag}`.trimEnd();
}
