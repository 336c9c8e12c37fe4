import { describe, expect, test } from 'vitest';
import { hasPostgres } from '../../support/postgres.ts';
import { connect, eventually, failureOf, replicaOf, sharedServer } from './support.ts';

const postgres = sharedServer();

const ITEMS = 'CREATE TABLE items (id int PRIMARY KEY, title text)';
const TOPIC = 'shop.public.items';
const ROWS = 60_000;
const digestOf = (table: string) => `(SELECT count(*), md5(string_agg(t::text, '' ORDER BY t::text)) FROM ${table} t)`;

/** Stops a run once part of the snapshot is in the log. */
async function stopPartWay(replica: Awaited<ReturnType<typeof replicaOf>>) {
  const run = await replica.follow();
  await eventually(() => expect(run.counters('shop').read).toBeGreaterThan(10));
  await run.stop();
  expect(run.counters('shop').read).toBeLessThan(ROWS);
}

describe.skipIf(!hasPostgres)('postgres-cdc snapshots', () => {
  test('the first one waits for an open transaction, names it, and has each row once', async () => {
    const replica = await replicaOf(postgres, ITEMS);
    const old = await connect(replica.source.url);
    await old.run("SET application_name = 'old report'; BEGIN; INSERT INTO items VALUES (0, 'old')");
    await replica.follow();
    await eventually(() => expect(replica.messages.join()).toMatch(/waits for an open transaction.*"old report"/));
    await old.run('COMMIT');
    for (let id = 1; id <= 300; id++) await replica.source.run(`INSERT INTO items VALUES (${id})`);
    await eventually(() => replica.expectEqual('items'));
    expect(await replica.records(TOPIC)).toHaveLength(301);
  });

  test('a run that is waiting for its slot can be stopped, and leaves none behind', async () => {
    const replica = await replicaOf(postgres, ITEMS);
    const old = await connect(replica.source.url);
    await old.run("BEGIN; INSERT INTO items VALUES (0, 'old')");
    const slots = () =>
      replica.source.value('SELECT count(*) FROM pg_replication_slots WHERE database = current_database()');
    const run = await replica.follow();
    await eventually(async () => expect(await slots()).toBe('1'));
    await run.stop();
    await eventually(async () => expect(await slots()).toBe('0'));
    await old.run('COMMIT');
  });

  test('one that was cut short goes on by key, with no ghost, gap or repeat', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; INSERT INTO items SELECT id, repeat('x', 200) FROM generate_series(1, ${ROWS}) id`,
    );
    await stopPartWay(replica);
    expect(await replica.target.lines('items')).toEqual([]);
    await replica.source.run(
      "DELETE FROM items WHERE id = 1; UPDATE items SET title = 'new' WHERE id = 2; INSERT INTO items VALUES (0)",
    );
    await replica.once();
    await replica.expectEqual(digestOf('items'));
    expect(await replica.records(TOPIC)).toHaveLength(ROWS + 3);
  });

  test('one of a table with no key that was cut short writes only what is missing', async () => {
    const replica = await replicaOf(
      postgres,
      `CREATE TABLE items (id int, title text); ALTER TABLE items REPLICA IDENTITY FULL;
       INSERT INTO items SELECT id / 2, repeat('x', 200) FROM generate_series(1, ${ROWS}) id`,
    );
    await stopPartWay(replica);
    await replica.source.run('DELETE FROM items WHERE id = 1');
    await replica.once();
    await replica.expectEqual(digestOf('items'));
    expect(await replica.records(TOPIC)).toHaveLength(ROWS + 2);
  });

  test('a table that is added later is copied alone, and the others stream while it waits', async () => {
    const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a')`);
    await replica.once();
    await replica.source.run(
      'CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later SELECT generate_series(1, 100)',
    );
    const old = await connect(replica.source.url);
    await old.run('BEGIN; INSERT INTO later VALUES (0)');
    await replica.follow();
    await eventually(() => expect(replica.messages.join()).toContain('waits for an open transaction'));
    await replica.source.run("INSERT INTO items VALUES (2, 'b')");
    await eventually(() => replica.expectEqual('items'));
    await old.run('COMMIT');
    await replica.source.run('DELETE FROM later WHERE id = 5');
    await eventually(() => replica.expectEqual('later'));
    expect(await replica.records(TOPIC)).toHaveLength(2);
  });

  test('a table that is made while the pipeline runs reaches the target, once it is safe to publish', async () => {
    const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a')`);
    const { source } = replica;
    replica.shop.newTablesInterval = '100ms';
    await replica.follow();
    await source.run(`CREATE TABLE later (id int); INSERT INTO later SELECT generate_series(1, 100);
      CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1)`);
    await eventually(() => replica.expectEqual('other'));
    expect(replica.messages.join()).toMatch(/shop leaves out the new table public.later.*REPLICA IDENTITY/);
    await source.run("UPDATE later SET id = -id; INSERT INTO items VALUES (2, 'b')");
    await eventually(() => replica.expectEqual('items'));
    await source.run('ALTER TABLE later ADD PRIMARY KEY (id)');
    let id = 2;
    await eventually(async () => {
      await source.run(`INSERT INTO items VALUES (${++id}); INSERT INTO later VALUES (${id})`);
      expect(await replica.target.value('SELECT min(id) FROM later')).toBe('-100');
    });
    await eventually(() => replica.expectEqual('items', 'later'));
    expect(await replica.records(TOPIC)).toHaveLength(id);
  });

  test('the progress of each snapshot, and the WAL that the slot keeps, are reported', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; INSERT INTO items SELECT generate_series(1, 30); ANALYZE items`,
    );
    const old = await connect(replica.source.url);
    await old.run('BEGIN; SELECT txid_current()');
    const source = (await replica.follow()).supervisor('shop');
    const { report } = source.meter;
    const items = { table: 'public.items', estimatedRows: 30 };
    expect(report.snapshots).toEqual([{ ...items, state: 'waiting', rows: 0 }]);
    await old.run('COMMIT');
    await eventually(() => expect(report.snapshots).toEqual([{ ...items, state: 'done', rows: 30 }]));
    await old.run('BEGIN; INSERT INTO items VALUES (0)');
    await replica.target.run("SELECT pg_logical_emit_message(true, 'noise', repeat('x', 3000000))");
    // A start measures at once.
    await source.restart();
    await eventually(() => expect(report.retainedLogBytes).toBeGreaterThan(3_000_000));
  });

  test('a large table that is added later ends right though it changes all through its copy', {
    timeout: 180_000,
  }, async () => {
    const replica = await replicaOf(postgres, ITEMS);
    await replica.once();
    await replica.source.run(
      'CREATE TABLE later (id int PRIMARY KEY, n int); INSERT INTO later SELECT generate_series(1, 200000), 0',
    );
    await replica.follow();
    let turn = 0;
    await eventually(async () => {
      const id = (++turn * 7919) % 190_000;
      await replica.source.run(
        `UPDATE later SET n = n + 1 WHERE id = ${id}; UPDATE later SET id = -id WHERE id = ${id + 1}`,
      );
      expect(await replica.target.value('SELECT max(id) FROM later')).toBe('200000');
    }, 120_000);
    await eventually(() => replica.expectEqual('(SELECT count(*), sum(id), sum(n) FROM later)'));
  });

  test('a table that was left out for a while, or made anew, is compared with its topic', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; CREATE TABLE other (id int PRIMARY KEY); INSERT INTO items SELECT generate_series(1, 3)`,
    );
    await replica.once();
    replica.shop.exclude = 'items';
    await replica.once();
    expect(await replica.source.rows('SELECT tablename FROM pg_publication_tables')).toEqual([['other']]);
    await replica.source.run("DELETE FROM items WHERE id = 1; UPDATE items SET title = 'new' WHERE id = 2");
    delete replica.shop.exclude;
    await replica.once();
    expect((await replica.records(TOPIC)).slice(3)).toEqual([
      { key: '2', value: '{"id":2,"title":"new"}' },
      { key: '1', value: null },
    ]);
    await replica.source.run(`DROP TABLE items; ${ITEMS}; INSERT INTO items VALUES (9, 'z')`);
    await replica.once();
    await replica.expectEqual('items');
  });

  test.each([
    ['is gone', "SELECT pg_drop_replication_slot('SLOT')", 'its slot is gone'],
    [
      'was made again',
      "SELECT pg_drop_replication_slot('SLOT'), pg_create_logical_replication_slot('SLOT', 'pgoutput')",
      'its slot has moved on',
    ],
    ['has lost its publication', 'DROP PUBLICATION SLOT', 'its publication was dropped'],
  ])('a slot that %s stops the run until a new snapshot is allowed', async (_name, damage, reason) => {
    const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a'), (2, 'b')`);
    await replica.once();
    await replica.source.run('DELETE FROM items WHERE id = 1');
    await eventually(() => replica.source.run(damage.replaceAll('SLOT', replica.slot)));
    expect(await failureOf(replica.once())).toMatch(new RegExp(`${reason}.*set snapshot to whenNeeded`));
    replica.shop.snapshot = 'whenNeeded';
    await replica.once();
    expect(await replica.target.lines('items')).toEqual(['(2,b)']);
    replica.shop.snapshot = 'initial';
    await replica.source.run('DELETE FROM items');
    await replica.once();
    await replica.expectEqual('items');
  });

  test('a position is not used in another database', async () => {
    const replica = await replicaOf(postgres, ITEMS);
    await replica.once();
    replica.shop.url = (await postgres.database(ITEMS)).url;
    expect(await failureOf(replica.once())).toContain('url names another database');
  });

  test('a key that is spelt anew keeps its row, however many batches the new snapshot takes', async () => {
    const replica = await replicaOf(
      postgres,
      `CREATE TABLE items (id char(6) PRIMARY KEY, title text);
       INSERT INTO items SELECT id, nullif(id % 3, 0) FROM generate_series(1, ${ROWS}) id`,
    );
    await replica.once();
    await replica.source.run('ALTER TABLE items ALTER id TYPE char(8)');
    await replica.once();
    await replica.expectEqual(digestOf('items'));
  });

  test('a reset of the source rebuilds the tables that the sink made', async () => {
    const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a'), (2, 'b')`);
    await replica.once();
    await replica.source.run('DELETE FROM items WHERE id = 1');
    await replica.reset('shop');
    await replica.once();
    expect(await replica.target.lines('items')).toEqual(['(2,b)']);
  });
});
