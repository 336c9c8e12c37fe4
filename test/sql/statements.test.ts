import { describe, expect, test } from 'vitest';
import { type SqlTest, testSql } from '../../app/testing/index.ts';
import { Decimal } from '../../core/schema/decimal.ts';
import type { UserFunction } from '../../sql/client/index.ts';
import { checkSuccessor } from '../../sql/engine/successor.ts';
import { planScript } from '../../sql/plan-script.ts';

const EVENTS = 'CREATE STREAM events (id STRING KEY, n INT, note STRING);';
const KSQLDB = "SET 'compatibility'='ksqldb';";

const valuesOf = async (sql: SqlTest, name: string) => (await sql.read(name)).map(({ value }) => value);
const rowsOf = async (sql: SqlTest, select: string) => (await sql.query(select)).rows.map(({ values }) => values);

test('a mistake shows its line with a caret, and the nearest name', async () => {
  await expect(testSql(`${EVENTS}\nCREATE STREAM s AS SELECT nte FROM events`)).rejects.toMatchObject({
    code: 'SQL_UNKNOWN_NAME',
    message: `Line 2, column 27: Unknown column "nte". Did you mean "note"? The choices are: id, n, note.\nCREATE STREAM s AS SELECT nte FROM events\n${' '.repeat(26)}^`,
  });
});

test('types, inserted values, ALTER and pull queries', async () => {
  const sql = await testSql(`CREATE TYPE place AS STRUCT<city STRING>;
    CREATE TABLE shops (id BIGINT PRIMARY KEY, at place, rent DECIMAL(5,2));
    INSERT INTO shops VALUES (1, STRUCT(city := 'Oslo'), 10), (2, NULL, 7.5);
    ALTER TABLE shops ADD COLUMN opened DATE;
    INSERT INTO shops (id, opened, ROWTIME) VALUES (3, '2024-02-29', 5)`);
  expect(
    await rowsOf(sql, 'SELECT id, at->*, rent, opened, ROWTIME FROM shops ORDER BY rent DESC NULLS LAST, 1 LIMIT 3'),
  ).toEqual([
    [1, 'Oslo', Decimal.parse('10.00'), null, 0],
    [2, null, Decimal.parse('7.50'), null, 0],
    [3, null, null, '2024-02-29', 5],
  ]);
  await expect(sql.execute('INSERT INTO shops (id, rent) VALUES (4, 1.005)')).rejects.toThrow(
    /cannot hold this value exactly/,
  );
  await expect(sql.execute('INSERT INTO shops (rent) VALUES (1)')).rejects.toThrow(/needs a primary key/);
});

test('INSERT INTO merges streams, and DROP waits for the queries that use a stream', async () => {
  const sql = await testSql(`${EVENTS} CREATE STREAM more (id STRING KEY, n INT);
    CREATE STREAM merged (id STRING KEY, n BIGINT); INSERT INTO merged SELECT id, n FROM events; INSERT INTO merged SELECT * FROM more`);
  await sql.send('events', { key: 'a', value: { n: 1 } });
  await sql.send('more', { key: 'b', value: { n: 2 } });
  expect(await valuesOf(sql, 'merged')).toEqual([{ n: 1 }, { n: 2 }]);
  await expect(sql.execute('DROP STREAM more')).rejects.toThrow(/used by merged-from-more/);
  await expect(sql.execute('INSERT INTO merged SELECT id, note FROM events')).rejects.toThrow(/but merged has/);
});

test('in a script the last definition counts, and a dropped query does not run', () => {
  const script = `${EVENTS} CREATE STREAM a AS SELECT n FROM events; CREATE STREAM b AS SELECT n FROM events;
    CREATE OR REPLACE STREAM a WITH (kafka_topic='other') AS SELECT note FROM events; DROP STREAM b`;
  const { mistakes, queries } = planScript([script], {});
  expect([mistakes, queries.map(({ name, writes }) => [name, writes])]).toEqual([[], [['a', ['other']]]]);
});

test('header columns, and event time from a text', async () => {
  const sql =
    await testSql(`CREATE STREAM s (at STRING, trace BYTES HEADER('trace')) WITH (timestamp='at', timestamp_format='yyyy s');
    CREATE STREAM traced AS SELECT FROM_BYTES(trace, 'utf8') AS trace, ROWTIME * 2 AS later FROM s;
    CREATE STREAM moved WITH (timestamp='later') AS SELECT * FROM traced`);
  await sql.send('s', {
    value: { at: '1970 2' },
    headers: ['old', 'new'].map((text) => ({ key: 'trace', value: Buffer.from(text) })),
  });
  expect(await sql.read('moved')).toMatchObject([{ value: { trace: 'new', later: 4000 }, timestampMs: 4000 }]);
});

test.each(['AVRO', 'JSON_SR', 'PROTOBUF', 'PROTOBUF_NOSR'])('rows pass through %s', async (format) => {
  const sql = await testSql(`${EVENTS}
    CREATE STREAM coded WITH (format='${format}') AS SELECT id, ARRAY[n] AS list, MAP(note := n) AS tags FROM events;
    CREATE STREAM back WITH (format='JSON') AS SELECT * FROM coded`);
  await sql.send('events', { key: 'a', value: { n: 1, note: 'x' } });
  expect(await sql.read('back')).toMatchObject([{ key: 'a', value: { list: [1], tags: { x: 1 } } }]);
});

test('columns come from the registry', async () => {
  const sql = await testSql();
  const schema = JSON.stringify({ type: 'record', name: 'Visit', fields: [{ name: 'pageId', type: 'long' }] });
  await sql.registerSchema('visits-value', { schemaType: 'AVRO', schema });
  await sql.execute("CREATE STREAM visits WITH (value_format='AVRO')");
  await sql.send('visits', { value: { pageId: 9007199254740993n } });
  expect(await sql.query('SELECT * FROM visits')).toEqual({
    columns: [{ name: 'pageId', type: 'BIGINT' }],
    rows: [{ values: [9007199254740993n], deleted: false }],
  });
});

test('a day in a time zone is as long as its clocks make it', async () => {
  const sql =
    await testSql(`${EVENTS} CREATE TABLE days AS SELECT COUNT(*) AS n, (WINDOWEND - WINDOWSTART) / 3600000 AS hours
    FROM events WINDOW TUMBLING (SIZE 1 DAY, TIME ZONE 'Europe/Berlin') EMIT FINAL`);
  const times = ['03-30T22:59:59', '03-30T23:00:00', '03-31T21:59:59', '03-31T22:00:00', '10-27T22:59:59'];
  await sql.send('events', ...times.map((time) => ({ value: {}, timestampMs: Date.parse(`2024-${time}Z`) })));
  expect(await valuesOf(sql, 'days')).toEqual([
    { n: 1, hours: 24 },
    { n: 2, hours: 23 },
    { n: 1, hours: 24 },
  ]);
  await sql.finish();
  expect(await valuesOf(sql, 'days')).toEqual([{ n: 1, hours: 25 }]);
});

test("a push query shows a table's deletions", async () => {
  const sql = await testSql('CREATE TABLE t (id INT PRIMARY KEY, n INT)');
  await sql.send('t', { key: 1, value: { n: 5 } }, { key: 1, value: null });
  expect((await sql.query('SELECT n, id FROM t EMIT CHANGES')).rows).toEqual([
    { values: [5, 1], deleted: false },
    { values: [null, 1], deleted: true },
  ]);
});

describe("ksqlDB's compatibility", () => {
  const QUERIES = `${EVENTS} CREATE STREAM shares AS SELECT ARRAY[1, 10 / n] AS share, n > 0 AS big FROM events;
    CREATE TABLE notes AS SELECT note, SUM(n) AS total FROM events GROUP BY note`;

  test('changes names, NULLs and failing expressions', async () => {
    const sql = await testSql(KSQLDB + QUERIES);
    await sql.send('events', { value: { n: 0 } }, { value: { note: 'a' } }, { value: { n: 'unreadable' } });
    expect(await valuesOf(sql, 'SHARES')).toEqual(Array(2).fill({ SHARE: [1, null], BIG: false }));
    expect(await sql.read('NOTES')).toMatchObject([{ key: 'a', value: { TOTAL: 0 } }]);
  });

  test('is off by default', async () => {
    const sql = await testSql(QUERIES);
    await sql.send('events', { value: { note: 'a' } });
    expect(await valuesOf(sql, 'shares')).toEqual([{ share: [1, null], big: null }]);
    expect(await valuesOf(sql, 'notes')).toEqual([{ total: null }]);
    await expect(sql.send('events', { value: { n: 0 } })).rejects.toThrow(/Column share: Cannot divide 10 by zero/);
  });
});

describe('what a user writes stays data', () => {
  const reference = `\${v}`;
  test.each(["'", '"', '`', `\${1 + 1}`, '\\', '*/', '__proto__', 'parameter0', "'; DROP STREAM events; --"])(
    '%j in a variable, a field, a key and a parameter',
    async (text) => {
      const name = `\`${text.replaceAll('`', '``')}\``;
      const sql = await testSql(
        `${EVENTS} DEFINE v = '${text.replaceAll("'", "''")}'; INSERT INTO events (note) VALUES ('${reference}')`,
      );
      const select = `SELECT STRUCT(${name} := note)->${name} AS a, MAP(note := 1)['${reference}'] AS b, TRANSFORM(ARRAY[note], ${name} => ${name}) AS c FROM events`;
      expect(await rowsOf(sql, select)).toEqual([[text, 1, [text]]]);
    },
  );

  test('a variable outside quotes is one name or one literal', async () => {
    const sql = await testSql(
      `${EVENTS} DEFINE v = '-5'; INSERT INTO events (n) VALUES (1-${reference}); DEFINE v = 'n'`,
    );
    expect(await rowsOf(sql, `SELECT ${reference} FROM events`)).toEqual([[6]]);
    await sql.execute("DEFINE v = '1 OR TRUE'");
    await expect(sql.query(`SELECT n FROM events WHERE n = ${reference}`)).rejects.toThrow(/one name or one literal/);
  });
});

describe("a user's functions", () => {
  const functions: UserFunction[] = [
    { kind: 'scalar', name: 'half', parameters: ['INT'], returns: 'INT', run: (n: number) => n / 2 },
    {
      kind: 'table',
      name: 'words',
      parameters: ['STRING'],
      returns: 'STRUCT<word STRING>',
      run: (text: string) => text.split(' ').map((word) => ({ word })),
    },
    {
      kind: 'aggregate',
      name: 'product',
      parameters: ['BIGINT'],
      returns: 'BIGINT',
      state: 'BIGINT',
      initial: 1n,
      add: (state: bigint, n: bigint) => state * n,
    },
  ];

  test('run as built-in ones do', async () => {
    const sql = await testSql(
      `${EVENTS} INSERT INTO events VALUES ('a', 4, 'x y'), ('a', 6, NULL), ('a', NULL, NULL)`,
      { functions },
    );
    expect(await rowsOf(sql, 'SELECT HALF(n), WORDS(note)->word FROM events')).toEqual([
      [2, 'x'],
      [2, 'y'],
    ]);
    expect(await rowsOf(sql, 'SELECT PRODUCT(n) FROM events')).toEqual([[24]]);
  });

  test('cannot give a value that their type does not hold', async () => {
    const sql = await testSql(`${EVENTS} INSERT INTO events (n) VALUES (3)`, { functions });
    await expect(sql.query('SELECT HALF(n) FROM events')).rejects.toThrow(/HALF failed/);
  });
});

test('subqueries that multiply are refused before they exhaust memory', async () => {
  const steps = Array.from(
    { length: 30 },
    (_, index) => `q${index + 1} AS (SELECT a.id AS id FROM q${index} a JOIN q${index} b WITHIN 1 DAY ON a.id = b.id)`,
  );
  const sql = await testSql(EVENTS);
  await expect(sql.query(`WITH q0 AS (SELECT id FROM events), ${steps} SELECT * FROM q30`)).rejects.toMatchObject({
    code: 'SQL_LIMIT',
  });
});

test('as in ksqlDB, a record with no value keeps the parts of a new key that its old key gives', async () => {
  const sql = await testSql(`${KSQLDB} ${EVENTS}
    CREATE STREAM moved WITH (KEY_FORMAT='JSON') AS SELECT id, n, note FROM events PARTITION BY n, id`);
  await sql.send('events', { key: 'a', value: null });
  expect(await sql.read('moved')).toMatchObject([{ key: { N: null, ID: 'a' }, value: null }]);
});

describe('joins of tables', () => {
  const TABLES = `CREATE TABLE t (id INT PRIMARY KEY, g INT, v INT); INSERT INTO t VALUES (1, NULL, 10), (2, 1, 20);
    CREATE TABLE u (id INT PRIMARY KEY, g INT, v INT); INSERT INTO u VALUES (1, NULL, 100), (2, 1, 200);`;

  test('a subquery may be named like a table that has an alias', async () => {
    const select = 'SELECT SUM(x.v), SUM(t.v) FROM t x JOIN (SELECT id, v FROM u) t ON x.id = t.id';
    expect(await rowsOf(await testSql(TABLES), select)).toEqual([[30, 300]]);
  });

  test.each([
    ['INNER', []],
    ['LEFT', [[10, null]]],
    ['RIGHT', [[null, 100]]],
    ['FULL', [[10, 100]]],
  ])('%s JOIN of two NULL groups', async (kind, rows) => {
    const select = `WITH a AS (SELECT g, SUM(v) AS s FROM t GROUP BY g), b AS (SELECT g, SUM(v) AS s FROM u GROUP BY g)
      SELECT a.s, b.s FROM a ${kind} JOIN b ON a.g = b.g ORDER BY a.g NULLS LAST`;
    expect(await rowsOf(await testSql(TABLES), select)).toEqual([[20, 200], ...rows]);
  });

  test('keys that are equal only as DOUBLE keep their own rows', async () => {
    const sql =
      await testSql(`CREATE TABLE a (id BIGINT PRIMARY KEY, v INT); CREATE TABLE b (id DOUBLE PRIMARY KEY, w INT);
      INSERT INTO a VALUES (9007199254740992, 1), (9007199254740993, 2)`);
    expect(await rowsOf(sql, 'SELECT v FROM a LEFT JOIN b ON a.id = b.id ORDER BY v')).toEqual([[1], [2]]);
  });
});

test('a nested literal with text in it is converted only where that loses nothing', async () => {
  const sql = await testSql('CREATE STREAM s (line STRUCT<day DATE, count INT>, prices ARRAY<DECIMAL(3,1)>)');
  for (const values of [
    "STRUCT(day := '2026-01-01', count := 1.5), NULL",
    "STRUCT(day := '2026-01-01', cuont := 1), NULL",
    'STRUCT(cuont := 1), NULL',
    "NULL, ARRAY['1.55']",
  ])
    await expect(sql.execute(`INSERT INTO s VALUES (${values})`)).rejects.toThrow(/cannot hold this value exactly/);
  await sql.execute("INSERT INTO s VALUES (STRUCT(count := 1, day := '2026-01-01'), ARRAY['1.5'])");
  const select = "SELECT line, prices, line IN (STRUCT(day := '2026-01-01', count := 1.5)) FROM s";
  expect(await rowsOf(sql, select)).toEqual([[{ day: '2026-01-01', count: 1 }, [1.5], false]]);
});

test('an aggregate that takes NULL also takes it with DISTINCT', async () => {
  const sql = await testSql(`${EVENTS} INSERT INTO events (n) VALUES (2), (NULL), (1), (2), (NULL)`);
  expect(await rowsOf(sql, 'SELECT COLLECT_LIST(DISTINCT n), COUNT(DISTINCT n) FROM events')).toEqual([
    [[null, 1, 2], 2],
  ]);
});

describe('OR REPLACE', () => {
  const lines = (columns: string, delimiter: string) =>
    `WITH (value_format='DELIMITED', value_delimiter='${delimiter}') AS SELECT ${columns} FROM events`;

  test.each([
    ['the value format', lines('n, note', ','), lines('n, note', ';')],
    ['the number of DELIMITED columns', lines('n', ','), lines('n, note', ',')],
    ['the window', 'AS SELECT id, n FROM events', 'AS SELECT id, n FROM timed'],
  ])('on a server cannot change %s, or the records so far would be misread', (what, ...queries) => {
    const [earlier, later] = queries.map((query) => {
      const script = `${EVENTS} CREATE STREAM timed (id STRING KEY, n INT) WITH (window_type='SESSION');
        CREATE STREAM result ${query}`;
      return planScript([script], { relations: [], broken: [] }).relations.at(-1)!;
    });
    expect(() => checkSuccessor(earlier!, later!, { text: 'result', quoted: false, offset: 0 })).toThrow(what);
  });

  test('cannot change the delimiter by which another query reads', async () => {
    const sql = await testSql(`${EVENTS} CREATE STREAM a ${lines('n, note', ',')}; CREATE STREAM b AS SELECT n FROM a`);
    await expect(sql.execute(`CREATE OR REPLACE STREAM a ${lines('n, note', ';')}`)).rejects.toThrow(/is used by b/);
  });
});

test.each([
  ['CAST(0 AS DECIMAL(9,1))', 'total + x'],
  ['ARRAY[0]', 'ARRAY_CONCAT(total, ARRAY[x])'],
  ['STRUCT(sum := 0)', 'STRUCT(sum := total->sum + x)'],
])("a lambda's result is not rounded to fit a state of %s", async (start, step) => {
  const sql = await testSql('CREATE STREAM s (prices ARRAY<DECIMAL(4,2)>); INSERT INTO s VALUES (ARRAY[1.25, 1.26])');
  await expect(sql.query(`SELECT REDUCE(prices, ${start}, (total, x) => ${step}) FROM s`)).rejects.toThrow(
    /lambda's result must be/,
  );
  const exact = 'SELECT REDUCE(prices, CAST(0 AS DECIMAL(9,2)), (total, x) => total + x) FROM s';
  expect(await rowsOf(sql, exact)).toEqual([[2.51]]);
});

test.each(['STDDEV_SAMP(x)', 'CORRELATION(id, x)'])('a NaN that leaves %s is an error', async (call) => {
  const sql = await testSql(`CREATE TABLE t (id INT PRIMARY KEY, x DOUBLE);
    INSERT INTO t VALUES (1, 1), (2, 2), (3, CAST('NaN' AS DOUBLE)), (3, 3)`);
  await expect(sql.query(`SELECT ${call} FROM t`)).rejects.toThrow(/A row with NaN has changed/);
});

test.each([
  ['SELECT 1 / n AS ratio FROM events', /Column ratio/],
  ['SELECT id, 1 / SUM(n) AS ratio FROM events GROUP BY id', /Column ratio/],
  ['SELECT id FROM events GROUP BY id ORDER BY 1 / SUM(n)', /Column of ORDER BY/],
])('a failure in %s names its column', async (query, expected) => {
  const sql = await testSql(EVENTS);
  await sql.send('events', { key: 'a', value: { n: 0 } });
  await expect(sql.query(query)).rejects.toThrow(expected);
});

test.each([
  ['id DECIMAL PRIMARY KEY', 'JSON', Decimal.parse('1.5'), Decimal.parse('1.50')],
  ['id DECIMAL PRIMARY KEY', 'JSON_SR', Decimal.parse('1.5'), Decimal.parse('1.50')],
  ['id INT PRIMARY KEY, part INT PRIMARY KEY', 'JSON', { id: 1 }, { id: 1, part: null }],
])('equal keys are one row of a table, however they are written: %s in %s', async (columns, format, first, second) => {
  const sql = await testSql(`CREATE TABLE prices (${columns}, n INT) WITH (key_format='${format}')`);
  await sql.send('prices', { key: first, value: { n: 1 } }, { key: second, value: { n: 2 } });
  expect((await sql.query('SELECT COUNT(*), SUM(n) FROM prices')).rows).toMatchObject([{ values: [1, 2] }]);
  expect((await sql.query('SELECT n FROM prices')).rows).toMatchObject([{ values: [2] }]);
  await sql.send('prices', { key: first, value: null });
  expect((await sql.query('SELECT n FROM prices WHERE n > 0')).rows).toEqual([]);
});
