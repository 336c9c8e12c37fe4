import { expect, test } from 'vitest';
import { startServer } from './fixture.ts';

async function withUsers() {
  const server = await startServer();
  await server.client.execute('CREATE TABLE users (id INT PRIMARY KEY, name STRING, age INT) WITH (PARTITIONS = 3)');
  const users = [-2, 1, 2, 3, 10].map((id) =>
    JSON.stringify({ id, name: `user ${id}`, age: id === 3 ? null : 40 - id }),
  );
  await (await server.post('/inserts-stream', ['{"target":"users"}', ...users].join('\n'))).text();
  return { ...server, ids: async (rest: string) => (await server.rows(`SELECT id FROM users ${rest}`)).flat() };
}

test('by key, range and scan, with ORDER BY and LIMIT', async () => {
  const { ids, rows } = await withUsers();
  const cases: [string, number[]][] = [
    ['', [-2, 1, 2, 3, 10]],
    ['WHERE id = 2', [2]],
    ['WHERE id = 10', [10]],
    ['WHERE id = 7', []],
    ['WHERE id = 99999999999', []],
    ['WHERE id = -2', [-2]],
    ['WHERE id = 2.5', []],
    ['WHERE id = CAST(NULL AS INT)', []],
    ['WHERE id = 1 AND id = 1', [1]],
    ['WHERE id = 1 AND id = 2', []],
    ['WHERE id = 2 AND age > 37', [2]],
    ['WHERE id = 2 AND age > 38', []],
    ['WHERE id = 2 LIMIT 1', [2]],
    ['WHERE id = 2 LIMIT 0', []],
    ['WHERE id IN (3, 1, 3, 8)', [1, 3]],
    ['WHERE id > 1 AND id <= 3', [2, 3]],
    ['WHERE 2 > id', [-2, 1]],
    ['WHERE id BETWEEN 2 AND 10', [2, 3, 10]],
    ['WHERE id > 5 AND id < 2', []],
    ['WHERE id = 1 OR age = 30', [1, 10]],
    ['ORDER BY age', [10, 2, 1, -2, 3]],
    ['ORDER BY age DESC LIMIT 2', [3, -2]],
    ['LIMIT 2', [-2, 1]],
  ];
  for (const [rest, expected] of cases) expect(await ids(rest), rest).toEqual(expected);
  expect(await rows('SELECT id * -1 AS other FROM users ORDER BY other LIMIT 1')).toEqual([[-10]]);
});

test('a look-up sees its own insert, no open transaction, and no deleted row', async () => {
  const { client, log, ids, rows, settles } = await withUsers();
  for (const name of ['a', 'b', 'c']) {
    await client.execute('INSERT INTO users (id, name) VALUES (1, ?)', [name]);
    expect(await rows('SELECT name FROM users WHERE id = 1')).toEqual([[name]]);
  }
  const key = (id: number) => Buffer.of(0, 0, 0, id);
  const aborted = log.producer({ transactionalId: 'writer' }).transaction(async (transaction) => {
    await transaction.send({ topic: 'users', key: key(50), value: '{}' });
    expect(await ids('WHERE id >= 50')).toEqual([]);
    throw new Error('abort');
  });
  await expect(aborted).rejects.toThrow('abort');
  await log.producer().send({ topic: 'users', key: key(2), value: null });
  await settles('SELECT id FROM users WHERE id = 2', []);
  expect(await ids('')).toEqual([-2, 1, 3, 10]);
});

test('a table whose topic was made again shows none of its old rows', async () => {
  const first = await withUsers();
  expect(await first.ids('')).toHaveLength(5);
  await first.log.admin.deleteTopics(['users']);
  await first.log.admin.createTopics([{ topic: 'users', partitions: 3 }]);
  expect(await first.ids('')).toEqual([]);
});

test('with aggregates, over the rows that are there now', async () => {
  const { rows, log } = await withUsers();
  const before = await log.admin.listTopics();
  expect(await rows('SELECT COUNT(*), SUM(age) FROM users')).toEqual([[5n, 149n]]);
  expect(await rows('SELECT id > 1 AS late, COUNT(*) AS n FROM users GROUP BY id > 1 ORDER BY n DESC')).toEqual([
    [true, 3n],
    [false, 2n],
  ]);
  expect(await log.admin.listTopics()).toEqual(before);
});

test('in a format of the schema registry, with columns taken from there', async () => {
  const first = await startServer();
  await first.client.execute(`
    CREATE TABLE prices (item STRING PRIMARY KEY, cents INT) WITH (FORMAT = 'AVRO');
    INSERT INTO prices VALUES ('tea', 250);
    CREATE STREAM changes WITH (KAFKA_TOPIC = 'prices', VALUE_FORMAT = 'AVRO');`);
  await first.close();
  const { rows } = await startServer(first.folder);
  expect(await rows(`SELECT * FROM prices WHERE item = 'tea'`)).toEqual([['tea', 250]]);
  expect(await rows('SELECT * FROM changes')).toEqual([[250]]);
});

test('by window', async () => {
  const { client, settles, rows } = await startServer();
  await client.execute(`
    CREATE STREAM clicks (page STRING, at BIGINT) WITH (TIMESTAMP = 'at');
    CREATE TABLE views AS SELECT page, COUNT(*) AS n FROM clicks WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page;`);
  for (const click of [
    ['a', 100],
    ['a', 200],
    ['ab', 300],
    ['a', 1100],
    ['a', 2100],
  ]) {
    await client.execute('INSERT INTO clicks VALUES (?, ?)', click);
  }
  await settles(`SELECT * FROM views WHERE page = 'a'`, [
    ['a', 0n, 1000n, 2n],
    ['a', 1000n, 2000n, 1n],
    ['a', 2000n, 3000n, 1n],
  ]);
  expect(await rows(`SELECT n FROM views WHERE page = 'a' AND WINDOWSTART = 0`)).toEqual([[2n]]);
  expect(
    await rows(`SELECT WINDOWSTART FROM views WHERE page = 'a' AND WINDOWSTART > 0 AND WINDOWEND <= 2000`),
  ).toEqual([[1000n]]);
});

test('parameters stay values, and values keep every digit', async () => {
  const { client } = await startServer();
  await client.execute(
    'CREATE TABLE things (name STRING PRIMARY KEY, `__proto__` BIGINT, price DECIMAL(30, 10), at TIMESTAMP, data BYTES, tags ARRAY<STRING>)',
  );
  const names = ["it's", "'); DROP TABLE things; --", '?', '$1', `\${x}`, '`"\\', 'line\nbreak \0 😀', ''];
  for (const name of names) {
    await client.execute('INSERT INTO things VALUES (?, ?, CAST(? AS DECIMAL(30, 10)), ?, ?, ?)', [
      name,
      -9007199254740993n,
      '12345678901234567890.0123456789',
      new Date(1),
      Uint8Array.of(0, 255),
      [name],
    ]);
  }
  for (const name of names) {
    const found = await client.query('SELECT * FROM things WHERE name = $1 -- $2 ?', [name]);
    expect(found.map((row) => Object.entries(row))).toEqual([
      [
        ['name', name],
        ['__proto__', -9007199254740993n],
        ['price', '12345678901234567890.0123456789'],
        ['at', '1970-01-01T00:00:00.001Z'],
        ['data', Buffer.of(0, 255)],
        ['tags', [name]],
      ],
    ]);
  }
  await expect(client.query('SELECT * FROM things WHERE name = ?')).rejects.toThrow(/parameter 1/);
  await expect(client.query(`SELECT * FROM things WHERE name = '?'`, ['a'])).rejects.toThrow(/does not use/);
  await expect(client.query('SELECT * FROM things WHERE name = ?', [undefined as never])).rejects.toThrow(/no value/);
  await client.execute("INSERT INTO things (name, `__proto__`) VALUES ('n', ?)", [2 ** 60]);
  expect(await client.query("SELECT `__proto__` AS n FROM things WHERE name = 'n'")).toEqual([{ n: 2n ** 60n }]);
});

test('a row that cannot be read fails the query, and is named', async () => {
  const { log, ids } = await withUsers();
  await log.producer().send({ topic: 'users', partition: 0, key: Buffer.of(0, 0, 0, 9), value: '{"age":"old"}' });
  await expect(ids('WHERE age > 0')).rejects.toThrow(/topic users, partition 0, offset \d+.*age/);
  expect(await ids('WHERE id = 1')).toEqual([1]);
});

test('a long scan gives each row once, in order', async () => {
  const { client, log, rows } = await startServer();
  await client.execute('CREATE TABLE notes (id STRING PRIMARY KEY, note STRING) WITH (PARTITIONS = 2)');
  const keys = Array.from({ length: 3000 }, (_, index) => String(index).padStart(4, '0'));
  const value = JSON.stringify({ note: 'x'.repeat(300) });
  await log.producer().sendBatch(keys.map((key) => ({ topic: 'notes', key, value })));
  expect((await rows('SELECT id FROM notes')).flat()).toEqual(keys);
  expect((await rows('SELECT id FROM notes ORDER BY id DESC LIMIT 2')).flat()).toEqual(['2999', '2998']);
});

test('idleTimeout closes the last window of a quiet input', async () => {
  const { client, settles } = await startServer();
  await client.execute(`SET 'idleTimeout' = '50ms'; CREATE STREAM clicks (page STRING);
    CREATE TABLE views AS SELECT page, COUNT(*) AS n FROM clicks WINDOW TUMBLING (SIZE 200 MILLISECONDS)
      GROUP BY page EMIT FINAL;
    INSERT INTO clicks VALUES ('/');`);
  await settles('SELECT page, n FROM views', [['/', 1n]]);
});

test("RETENTION goes to the table's topic, and windows that leave the topic leave pull queries", async () => {
  const { client, log, settles } = await startServer();
  await client.execute(`CREATE STREAM clicks (page STRING);
    CREATE TABLE views AS SELECT page, COUNT(*) AS n FROM clicks WINDOW TUMBLING (SIZE 1 HOUR, RETENTION 2 DAYS)
      GROUP BY page;
    INSERT INTO clicks VALUES ('old');`);
  expect(await log.admin.describeConfigs({ topic: 'views' })).toMatchObject({
    'cleanup.policy': { value: 'compact,delete' },
    'retention.ms': { value: String(2 * 86_400_000) },
  });
  await settles('SELECT page FROM views', [['old']]);
  const ends = await log.admin.listOffsets([{ topic: 'views', partition: 0 }], 'latest');
  await client.execute(`INSERT INTO clicks VALUES ('new')`);
  await settles('SELECT page FROM views', [['new'], ['old']]);
  await log.admin.deleteRecords(ends);
  await settles('SELECT page FROM views', [['new']]);
});

test('a total over no rows is one row', async () => {
  const { client, rows } = await startServer();
  await client.execute('CREATE STREAM numbers (n INT); INSERT INTO numbers VALUES (1)');
  expect(await rows('SELECT COUNT(*) AS a, SUM(n) AS b, COUNT(DISTINCT n) + 1 AS c FROM numbers WHERE n > 1')).toEqual([
    [0n, null, 1n],
  ]);
  expect(await rows('SELECT COUNT(*) AS a FROM numbers HAVING COUNT(*) = 0')).toEqual([]);
});

test('a parameter is no position in ORDER BY', async () => {
  const { client } = await withUsers();
  for (const order of ['?', 'name, (?) DESC']) {
    const query = client.query(`SELECT id, age FROM users ORDER BY ${order}`, [2]);
    await expect(query).rejects.toThrow(/parameter is a value/);
  }
  const rows = await client.query('SELECT id FROM users WHERE id > ? ORDER BY id % ?, 1 DESC LIMIT ?', [0, 2, 3]);
  expect(rows).toEqual([{ id: 10 }, { id: 2 }, { id: 3 }]);
});
