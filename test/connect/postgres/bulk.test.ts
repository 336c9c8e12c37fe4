import { describe, expect, test } from 'vitest';
import { hasPostgres } from '../../support/postgres.ts';
import { eventually, failureOf, pipelineOf, replicaOf, sharedServer } from './support.ts';

const postgres = sharedServer();

/** Enough that some are applied while others are still being read. */
const ROWS = 6000;

/** A sink that is sent the rows 1 to ROWS at once. */
async function bulkSink(sql: string, rowOf: (id: number) => object = (id) => ({ id, n: id })) {
  const target = await postgres.database(sql);
  const copy = { type: 'postgres', url: target.url, from: 'topic:events', onError: 'skip' };
  const pipeline = await pipelineOf({ sinks: { copy } });
  const records = Array.from({ length: ROWS }, (_, index) => ({ value: JSON.stringify(rowOf(index + 1)) }));
  return { ...pipeline, target, copy, send: () => pipeline.produce('events', records) };
}

describe.skipIf(!hasPostgres)('many rows at once', () => {
  test('go in by COPY while they are new, and by upsert once a key is taken', async () => {
    const table = 'CREATE TABLE items (id int PRIMARY KEY, note text';
    const replica = await replicaOf(
      postgres,
      `${table}); INSERT INTO items SELECT id, (ARRAY['', '\\.', '\\N', E'a\\tb\\r\\n', 'é', NULL])[id % 6 + 1]
       FROM generate_series(1, ${ROWS}) id`,
      {},
      `${table}, made text DEFAULT left(current_query(), 4))`,
    );
    const copied = '(SELECT id, note FROM items)';
    await replica.once();
    expect(await replica.target.lines(copied)).toEqual(await replica.source.lines('items'));
    expect(await replica.target.rows('SELECT DISTINCT made FROM items')).toContainEqual(['COPY']);
    await replica.source.run(`INSERT INTO items SELECT generate_series(-600, 0); UPDATE items SET note = note || '!'`);
    await replica.once();
    expect(await replica.target.lines(copied)).toEqual(await replica.source.lines('items'));
  });

  test.each([
    ['Postgres refuses', -1],
    ['would be rounded', 1.005],
  ])('lose only those that %s', async (_, bad) => {
    const sink = await bulkSink('CREATE TABLE events (id int, n numeric(8, 2) CHECK (n > 0))', (id) => ({
      id,
      n: id % 2500 === 0 ? bad : id,
    }));
    await sink.send();
    await sink.once();
    expect(await sink.target.rows('SELECT count(*), count(DISTINCT id) FROM events WHERE n = id')).toEqual([
      [`${ROWS - 2}`, `${ROWS - 2}`],
    ]);
  });

  test('stop at a row that is refused while later ones are read, and are all written once it is allowed', async () => {
    const sink = await bulkSink('CREATE TABLE events (id int, n int CONSTRAINT picky CHECK (n <> 7))');
    sink.copy.onError = 'stop';
    await sink.send();
    expect(await failureOf(sink.once())).toContain('picky');
    await sink.target.run('ALTER TABLE events DROP CONSTRAINT picky');
    await sink.once();
    expect(await sink.target.rows('SELECT count(*), count(DISTINCT id) FROM events')).toEqual([[`${ROWS}`, `${ROWS}`]]);
  });

  test('obey a rule that was made while the sink ran', async () => {
    const sink = await bulkSink('CREATE TABLE events (id int, n int); CREATE TABLE moved (LIKE events)');
    const count = (table: string) => sink.target.value(`SELECT count(*) FROM ${table}`);
    await sink.send();
    await sink.follow();
    await eventually(async () => expect(await count('events')).toBe(`${ROWS}`));
    await sink.target.run('CREATE RULE move AS ON INSERT TO events DO INSTEAD INSERT INTO moved VALUES (new.*)');
    await sink.send();
    await eventually(async () => expect(await count('moved')).toBe(`${ROWS}`));
    expect(await count('events')).toBe(`${ROWS}`);
  });

  test('keep a changed key together with the rows that refer to it, where foreign keys are checked', async () => {
    const schema = `CREATE TABLE orders (id int PRIMARY KEY);
      CREATE TABLE lines (id int PRIMARY KEY, order_id int REFERENCES orders ON UPDATE CASCADE)`;
    const rows = 'INSERT INTO orders VALUES (1); INSERT INTO lines SELECT generate_series(1, 2500), 1';
    const replica = await replicaOf(postgres, `${schema}; ${rows}`, {}, schema);
    replica.copy.triggers = true;
    await replica.once();
    await replica.source.run('UPDATE orders SET id = 2');
    // The source runs first, so that the sink finds the whole transaction in the log.
    replica.declaration.sinks = undefined;
    await replica.once();
    replica.declaration.sinks = { copy: replica.copy };
    await replica.once();
    await replica.expectEqual('orders', 'lines');
  });

  test('read an interval as a single row does, and are not cut to its units', async () => {
    const target = await postgres.database('CREATE TABLE events (a interval minute to second, b interval minute[])');
    const copy = { type: 'postgres', url: target.url, from: 'topic:events', onError: 'skip' };
    const pipeline = await pipelineOf({ sinks: { copy } });
    const fitting = { value: '{"a":"1:30","b":[120]}' };
    const cut = ['90', '"90 seconds"', '"PT90S"'].map((text) => ({ value: `{"a":null,"b":[${text}]}` }));
    for (const records of [[fitting], Array(200).fill(fitting), cut]) {
      await pipeline.produce('events', records);
      await pipeline.once();
    }
    expect(await target.rows('SELECT a, b, count(*) FROM events GROUP BY a, b')).toEqual([
      ['01:30:00', '{00:02:00}', '201'],
    ]);
  });

  test.each([
    ['COPY', ''],
    ['INSERT', 'ALTER TABLE events ENABLE ROW LEVEL SECURITY'],
  ])('are not rounded, through %s, by a column that was retyped while the sink ran', async (_, sql) => {
    const sink = await bulkSink(`CREATE TABLE events (id int, n numeric); ${sql}`, (id) => ({
      id,
      n: id === 7 ? 1.005 : id,
    }));
    const send = async () => {
      await sink.send();
      await eventually(async () => expect(await sink.target.value('SELECT max(id) FROM events')).toBe(`${ROWS}`));
    };
    await sink.follow();
    await send();
    await sink.target.run('TRUNCATE events; ALTER TABLE events ALTER n TYPE numeric(8, 2)');
    await send();
    expect(await sink.target.rows('SELECT count(*), count(*) FILTER (WHERE n = id) FROM events')).toEqual([
      [`${ROWS - 1}`, `${ROWS - 1}`],
    ]);
  });

  test('are JSON in the snapshot of a table with no columns', async () => {
    const table = 'CREATE TABLE marks (); ALTER TABLE marks REPLICA IDENTITY FULL; INSERT INTO marks DEFAULT VALUES';
    const replica = await replicaOf(postgres, table, { sinks: undefined });
    await replica.once();
    expect(await replica.values('shop.public.marks')).toEqual(['{}']);
  });
});
