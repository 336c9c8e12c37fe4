import { describe, expect, test } from 'vitest';
import { hasPostgres } from '../../support/postgres.ts';
import { connect, eventually, LONG_TEXT, replicaOf, sharedServer } from './support.ts';

const postgres = sharedServer();

const ITEMS = `CREATE TYPE mood AS ENUM ('calm');
  CREATE TABLE items (id int PRIMARY KEY, day date, weight real, price numeric(5, 1), code varchar(2), mood mood,
    seen timestamp(0), stock int);
  INSERT INTO items VALUES (1, '2020-01-01', 1.1, 2.5, 'ab', 'calm', '2020-01-01 10:00', 3)`;

describe.skipIf(!hasPostgres)('migrations', () => {
  test('those that change rows with no word in the stream reach the target, and others cause no new reading', async () => {
    const { source, once, expectEqual, messages } = await replicaOf(postgres, ITEMS);
    await once();
    for (const migration of [
      'ALTER TABLE items ALTER price TYPE numeric(5, 1) USING price * 100',
      'ALTER TABLE items ADD token uuid DEFAULT gen_random_uuid(); ALTER TABLE items ALTER token DROP DEFAULT',
      "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'",
    ]) {
      await source.run(migration);
      await once();
      await expectEqual('items');
    }
    messages.length = 0;
    for (const harmless of ['VACUUM FULL items', "ALTER TYPE mood ADD VALUE 'glad'; ALTER TABLE items ADD note text"]) {
      await source.run(harmless);
      await once();
    }
    expect(messages).toEqual([]);
  });

  test.each([
    ['comes back', "text DEFAULT 'old'", ['DROP note', 'ADD note text']],
    ['is no longer generated', "text GENERATED ALWAYS AS ('old') STORED", ['ALTER note DROP EXPRESSION']],
  ])('a column that %s is read for the old rows', async (_name, type, steps) => {
    const { source, once, expectEqual } = await replicaOf(
      postgres,
      `CREATE TABLE items (id int PRIMARY KEY, note ${type}); INSERT INTO items VALUES (1)`,
    );
    await once();
    for (const step of steps) {
      await source.run(`ALTER TABLE items ${step}`);
      await once();
    }
    await expectEqual('items');
  });

  test('a table that the sink made follows its source to wider types, and never back', async () => {
    const { source, follow, expectEqual, reset, once } = await replicaOf(postgres, ITEMS);
    const running = await follow();
    await eventually(() => expectEqual('items'));
    await source.run(`ALTER TABLE items ALTER stock TYPE bigint, ALTER day TYPE timestamptz, ALTER weight TYPE float8,
        ALTER price TYPE numeric(9, 3), ALTER code TYPE varchar(5), ALTER seen TYPE timestamp;
      INSERT INTO items VALUES (2, '2020-01-01 10:30+00', 1.23456789012345, 12345.678, 'abcde', NULL,
        '2020-01-01 10:00:00.25', 12345678901234)`);
    await eventually(() => expectEqual('items'));
    await running.stop();
    await reset('copy');
    await once();
    await expectEqual('items');
  });

  test('one that waits for a snapshot is not held up for ever by the look-up of a long value', async () => {
    const { source, once, follow, values } = await replicaOf(
      postgres,
      `CREATE TABLE books (id int PRIMARY KEY, title text, body text); INSERT INTO books VALUES (1, 'a', ${LONG_TEXT});
       CREATE TABLE backlog (id int PRIMARY KEY)`,
      { sinks: {} },
    );
    await once();
    await source.run(`INSERT INTO backlog SELECT generate_series(1, 20000);
      UPDATE books SET title = 'b'; ALTER TABLE books ADD stars int DEFAULT 5`);
    const migration = (await connect(source.url)).run(`DO $$ BEGIN
      WHILE NOT EXISTS(SELECT FROM pg_locks WHERE relation = 'books'::regclass) LOOP PERFORM pg_sleep(0.002); END LOOP;
      ALTER TABLE books ADD note text; END $$`);
    await follow();
    await migration;
    await eventually(async () => expect((await values('shop.public.books')).at(-1)).toMatch(/"b","body".*"stars":5/));
  });

  test('one that drops a table whose snapshot is starting does not stop the others', async () => {
    const { source, follow, expectEqual } = await replicaOf(
      postgres,
      `${ITEMS}; CREATE TABLE old (id int PRIMARY KEY)`,
    );
    const migration = await connect(source.url);
    await migration.run('BEGIN; SELECT txid_current()');
    const running = await follow();
    const slots = 'SELECT count(*) FROM pg_replication_slots WHERE database = current_database()';
    await eventually(async () => expect(await source.value(slots)).toBe('1'));
    await migration.run('DROP TABLE old; COMMIT');
    await Promise.race([running.ended, eventually(() => expectEqual('items'))]);
  });
});
