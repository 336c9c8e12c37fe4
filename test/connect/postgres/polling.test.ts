import { describe, expect, test, vi } from 'vitest';
import { Database } from '../../../connect/connectors/postgres/database.ts';
import { hasPostgres } from '../../support/postgres.ts';
import { connect, eventually, failureOf, type Keys, replicaOf, sharedServer } from './support.ts';

const postgres = sharedServer({ TimeZone: 'America/New_York', DateStyle: 'German' });

const ITEMS = 'CREATE TABLE items (id serial PRIMARY KEY, title text, updated_at timestamptz NOT NULL DEFAULT now())';
const TOPIC = 'shop.public.items';

async function polling(sql: string, keys: Keys) {
  const replica = await replicaOf(postgres, sql);
  Object.assign(replica.shop, { type: 'postgres', interval: '20ms' }, keys);
  const written = async () => (await replica.records(TOPIC)).map(({ key }) => Number(key));
  return { ...replica, written };
}

describe.skipIf(!hasPostgres)('postgres polling source', () => {
  test.each([
    [{ incrementing: 'id' }, "INSERT INTO items (title) VALUES ('late')", ''],
    // This transaction's time is fixed before it has written anything.
    [{ updatedAt: 'updated_at' }, 'SELECT 1', "INSERT INTO items (id, title) VALUES (0, 'late');"],
  ])('a row that commits late is delivered once, with %o', async (keys, first, last) => {
    const replica = await polling(ITEMS, keys);
    const slow = await connect(replica.source.url);
    await slow.run(`SET application_name = 'slow'; BEGIN; ${first}`);
    await replica.source.run("INSERT INTO items (title) VALUES ('prompt')");
    const run = await replica.follow();
    await eventually(() => expect(replica.messages.join()).toMatch(/waits for an open transaction.*"slow"/));
    await slow.run(`${last} COMMIT`);
    await eventually(() => replica.expectEqual('items'));
    await run.stop();
    await replica.once();
    expect(await replica.written()).toHaveLength(2);
  });

  test('a run that stops among rows with one timestamp goes on at the next of them', async () => {
    const rows = 60_000;
    const replica = await polling(
      `${ITEMS}; INSERT INTO items SELECT generate_series(1, ${rows}), repeat('x', 200), '2024-01-01 12:00:00.123456+00'`,
      { updatedAt: 'updated_at' },
    );
    const run = await replica.follow();
    await eventually(() => expect(run.counters('shop').read).toBeGreaterThan(0));
    await run.stop();
    expect(run.counters('shop').read).toBeLessThan(rows);
    await replica.once();
    await replica.source.run("UPDATE items SET updated_at = '2024-01-01 12:00:00.123457+00' WHERE id = 1");
    expect((await replica.once()).shop!.read).toBe(1);
    const written = await replica.written();
    expect([written.length, new Set(written).size]).toEqual([rows + 1, rows]);
  });

  test("a zoneless cursor goes by the database's clock and zone, and its limits are stated", async () => {
    const replica = await polling(
      `CREATE TABLE items (id int PRIMARY KEY, changed timestamp);
       INSERT INTO items VALUES (1, now() AT TIME ZONE 'America/New_York' - interval '2 hours'), (2, NULL),
         (3, now() AT TIME ZONE 'America/New_York' + interval '2 hours')`,
      { updatedAt: 'changed' },
    );
    await replica.once();
    expect(await replica.written()).toEqual([1]);
    expect(replica.messages.join()).toMatch(
      /allows NULL in changed.*taken to be in America\/New_York.*cannot see deletes/,
    );
  });

  test.each(['timestamptz(0)', 'moment'])('a cursor of whole seconds loses no row to rounding: %s', async (type) => {
    const replica = await polling(
      `CREATE DOMAIN moment AS timestamptz(0);
       CREATE TABLE items (id int PRIMARY KEY, changed ${type} NOT NULL DEFAULT now())`,
      { updatedAt: 'changed' },
    );
    await replica.follow();
    for (let id = 200; id > 0; id--) await replica.source.run(`INSERT INTO items VALUES (${id})`);
    await eventually(() => replica.expectEqual('items'));
  });

  test('a whole reload writes only what differs, deletes included', async () => {
    const replica = await polling(`${ITEMS}; INSERT INTO items SELECT generate_series(1, 3)`, {});
    await replica.once();
    await replica.source.run("DELETE FROM items WHERE id = 1; UPDATE items SET title = 'new' WHERE id = 3");
    await replica.once();
    expect(await replica.written()).toEqual([1, 2, 3, 3, 1]);
    await replica.expectEqual('items');
  });

  test('a reload removes keys before it adds any, since the target may deem the two equal', async () => {
    const replica = await polling(`${ITEMS}; INSERT INTO items SELECT generate_series(2, 3)`, {});
    await replica.once();
    await replica.source.run('INSERT INTO items VALUES (1); DELETE FROM items WHERE id = 3');
    await replica.once();
    expect(await replica.written()).toEqual([2, 3, 3, 1]);
  });

  test('a query is read with its types, with or without a key', async () => {
    const query = "SELECT id, title || '?' AS title, id::numeric(5,2) AS price FROM items -- all of them";
    for (const keys of [{ key: 'id', incrementing: 'id' }, {}]) {
      const replica = await polling(`${ITEMS}; INSERT INTO items VALUES (1, 'a')`, {
        tables: undefined,
        query,
        ...keys,
      });
      await replica.once();
      await replica.source.run("INSERT INTO items VALUES (2, 'b')");
      await replica.once();
      expect(await replica.values('shop')).toEqual([
        '{"id":1,"title":"a?","price":1.00}',
        '{"id":2,"title":"b?","price":2.00}',
      ]);
      await replica.source.run('DELETE FROM items WHERE id = 1');
      await replica.once();
      expect(await replica.target.lines('shop')).toHaveLength('key' in keys ? 2 : 1);
    }
  });

  test("a query's key can be a domain over an enum, which Postgres reports as the enum", async () => {
    const replica = await polling(
      `CREATE TYPE size AS ENUM ('small', 'large'); CREATE DOMAIN fit AS size;
       CREATE TABLE shirts (id fit, changed timestamptz DEFAULT now())`,
      { tables: undefined, query: 'SELECT * FROM shirts', key: 'id', updatedAt: 'changed' },
    );
    for (const size of ['large', 'small']) {
      await replica.source.run(`INSERT INTO shirts VALUES ('${size}')`);
      await replica.once();
    }
    expect(await replica.values('shop')).toHaveLength(2);
  });

  test('a cursor is tied to its database and its columns', async () => {
    const replica = await polling(ITEMS, { incrementing: 'id' });
    await replica.once();
    replica.shop.updatedAt = 'updated_at';
    expect(await failureOf(replica.once())).toContain('was read by (id), and would now be by (updated_at, id)');
    replica.shop.url = (await postgres.database(ITEMS)).url;
    expect(await failureOf(replica.once())).toContain('another database');
  });

  test.each([
    [{ incrementing: 'idd' }, 'has no column idd'],
    [{ updatedAt: 'title' }, 'not a timestamp'],
    [{ query: 'SELECT 1' }, 'not both'],
    [{ tables: undefined, query: 'SELECT nothing FROM items' }, 'column "nothing" does not exist'],
    [{ tables: undefined, query: 'SELECT updated_at FROM items', updatedAt: 'updated_at' }, 'Set key or incrementing'],
  ])('%o is a mistake in the file', async (keys, expected) => {
    expect(await failureOf((await polling(ITEMS, keys)).load())).toContain(expected);
  });

  test('rows that follow a migration have the new columns and types', async () => {
    const replica = await polling(
      'CREATE TABLE items (id int PRIMARY KEY, code int, sold bool); INSERT INTO items VALUES (1, 1, true)',
      { incrementing: 'id' },
    );
    replica.declaration.sinks = {};
    await replica.follow();
    for (const [index, change] of [
      'SELECT',
      "ALTER TABLE items ALTER code TYPE text, ALTER sold TYPE text; INSERT INTO items VALUES (2, 'abc', 'yes')",
      "ALTER TABLE items ADD note text; INSERT INTO items (id, note) VALUES (3, 'new')",
    ].entries()) {
      await replica.source.run(change);
      await eventually(async () => expect(await replica.written()).toHaveLength(index + 1));
    }
    expect((await replica.values(TOPIC)).slice(1)).toEqual([
      '{"id":2,"code":"abc","sold":"yes"}',
      '{"id":3,"code":null,"sold":null,"note":"new"}',
    ]);
  });

  test('a later transaction of a message that is still running is waited for, since it has the time of the message', async () => {
    const replica = await polling(ITEMS, { updatedAt: 'updated_at' });
    const { source } = replica;
    const script = await connect(source.url);
    await source.run('SELECT pg_advisory_lock(1), pg_advisory_lock(2)');
    const ended = script.run(`SELECT pg_advisory_lock(1); COMMIT;
      SELECT pg_advisory_lock(2); INSERT INTO items (title) VALUES ('late')`);
    await eventually(async () => expect(await source.value('SELECT 1 FROM pg_locks WHERE NOT granted')).toBe('1'));
    await source.run("INSERT INTO items (title) VALUES ('prompt')");
    const queries = vi.spyOn(Database.prototype, 'rows');
    const looks = () => queries.mock.calls.filter(([text]) => text.includes('pg_locks')).length;
    await replica.follow();
    for (const lock of [1, 2]) {
      queries.mockClear();
      await eventually(async () => expect(looks() > 2 || (await replica.written()).length > 0).toBe(true));
      await source.run(`SELECT pg_advisory_unlock(${lock})`);
    }
    await ended;
    await source.run("INSERT INTO items (title) VALUES ('last')");
    await eventually(async () => expect(await replica.written()).toContain(3));
    expect(await replica.written()).toEqual([2, 1, 3]);
  });
});
