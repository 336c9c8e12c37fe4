import { describe, expect, test } from 'vitest';
import { CASES, DECLARATIONS, INPUTS, RESTART_AT } from './support/cases.ts';
import { type Input, startEngine } from './support/engine.ts';

describe.each([
  ['in one run on one partition', 1, [INPUTS]],
  ['across a restart on three partitions', 3, [INPUTS.slice(0, RESTART_AT), INPUTS.slice(RESTART_AT)]],
])('%s', (_name, partitions, batches) => {
  test.each(CASES)('%s', async (_case, script, expected) => {
    const engine = await startEngine(`${DECLARATIONS} ${script}`, partitions);
    for (const batch of batches) {
      await engine.send(batch);
      await engine.run({ mode: batch === batches.at(-1) ? 'finish' : 'once' });
    }
    expect(await engine.rows('result')).toEqual(expected.split(/\s+/));
  });
});

test('SELECT * keeps the bytes, and decodes only what its condition needs', async () => {
  const engine = await startEngine(`${DECLARATIONS} CREATE STREAM result AS SELECT * FROM orders WHERE customer = 1`);
  const value = '{ "Customer": 1, "amount": "not read", "undeclared": [1.10] }';
  await engine.send([
    ['orders', ' 1', value],
    ['orders', '2', '{"customer":2}'],
  ]);
  await engine.run();
  expect(await engine.texts('result')).toEqual([[' 1', value]]);
});

test('a result keeps declared spellings, absent columns and null values, in the formats asked for', async () => {
  const engine = await startEngine(`CREATE STREAM s (k STRING KEY, userId INT, note STRING);
    CREATE STREAM same AS SELECT K, USERID, NOTE FROM s;
    CREATE STREAM other WITH (key_format='JSON', value_format='DELIMITED', value_delimiter=';') AS SELECT * FROM s;
    CREATE STREAM bare WITH (wrap_single_value=false) AS SELECT userId FROM s`);
  await engine.send([
    ['s', 'a', '{"userid":1}'],
    ['s', 'b', null],
  ]);
  await engine.run();
  expect(await engine.texts('same')).toEqual([
    ['a', '{"userId":1}'],
    ['b', null],
  ]);
  expect(await engine.texts('other')).toEqual([
    ['"a"', '1;'],
    ['"b"', null],
  ]);
  expect(await engine.texts('bare')).toEqual([
    ['a', '1'],
    ['b', null],
  ]);
});

test('a source that repeats its key in its value shows each column once', async () => {
  const id = { name: 'id', type: { kind: 'INTEGER' } } as const;
  const key = { columns: [id], format: { name: 'JSON', unwrapped: true } } as const;
  const value = { columns: [{ name: 'city', type: { kind: 'STRING' } }, id], format: { name: 'JSON' } } as const;
  const engine = await startEngine(
    `CREATE TABLE copied AS SELECT * FROM people WHERE id > 0; CREATE TABLE renamed AS SELECT city, id AS who FROM copied;
     CREATE STREAM visits (person INT);
     CREATE STREAM joined AS SELECT * FROM visits v JOIN people p ON v.person = p.id`,
    2,
    [{ name: 'people', topic: 'crm.people', schema: { kind: 'table', key, value } }],
  );
  await engine.send([
    ['crm.people', '1', '{"city":"Oslo","id":1}'],
    ['visits', null, '{"person":1}'],
  ]);
  await engine.run();
  expect(await engine.texts('copied')).toEqual([['1', '{"city":"Oslo","id":1}']]);
  expect(await engine.texts('renamed')).toEqual([['1', '{"city":"Oslo"}']]);
  expect(await engine.rows('joined')).toEqual(['v_person,p_city,p_id', '1,Oslo,1']);
});

test('a NaN that leaves a sum over a table is an error, and not a sum that stays NaN', async () => {
  const engine = await startEngine(`CREATE TABLE t (id STRING PRIMARY KEY, x DOUBLE);
    CREATE TABLE result AS SELECT 'all' AS scope, SUM(x) AS total FROM t GROUP BY 'all'`);
  await engine.send([
    ['t', 'a', '{"x":1}'],
    ['t', 'b', '{"x":"NaN"}'],
    ['t', 'b', null],
  ]);
  await expect(engine.run()).rejects.toThrow(/SUM\(t.x\): A row with NaN has changed/);
});

test('EMIT FINAL writes a window once, after its grace period, by the time in a column', async () => {
  const engine = await startEngine(`CREATE STREAM s (k STRING KEY, at TIMESTAMP) WITH (timestamp='at');
    CREATE TABLE result AS SELECT k, COUNT(*) AS n FROM s
    WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 10 SECONDS) GROUP BY k EMIT FINAL`);
  const at = (...times: string[]) => times.map((time): Input => ['s', 'a', `{"at":"2026-01-01T00:${time}Z"}`]);
  const values = async () => (await engine.texts('result')).map(([, value]) => value);
  await engine.send(at('00:01', '01:09', '00:59'));
  await engine.run();
  expect(await values()).toEqual([]);
  await engine.send(at('01:10', '00:30'));
  expect((await engine.run()).result).toMatchObject({ late: 1 });
  expect(await values()).toEqual(['{"n":2}']);
  await engine.run({ mode: 'finish' });
  expect(await values()).toEqual(['{"n":2}', '{"n":2}']);
});

test.each([
  ['STREAM result AS SELECT id, 10 / customer AS share FROM orders', /Column share: Cannot divide 10 by zero/, '2,2'],
  ['STREAM result AS SELECT id FROM orders WHERE 10 / customer > 1', /WHERE: Cannot divide/, '2'],
  ['TABLE result AS SELECT code, SUM(10 / customer) AS n FROM orders GROUP BY code', /SUM\(.*\): Cannot divide/, 'a,2'],
  ['TABLE result AS SELECT code, 10 / SUM(customer) AS n, COUNT(*) FROM orders GROUP BY code', /Column n: /, 'a,2,1'],
])('a failing expression follows onError: %s', async (query, message, row) => {
  const engine = await startEngine(`${DECLARATIONS} CREATE ${query}`);
  await engine.send([['orders', '1', '{"customer":0,"code":"a"}']]);
  await expect(engine.run()).rejects.toThrow(message);
  await engine.send([['orders', '2', '{"customer":5,"code":"a"}']]);
  expect((await engine.run({ onError: 'skip' })).result).toMatchObject({ skipped: 1 });
  expect((await engine.rows('result')).slice(1)).toEqual([row]);
});

describe('an edited query', () => {
  const table = (select: string, rest = '') =>
    `${DECLARATIONS} CREATE TABLE result AS SELECT c.country, ${select}
     FROM orders o JOIN customers c ON o.customer = c.id ${rest} GROUP BY c.country`;

  async function afterFirstRun(script: string) {
    const engine = await startEngine(script, 2);
    await engine.send(INPUTS.slice(0, RESTART_AT));
    await engine.run();
    await engine.send(INPUTS.slice(RESTART_AT));
    return engine;
  }

  test('keeps its groups when the same aggregates are written another way', async () => {
    const engine = await afterFirstRun(table('COUNT(*) AS n, SUM(o.amount) AS total'));
    await engine.run({ script: table('sum(AMOUNT) * 2 AS twice, COUNT(*) AS n').replace(/\bo\b/g, 'placed') });
    expect(await engine.rows('result')).toContain('DE,70.50,3');
  });

  test("keeps a join's table when it selects another column", async () => {
    const script = (select: string) =>
      `${DECLARATIONS} CREATE STREAM result AS SELECT ${select} FROM orders o JOIN customers c ON o.customer = c.id`;
    const engine = await afterFirstRun(script('amount'));
    await engine.run({ script: script('amount, code, credit') });
    expect(await engine.rows('result')).toContain('5.00,DE,1.50');
  });

  test.each([
    '(SELECT id, credit AS n FROM customers)',
    '(SELECT * FROM (SELECT customer AS id, COUNT(*) AS n FROM orders GROUP BY customer) counts)',
    '(SELECT id, credit AS n FROM customers c JOIN countries n ON c.country = n.code)',
  ])('is refused with another WHERE around %s', async (subquery) => {
    const script = (select: string, least: number) =>
      `${DECLARATIONS} CREATE TABLE result AS SELECT ${select} FROM ${subquery} q WHERE n > ${least}`;
    const engine = await afterFirstRun(script('id, n', 0));
    await expect(engine.run({ script: script('id, n', 50) })).rejects.toMatchObject({ code: 'INCOMPATIBLE_STATE' });
    await engine.run({ script: script('id, n, n * 2 AS twice', 0) });
  });

  test.each([
    'SELECT country, COUNT(*) AS n FROM @ q WHERE a > 1 GROUP BY country',
    'SELECT country, SUM(a) AS n FROM (SELECT country, id, a FROM @ p) q GROUP BY country',
    'SELECT id FROM @ q WHERE a > 1',
  ])("is refused when a name comes to mean another of a subquery's columns: %s", async (query) => {
    const script = (first: string, second: string) =>
      `${DECLARATIONS} CREATE TABLE result AS ${query}`.replace(
        '@',
        `(SELECT id, country, credit AS ${first}, -credit AS ${second} FROM customers)`,
      );
    const engine = await afterFirstRun(script('a', 'b'));
    await expect(engine.run({ script: script('b', 'a') })).rejects.toMatchObject({ code: 'INCOMPATIBLE_STATE' });
    await engine.run({ script: script('a', 'unused') });
  });

  test.each([
    ['DELIMITED', 'id, customer, code', 'id, code, customer', 'id, customer AS code, code AS customer'],
    ['DELIMITED', 'id + 1, id + 2', 'id + 2, id + 1', 'id + 1 AS next, id + 3'],
    ['DELIMITED', 'code AS a, customer AS b', 'customer + 1 AS b, UCASE(code) AS a', 'code AS a, code AS b'],
    ['PROTOBUF_NOSR', 'customer, amount, code', 'customer, code', 'customer, amount, code, id + 1'],
  ])('is refused when it moves a column in %s: %s', async (format, first, moved, harmless) => {
    const script = (select: string) =>
      `${DECLARATIONS} CREATE STREAM result WITH (value_format='${format}') AS SELECT ${select} FROM orders`;
    const engine = await afterFirstRun(script(first));
    await expect(engine.run({ script: script(moved) })).rejects.toThrow(/column .* another place/);
    await engine.run({ script: script(harmless) });
  });

  test.each([
    ['another aggregate', table('COUNT(*) AS n, MAX(amount) AS most')],
    ['another operand', table('COUNT(amount) AS n')],
    ['a filter', table('COUNT(*) AS n', 'WHERE amount > 1')],
    ['a window', table('COUNT(*) AS n', 'WINDOW TUMBLING (SIZE 1 DAY)')],
    ['a left join', table('COUNT(*) AS n').replace('JOIN', 'LEFT JOIN')],
  ])('is refused with %s', async (_name, script) => {
    const engine = await afterFirstRun(table('COUNT(*) AS n'));
    await expect(engine.run({ script })).rejects.toMatchObject({ hint: expect.stringContaining('millrace reset') });
  });
});
