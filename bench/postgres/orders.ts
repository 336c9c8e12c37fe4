// The table that every side reads, the changes made to it, and a digest of its rows.
import { hash } from 'node:crypto';
import pg from 'pg';
import { type PostgresServer, startPostgres } from '../../test/support/postgres.ts';

const UPDATES = 6;
const INSERTS = 3;
export const CHANGES_PER_TRANSACTION: number = UPDATES + INSERTS + 1;

const TABLE = `CREATE TABLE orders (id bigint PRIMARY KEY, customer int NOT NULL, status text NOT NULL,
  amount numeric(12, 2) NOT NULL, note text, placed_at timestamptz NOT NULL)`;

/** A row as JSON has it. */
export interface Order {
  readonly id: number;
  readonly customer: number;
  readonly status: string;
  readonly amount: number | string;
  readonly note: string | null;
  readonly placed_at: string;
}

/** Inserts a row for each id that the FROM item gives. */
export function inserting(ids: string): string {
  return `INSERT INTO orders SELECT id, id * 7919 % 100000, 'placed', id * 31 % 100000 / 100.0,
    CASE WHEN id % 10 > 0 THEN md5(id::text) END, clock_timestamp() FROM ${ids} id`;
}

export function hashOf({ id, customer, status, amount, note, placed_at }: Order): number {
  const line = [id, customer, status, Number(amount).toFixed(2), note ?? 'NULL', Date.parse(placed_at)].join(' ');
  return Number.parseInt(hash('md5', line).slice(0, 7), 16);
}

/** The same as `Orders.digest` gives for a table of the rows with these hashes. */
export function digestOf(hashes: Iterable<number>): string {
  let [count, sum] = [0, 0];
  for (const each of hashes) [count, sum] = [count + 1, sum + each];
  return `${count} rows with the sum ${sum}`;
}

export function requireSame(side: string, found: string, expected: string): void {
  if (found !== expected) throw new Error(`${side} gave ${found}, but the source has ${expected}.`);
}

/** A database of its own with the table in it. */
export class Orders {
  readonly server: PostgresServer;
  readonly name: string;
  readonly url: string;
  lastId: number = 0;
  /** Rows up to this one have been updated or deleted. No row is changed twice, so no side can merge changes. */
  #changedId: number = 0;
  readonly #client: pg.Client;

  private constructor(server: PostgresServer, name: string) {
    this.server = server;
    this.name = name;
    this.url = server.url(name);
    this.#client = new pg.Client(this.url);
    // A lost connection also fails the query that needs it.
    this.#client.on('error', () => {});
  }

  static async create(server: PostgresServer, name: string, rows: number = 0): Promise<Orders> {
    const owner = new pg.Client(server.url());
    await owner.connect();
    await owner.query(`CREATE DATABASE ${name}`).finally(() => owner.end());
    const orders = new Orders(server, name);
    await orders.#client.connect();
    await orders.query(TABLE);
    // An automatic vacuum would fall into one side's time or another's by chance.
    await orders.query('ALTER TABLE orders SET (autovacuum_enabled = false)');
    await orders.insert(rows);
    if (rows > 0) await orders.query('VACUUM ANALYZE orders');
    await orders.query('CHECKPOINT');
    return orders;
  }

  async query<Row extends pg.QueryResultRow>(sql: string, values: readonly unknown[] = []): Promise<Row[]> {
    return (await this.#client.query<Row>(sql, [...values])).rows;
  }

  async finds(sql: string, values: readonly unknown[] = []): Promise<boolean> {
    return (await this.query(sql, values)).length > 0;
  }

  has(id: number): Promise<boolean> {
    return this.finds('SELECT FROM orders WHERE id = $1', [id]);
  }

  /** In one transaction. */
  async insert(rows: number): Promise<void> {
    await this.query(inserting(`generate_series(${this.lastId + 1}::bigint, ${this.lastId + rows})`));
    this.lastId += rows;
  }

  /** Each transaction updates some rows, deletes one and inserts some. */
  async change(transactions: number): Promise<void> {
    await this.query(`DO $$ DECLARE changed bigint := ${this.#changedId}; newest bigint := ${this.lastId}; BEGIN
      FOR turn IN 1..${transactions} LOOP
        PERFORM set_config('synchronous_commit', (turn = ${transactions})::text, true);
        UPDATE orders SET status = 'shipped', amount = amount + 1 WHERE id BETWEEN changed + 1 AND changed + ${UPDATES};
        changed := changed + ${UPDATES + 1};
        DELETE FROM orders WHERE id = changed;
        ${inserting(`generate_series(newest + 1, newest + ${INSERTS})`)};
        newest := newest + ${INSERTS};
        COMMIT;
      END LOOP; END $$`);
    this.#changedId += transactions * (UPDATES + 1);
    this.lastId += transactions * INSERTS;
  }

  async digest(): Promise<string> {
    const [{ count, sum } = {}] = await this.query(`SELECT count(*), sum(('x' || left(md5(
      concat_ws(' ', id, customer, status, amount, coalesce(note, 'NULL'), floor(extract(epoch FROM placed_at) * 1000))
      ), 7))::bit(28)::int) FROM orders`);
    return `${count} rows with the sum ${sum}`;
  }

  close(): Promise<void> {
    return this.#client.end();
  }
}

/** No checkpoint falls into a measurement. */
const SERVER = { fsync: 'on', shared_buffers: '512MB', max_wal_size: '16GB', checkpoint_timeout: '1h' };

/** Each measurement has servers of its own, so that none inherits another's WAL or buffers. */
export async function withOrders<Result>(
  name: string,
  rows: number,
  work: (orders: Orders) => Promise<Result>,
): Promise<Result> {
  const server = await startPostgres(SERVER);
  try {
    const orders = await Orders.create(server, name, rows);
    return await work(orders).finally(() => orders.close());
  } finally {
    await server.remove();
  }
}
