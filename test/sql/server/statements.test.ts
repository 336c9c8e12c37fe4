import { expect, test } from 'vitest';
import type { Rows } from '../../../sql/engine/results.ts';
import type { ConnectorSummary, Connectors } from '../../../sql/engine/service.ts';
import { PATIENCE, startServer } from './fixture.ts';

const SHOP = `
  CREATE STREAM orders (id INT KEY, customer STRING, amount INT) WITH (PARTITIONS = 2);
  CREATE TABLE totals AS SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer;`;

test('definitions and queries survive a restart, and count no row twice', async () => {
  const first = await startServer();
  await first.client.execute(
    `${SHOP} INSERT INTO orders VALUES (1, 'ann', 5); INSERT INTO orders VALUES (2, 'bob', 7);`,
  );
  await first.settles('SELECT * FROM totals', [
    ['ann', 5n],
    ['bob', 7n],
  ]);
  await first.close();

  const second = await startServer(first.folder);
  await second.client.execute(`INSERT INTO orders (customer, amount) VALUES ('ann', 1);`);
  await second.settles('SELECT * FROM totals', [
    ['ann', 6n],
    ['bob', 7n],
  ]);
  expect(second.logged).toEqual([]);
});

test('a paused query stays paused through a restart, and misses nothing', async () => {
  const first = await startServer();
  await first.client.execute(`${SHOP} PAUSE CTAS_TOTALS_1; INSERT INTO orders VALUES (1, 'ann', 5);`);
  await first.close();

  const { client, rows, settles } = await startServer(first.folder);
  expect(await client.query('SHOW QUERIES')).toMatchObject([{ id: 'CTAS_TOTALS_1', state: 'PAUSED' }]);
  expect(await rows('SELECT * FROM totals')).toEqual([]);
  await client.execute('RESUME ALL');
  await settles('SELECT * FROM totals', [['ann', 5n]]);
});

test('TERMINATE and DROP remove what a query made, and leave its readers running', async () => {
  const { client, log, rows, settles, logged } = await startServer();
  await client.execute(`${SHOP} CREATE TABLE large AS SELECT * FROM totals WHERE total > 5;`);
  await expect(client.execute('DROP TABLE totals')).rejects.toThrow(/used by large/);
  await expect(client.execute('DROP STREAM large')).rejects.toThrow(/is a table/);

  await client.execute(`TERMINATE CTAS_TOTALS_1; INSERT INTO totals VALUES ('eve', 9);`);
  await settles('SELECT * FROM large', [['eve', 9n]]);
  await client.execute('DROP TABLE large DELETE TOPIC; DROP TABLE totals; DROP TABLE IF EXISTS totals;');
  expect(await rows('SHOW TABLES')).toEqual([]);
  expect(await log.admin.listTopics()).toEqual(['orders', 'test.sql.commands', 'totals']);
  expect(await log.admin.listGroups()).toEqual([]);
  expect(logged).toEqual([]);
});

test('OR REPLACE keeps state that is still right, and is refused otherwise', async () => {
  const first = await startServer();
  const { client, settles } = first;
  await client.execute(`${SHOP} INSERT INTO orders VALUES (1, 'ann', 5);`);
  await settles('SELECT total FROM totals', [[5n]]);
  const replace = (select: string, where: string = '') =>
    client.execute(`CREATE OR REPLACE TABLE totals AS SELECT ${select} FROM orders ${where} GROUP BY customer`);

  await expect(replace('customer, SUM(amount) AS total', 'WHERE amount > 1')).rejects.toThrow(/state.*does not fit/);
  await expect(replace('customer, SUM(amount) AS amounts')).rejects.toThrow(/column total/);
  await replace('customer, SUM(amount) AS total, SUM(amount) * 2 AS twice');
  await first.close();

  const second = await startServer(first.folder);
  await second.client.execute(`INSERT INTO orders VALUES (2, 'ann', 1);`);
  await second.settles('SELECT total, twice FROM totals', [[6n, 12n]]);
  expect(await second.client.query('SHOW QUERIES')).toMatchObject([{ id: 'CTAS_TOTALS_1', state: 'RUNNING' }]);
});

test('INSERT INTO … SELECT adds a query to a stream, from the latest offset if asked', async () => {
  const { client, settles } = await startServer();
  await client.execute(`
    CREATE STREAM web (n INT); CREATE STREAM shop (n INT); CREATE STREAM sales (n INT);
    INSERT INTO web VALUES (1); INSERT INTO shop VALUES (2);
    INSERT INTO sales SELECT * FROM web;
    SET 'auto.offset.reset' = 'latest';
    INSERT INTO sales SELECT n FROM shop;
    INSERT INTO shop VALUES (3);`);
  await settles('SELECT * FROM sales ORDER BY n', [[1], [3]]);
  await expect(client.execute('INSERT INTO web SELECT * FROM sales')).rejects.toThrow(/its own input/);
});

test('a bad record stops its query and shows why, unless onError says otherwise', async () => {
  const { client, log, settles } = await startServer();
  await client.execute(`CREATE STREAM numbers (n INT);
    CREATE STREAM strict AS SELECT n + 1 AS n FROM numbers;
    SET 'onError' = 'skip';
    CREATE STREAM lenient AS SELECT n + 1 AS n FROM numbers;`);
  await log.producer().sendBatch(['{"n":"x"}', '{"n":1}'].map((value) => ({ topic: 'numbers', value })));
  await settles('SELECT * FROM lenient', [[2]]);
  await expect
    .poll(() => client.query('SHOW QUERIES'), PATIENCE)
    .toMatchObject([{ state: 'ERROR', error: expect.stringContaining('offset 0') }, { state: 'RUNNING' }]);
});

test('a definition that no longer fits is reported after a restart, and can be dropped', async () => {
  const schema = {
    kind: 'stream',
    key: { columns: [], format: { name: 'NONE' } },
    value: { columns: [{ name: 'n', type: { kind: 'INTEGER' } }], format: { name: 'JSON' } },
  } as const;
  const first = await startServer(undefined, { relations: [{ name: 'given', topic: 'given', schema }] });
  await first.client.execute('CREATE STREAM copy AS SELECT * FROM given');
  await expect(first.client.execute('DROP STREAM given')).rejects.toThrow(/pipeline/);
  await first.close();

  const { client, logged, rows } = await startServer(first.folder);
  expect(await client.query('SHOW QUERIES')).toMatchObject([
    { state: 'ERROR', error: expect.stringContaining('given') },
  ]);
  expect(logged.join()).toContain('CSAS_COPY_0');
  await client.execute('DROP STREAM copy');
  expect(await rows('SHOW QUERIES')).toEqual([]);
});

test('a command of an unknown version stops the engine', async () => {
  const first = await startServer();
  await first.client.execute('CREATE STREAM numbers (n INT)');
  await first.log.producer().send({ topic: 'test.sql.commands', value: '{"version":2}' });
  await first.close();
  const { client } = await startServer(first.folder);
  await expect(client.query('SHOW STREAMS')).rejects.toMatchObject({ code: 'UNREADABLE_COMMAND' });
});

test('variables and properties belong to one session', async () => {
  const { client, rows, post } = await startServer();
  await client.execute(`DEFINE name = 'people'; CREATE STREAM \${name} (who STRING); SET 'onError' = 'skip';`);
  await client.execute('INSERT INTO people VALUES (?)', [`\${name}`]);
  await client.execute(`INSERT INTO people VALUES ('\${name}')`);
  expect(await rows(`SELECT * FROM \${name}`)).toEqual([[`\${name}`], ['people']]);
  expect(await rows('SHOW VARIABLES')).toEqual([['name', 'people']]);
  expect(await (await post('/ksql', { ksql: 'SHOW VARIABLES;' })).json()).toMatchObject([{ variables: [] }]);
  await expect(client.execute(`SET 'auto.ofset.reset' = 'latest'`)).rejects.toMatchObject({
    hint: expect.stringContaining('auto.offset.reset'),
  });
});

test('SHOW, DESCRIBE, EXPLAIN and PRINT say what there is', async () => {
  const { client, rows } = await startServer();
  await client.execute(`${SHOP} INSERT INTO orders VALUES (1, 'ann', 5);`);
  expect(await rows('SHOW STREAMS')).toEqual([['orders', 'orders', 'KAFKA', 'JSON', 'false']]);
  expect(await rows('SHOW TOPICS')).toEqual([
    ['orders', '2', '1'],
    ['totals', '2', '1'],
  ]);
  expect(await rows('DESCRIBE totals')).toEqual([
    ['customer', 'STRING', 'PRIMARY KEY'],
    ['total', 'BIGINT', ''],
  ]);
  expect(await rows('SHOW FUNCTIONS')).toContainEqual(['SUM', 'AGGREGATE']);
  expect(await rows('EXPLAIN CTAS_TOTALS_1')).toContainEqual(['reads', 'orders']);
  expect(await rows('EXPLAIN SELECT amount FROM orders EMIT CHANGES')).toContainEqual(['columns', 'amount INTEGER']);
  expect(await client.query('PRINT orders FROM BEGINNING LIMIT 1')).toMatchObject([
    { offset: 0n, key: '0x00000001', value: '{"customer":"ann","amount":5}' },
  ]);
});

test('a mistake has its place, the nearest name and a caret, and changes nothing', async () => {
  const { client, rows } = await startServer();
  await client.execute(SHOP);
  await expect(client.execute('CREATE STREAM big AS\nSELECT amont FROM orders')).rejects.toMatchObject({
    code: 'SQL_UNKNOWN_NAME',
    at: { line: 2, column: 8 },
    hint: expect.stringContaining('"amount"'),
    excerpt: 'SELECT amont FROM orders\n       ^',
  });
  await expect(client.execute(`INSERT INTO orders VALUES (1, 'ann', 'five')`)).rejects.toThrow(/amount|INTEGER/);
  await expect(client.query('SHOW STREAMS; SHOW TABLES;')).rejects.toThrow(/one statement/);
  expect(await rows('SHOW STREAMS')).toHaveLength(1);
  expect(await rows('SELECT * FROM orders')).toEqual([]);
});

test('connector statements go to whatever runs connectors', async () => {
  const made = new Map<string, ConnectorSummary & { config: unknown }>();
  const connectors: Connectors = {
    plugins: async () => [],
    list: async () => [...made.values()],
    create: async (name, type, config) =>
      void made.set(name, { name, type, config, className: 'file', state: 'RUNNING', tasks: [0], topics: [] }),
    remove: async (name) => void made.delete(name),
  };
  const { client, rows } = await startServer(undefined, { connectors });
  const create = (condition: string) =>
    client.execute(`CREATE SINK CONNECTOR ${condition} out WITH ('connector.class' = 'file', topics = 'orders')`);
  await create('');
  await create('IF NOT EXISTS');
  await expect(create('')).rejects.toThrow(/already/);
  expect(made.get('out')?.config).toEqual({ 'connector.class': 'file', topics: 'orders' });
  expect(await rows('SHOW CONNECTORS')).toEqual([['out', 'SINK', 'file', 'RUNNING']]);
  await client.execute('DROP CONNECTOR out; DROP CONNECTOR IF EXISTS out;');
  expect(made.size).toBe(0);
});

test("the server's topic prefix is stored with each statement", async () => {
  const first = await startServer(undefined, { topicPrefix: 'team.' });
  await first.client.execute(SHOP);
  await first.close();
  const { client } = await startServer(first.folder);
  expect(await client.query('SHOW TABLES')).toMatchObject([{ name: 'totals', topic: 'team.totals' }]);
});

test("no statement writes to Millrace's own topics, and no insert to a stream leaves out its event time", async () => {
  const { client, post, rows } = await startServer();
  await client.execute(`CREATE STREAM timed (n INT, at BIGINT) WITH (TIMESTAMP = 'at')`);
  for (const topic of ['test.dlq.step', 'connect.progress.step', 'test.sql.commands']) {
    const create = `CREATE STREAM copy WITH (KAFKA_TOPIC = '${topic}') AS SELECT * FROM timed`;
    await expect(client.execute(create)).rejects.toThrow(/Only Millrace/);
  }
  const answer = await post('/inserts-stream', '{"target":"timed"}\n{"n":1,"at":5}\n{"n":2}\n');
  expect(await answer.text()).toMatch(/"status":"ok".*\n.*gives event time/);
  expect(await rows('SELECT n FROM timed')).toEqual([[1]]);
});

test('a server holds at most 1,000 open queries', async () => {
  const { client, engine } = await startServer();
  await client.execute('CREATE TABLE items (id INT PRIMARY KEY, n INT)');
  const open = async () => (await engine()).run('SELECT * FROM items', { properties: new Map(), variables: new Map() });
  const [first] = await Promise.all(Array.from({ length: 1000 }, open));
  await expect(open()).rejects.toMatchObject({ code: 'SQL_LIMIT' });
  await (first as Rows).close();
  expect(await client.query('SELECT * FROM items')).toEqual([]);
});

test('OR REPLACE cannot give a table with no state another input, whose rows would join the old ones', async () => {
  const { client, settles } = await startServer();
  await client.execute(`CREATE TABLE a (id INT PRIMARY KEY, n INT); CREATE TABLE b (id INT PRIMARY KEY, n INT);
    INSERT INTO a VALUES (1, 1); CREATE TABLE result AS SELECT id, n FROM a;`);
  await settles('SELECT * FROM result', [[1, 1]]);
  await expect(client.execute('CREATE OR REPLACE TABLE result AS SELECT id, n FROM b')).rejects.toThrow(
    /built from a, and the step now reads b/,
  );
  await client.execute(`CREATE OR REPLACE TABLE result AS SELECT id, n, n + 1 AS next FROM a;
    INSERT INTO a VALUES (1, 2);`);
  await settles('SELECT * FROM result', [[1, 2, 3]]);
});

test('an inserted row replaces that of an equal key, however the key is spelt', async () => {
  const { client, post, rows } = await startServer();
  await client.execute(`
    CREATE TABLE rates (rate DECIMAL PRIMARY KEY, n INT) WITH (PARTITIONS = 8);
    INSERT INTO rates VALUES (1.5, 1), (1.50, 2), (1.500, 3), (1.5000, 4);`);
  expect(await rows('SELECT * FROM rates')).toEqual([['1.5', 4]]);
  await (await post('/inserts-stream', '{"target":"rates"}\n{"rate":1.5000,"n":5}')).text();
  expect(await rows('SELECT * FROM rates')).toEqual([['1.5', 5]]);
});

test('an array with only NULLs, or nothing, takes the type of its column or CAST', async () => {
  const { client, rows } = await startServer();
  await client.execute('CREATE STREAM posts (tags ARRAY<STRING>, days ARRAY<ARRAY<DATE>>)');
  const days = [['2024-03-01'], []];
  await client.execute('INSERT INTO posts VALUES (?, ?), (?, ?)', [[], days, [null], [[]]]);
  expect(await rows('SELECT * FROM posts')).toEqual([
    [[], days],
    [[null], [[]]],
  ]);
  expect(await client.query('SELECT * FROM posts WHERE tags = CAST(? AS ARRAY<STRING>)', [[]])).toHaveLength(1);
});
