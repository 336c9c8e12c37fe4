import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import { planScript } from '../../sql/plan-script.ts';
import { fetchScriptSchemas } from '../../sql/registered-schemas.ts';
import { millrace } from '../support/command.ts';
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

test('a script takes its columns from the registry, which is opened only if one needs it', async () => {
  const { log } = await startEngine('');
  const registry = schemasOf({ log });
  const columns = [{ name: 'amount', type: { kind: 'BIGINT' } }] as const;
  await rowSerde({ columns, format: { name: 'AVRO' } }).schemas!.register(registry, 'sales-value');
  const scripts = [`DEFINE topic = 'sales'; CREATE STREAM s WITH (KAFKA_TOPIC = '\${topic}', VALUE_FORMAT = 'AVRO')`];
  const plan = planScript(scripts, {}, await fetchScriptSchemas(scripts, async () => registry));
  expect(plan.relations[0]?.schema.value.columns).toMatchObject(columns);
  await fetchScriptSchemas(["CREATE STREAM s (n INT) WITH (VALUE_FORMAT = 'AVRO')"], () => expect.unreachable());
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
