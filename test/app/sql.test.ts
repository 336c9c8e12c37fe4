// The built commands, as users and other programs meet them.
import { writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../../sql/client/index.ts';
import { PATIENCE } from '../sql/server/fixture.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

const KsqldbClient = createRequire(import.meta.url)('ksqldb-client');

async function start(args: string[], cwd: string) {
  const server = startMillrace([...args, '--port', '0', '--http-port', '0'], { cwd });
  const port = Number((await server.printed(/HTTP on \S+:(\d+)\n/))[1]);
  const url = `http://127.0.0.1:${port}`;
  const client = connect(url);
  onTestFinished(() => client.close());
  return {
    ...server,
    port,
    url,
    client,
    sql: (...flags: string[]) => millrace(['sql', '--url', url, ...flags], { cwd }),
  };
}

test("npm's ksqldb-client runs statements, a pull query and a push query", async () => {
  const { port, child, ended } = await start(['serve'], temporaryFolder());
  const client = new KsqldbClient({ host: '127.0.0.1', port });
  await client.connect();
  for (const statement of [
    `CREATE STREAM orders (item STRING, n INT) WITH (KAFKA_TOPIC='orders', PARTITIONS=1, VALUE_FORMAT='JSON');`,
    'CREATE TABLE sold AS SELECT item, SUM(n) AS total FROM orders GROUP BY item EMIT CHANGES;',
  ]) {
    expect(await client.executeStatement(statement)).toMatchObject({ status: 200, error: undefined });
  }
  expect(await client.executeStatement('DROP STREAM nothing;')).toMatchObject({ error: { error_code: 40001 } });
  expect(await client.listStreams()).toMatchObject([{ name: 'orders', topic: 'orders', type: 'STREAM' }]);
  expect(await client.listQueries()).toMatchObject([{ id: 'CTAS_SOLD_1', sinks: ['sold'], state: 'RUNNING' }]);
  expect(await client.describeSource('sold')).toMatchObject({
    fields: [{ name: 'item', type: 'KEY' }, { name: 'total' }],
  });
  for (const n of [1, 2, 3])
    expect(await client.insertInto('orders', { item: 'tea', n })).toMatchObject({ error: undefined });

  const pull = async () => (await client.query(`SELECT * FROM sold WHERE item = 'tea';`)).data.rows;
  await expect.poll(pull, PATIENCE).toEqual([{ item: 'tea', total: 6 }]);

  const pushed: unknown[] = [];
  let queryId: string | undefined;
  const push = client.streamQuery(
    'SELECT n FROM orders EMIT CHANGES;',
    (data: { rows?: []; metadata: { queryId: string } }) => {
      queryId = data.metadata.queryId;
      pushed.push(...(data.rows ?? []));
    },
  );
  await expect.poll(() => pushed, PATIENCE).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
  expect(await client.terminatePushQuery(queryId)).toMatchObject({ status: 200 });
  expect(await push).toMatchObject({ status: 200 });
  await client.disconnect();
  child.kill('SIGTERM');
  expect(await ended).toMatchObject({ status: 0 });
});

test('after kill -9, queries resume with no request, and a push query leaves nothing', async () => {
  const folder = temporaryFolder();
  const first = await start(['serve'], folder);
  await first.client.execute(`CREATE STREAM votes (who STRING);
    CREATE TABLE counts AS SELECT who, COUNT(*) AS n FROM votes GROUP BY who; INSERT INTO votes VALUES ('ann');`);
  await first.client.query('SELECT who, COUNT(*) FROM votes GROUP BY who EMIT CHANGES')[Symbol.asyncIterator]().next();
  await first.client.execute(`INSERT INTO votes VALUES ('ann')`);
  first.child.kill('SIGKILL');
  await first.ended;

  const { client, printed } = await start(['serve'], folder);
  await printed(/Resumed 1 SQL query/);
  await expect.poll(() => client.query('SELECT * FROM counts'), PATIENCE).toEqual([{ who: 'ann', n: 2n }]);
  expect(JSON.stringify(await client.query('SHOW ALL TOPICS'))).not.toContain('transient');
});

test("millrace sql queries a pipeline's sources and tables, in each output format", async () => {
  const folder = temporaryFolder({
    'in.csv': 'item,n\ntea,1\n"a,\u001b[2J",2\ntea,3\n',
    'shop.yaml': `sources:\n  orders: { type: file, path: in.csv, columns: { item: STRING, n: INT } }\nsql: CREATE TABLE sold AS SELECT item, SUM(n) AS total FROM orders GROUP BY item;\n`,
    'script.sql': 'SELECT n FROM orders LIMIT 1;\n\n  SELECT nn FROM orders;\nSHOW TABLES;',
  });
  const { client, sql, url } = await start(['run', join(folder, 'shop.yaml')], folder);
  await expect.poll(() => client.query(`SELECT total FROM sold WHERE item = 'tea'`), PATIENCE).toEqual([{ total: 4n }]);
  await client.execute('CREATE STREAM small AS SELECT * FROM orders WHERE n < 2');

  const [table, json, csv, script] = await Promise.all([
    sql('-e', 'SELECT * FROM sold'),
    sql('-e', 'SELECT * FROM small EMIT CHANGES LIMIT 1', '--output', 'json'),
    millrace(['sql', '--url', url, '--output', 'csv'], { input: 'SELECT * FROM sold;' }),
    sql('-f', 'script.sql', '--output', 'json'),
  ]);
  expect(table.stdout).toBe('item        | total\n------------+------\na,\\u001b[2J |     2\ntea         |     4\n');
  expect(json).toMatchObject({ status: 0, stdout: '{"item":"tea","n":1}\n' });
  expect(csv.stdout).toBe('item,total\n"a,\u001b[2J",2\ntea,4\n');
  expect(script).toMatchObject({ status: 2, stdout: '{"n":1}\n' });
  expect(script.stderr).toMatch(/^script\.sql:3:10: Unknown column "nn".*\n {2}SELECT nn FROM orders;\n {9}\^\n$/);
});

test('CREATE CONNECTOR runs a connector of the Connect API', async () => {
  const folder = temporaryFolder({ 'in.jsonl': '{"word":"hello"}\n' });
  const { client, url } = await start(['serve', '--allow-folder', folder], folder);
  const create = (kind: string) =>
    client.execute(
      `CREATE ${kind} CONNECTOR words WITH ('connector.class' = 'file-source', path = 'in.jsonl', 'columns.word' = 'STRING')`,
    );
  await expect(create('SINK')).rejects.toMatchObject({ hint: 'Write CREATE SOURCE CONNECTOR.' });
  await create('SOURCE');
  await client.execute('CREATE STREAM words (word STRING)');
  expect(await client.query('SELECT * FROM words EMIT CHANGES LIMIT 1')).toEqual([{ word: 'hello' }]);
  expect(await client.query('SHOW CONNECTORS')).toMatchObject([{ name: 'words', type: 'SOURCE', state: 'RUNNING' }]);
  const body = JSON.stringify({ ksql: 'DESCRIBE CONNECTOR words;' });
  const described = await fetch(`${url}/ksql`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body,
  });
  expect(await described.json()).toMatchObject([
    { topics: ['words'], status: { tasks: [{ id: 0, state: 'RUNNING' }] } },
  ]);
  expect(await client.query('SHOW CONNECTOR PLUGINS')).toContainEqual({ class: 'file-sink', type: 'SINK' });
  await client.execute('DROP CONNECTOR words');
  expect(await (await fetch(`${url}/connectors`)).json()).toEqual([]);
});

test('the shell completes, takes several lines, and outlives Ctrl-C', async () => {
  const folder = temporaryFolder();
  const { client, url } = await start(['serve'], folder);
  await client.execute(
    `CREATE TABLE inventory (item STRING PRIMARY KEY, quantity INT); INSERT INTO inventory VALUES ('tea', 41);`,
  );
  // The shell is told that its pipes are a terminal.
  const pretend = 'process.stdin.isTTY=process.stdout.isTTY=true';
  const env = {
    NODE_OPTIONS: `--import=data:text/javascript,${pretend}`,
    MILLRACE_SQL_HISTORY: join(folder, 'history'),
    TERM: 'xterm',
  };
  const { child, printed, ended } = startMillrace(['sql', '--url', url], { env });
  const type = (keys: string, pattern: RegExp) => {
    child.stdin.write(keys);
    return printed(pattern);
  };
  await printed(/sql> /);
  await type('SELECT *\r', /\.\.\.> /);
  await type('FROM inven', /inven/);
  await type('\t', /tory/);
  await type(' EMIT CHANGES;\r', /tea +\| +41/);
  await client.execute(`INSERT INTO inventory VALUES ('tea', 42)`);
  await printed(/\[4A.*tea +\| +42/s);
  await type('\u0003', /Stopped\..*sql> /s);
  await type('SHOW TABLES;\r', /1 row\n/);
  child.stdin.write('exit\r');
  expect(await ended).toMatchObject({ status: 0 });

  const again = startMillrace(['sql', '--url', url], { env });
  await again.printed(/sql> /);
  again.child.stdin.write('\u001b[A\u001b[A');
  await again.printed(/SELECT \* FROM inventory EMIT CHANGES;/);
});

test('RUN SCRIPT runs files in the same session, with the token, and places a mistake in its file', async () => {
  const cwd = temporaryFolder({
    'main.sql': "DEFINE name = 'numbers';\nRUN SCRIPT 'fill.sql';\nSELECT * FROM numbers;",
    'fill.sql': `CREATE STREAM \${name} (n INT); INSERT INTO numbers VALUES (1);`,
    'wrong.sql': 'SHOW TYPES;\n  SELECT m FROM numbers;',
    'loop.sql': "RUN SCRIPT 'loop.sql';",
  });
  const { sql } = await start(['serve', '--http-token', 'a-token-that-is-long-enough'], cwd);
  const run = (file: string) =>
    sql('--http-token', 'a-token-that-is-long-enough', '--output', 'csv', '-e', `run script '${file}'`);
  expect(await sql('-e', 'SHOW TYPES')).toMatchObject({ status: 2, stderr: expect.stringContaining('--http-token') });
  expect(await run('main.sql')).toMatchObject({ status: 0, stdout: 'n\n1\n' });
  expect(await run('wrong.sql')).toMatchObject({ status: 2, stderr: expect.stringContaining('wrong.sql:2:10') });
  expect(await run('loop.sql')).toMatchObject({ status: 2, stderr: expect.stringContaining('16 deep') });
});

test('reset rebuilds the stored queries that read the step, and destroy removes them', async () => {
  const cwd = temporaryFolder({
    'p.yaml': 'name: shop\nsources:\n  orders: { type: file, path: orders.csv }\n',
    'orders.csv': 'item\ntea\ntea\n',
  });
  const runUntil = async (statements: string, rows: unknown[]) => {
    const { client, child, ended } = await start(['run', 'p.yaml'], cwd);
    await client.execute(statements);
    await expect.poll(() => client.query('SELECT * FROM sold'), PATIENCE).toEqual(rows);
    child.kill('SIGTERM');
    await ended;
  };
  const create = 'CREATE TABLE sold AS SELECT item, COUNT(*) AS n FROM orders GROUP BY item';
  await runUntil(create, [{ item: 'tea', n: 2n }]);
  writeFileSync(join(cwd, 'orders.csv'), 'item\njam\n');
  expect(await millrace(['reset', 'p.yaml', 'orders'], { cwd })).toMatchObject({ status: 0 });
  await runUntil('', [{ item: 'jam', n: 1n }]);
  expect(await millrace(['destroy', 'p.yaml', '--topics'], { cwd })).toMatchObject({ status: 0 });
  await runUntil(create, [{ item: 'jam', n: 1n }]);
});
