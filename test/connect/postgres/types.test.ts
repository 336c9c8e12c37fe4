import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { hasPostgres } from '../../support/postgres.ts';
import { LONG_TEXT, pipelineOf, replicaOf, sharedServer, stopSnapshot } from './support.ts';

const postgres = sharedServer({
  TimeZone: 'Europe/Berlin',
  DateStyle: 'German',
  IntervalStyle: 'sql_standard',
  extra_float_digits: '-5',
  bytea_output: 'escape',
});

const OWN_TYPES = `CREATE TYPE mood AS ENUM ('sad', 'so, "so"'); CREATE DOMAIN price AS numeric(10,2) CHECK (VALUE > 0);
  CREATE TYPE pair AS (a int, b text); CREATE DOMAIN numbers AS int[]`;

const SAMPLES: Record<string, string[]> = {
  boolean: ['t', 'f'],
  smallint: ['-32768'],
  integer: ['2147483647'],
  bigint: ['9007199254740993', '-9223372036854775808'],
  oid: ['4294967295'],
  real: ['1.1', '3.4028235e38', '-0', 'NaN', '1e-45'],
  'double precision': ['0.30000000000000004', '-Infinity', '-0', '5e-324'],
  numeric: ['12345678901234567890.120', 'NaN', '0.000'],
  'numeric(10,2)': ['12.5', 'NaN'],
  money: ['-1234.56'],
  text: ['', 'NULL', 'tab\t"quote" \\ back\nline\r\b\f\v\u0001 😀 \\N', '\\N', ' {a,b} '],
  'varchar(10)': ['ten chars!'],
  'char(5)': ['ab'],
  '"char"': ['x'],
  name: ['a name'],
  bytea: ['\\x00ff5c22', '\\x'],
  date: ['1975-05-11', 'infinity', '0044-03-15 BC', '0001-01-01 BC', '5874897-12-31', '12345-01-01'],
  time: ['12:00:00.000001', '24:00:00', '01:02:03.5'],
  timetz: ['12:00:00.5+05:30'],
  timestamp: ['2024-03-31 02:30:00.000001', '-infinity', '4713-01-01 00:00:00.25 BC', '294276-12-31 23:59:59.999999'],
  timestamptz: ['1890-01-01 00:00:00+00', '2024-10-27 02:30:00.123+02', 'infinity'],
  interval: ['-1 year 2 mons -3 days 04:05:06.000007'],
  uuid: ['a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'],
  json: ['{"a":  1, "a": 9007199254740993}', 'null', '"text"'],
  jsonb: ['{"n": 12345678901234567890.120, "m": [9007199254740993]}', 'null', '[]'],
  jsonpath: ['$.a[*] ? (@ > 1)'],
  xml: ['<a b="c">d</a>'],
  inet: ['10.0.0.1', '::1/64'],
  cidr: ['10.0.0.0/8'],
  macaddr: ['08:00:2b:01:02:03'],
  macaddr8: ['08:00:2b:01:02:03:04:05'],
  'bit(3)': ['101'],
  varbit: ['', '10011'],
  point: ['(0.30000000000000004,2)'],
  line: ['{1,2,3}'],
  lseg: ['[(0,0),(1,1)]'],
  box: ['(1,1),(0,0)'],
  path: ['[(0,0),(1,1)]'],
  polygon: ['((0,0),(1,1),(1,0))'],
  circle: ['<(0,0),1.5>'],
  tsvector: ["'a':1 'b c':2A"],
  tsquery: ["'a' & !'b'"],
  pg_lsn: ['16/B374D848'],
  txid_snapshot: ['10:20:10,14'],
  tid: ['(1,2)'],
  xid: ['7'],
  regtype: ['integer'],
  int2vector: ['1 2 3'],
  int4range: ['[1,5)', 'empty'],
  int8range: ['[9007199254740993,)'],
  numrange: ['(1.50,2.5]'],
  daterange: ['[1975-05-11,infinity)'],
  tsrange: ['[2024-01-01 00:00:00.000001,)'],
  tstzrange: ['[2024-01-01 00:00:00+01,2025-01-01 00:00:00+01)'],
  mood: ['so, "so"'],
  price: ['9.90'],
  pair: ['(1,"a ""b""")', '(,)'],
  numbers: ['{1,2}'],
  'int[][]': ['{{1,2},{3,NULL}}', '[0:1]={1,2}', '{}'],
  'text[][]': ['{a,NULL,"NULL"}', '{{"[","]"},{null," "}}', '[-2:-1]={"a\\"b",c}'],
};

const columns = Object.keys(SAMPLES).flatMap((type, index) => {
  const literal = (row: number) => {
    const text = SAMPLES[type]![row];
    return text === undefined ? 'NULL' : `'${text.replaceAll("'", "''")}'::${type}`;
  };
  const plain = { definition: `plain_${index} ${type}`, literal };
  if (type.endsWith(']') || type === 'int2vector') return [plain];
  return [
    plain,
    { definition: `array_${index} ${type}[]`, literal: (row: number) => `ARRAY[${literal(row)}, NULL]::${type}[]` },
  ];
});
const TABLE = `CREATE TABLE everything (id int PRIMARY KEY, note text, ${columns.map((each) => each.definition).join()})`;
const insertFrom = (first: number) => {
  const rows = [0, 1, 2, 3, 4, 5].map(
    (row) => `(${first + row}, '', ${columns.map(({ literal }) => literal(row)).join()})`,
  );
  return `INSERT INTO everything VALUES ${rows.join()}`;
};
const TYPES_OF =
  "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'everything'::regclass ORDER BY attnum";

describe.skipIf(!hasPostgres)('Postgres types', () => {
  test("every type reaches the target exactly, whatever the server's settings, and the same by each route", async () => {
    const replica = await replicaOf(postgres, `${OWN_TYPES}; ${TABLE}; ${insertFrom(10)}`, {}, OWN_TYPES);
    await replica.once();
    await replica.source.run(insertFrom(20));
    await replica.once();
    await replica.expectEqual('everything');
    expect(await replica.target.rows(TYPES_OF)).toEqual(await replica.source.rows(TYPES_OF));
    const values = (await replica.values('shop.public.everything')).map((value) => value!.replace(/"id":\d/, '"id":'));
    expect(values.slice(6)).toEqual(values.slice(0, 6));
    const polled = await pipelineOf({
      sources: { shop: { type: 'postgres', url: replica.source.url, tables: 'everything', incrementing: 'id' } },
    });
    await polled.once();
    expect(await polled.records('shop.public.everything')).toEqual(await replica.records('shop.public.everything'));
    for (const value of values) JSON.parse(value);
    expect(pg.types.getTypeParser(23)('1')).toBe(1);
  });

  test('every type reaches the target exactly among enough rows for a COPY', async () => {
    const filling = `INSERT INTO everything SELECT id + step, note, ${columns.map((each) => each.definition.split(' ')[0])}
      FROM everything, generate_series(10, 1000, 10) step`;
    const replica = await replicaOf(postgres, `${OWN_TYPES}; ${TABLE}; ${insertFrom(10)}; ${filling}`, {}, OWN_TYPES);
    await replica.target.run(`${TABLE}; ALTER TABLE everything ADD made text DEFAULT left(current_query(), 4)`);
    await replica.once();
    expect(await replica.target.value("SELECT count(DISTINCT id % 10) FROM everything WHERE made = 'COPY'")).toBe('6');
    await replica.target.run('ALTER TABLE everything DROP made');
    await replica.expectEqual('everything');
  });

  test("a target that lacks the source's own types gets built-in ones with the same values", async () => {
    const replica = await replicaOf(postgres, `${OWN_TYPES}; ${TABLE}; ${insertFrom(10)}`);
    await replica.once();
    await replica.expectEqual('everything');
  });

  test('long values of every kind survive an update that does not send them', async () => {
    const many = (value: string) => `(SELECT array_agg(${value}) FROM generate_series(1, 9000))`;
    const replica = await replicaOf(
      postgres,
      `CREATE TABLE long (id int PRIMARY KEY, note int, a bytea, b timestamptz[], c boolean[], d jsonb, e text[], f numeric[]);
       ALTER TABLE long ALTER c SET STORAGE EXTERNAL;
       INSERT INTO long VALUES (1, 0, ${LONG_TEXT}::bytea, ${many("now() - random() * interval '4000 years'")},
         ${many('random() < 0.5')}, to_jsonb(${LONG_TEXT}), ${many(`'"\\' || random()`)}, ${many('random()::numeric')})`,
    );
    await replica.once();
    await replica.source.run('UPDATE long SET note = 1; UPDATE long SET note = 0; DELETE FROM long');
    await replica.once();
    const [copied, , restored] = await replica.values('shop.public.long');
    expect(copied!.length).toBeGreaterThan(100_000);
    expect(restored === copied).toBe(true);
  });

  test('every digit passes through topics, SQL and both kinds of sink', async () => {
    const replica = await replicaOf(
      postgres,
      `CREATE TABLE big (id bigint PRIMARY KEY, amount numeric, ids bigint[], day date, at timestamp, data bytea);
       INSERT INTO big VALUES (9007199254740993, 12345678901234567890.120, '{9007199254740993}', '1975-05-11',
         '2024-01-01 12:00:00.000001', '\\x01')`,
      { sql: 'CREATE TABLE same AS SELECT * FROM shop_big;' },
    );
    replica.copy.from = 'same';
    Object.assign(replica.declaration.sinks!, { report: { type: 'file', path: 'same.jsonl', from: 'same' } });
    await replica.once();
    const json =
      '{"id":9007199254740993,"amount":12345678901234567890.120,"ids":[9007199254740993],"day":"1975-05-11",' +
      '"at":"2024-01-01T12:00:00.000001Z","data":"AQ=="}';
    expect(await replica.records('shop.public.big')).toEqual([{ key: '9007199254740993', value: json }]);
    expect(readFileSync(join(replica.directory, 'same.jsonl'), 'utf8')).toBe(`${json}\n`);
    expect(await replica.target.lines('(SELECT id, amount, ids, day, at::timestamp, data FROM same)')).toEqual(
      await replica.source.lines('big'),
    );
  });

  test('a key that is a domain over an enum can be gone on from, looked up, polled by and deleted by', async () => {
    const types = "CREATE TYPE size AS ENUM ('small', 'medium', 'large'); CREATE DOMAIN fit AS size";
    const { source, shop, once, reset, expectEqual } = await replicaOf(
      postgres,
      `${types}; CREATE TABLE shirts (id fit PRIMARY KEY, body text, changed timestamptz NOT NULL DEFAULT now());
       INSERT INTO shirts VALUES ('small', ${LONG_TEXT}), ('medium', 'b'), ('large', 'c')`,
      {},
      types,
    );
    const shirts = '(SELECT id, md5(body) FROM shirts)';
    await stopSnapshot(once, 1);
    await source.run(`DELETE FROM shirts WHERE id::size = 'medium';
      UPDATE shirts SET id = 'medium' WHERE id::size = 'small'`);
    await once();
    await expectEqual(shirts);
    await reset('shop');
    Object.assign(shop, { type: 'postgres', updatedAt: 'changed' });
    await once();
    await source.run("INSERT INTO shirts VALUES ('small', 'a')");
    await once();
    await expectEqual(shirts);
  });
});
