import { describe, expect, test } from 'vitest';
import { connect, eventually, LONG_TEXT, replicaOf, sharedServer } from '../connect/postgres/support.ts';
import { hasPostgres } from '../support/postgres.ts';

const postgres = sharedServer();

const ITEMS = 'CREATE TABLE items (id int PRIMARY KEY, title text)';

describe.skipIf(!hasPostgres)('Postgres outages', () => {
  test.each([
    ['postgres-cdc', {}],
    ['postgres', { incrementing: 'id', interval: '20ms' }],
  ])('a restart of the server is waited out by %s and the sink, with no dead letter', async (type, keys) => {
    const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a')`, { onError: 'deadLetter' });
    Object.assign(replica.shop, { type }, keys);
    await replica.follow();
    await eventually(() => replica.expectEqual('items'));
    await postgres.server.stop();
    await eventually(() =>
      expect(replica.messages.join()).toMatch(/shop will try again: Postgres at .* is unavailable/),
    );
    await postgres.server.start();
    await (await connect(replica.source.url)).run("INSERT INTO items VALUES (2, 'b')");
    const target = await connect(replica.target.url);
    await eventually(async () => expect(await target.lines('items')).toEqual(['(1,a)', '(2,b)']));
    expect(await replica.records('shop.public.items')).toHaveLength(2);
    for (const step of ['shop', 'copy']) expect(await replica.records(`${replica.name}.dlq.${step}`)).toEqual([]);
  });

  test('a target whose disk is full is tried again, and its rows are not bad records', async () => {
    const full = `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
      CREATE TRIGGER is_full BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION refuse()`;
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; INSERT INTO items VALUES (1, 'a')`,
      { onError: 'deadLetter' },
      `${ITEMS}; ${full}`,
    );
    replica.copy.triggers = true;
    await replica.follow();
    await eventually(() => expect(replica.messages.join()).toMatch(/copy will try again: .*disk_full/));
    await replica.target.run('DROP TRIGGER is_full ON items');
    await eventually(() => replica.expectEqual('items'));
    expect(await replica.records(`${replica.name}.dlq.copy`)).toEqual([]);
  });

  test('the slot moves on while only other databases write, and a later run accepts its position', async () => {
    const replica = await replicaOf(postgres, `${ITEMS}; INSERT INTO items VALUES (1, 'a')`);
    const run = await replica.follow();
    await eventually(() => replica.expectEqual('items'));
    await replica.target.run('CREATE TABLE noise AS SELECT generate_series(1, 100000)');
    const lsn = await replica.target.value('SELECT pg_current_wal_lsn()');
    const hasPassed = `SELECT confirmed_flush_lsn >= '${lsn}' FROM pg_replication_slots WHERE slot_name = '${replica.slot}'`;
    await eventually(async () => expect(await replica.source.value(hasPassed)).toBe('t'));
    await run.stop();
    expect((await replica.once()).shop!.read).toBe(0);
  });

  test('a reader that is held up inside a large transaction pushes back, and outlasts wal_sender_timeout', async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; CREATE TABLE books (id int PRIMARY KEY, title text, body text);
      INSERT INTO books VALUES (1, 'a', ${LONG_TEXT})`,
      { sinks: {} },
    );
    replica.shop.snapshot = 'never';
    replica.shop.url += '?options=-c%20wal_sender_timeout%3D4s';
    await replica.once();
    await replica.source.run(
      "UPDATE books SET title = 'b'; INSERT INTO items SELECT generate_series(1, 50000), repeat('x', 1000)",
    );
    // The source has to ask the table for the long value, and waits for this lock.
    const holder = await connect(replica.source.url);
    await holder.run('BEGIN; LOCK books');
    const run = await replica.follow();
    const isHeld = `SELECT 1 FROM pg_stat_activity WHERE backend_type = 'walsender' AND datname = current_database()
      AND wait_event = 'WalSenderWriteData' AND now() - backend_start > interval '6s'`;
    await eventually(async () => expect(await replica.source.value(isHeld)).toBe('1'));
    await holder.run('COMMIT');
    await eventually(() => expect(run.counters('shop').read).toBe(50_001));
    expect(replica.messages.join()).not.toContain('try again');
  });

  test("on one server, the sink's open transaction gives way to the snapshot that it waits for", async () => {
    const replica = await replicaOf(
      postgres,
      `${ITEMS}; INSERT INTO items SELECT generate_series(1, 40000), repeat('x', 300)`,
    );
    const first = await replica.follow();
    await eventually(() => expect(first.counters('shop').read).toBeGreaterThan(0));
    await first.stop();
    const old = await connect(replica.source.url);
    await old.run('BEGIN; INSERT INTO items VALUES (0)');
    await replica.follow();
    const isWriting =
      "SELECT 1 FROM pg_stat_activity WHERE application_name LIKE 'millrace sink copy %' AND backend_xid IS NOT NULL AND now() - xact_start > interval '0.5s'";
    await eventually(async () => expect(await replica.source.value(isWriting)).toBe('1'));
    await old.run('COMMIT');
    await eventually(async () => expect(await replica.target.value('SELECT count(*) FROM items')).toBe('40001'));
  });
});
