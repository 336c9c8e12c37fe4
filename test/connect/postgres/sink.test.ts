import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasPostgres } from '../../support/postgres.ts';
import { eventually, failureOf, type Keys, pipelineOf, replicaOf, sharedServer } from './support.ts';

const postgres = sharedServer();

const ORDERS = `CREATE TABLE orders (id int PRIMARY KEY, code text UNIQUE);
  CREATE TABLE lines (id int PRIMARY KEY, order_id int NOT NULL REFERENCES orders ON UPDATE CASCADE)`;

/** A sink from the topic `events`, which declares no columns. */
async function eventSink(sql: string, keys: Keys = {}) {
  const target = await postgres.database(sql);
  const copy: Keys = { type: 'postgres', url: target.url, from: 'topic:events', ...keys };
  const pipeline = await pipelineOf({ sinks: { copy } });
  const send = (...values: unknown[]) =>
    pipeline.produce(
      'events',
      values.map((value) => ({ value: JSON.stringify(value) })),
    );
  return { ...pipeline, target, copy, send };
}

describe.skipIf(!hasPostgres)('postgres sink', () => {
  test("the target's own offsets decide where to go on, so rows with no key are not doubled", async () => {
    const sink = await eventSink('CREATE TABLE events (n int)');
    await sink.send({ n: 1 }, { n: 2 });
    await sink.once();
    await sink.target.run('CREATE TABLE saved AS TABLE millrace_offsets');
    await sink.send({ n: 3 });
    await sink.once();
    await sink.once();
    expect(await sink.target.lines('events')).toEqual(['(1)', '(2)', '(3)']);
    // As after restoring the target from a backup.
    await sink.target.run(
      'DELETE FROM events WHERE n = 3; UPDATE millrace_offsets SET offsets = (SELECT offsets FROM saved)',
    );
    await sink.once();
    expect(await sink.target.lines('events')).toEqual(['(1)', '(2)', '(3)']);
  });

  test('an instance that another has taken over from writes nothing more', async () => {
    const sink = await eventSink('CREATE TABLE events (n int)');
    const run = await sink.follow();
    await sink.target.run('UPDATE millrace_offsets SET epoch = epoch + 1');
    await sink.send({ n: 1 });
    expect(await failureOf(run.ended)).toContain('has taken over');
    expect(await sink.target.lines('events')).toEqual([]);
  });

  test("another log's offsets are refused until the sink is reset, which leaves others' tables alone", async () => {
    const sink = await eventSink('CREATE TABLE events (n int)');
    await sink.send({ n: 1 });
    await sink.once();
    const twin = await pipelineOf({ name: sink.name, sinks: { copy: sink.copy } });
    await twin.produce('events', [{ value: '{"n":2}' }]);
    expect(await failureOf(twin.once())).toContain('from another log');
    await twin.reset('copy');
    await twin.once();
    expect(await sink.target.lines('events')).toEqual(['(1)', '(2)']);
  });

  test('changes to one key in one batch end as if applied in order', async () => {
    const sink = await eventSink('CREATE TABLE events (id int PRIMARY KEY, a text NOT NULL, b text)');
    await sink.produce('events', [
      { key: '1', value: '{"id":1,"a":"x","b":"x"}' },
      { key: '1', value: '{"id":1,"a":"y","b":"y"}' },
      { key: '1', value: null },
      { key: '1', value: '{"id":1,"a":"z"}' },
      { key: '2', value: '{"id":"02","a":"x","b":"x"}' },
      { key: '2', value: '{"id":2,"a":"y","b":"y"}' },
      { key: '2', value: '{"id":2,"b":"kept a"}' },
      { key: '3', value: '{"id":3,"a":"x"}' },
      { key: '{"id":3}', value: null },
      { key: '404', value: null },
    ]);
    await sink.once();
    expect(await sink.target.lines('events')).toEqual(['(1,z,)', '(2,y,"kept a")']);
  });

  test('a delete that comes before the table is made does not take later deletes with it', async () => {
    const sink = await eventSink('', { key: 'id' });
    await sink.produce('events', [
      { key: '1', value: null },
      { key: '1', value: '{"id":1}' },
      { key: '2', value: '{"id":2}' },
      { key: '2', value: null },
    ]);
    await sink.once();
    expect(await sink.target.lines('events')).toEqual(['(1)']);
  });

  test('rows with NULL in a part of their key do not replace each other in a batch', async () => {
    const sink = await eventSink('CREATE TABLE events (a int, b int, n int, UNIQUE (a, b))', { key: ['a', 'b'] });
    await sink.send({ a: 1, b: null, n: 1 }, { a: 1, b: null, n: 2 });
    await sink.once();
    expect(await sink.target.lines('events')).toEqual(['(1,,1)', '(1,,2)']);
  });

  test('a table that is replaced, or a column that stops being generated, is noticed while the sink runs', async () => {
    const sink = await eventSink('CREATE TABLE events (id int PRIMARY KEY, n int GENERATED ALWAYS AS (0) STORED)');
    const rowsWith = (id: number) =>
      eventually(async () => {
        expect(await sink.target.value('SELECT max(id) FROM events')).toBe(`${id}`);
        return sink.target.lines('events');
      });
    await sink.send({ id: 1, n: 1 }, { id: 9, n: 9 });
    await sink.produce('events', [{ key: '9', value: null }]);
    await sink.follow();
    await rowsWith(1);
    await sink.target.run('ALTER TABLE events ALTER n DROP EXPRESSION');
    await sink.send({ id: 2, n: 2 });
    expect(await rowsWith(2)).toEqual(['(1,0)', '(2,2)']);
    await sink.target.run(`ALTER TABLE events RENAME TO old;
      CREATE TABLE events (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
      ALTER TABLE events ATTACH PARTITION old DEFAULT`);
    await sink.produce('events', [{ key: '1', value: null }, { value: '{"id":3,"n":3}' }]);
    expect(await rowsWith(3)).toEqual(['(2,2)', '(3,3)']);
  });

  test('the last update wins where a batch spells its key in two ways and lacks a required column', async () => {
    const sink = await eventSink(
      "CREATE TABLE events (id int PRIMARY KEY, a text NOT NULL, n int); INSERT INTO events VALUES (1, 'a'), (2, 'b')",
    );
    await sink.send({ id: 1, n: 1 }, { id: '1', n: 2 }, { id: 2, n: 1 }, { id: '02', n: 2 }, { id: 2, n: 3 });
    await sink.once();
    expect(await sink.target.lines('events')).toEqual(['(1,a,2)', '(2,b,3)']);
  });

  test('an absent column keeps its value where a new row could not do without it', async () => {
    const columns = {
      dropped: "text NOT NULL DEFAULT 'a'; ALTER TABLE dropped ALTER a DROP DEFAULT",
      domain: "needed DEFAULT 'a'; ALTER TABLE domain ALTER a DROP DEFAULT",
      checked: "text DEFAULT '' CHECK (n = 0 OR a <> ''); UPDATE checked SET a = 'a'",
    };
    const tables = Object.keys(columns);
    const sql = Object.entries(columns).map(
      ([table, column]) => `CREATE TABLE ${table} (id int PRIMARY KEY, n int); INSERT INTO ${table} VALUES (1, 0);
        ALTER TABLE ${table} ADD a ${column}`,
    );
    const sink = await eventSink(`CREATE DOMAIN needed AS text NOT NULL; ${sql.join(';')}`, {
      from: tables.map((table) => `topic:${table}`),
    });
    for (const table of tables) await sink.produce(table, [{ value: '{"id":1,"n":1}' }]);
    await sink.once();
    for (const table of tables) expect(await sink.target.lines(table), table).toEqual(['(1,1,a)']);
  });

  test('a key that holds a NULL is updated and deleted where its index is NULLS NOT DISTINCT', async (context) => {
    const sink = await eventSink('CREATE TABLE events (a int, b int, m int NOT NULL, n int)', { key: ['a', 'b'] });
    if (Number(await sink.target.value('SHOW server_version_num')) < 150_000) context.skip();
    await sink.target.run('ALTER TABLE events ADD UNIQUE NULLS NOT DISTINCT (b, a)');
    await sink.send({ a: 1, b: null, m: 1 }, { a: 2, b: null, m: 2 }, { a: 1, b: 1, m: 3 }, { a: 2, b: null, n: 4 });
    await sink.produce('events', [{ key: '{"a":1,"b":null}', value: null }]);
    await sink.once();
    expect(await sink.target.lines('events')).toEqual(['(1,1,3,)', '(2,,2,4)']);
  });

  test('a key that is spelt anew keeps its row where foreign keys are checked', async () => {
    const schema = (token: string) => `
      CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false);
      CREATE TABLE users (id text COLLATE caseless PRIMARY KEY); CREATE TABLE tokens (id ${token} PRIMARY KEY);
      CREATE TABLE uses (id int PRIMARY KEY, name text COLLATE caseless REFERENCES users, token ${token} REFERENCES tokens)`;
    const token = 'AAAAAAAA-AAAA-AAAA-AAAA-AAAAAAAAAAAA';
    const rows = `INSERT INTO users VALUES ('Bob'); INSERT INTO tokens VALUES ('${token}')`;
    const replica = await replicaOf(postgres, `${schema('text')}; ${rows}`, {}, schema('uuid'));
    replica.copy.triggers = true;
    await replica.once();
    await replica.source.run("UPDATE users SET id = 'bob'; UPDATE tokens SET id = lower(id)");
    await replica.once();
    await replica.expectEqual('users', 'tokens');
  });

  test('the removal of a row that was too long for a table with no key takes no other row', async () => {
    const replica = await replicaOf(
      postgres,
      `CREATE TABLE notes (a text, b text, c text[]); ALTER TABLE notes REPLICA IDENTITY FULL;
       INSERT INTO notes VALUES ('abc', 'abc', '{abc}'), ('abcd', 'abc', '{abc}'), ('abc', 'abcd', '{abc}'),
         ('abc', 'abc', '{abcd}'), (NULL, 'a', NULL)`,
      { onError: 'skip' },
      'CREATE DOMAIN short AS varchar(3); CREATE TABLE notes (a short, b char(3), c varchar(3)[])',
    );
    await replica.once();
    await replica.source.run("DELETE FROM notes WHERE notes::text <> '(abc,abc,{abc})'");
    await replica.once();
    await replica.expectEqual('notes');
  });

  test('a column that was dropped returns for a value that follows a bad record', async () => {
    const sink = await eventSink('CREATE TABLE events (price numeric(5,1), note text)', { onError: 'skip' });
    const count = () => sink.target.value('SELECT count(*) FROM events');
    await sink.send({ price: 1, note: 'a' });
    await sink.follow();
    await eventually(async () => expect(await count()).toBe('1'));
    await sink.target.run('ALTER TABLE events DROP note');
    await sink.send({ price: 1.25, note: null }, { price: 2, note: 'b' });
    await eventually(async () => expect(await count()).toBe('2'));
    expect(await sink.target.lines('events')).toEqual(['(1.0,)', '(2.0,b)']);
  });

  test('a batch with more values than a statement has parameters is written', async () => {
    const names = [...'abcdefghij'].flatMap((name) => [name, `${name}1`, `${name}2`, `${name}3`]);
    // Row security rules COPY out.
    const sink = await eventSink(
      `CREATE TABLE events (${names.map((name) => `${name} int`).join()}); ALTER TABLE events ENABLE ROW LEVEL SECURITY`,
    );
    await sink.send(...Array.from({ length: 1639 }, (_, row) => Object.fromEntries(names.map((name) => [name, row]))));
    await sink.once();
    expect(await sink.target.rows('SELECT count(DISTINCT j), count(DISTINCT xmin::text) FROM events')).toEqual([
      ['1639', '1'],
    ]);
  });

  test("foreign keys and unique indexes hold for a user who cannot turn the target's checks off", async () => {
    const grants =
      'CREATE ROLE writer LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO writer; GRANT ALL ON SCHEMA public TO writer';
    const replica = await replicaOf(
      postgres,
      `${ORDERS}; INSERT INTO orders VALUES (1, 'a'), (2, 'b'); INSERT INTO lines VALUES (1, 1)`,
      {},
      `${ORDERS}; ${grants}`,
    );
    replica.copy.url = replica.target.url.replace('postgres@', 'writer@');
    for (const change of [
      "INSERT INTO orders VALUES (3, 'c'); INSERT INTO lines VALUES (3, 3); DELETE FROM lines WHERE id = 3; DELETE FROM orders WHERE id = 3",
      "UPDATE orders SET code = 't' WHERE id = 1; UPDATE orders SET code = 'a' WHERE id = 2; UPDATE orders SET code = 'b' WHERE id = 1",
      "INSERT INTO orders VALUES (4, NULL); UPDATE lines SET order_id = 4; DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (5, 'b')",
      'UPDATE orders SET id = 6 WHERE id = 4',
      'TRUNCATE orders, lines',
    ]) {
      await replica.once();
      await replica.source.run(change);
      await replica.once();
      await replica.expectEqual('orders', 'lines');
    }
  });

  test("changes from postgres-cdc do not run the target's triggers again, unless that is asked for", async () => {
    const schema = `CREATE TABLE items (id int PRIMARY KEY, edits int);
      CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.edits = NEW.edits + 1; RETURN NEW; END';
      CREATE TRIGGER counting BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION count_edit()`;
    const replica = await replicaOf(postgres, `${schema}; INSERT INTO items VALUES (1, 0)`, {}, schema);
    await replica.once();
    expect(replica.messages.join()).toContain('writes as a replica');
    replica.copy.triggers = true;
    await replica.source.run('INSERT INTO items VALUES (2, 0)');
    await replica.once();
    expect(await replica.target.lines('items')).toEqual(['(1,1)', '(2,2)']);
  });

  test('rows that Postgres refuses or would alter are singled out, and the rest are written once', async () => {
    const sink = await eventSink('CREATE TABLE events (n int, word varchar(10), facts jsonb, price numeric(5,2))');
    const rows: Keys[] = Array.from({ length: 1000 }, (_, n) => ({ n, word: 'fine', facts: {}, price: 1.5 }));
    const faults = [
      { word: 'a\0b' },
      { facts: { a: 'a\0b\\u0000' } },
      { word: 'eleven long' },
      { price: 1.234 },
      { word: '\ud800' },
    ];
    for (const [index, fault] of faults.entries()) Object.assign(rows[700 + index]!, fault);
    await sink.send(...rows);
    expect(await failureOf(sink.once())).toMatch(/offset 700: .*invalid byte sequence.*table public.events/);
    sink.copy.onError = 'deadLetter';
    expect((await sink.once()).copy).toMatchObject({ written: 995, deadLettered: 5 });
    await sink.once();
    expect(await sink.target.rows('SELECT count(*), count(DISTINCT n) FROM events')).toEqual([['995', '995']]);
    expect(await sink.values(`${sink.name}.dlq.copy`)).toEqual(rows.slice(700, 705).map((row) => JSON.stringify(row)));

    sink.copy.stripNul = true;
    await sink.send(rows[700], rows[701]);
    await sink.once();
    expect(await sink.target.rows("SELECT word, facts->>'a' FROM events WHERE n IN (700, 701) ORDER BY n")).toEqual([
      ['ab', null],
      ['fine', 'ab\\u0000'],
    ]);
  });

  test("plain JSON takes the table's types, and a new field finds a column that was added by hand", async () => {
    const sink = await eventSink(
      'CREATE TABLE events (id serial PRIMARY KEY, "userId" bigint, at timestamptz, tags text[], data bytea, facts jsonb)',
      { evolve: false },
    );
    const run = await sink.follow();
    await sink.produce('events', [
      { value: '{"USERID":9007199254740993,"at":1000,"tags":["a",null],"data":"AQ==","facts":"b"}' },
    ]);
    const first = '(1,9007199254740993,"1970-01-01 00:00:01+00","{a,NULL}","\\\\x01","""b""")';
    await eventually(async () => expect(await sink.target.lines('events')).toEqual([first]));
    await sink.target.run('ALTER TABLE events ADD day date');
    await sink.send({ day: '2024-02-29' });
    await eventually(async () => expect(await sink.target.value('SELECT max(day) FROM events')).toBe('2024-02-29'));
    await sink.send({ id: 8, extra: null }, { id: 9, unused: null }, { extra: 1.5, more: { a: 1 } });
    expect(await failureOf(run.ended)).toContain('has no column for extra');
    sink.copy.evolve = true;
    await sink.once();
    const added =
      "SELECT data_type, is_nullable FROM information_schema.columns WHERE column_name IN ('extra', 'more') ORDER BY column_name";
    expect(await sink.target.rows(added)).toEqual([
      ['numeric', 'YES'],
      ['jsonb', 'YES'],
    ]);
    expect(await sink.target.value('SELECT count(*) FROM events')).toBe('5');
  });

  test('names are quoted whole, and those that Postgres would cut short are refused', async () => {
    const sink = await eventSink('', {
      from: ['topic:shop.public.orders', 'topic:other', 'topic:excluded'],
      table: { other: 'a "b".c' },
      key: 'order',
    });
    const value = JSON.stringify({ order: 1, userId: 'x', 'a"b': true });
    for (const topic of ['shop.public.orders', 'other', 'excluded']) await sink.produce(topic, [{ value }, { value }]);
    await sink.once();
    for (const table of ['"shop.public.orders"', '"a ""b"".c"', 'excluded']) {
      expect(await sink.target.rows(`SELECT "order", "userId", "a""b" FROM public.${table}`)).toEqual([
        ['1', 'x', 't'],
      ]);
    }
    const long = 'x'.repeat(63);
    await sink.produce('other', [{ value: JSON.stringify({ order: 2, [`${long}a`]: 1, [`${long}b`]: 2 }) }]);
    expect(await failureOf(sink.once())).toContain('longer than the 63 bytes');
    expect(await sink.target.value("SELECT count(*) FROM pg_attribute WHERE attname LIKE 'xxx%'")).toBe('0');
  });

  test('the elements of a JSON array stay what they are in a column of jsonb[]', async () => {
    const sink = await eventSink('CREATE TABLE events (id int PRIMARY KEY, parts jsonb[])');
    const parts = ['1', 1, 'a "b"', { c: [true, '\\'] }, [2], null];
    await sink.send({ id: 1, parts });
    await sink.once();
    expect(JSON.parse((await sink.target.value('SELECT to_json(parts) FROM events'))!)).toEqual(parts);
  });

  test('a SQL table becomes a table with its types and key, and a stream is appended', async () => {
    const target = await postgres.database();
    const columns = {
      id: 'INT',
      amount: 'DECIMAL(10,2)',
      at: 'TIMESTAMP',
      tags: 'ARRAY<STRING>',
      place: 'STRUCT<city STRING>',
    };
    const copy: Keys = {
      type: 'postgres',
      url: target.url,
      from: ['sales', 'totals'],
      schema: 'reports',
      create: false,
    };
    const pipeline = await pipelineOf({
      sources: { sales: { type: 'file', path: 'sales.jsonl', columns } },
      sql: 'CREATE TABLE totals AS SELECT id, SUM(amount) AS total FROM sales GROUP BY id;',
      sinks: { copy },
    });
    const line = '{"id":1,"amount":1.5,"at":"2024-01-01T00:00:00.000001Z","tags":["a,b"],"place":{"city":"Ulm"}}\n';
    writeFileSync(join(pipeline.directory, 'sales.jsonl'), line + line);
    expect(await failureOf(pipeline.once())).toContain('reports.sales does not exist');
    copy.create = true;
    await pipeline.once();
    const row = ['1', '1.50', '2024-01-01 00:00:00.000001+00', '{"a,b"}', '{"city": "Ulm"}'];
    expect(await target.rows('TABLE reports.sales')).toEqual([row, row]);
    expect(await target.lines('reports.totals')).toEqual(['(1,3.00)']);
  });

  test('an existing table with no unique index on the key is reported', async () => {
    const sink = await eventSink('CREATE TABLE events (n int)', { key: 'n', onError: 'skip' });
    await sink.send({ n: 1 });
    expect(await failureOf(sink.once())).toContain('Give the table a primary key');
  });
});
