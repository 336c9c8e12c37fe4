import { expect, test } from 'vitest';
import { startServer } from './fixture.ts';

const USERS = `CREATE TABLE users (id INT PRIMARY KEY, price DECIMAL(4, 2)); INSERT INTO users VALUES (1, 1.5);`;

test('/ksql runs statements in order, and says which one failed', async () => {
  const { post } = await startServer();
  const response = await post('/ksqldb/ksql', { ksql: `${USERS} DESCRIBE nobody; SHOW TABLES;` });
  expect(response.status).toBe(400);
  expect(await response.json()).toMatchObject({
    '@type': 'statement_error',
    error_code: 40001,
    statementText: 'DESCRIBE nobody;',
    entities: [{ '@type': 'currentStatus', commandId: 'table/`users`/create', commandStatus: { status: 'SUCCESS' } }],
  });
  expect(await (await post('/ksql', { ksql: 'SELECT * FROM users;' })).json()).toMatchObject({ error_code: 40002 });
});

test('/query and /query-stream frame rows as ksqlDB does', async () => {
  const { post, client, url } = await startServer();
  await client.execute(USERS);
  const sql = 'SELECT * FROM users WHERE id = 1;';
  const header = { queryId: null, columnNames: ['id', 'price'], columnTypes: ['INTEGER', 'DECIMAL(4, 2)'] };
  expect(await (await post('/query-stream', { sql })).text()).toBe(`${JSON.stringify(header)}\n[1,1.50]\n`);
  expect(await (await post('/query-stream', { sql }, { accept: 'application/json' })).json()).toEqual([
    header,
    [1, 1.5],
  ]);
  expect(await (await post('/query', { ksql: 'SELECT * FROM users EMIT CHANGES LIMIT 1;' })).json()).toEqual([
    { header: { queryId: expect.any(String), schema: '`id` INTEGER KEY, `price` DECIMAL(4, 2)' } },
    { row: { columns: [1, 1.5] } },
    { finalMessage: 'Limit Reached' },
  ]);
  const byVariable = `{"sql": "SELECT \${n} AS n FROM users WHERE id = 1;", "sessionVariables": {"n": 9007199254740993}}`;
  expect(await (await post('/query-stream', byVariable)).text()).toContain('[9007199254740993]');
  expect(await (await fetch(`${url}/info`)).json()).toMatchObject({ KsqlServerInfo: { serverStatus: 'RUNNING' } });
});

test('/inserts-stream acknowledges the rows before a bad one, and writes none after it', async () => {
  const { post, client, rows } = await startServer();
  await client.execute(USERS);
  const insert = async (...lines: string[]) =>
    (
      await post('/inserts-stream', ['{"target":"USERS"}', ...lines].join('\r\n'), { accept: 'application/json' })
    ).json();
  expect(await insert('{"ID":2,"price":2}', '{"id":3,"prize":3}', '{"id":4}')).toMatchObject([
    { status: 'ok', seq: 0 },
    { status: 'error', seq: 1, message: expect.stringContaining('"price"') },
  ]);
  expect(await insert('{"price":1}')).toMatchObject([{ status: 'error', message: expect.stringContaining('key') }]);
  expect(await insert('null')).toMatchObject([{ status: 'error' }]);
  expect((await rows('SELECT id FROM users')).flat()).toEqual([1, 2]);
});

test('a malformed request is refused with its reason', async () => {
  const { post } = await startServer();
  const cases: [string, unknown, number, RegExp][] = [
    ['/ksql', '{', 400, /not valid JSON/],
    ['/ksql', '', 400, /not valid JSON/],
    ['/ksql', [], 400, /JSON object/],
    ['/ksql', { sql: 'SHOW TABLES;' }, 400, /ksql/],
    ['/ksql', { ksql: 'SHOW TABLES;', streamsProperties: 1 }, 400, /must be an object/],
    ['/ksql', { ksql: ' '.repeat(9_000_000) }, 413, /bytes/],
    ['/query-stream', { sql: 'DROP TABLE users;' }, 400, /Send other statements to \/ksql/],
    ['/close-query', { queryId: 'nothing' }, 400, /No push query/],
    ['/inserts-stream', '', 400, /target/],
    ['/inserts-stream', { target: 'nothing' }, 400, /Unknown stream or table/],
    ['/sql', { version: 2, sql: 'SHOW TABLES' }, 400, /version 1/],
    [
      '/sql',
      { version: 1, sql: 'SELECT ? FROM t', parameters: [{ type: 'number', text: '1 OR 1' }] },
      400,
      /Parameter 1/,
    ],
  ];
  for (const [path, body, status, message] of cases) {
    const response = await post(path, body);
    expect([path, response.status, await response.text()]).toEqual([path, status, expect.stringMatching(message)]);
  }
});

test('/status knows the stored statements, after a restart too', async () => {
  const first = await startServer();
  await first.client.execute('CREATE STREAM numbers (n INT); CREATE STREAM copy AS SELECT * FROM numbers');
  await first.close();
  const { url } = await startServer(first.folder);
  const get = async (path: string) => (await fetch(url + path)).json();
  expect(await get('/status')).toEqual({
    commandStatuses: { 'stream/`numbers`/create': 'SUCCESS', 'stream/`copy`/create': 'SUCCESS' },
  });
  expect(await get('/status/stream/COPY/create')).toMatchObject({ status: 'SUCCESS', queryId: 'CSAS_COPY_1' });
  expect(await get('/ksqldb/status/stream/other/create')).toMatchObject({ error_code: 40400 });
});

test('/inserts-stream drops no field at any depth, and takes a file as editors save it', async () => {
  const { post, client, rows } = await startServer();
  await client.execute(
    'CREATE STREAM trips (n INT, stops ARRAY<STRUCT<city STRING>>, by_day MAP<STRING, STRUCT<km INT>>)',
  );
  const insert = async (lines: string) =>
    (await post('/inserts-stream', `\ufeff{"target":"trips"}\r\n${lines}`)).text();
  expect(await insert('{"stops":[null,{"citty":"Oslo"}]}')).toMatch(/trips.stops has no field \W+citty.*city/);
  expect(await insert('{"by_day":{"mon":{"miles":1}}}')).toMatch(/trips.by_day has no field \W+miles/);
  expect(await insert('{"n":1,"N":2}')).toMatch(/two values for the column n/);
  expect(await insert('{"N":3,"stops":[{"CITY":"Oslo"}]}\r\n \t\r\n{"n":4}\r\n')).not.toContain('error');
  expect(await rows('SELECT n, stops[1]->city FROM trips')).toEqual([
    [3, 'Oslo'],
    [4, null],
  ]);
});
