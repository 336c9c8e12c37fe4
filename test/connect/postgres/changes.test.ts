import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { Database } from '../../../connect/connectors/postgres/database.ts';
import { hasPostgres } from '../../support/postgres.ts';
import { connect, eventually, LONG_TEXT, replicaOf, sharedServer, stopSnapshot } from './support.ts';

const postgres = sharedServer();

const ITEMS = 'CREATE TABLE items (id int PRIMARY KEY, title text)';
const TOPIC = 'shop.public.items';
const BOOKS = `CREATE TABLE books (id int PRIMARY KEY, title text, body text); INSERT INTO books VALUES (1, 'a', ${LONG_TEXT})`;

describe.skipIf(!hasPostgres)('postgres-cdc changes', () => {
  test('an update that leaves a long value alone still carries the value that the row had then', async () => {
    const replica = await replicaOf(postgres, BOOKS);
    const body = await replica.source.value('SELECT body FROM books');
    await replica.once();
    await replica.source.run("UPDATE books SET title = 'b'");
    await replica.once();
    rmSync(join(replica.directory, 'state'), { recursive: true });
    await replica.source.run(
      `UPDATE books SET title = 'c'; UPDATE books SET body = ${LONG_TEXT}; UPDATE books SET title = 'd'`,
    );
    await replica.once();
    const rows = (await replica.values('shop.public.books')).map((value) => JSON.parse(value!));
    expect(rows.map((row) => row.body === body)).toEqual([true, true, true, false, false]);
    await replica.expectEqual('books');
  });

  test("a renamed table's long values come from its new topic", async () => {
    const replica = await replicaOf(postgres, BOOKS);
    for (const change of [
      'SELECT',
      "UPDATE books SET title = 'b'",
      `ALTER TABLE books RENAME TO tomes; UPDATE tomes SET body = ${LONG_TEXT}`,
      "UPDATE tomes SET title = 'c'",
    ]) {
      await replica.source.run(change);
      await replica.once();
    }
    await replica.expectEqual('tomes');
  });

  test('a long value that the topic never had comes from the old row, or else from the table', async () => {
    const replica = await replicaOf(postgres, `${BOOKS}; INSERT INTO books VALUES (2, 'a', ${LONG_TEXT})`);
    replica.shop.snapshot = 'never';
    await replica.once();
    expect(await replica.target.lines('books')).toEqual([]);
    await replica.source.run("UPDATE books SET title = 'b' WHERE id = 1; ALTER TABLE books REPLICA IDENTITY FULL");
    await replica.source.run("UPDATE books SET title = 'b' WHERE id = 2; UPDATE books SET body = 'short' WHERE id = 2");
    await replica.once();
    expect((await replica.values('shop.public.books')).map((value) => JSON.parse(value!).body.length)).toEqual([
      102_400, 102_400, 5,
    ]);
    await replica.expectEqual('books');
  });

  test('long values that are asked of the table end in their own rows, though keys are reused and a column is gone', async () => {
    const { source, shop, once, expectEqual } = await replicaOf(
      postgres,
      `${BOOKS}; INSERT INTO books VALUES (2, 'b', ${LONG_TEXT}), (9, 'c', ${LONG_TEXT});
       ALTER TABLE books ADD draft text; UPDATE books SET draft = ${LONG_TEXT} WHERE id = 9`,
    );
    shop.snapshot = 'never';
    await once();
    for (const id of [2, 1, 3, 2, 9]) await source.run(`UPDATE books SET id = id + 1 WHERE id = ${id}`);
    await source.run('ALTER TABLE books DROP draft');
    await once();
    await expectEqual('(SELECT id, title, md5(body) FROM books)');
  });

  test('a new key is a delete and a whole insert, long values included', async () => {
    const replica = await replicaOf(postgres, BOOKS);
    const body = await replica.source.value('SELECT body FROM books');
    await replica.once();
    await replica.source.run('UPDATE books SET id = 2');
    await replica.once();
    expect((await replica.records('shop.public.books')).slice(1)).toEqual([
      { key: '1', value: null },
      { key: '2', value: JSON.stringify({ id: 2, title: 'a', body }) },
    ]);
    await replica.expectEqual('books');
  });

  test('a run that stops inside a transaction goes on at the next change, though row positions repeat and go back', async () => {
    const replica = await replicaOf(postgres, ITEMS);
    await replica.once();
    const early = await connect(replica.source.url);
    await early.run("BEGIN; COPY items (id) FROM PROGRAM 'seq 1 80000'");
    await replica.source.run("INSERT INTO items VALUES (0, 'commits first')");
    await early.run('COMMIT');
    const run = await replica.follow();
    await eventually(() => expect(run.counters('shop').read).toBeGreaterThan(1));
    await run.stop();
    expect(['0', '1', '80001']).toContain(await replica.target.value('SELECT count(*) FROM items'));
    await replica.once();
    const keys = (await replica.records(TOPIC)).map(({ key }) => Number(key));
    expect([keys.length, keys.every((key, index) => key === index)]).toEqual([80_001, true]);
    expect(await replica.target.value('SELECT count(*) FROM items')).toBe('80001');
  });

  test('a truncation leaves only later rows, in sinks and in derived tables, across partitions', async () => {
    const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items SELECT generate_series(1, 20), 'old'`, {
      topics: { [TOPIC]: { partitions: 4 } },
      sql: 'CREATE TABLE titles AS SELECT id, title FROM shop_items;',
    });
    Object.assign(replica.declaration.sinks!, { report: { type: 'file', path: 'titles.csv', from: 'titles' } });
    await replica.once();
    await replica.source.run("INSERT INTO items VALUES (30, 'a'); TRUNCATE items; INSERT INTO items VALUES (7, 'b')");
    await replica.once();
    expect(await replica.target.lines('items')).toEqual(['(7,b)']);
    expect(readFileSync(join(replica.directory, 'titles.csv'), 'utf8')).toBe('id,title\n7,b\n');
    replica.shop.truncates = 'ignore';
    await replica.source.run('TRUNCATE items');
    await replica.once();
    expect(await replica.target.lines('items')).toEqual(['(7,b)']);
  });

  test('a table with no key is kept in step row by row, twins included', async () => {
    const replica = await replicaOf(
      postgres,
      `CREATE TABLE visits (page char(3), facts json); ALTER TABLE visits REPLICA IDENTITY FULL;
       INSERT INTO visits VALUES ('a', '{}'), ('a', '{}'), ('a', '{}'), ('b', NULL)`,
      { topics: { 'shop.public.visits': { partitions: 4 } } },
    );
    for (const change of [
      "DELETE FROM visits WHERE ctid = '(0,1)'; UPDATE visits SET page = 'c' WHERE page = 'b'",
      "INSERT INTO visits VALUES ('d'); DELETE FROM visits WHERE page = 'd'; INSERT INTO visits VALUES ('d')",
      "INSERT INTO visits VALUES ('e'); TRUNCATE visits; INSERT INTO visits VALUES ('f'), ('f')",
      "ALTER TABLE visits ADD seen int DEFAULT 1; DELETE FROM visits WHERE ctid = '(0,1)'",
    ]) {
      await replica.once();
      await replica.source.run(change);
      await replica.once();
      await replica.expectEqual('visits');
    }
  });

  test('each row is decoded by the columns of its time, and a column that comes with values is backfilled', async () => {
    const replica = await replicaOf(
      postgres,
      `CREATE TABLE items (id int PRIMARY KEY, title text, twice int GENERATED ALWAYS AS (id * 2) STORED);
       INSERT INTO items VALUES (1, 'a')`,
    );
    await replica.once();
    expect(replica.messages.join()).toContain('public.items is read without twice');
    await replica.source.run("INSERT INTO items VALUES (2, 'b'); ALTER TABLE items RENAME title TO name");
    await replica.once();
    expect((await replica.values(TOPIC)).slice(0, 2)).toEqual(['{"id":1,"title":"a"}', '{"id":2,"title":"b"}']);
    await replica.expectEqual('(SELECT id, name FROM items)');

    await replica.follow();
    await replica.source.run("ALTER TABLE items ADD stars int DEFAULT 5; INSERT INTO items VALUES (3, 'c')");
    await eventually(() => replica.expectEqual('(SELECT id, name, stars FROM items)'));
    const before = (await replica.values(TOPIC)).length;
    await replica.source.run(
      "ALTER TABLE items ADD note text, DROP name; INSERT INTO items (id, note) VALUES (4, 'd')",
    );
    await eventually(() => replica.expectEqual('(SELECT id, stars, note FROM items)'));
    expect((await replica.values(TOPIC)).slice(before)).toEqual(['{"id":4,"stars":5,"note":"d"}']);
  });

  test('a partitioned table is one topic, and a change to its partitions is reported', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS} PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF items FOR VALUES FROM (0) TO (10);
       INSERT INTO items VALUES (1, 'a'), (2, 'b')`,
    );
    await replica.once();
    await replica.source.run(
      'CREATE TABLE high PARTITION OF items FOR VALUES FROM (10) TO (20); UPDATE items SET id = 11 WHERE id = 1',
    );
    await replica.once();
    expect((await replica.records(TOPIC)).slice(2)).toEqual([
      { key: '1', value: null },
      { key: '11', value: '{"id":11,"title":"a"}' },
    ]);
    await replica.expectEqual('items');
    for (const change of ['TRUNCATE low', 'ALTER TABLE items DETACH PARTITION high']) {
      replica.messages.length = 0;
      await replica.source.run(change);
      await replica.once();
      expect(replica.messages.join()).toMatch(/partitions of public.items have changed.*connectors snapshot/);
    }
  });

  test("Debezium's envelope has before, after, the operation and the source", async () => {
    const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a')`, { sinks: {} });
    replica.shop.envelope = 'debezium';
    await replica.once();
    await replica.source.run(`UPDATE items SET id = 2; ALTER TABLE items REPLICA IDENTITY FULL;
      UPDATE items SET title = 'b'; TRUNCATE items`);
    await replica.once();
    const records = await replica.records(TOPIC);
    const events = records.map(({ value }) => JSON.parse(value!));
    expect(events.map(({ op, before, after }, index) => [op, records[index]!.key, before, after])).toEqual([
      ['r', '{"id":1}', null, { id: 1, title: 'a' }],
      ['d', '{"id":1}', { id: 1 }, null],
      ['c', '{"id":2}', null, { id: 2, title: 'a' }],
      ['u', '{"id":2}', { id: 2, title: 'a' }, { id: 2, title: 'b' }],
      ['t', null, null, null],
    ]);
    expect(events[1].source).toMatchObject({
      name: 'shop',
      schema: 'public',
      table: 'items',
      snapshot: 'false',
      lsn: expect.any(Number),
    });
  });

  test("the envelope makes up no NULLs where only a partitioned table's root has the identity FULL", async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS} PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF items DEFAULT;
       ALTER TABLE items REPLICA IDENTITY FULL; INSERT INTO items VALUES (1, 'a')`,
      { sinks: {} },
    );
    replica.shop.envelope = 'debezium';
    await replica.once();
    await replica.source.run('DELETE FROM items');
    await replica.once();
    expect(JSON.parse((await replica.values(TOPIC))[1]!).before).toEqual({ id: 1 });
  });

  test('the target never shows half of a transaction, however large', async () => {
    const replica = await replicaOf(
      postgres,
      'CREATE TABLE debits (id int PRIMARY KEY, amount int); CREATE TABLE credits (id int PRIMARY KEY, amount int)',
      { topics: { 'shop.public.debits': { partitions: 4 } } },
    );
    await replica.follow();
    await replica.source.run(
      `INSERT INTO debits SELECT generate_series(1, 60000), -1; INSERT INTO credits VALUES (1, 60000)`,
    );
    const seen = new Set<string>();
    await eventually(async () => {
      const [row] = await replica.target.rows(
        'SELECT (SELECT sum(amount) FROM debits), (SELECT sum(amount) FROM credits)',
      );
      seen.add(row!.join());
      expect(row).toEqual(['-60000', '60000']);
    });
    expect([...seen].filter((state) => state !== ',')).toEqual(['-60000,60000']);
  });

  test('odd names of schemas, tables and columns arrive as they are', async () => {
    const table = '"we.ird"."a ""b"" as c?"';
    const replica = await replicaOf(
      postgres,
      `CREATE SCHEMA "we.ird"; CREATE TABLE ${table} ("k'ey?" text, "$1" int, "x.y" text, "X.y" text, PRIMARY KEY ("$1", "k'ey?"));
       INSERT INTO ${table} VALUES ('a''; --', 1, 'b', 'c'), ('d', 2, NULL, 'e')`,
    );
    replica.shop.tables = 'we.ird.*';
    await replica.once();
    await replica.source.run(`DELETE FROM ${table} WHERE "$1" = 2`);
    await replica.once();
    await replica.expectEqual(table);
  });

  test('a long value that a snapshot found under a reused key does not stay in the wrong row', async () => {
    const { source, once, expectEqual } = await replicaOf(
      postgres,
      `${BOOKS}; INSERT INTO books VALUES (5, 'b', ${LONG_TEXT}), (9, 'c', '')`,
    );
    await stopSnapshot(once, 2);
    await source.run('UPDATE books SET id = 2 WHERE id = 1');
    // These come after the position of the snapshot that goes on, and before it asks the table.
    const moves = ['UPDATE books SET id = 3 WHERE id = 2; UPDATE books SET id = 2 WHERE id = 5'];
    const { run } = Database.prototype;
    vi.spyOn(Database.prototype, 'run').mockImplementation(async function (this: Database, text, values) {
      if (text.startsWith('SELECT * FROM')) for (const move of moves.splice(0)) await source.run(move);
      return run.call(this, text, values);
    });
    await once();
    await once();
    expect(moves).toEqual([]);
    await expectEqual('(SELECT id, title, md5(body) FROM books)');
  });
});
