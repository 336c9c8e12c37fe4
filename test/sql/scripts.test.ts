import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { planScript } from '../../sql/plan-script.ts';
import { millrace } from '../support/command.ts';
import { serveApis } from '../support/http.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { startEngine } from './support/engine.ts';

test('INSERT … VALUES in a script writes each row once, however often the script runs or grows', async () => {
  const script = (rows: string) => `CREATE STREAM s (n INT, id STRING);
    CREATE STREAM result AS SELECT n FROM s; INSERT INTO s VALUES ${rows}`;
  const engine = await startEngine(script('(1, UUID()), (1, UUID())'));
  await engine.run();
  await engine.run({ script: script('(1, UUID()),  (1, UUID())') });
  await engine.run({ script: script("(2, 'x'), (1, UUID()), (1, UUID())") });
  expect(await engine.rows('result')).toEqual(['n', '1', '1', '2']);
});

test('a table that a script fills is there for its joins, and follows edits', async () => {
  const pipeline = (rate: number) => `name: shop
sources:
  orders: { type: file, path: orders.csv }
sql: |
  CREATE TABLE rates (currency STRING PRIMARY KEY, rate INT);
  CREATE STREAM priced AS SELECT o.id, r.rate FROM orders o JOIN rates r ON o.currency = r.currency;
  INSERT INTO rates VALUES ('EUR', 0), ('EUR', ${rate});
sinks:
  report: { type: file, path: priced.csv, from: priced }
`;
  const cwd = temporaryFolder();
  for (const [index, rate] of [2, 3, 2].entries()) {
    writeFileSync(join(cwd, 'p.yaml'), pipeline(rate));
    writeFileSync(join(cwd, 'orders.csv'), `${index === 0 ? 'id,currency\n' : ''}${index},EUR\n`, { flag: 'a' });
    const { status, stderr } = await millrace(['run', 'p.yaml', '--once'], { cwd });
    expect(status, stderr).toBe(0);
  }
  expect(readFileSync(join(cwd, 'priced.csv'), 'utf8')).toBe('id,rate\n0,2\n1,3\n2,2\n');
});

test("a pipeline's script takes columns from an outside registry, in its threads too", async () => {
  const { url } = await serveApis();
  const schema = JSON.stringify({ type: 'record', name: 'Sale', fields: [{ name: 'amount', type: 'long' }] });
  const headers = { 'content-type': 'application/json' };
  await fetch(`${url}/subjects/sales-value/versions`, { method: 'POST', headers, body: JSON.stringify({ schema }) });
  const pipeline = (column: string) => `name: shop
threads: 2
schemaRegistry: { url: "${url}" }
sql: |
  CREATE STREAM sales WITH (VALUE_FORMAT = 'AVRO');
  CREATE STREAM doubled WITH (VALUE_FORMAT = 'JSON') AS SELECT 2 * ${column} AS twice FROM sales;
  INSERT INTO sales VALUES (21);
sinks:
  report: { type: file, path: out.csv, from: doubled }
`;
  const cwd = temporaryFolder({ 'p.yaml': pipeline('amount'), 'wrong.yaml': pipeline('amont') });
  const { status, stderr } = await millrace(['run', 'p.yaml', '--once'], { cwd });
  expect(status, stderr).toBe(0);
  expect(readFileSync(join(cwd, 'out.csv'), 'utf8')).toBe('twice\n42\n');
  const check = (...flags: string[]) => millrace(['check', 'wrong.yaml', ...flags], { cwd });
  expect(await check()).toMatchObject({ status: 2, stderr: expect.stringContaining('Did you mean "amount"') });
  expect(await check('--offline')).toMatchObject({ status: 0, stderr: expect.stringContaining('Not checked offline') });
});

test('maxFuture makes a record from the future a bad one', async () => {
  const engine = await startEngine(`SET 'maxFuture' = '1h'; CREATE STREAM s (n INT);
    CREATE TABLE result AS SELECT SUM(n) AS total FROM s WINDOW TUMBLING (SIZE 1 MINUTE) EMIT FINAL`);
  await engine.send([
    ['s', null, '{"n":1}', 0],
    ['s', null, '{"n":10}', Date.now() + 86_400_000],
    ['s', null, '{"n":2}', 1],
  ]);
  expect(await engine.run({ mode: 'finish', onError: 'skip' })).toMatchObject({ result: { skipped: 1, late: 0 } });
  expect((await engine.rows('result'))[1]).toMatch(/,3$/);
  expect(planScript(["SET 'idleTimeout' = 'soon'"], {}).mistakes[0]?.error.message).toContain('such as 5m');
});
