// A shop's database, the pipeline that reports on it, and Postgres's own answers to the same questions.
import { expect } from 'vitest';
import type { Connection } from '../../connect/postgres/support.ts';

export const SESSION_TIMEOUT_MS = 6000;
const SHOPS = 24;
const CUSTOMERS = 24;

export const SCHEMA = `
  CREATE TABLE shops (id int PRIMARY KEY, city text);
  CREATE TABLE payments (shop int, cents bigint, paid_at timestamp);
  ALTER TABLE payments REPLICA IDENTITY FULL;
  CREATE TABLE customers (id int PRIMARY KEY, round int);
  CREATE TABLE orders (id int PRIMARY KEY, customer int, cents bigint);
  INSERT INTO shops SELECT n, 'city ' || n % 12 FROM generate_series(1, ${SHOPS}) n;
  INSERT INTO customers SELECT n, 0 FROM generate_series(1, ${CUSTOMERS}) n;
  INSERT INTO orders SELECT n, 1 + n % ${CUSTOMERS}, n FROM generate_series(1, 200) n;
  INSERT INTO payments SELECT 1 + n % ${SHOPS}, n, '2026-03-01 08:00'::timestamp + n * interval '1 s'
    FROM generate_series(1, 500) n`;

export function pipelineOf(sourceUrl: string, targetUrl: string) {
  const topics = ['shops', 'payments', 'customers', 'orders'].map((table) => [
    `shop.public.${table}`,
    { partitions: 3 },
  ]);
  return {
    name: 'scaled',
    sessionTimeout: `${SESSION_TIMEOUT_MS}ms`,
    topics: Object.fromEntries(topics),
    sources: { shop: { type: 'postgres-cdc', url: sourceUrl, tables: ['public.*'] } },
    sql: `
      CREATE STREAM timed WITH (TIMESTAMP = 'paid_at') AS SELECT * FROM shop_payments;
      CREATE TABLE takings AS
        SELECT s.city AS city, COUNT(*) AS n, SUM(p.cents) AS cents
        FROM timed p JOIN shop_shops s ON p.shop = s.id
        WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY s.city;
      CREATE TABLE spending AS
        SELECT o.id AS id, o.cents AS cents, c.round AS round FROM shop_orders o JOIN shop_customers c ON o.customer = c.id;`,
    sinks: {
      report: { type: 'postgres', url: targetUrl, from: ['takings', 'spending'] },
      copy: { type: 'postgres', url: targetUrl, from: 'shop_payments' },
    },
  };
}

/** Each pair asks the source and the target for the same rows. The copy has no key, so it would show a doubled row. */
export const ANSWERS = [
  [
    `(SELECT city, date_trunc('minute', paid_at)::timestamptz, count(*), sum(cents)
      FROM payments JOIN shops ON shop = id GROUP BY 1, 2)`,
    '(SELECT city, window_start, n, cents FROM takings)',
  ],
  [
    '(SELECT o.id, cents, round FROM orders o JOIN customers c ON customer = c.id)',
    '(SELECT id, cents, round FROM spending)',
  ],
  ['payments', 'payments'],
] as const;

/** One transaction of the shop's ordinary work. */
export function trade(turn: number): string {
  return `
    INSERT INTO payments SELECT 1 + (${turn} * 5 + n) % ${SHOPS}, ${turn} + n,
      '2026-03-01 09:00'::timestamp + (${turn} - n * 20) * interval '1 s' FROM generate_series(1, 5) n;
    INSERT INTO orders VALUES (${1 + ((turn * 7) % 260)}, ${1 + ((turn * 5) % CUSTOMERS)}, ${turn})
      ON CONFLICT (id) DO UPDATE SET customer = excluded.customer, cents = excluded.cents;
    DELETE FROM orders WHERE id = ${1 + ((turn * 11) % 260)} AND ${turn % 4} = 0`;
}

/** Writes for every shop and customer, so it passes every task. Gives a check that all of it has arrived. */
export async function probe(source: Connection, target: Connection, round: number): Promise<() => Promise<void>> {
  const minute = `'2026-03-01 12:00'::timestamp + interval '${round} min'`;
  await source.run(`INSERT INTO payments SELECT id, 1, ${minute} FROM shops; UPDATE customers SET round = ${round}`);
  const counts = `SELECT (SELECT sum(n) FROM takings WHERE window_start = ${minute}),
    (SELECT min(round) FROM spending), (SELECT count(*) FROM payments WHERE paid_at = ${minute})`;
  return async () => expect((await target.rows(counts))[0]?.map(Number)).toEqual([SHOPS, round, SHOPS]);
}
