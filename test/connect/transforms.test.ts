import { createHmac } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startPipeline } from '../../app/connect/index.ts';
import { TRANSFORM_TYPES } from '../../app/pipeline/load-transforms.ts';
import { defineSource, type SourceTable } from '../../connect/connector.ts';
import { fileSink } from '../../connect/connectors/file/sink.ts';
import { fileSource } from '../../connect/connectors/file/source.ts';
import { type ChainLink, planChain } from '../../connect/transforms/chain.ts';
import { transformedSink } from '../../connect/transforms/on-sink.ts';
import { transformedSource } from '../../connect/transforms/on-source.ts';
import { type RowFunction, rowFunction } from '../../connect/transforms/row-function.ts';
import { describeError } from '../../core/common/errors.ts';
import { Decimal } from '../../core/schema/decimal.ts';
import { formatType, parseType } from '../../core/schema/type-names.ts';
import type { Row } from '../../core/schema/types.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { failureOf, type Keys, runOnce, workshop } from './workshop.ts';

const COLUMNS = { id: 'INT', email: 'STRING', price: 'STRING', home: 'STRUCT<city STRING, geo STRUCT<x INT>>' };
const STREAM: SourceTable = {
  name: 'crm_users',
  topic: 'crm.public.users',
  kind: 'stream',
  key: [],
  columns: Object.entries(COLUMNS).map(([name, type]) => ({ name, type: parseType(type) })),
};
const TABLE: SourceTable = { ...STREAM, kind: 'table', key: ['id'] };
const HOME = ['Oslo', [3]];
const ROW: Row = [1, 'a@b.c', '12345678901234567890.10', HOME];

function link({ type, tables, ...keys }: Keys): ChainLink {
  const transform = typeof type === 'function' ? rowFunction(type as RowFunction) : TRANSFORM_TYPES[String(type)]!();
  return { type: 'mine', transform, config: transform.config.parse(keys), tables: tables as string[] };
}

function apply(transforms: Keys[], table = STREAM, row = ROW, deleted = false) {
  try {
    const plan = planChain(transforms.map(link), table);
    const result = plan.apply ? plan.apply({ row, deleted }) : { row, deleted };
    const { topic, key, columns } = plan.tables[result?.table ?? 0]!;
    const types = columns.map(({ type }) => formatType(type));
    const values = result && Object.fromEntries(columns.map(({ name }, at) => [name, result.row[at]]));
    return { topic, key, types, values, deleted: result?.deleted };
  } catch (error) {
    return describeError(error);
  }
}

const keep = (...columns: string[]) => ({ type: 'keep', columns });

test.each<[string, Keys[], Keys]>([
  ['rename', [{ type: 'rename', columns: { EMAIL: 'mail' } }, keep('mail')], { mail: 'a@b.c' }],
  ['drop', [{ type: 'drop', columns: ['email', 'price', 'home'] }], { id: 1 }],
  [
    'add',
    [keep('id'), { type: 'add', values: { zone: '007' }, computed: { next: 'id + 1' } }],
    { id: 1, zone: '007', next: 2 },
  ],
  [
    'cast',
    [keep('id', 'price'), { type: 'cast', columns: { id: 'BIGINT', price: 'DECIMAL(30,2)' } }],
    { id: 1n, price: Decimal.parse('12345678901234567890.10') },
  ],
  ['mask', [keep('id', 'email'), { type: 'mask', columns: ['id', 'email'] }], { id: null, email: '****' }],
  [
    'hash',
    [keep('email'), { type: 'mask', columns: 'email', hashSecret: 'k' }],
    { email: createHmac('sha256', 'k').update('a@b.c').digest('hex') },
  ],
  ['flatten', [keep('home'), { type: 'flatten' }], { home_city: 'Oslo', home_geo_x: 3 }],
  [
    'a function',
    [keep('id'), { type: (row: Keys) => ({ ...row, big: 2n ** 62n }), columns: { big: 'BIGINT' } }],
    { id: 1, big: 2n ** 62n },
  ],
  [
    'one that names the table',
    [keep('email'), { type: 'mask', columns: 'email', tables: ['public.u*'] }],
    { email: '****' },
  ],
  ['one that names another', [keep('email'), { type: 'mask', columns: 'email', tables: ['sers'] }], { email: 'a@b.c' }],
])('%s', (_name, transforms, values) => {
  expect(apply(transforms)).toEqual(expect.objectContaining({ values }));
});

describe('on a table', () => {
  test('the key follows a rename, in deletions too', () => {
    const transforms = [
      { type: 'rename', columns: { id: 'no' } },
      { type: 'add', computed: { x: '1 / no' } },
    ];
    expect(apply(transforms, TABLE, [0], true)).toMatchObject({
      key: ['no'],
      values: { no: 0, x: undefined },
      deleted: true,
    });
  });

  test.each([{ type: 'filter', where: 'id > 1' }, { type: () => null }])(
    'a row that is left out is deleted',
    (transform) => {
      expect(apply([transform], TABLE)).toMatchObject({ values: { id: 1, email: undefined }, deleted: true });
      expect(apply([transform])).toMatchObject({ values: undefined });
    },
  );

  test.each([
    { type: 'cast', columns: { email: 'INT' } },
    { type: 'route', by: 'email', topics: { a: 'b' } },
  ])('$type leaves out the deletion of a key that no row can have had', (transform) => {
    const table = { ...TABLE, key: ['email'] };
    expect(apply([transform], table, [undefined, 'x'], true)).toMatchObject({ values: undefined });
    expect(apply([{ type: 'filter', where: 'id > 1' }, transform], table)).toMatchObject({ values: undefined });
    expect(apply([transform], table)).toMatch(/The transform mine failed/);
  });

  test('an outbox gives keyed events and no deletions', () => {
    const outbox = {
      type: 'outbox',
      by: 'price',
      key: 'id',
      payload: 'email',
      topics: { order: 'orders' },
      columns: { n: 'BIGINT' },
    };
    const row = [7, '{"n":9007199254740993}', 'order', null];
    expect(apply([outbox], TABLE, row)).toMatchObject({
      topic: 'orders',
      key: ['id'],
      values: { id: 7, n: 9007199254740993n },
    });
    expect(apply([outbox], TABLE, [7, null, 'order', null])).toMatchObject({ values: { id: 7, n: null } });
    expect(apply([outbox], TABLE, [7], true)).toMatchObject({ values: undefined });
  });
});

test('a cast knows the decimal point of a typed number, and gives a date its time zone', () => {
  const cast = (type: string, keys: Keys = {}) => ({ type: 'cast', columns: { price: type }, ...keys });
  const priced = (price: string): Row => [1, null, price, null];
  expect(apply([cast('DECIMAL(9,3)'), cast('INT')], STREAM, priced('12'))).toMatchObject({ values: { price: 12 } });
  expect(apply([cast('DECIMAL(9,3)'), cast('INT')], STREAM, priced('12.5'))).toMatch(/12.500" is not/);
  const zoned = cast('TIMESTAMP', { timezone: '+01:00' });
  expect(apply([cast('DATE'), zoned], STREAM, priced('1970-01-02'))).toMatchObject({
    values: { price: 23n * 3_600_000_000n },
  });
});

test('a function that gives a Map has not given a row', () => {
  expect(apply([{ type: () => new Map([['id', 1]]) }])).toMatch(/a row with no columns/);
});

test('a pattern of tables with many stars does not backtrack', () => {
  const table = { ...STREAM, name: 'a'.repeat(200) };
  expect(apply([{ type: 'drop', columns: 'id', tables: [`${'a*'.repeat(30)}b`] }], table)).toMatchObject({
    values: { id: 1 },
  });
});

test('routes pick a topic, and later transforms can be limited to it', () => {
  const transforms = [
    { type: 'route', by: 'id', topics: { 2: 'two' }, topic: 'rest_{table}' },
    { type: 'setKey', columns: 'email', tables: ['two'] },
  ];
  expect(apply(transforms)).toMatchObject({ topic: 'rest_users', key: [] });
  expect(apply(transforms, STREAM, [2])).toMatchObject({ topic: 'two', key: ['email'] });
});

test('a route goes by the value of a typed column, however it is spelt', () => {
  const transforms = (topics: Keys) => [
    { type: 'cast', columns: { price: 'DECIMAL(5,2)' } },
    { type: 'route', by: 'price', topics, topic: 'rest' },
  ];
  expect(apply(transforms({ '1.5': 'cheap' }), STREAM, [1, null, '1.50'])).toMatchObject({ topic: 'cheap' });
  expect(apply(transforms({ '1.5': 'cheap', '1.50': 'dear' }))).toMatch(/two topics/);
});

test.each<[Keys, RegExp]>([
  [{ type: 'drop', columns: 'emial' }, /no column "emial".*Did you mean "email"/],
  [{ type: 'drop', columns: 'id' }, /id is in the key/],
  [{ type: 'mask', columns: 'id' }, /set hashSecret/],
  [{ type: 'rename', columns: { email: 'ID' } }, /two columns named ID/],
  [{ type: 'setKey', columns: 'email' }, /would not find their rows/],
  [{ type: 'route', by: 'email', topics: { a: 'b' } }, /stay behind in its old topic/],
  [{ type: 'route', by: 'id', topics: { 2: 'b' } }, /No topic is named for the id "1"/],
  [{ type: 'filter', where: 'id' }, /no condition/],
  [{ type: 'filter', where: 'id > 1; DROP' }, /end of the expression/],
  [{ type: 'cast', columns: { price: 'INT' } }, /Column price: /],
  [{ type: (row: Keys) => ({ ...row, id: 2 }) }, /changed a table's key/],
  [{ type: (row: Keys) => ({ ...row, email: 5 }) }, /Column email: .*must be a string/],
  [{ type: (row: Keys) => ({ ...row, extra: 5 }) }, /unknown column extra/],
  [{ type: async () => Promise.reject(new Error('late')) }, /cannot be async/],
])('%j is refused', (transform, message) => {
  expect(apply([transform], TABLE)).toMatch(message);
});

test('a transform that throws makes a dead letter of the raw bytes, and passes nothing on', async () => {
  const shop = await workshop({ 'in.jsonl': '{"id":1}\n{"id":2}\n{"id":3}\n' });
  const fails = (row: Keys) => (row.id === 2 ? JSON.parse('{') : row.id === 1 ? row : null);
  const source = transformedSource(defineSource(fileSource), [link({ type: fails })]);
  const keys = { path: 'in.jsonl', columns: { id: 'INT' } };
  const counters = await runOnce(shop.source(keys, { onError: 'deadLetter' }, source));
  expect(counters).toMatchObject({ read: 3, written: 1, deadLettered: 1 });
  expect([await shop.values(), await shop.values('test.dlq.input')]).toEqual([['{"id":1}'], ['{"id":2}']]);
});

test('sources and sinks of a pipeline both take transforms', async () => {
  const folder = temporaryFolder({
    'in.jsonl': '{"id":1,"n":5,"mail":"a"}\n{"id":2,"n":5,"mail":"b"}\n{"id":1,"n":0,"mail":"c"}\n',
    'p.yaml': `
sources:
  users: { type: file, path: in.jsonl, columns: { id: INT, n: INT, mail: STRING }, transforms: [{ type: mask, columns: [mail] }] }
sinks:
  active:
    type: file
    path: active.csv
    from: users
    transforms: [{ type: setKey, columns: id, as: table }, { type: filter, where: n > 0 }, { type: rename, columns: { n: visits } }]`,
  });
  await (await startPipeline(join(folder, 'p.yaml'), { once: true })).ended;
  expect(readFileSync(join(folder, 'active.csv'), 'utf8')).toBe('id,visits,mail\n2,5,****\n');
});

test.each([
  ['no key', '', 'id,n\n1,7\n2,5\n'],
  ['another key', ', key: n', 'n,id\n7,1\n5,2\n'],
])('a sink that makes a table of a stream with %s rejects a NULL key', async (_name, key, expected) => {
  const folder = temporaryFolder({
    'in.jsonl': '{"id":1,"n":5}\n{"id":null,"n":6}\n{"id":2,"n":5}\n{"id":1,"n":7}\n',
    'p.yaml': `
sources:
  users: { type: file, path: in.jsonl, columns: { id: INT, n: INT }${key} }
sinks:
  latest: { type: file, path: out.csv, from: users, onError: skip, transforms: [{ type: setKey, columns: id, as: table }] }`,
  });
  await (await startPipeline(join(folder, 'p.yaml'), { once: true })).ended;
  expect(readFileSync(join(folder, 'out.csv'), 'utf8')).toBe(expected);
});

test('a filter can keep rows with no key out of a table', async () => {
  const transforms =
    'transforms: [{ type: setKey, columns: id, as: table }, { type: filter, where: id IS NOT NULL AND n > 0 }]';
  const folder = temporaryFolder({
    'in.csv': 'id,n\n1,5\n,6\n2,5\n2,0\n',
    'p.yaml': `
sources:
  early: { type: file, path: in.csv, columns: { id: INT, n: INT }, ${transforms} }
  late: { type: file, path: in.csv, columns: { id: INT, n: INT } }
sinks:
  a: { type: file, path: a.csv, from: early }
  b: { type: file, path: b.csv, from: late, ${transforms} }`,
  });
  await (await startPipeline(join(folder, 'p.yaml'), { once: true })).ended;
  for (const name of ['a.csv', 'b.csv']) expect(readFileSync(join(folder, name), 'utf8')).toBe('id,n\n1,5\n');
});

test.each([
  ['setKey', '', '{ type: setKey, columns: [name, id], as: table }', 'id,name\n2,a\n1,b\n1,c\n'],
  ['keep', ', as: table, key: [name, id]', '{ type: keep, columns: [id, name] }', 'id,name\n2,a\n1,b\n1,c\n'],
])("a table's file keeps every row after %s leaves the key in another order", async (_name, key, transform, rows) => {
  const folder = temporaryFolder({
    'in.csv': 'id,name\n1,b\n1,c\n2,a\n',
    'p.yaml': `
sources:
  users: { type: file, path: in.csv, columns: { id: INT, name: STRING }${key} }
sinks:
  latest: { type: file, path: out.csv, from: users, transforms: [${transform}] }`,
  });
  await (await startPipeline(join(folder, 'p.yaml'), { once: true })).ended;
  expect(readFileSync(join(folder, 'out.csv'), 'utf8')).toBe(rows);
});

test("a table's file is rebuilt when setKey names another column of the same type", async () => {
  const folder = temporaryFolder({ 'in.csv': 'a,b\n1,7\n2,7\n' });
  const rowsBy = async (key: string) => {
    const sink = `{ type: file, path: out.csv, from: rows, transforms: [{ type: setKey, columns: ${key}, as: table }] }`;
    const source = '{ type: file, path: in.csv, columns: { a: INT, b: INT } }';
    writeFileSync(join(folder, 'p.yaml'), `sources: { rows: ${source} }\nsinks: { latest: ${sink} }`);
    await (await startPipeline(join(folder, 'p.yaml'), { once: true })).ended;
    return readFileSync(join(folder, 'out.csv'), 'utf8');
  };
  expect(await rowsBy('a')).toBe('a,b\n1,7\n2,7\n');
  expect(await rowsBy('b')).toBe('a,b\n2,7\n');
});

test.each([[{}], [{ key: 'old' }]])('a table of a rekeyed stream goes by the new key alone (%j)', async (key) => {
  const shop = await workshop({ 'in.csv': 'old,id\n,1\n2,\n3,4\n' });
  const keys = { path: 'in.csv', ...key };
  await shop.load(keys);
  const sink = transformedSink(fileSink, [link({ type: 'setKey', columns: 'id' })]);
  await runOnce(shop.sink({ path: 'out.csv', as: 'table' }, await shop.inputs(keys), { onError: 'skip' }, sink));
  expect(shop.read('out.csv')).toBe('old,id\n,1\n3,4\n');
});

test("a sink's transform may name a column that older records lack, unless they may hold it by another name", async () => {
  const shop = await workshop({ 'a.csv': 'id,mail\n1,a\n', 'b.csv': 'id,mail,card\n2,b,4111\n' });
  await shop.load({ path: 'a.csv' });
  await shop.load({ path: 'b.csv' });
  const sink = transformedSink(fileSink, [link({ type: 'mask', columns: 'card' })]);
  await runOnce(shop.sink({ path: 'out.jsonl' }, await shop.inputs({ path: 'b.csv' }), {}, sink));
  expect(shop.read('out.jsonl')).toBe('{"id":"1","mail":"a"}\n{"id":"2","mail":"b","card":"****"}\n');
  const renamed = { path: 'b.csv', columns: { id: 'STRING', card: 'STRING' } };
  await shop.load(renamed);
  const other = shop.sink({ path: 'other.jsonl' }, await shop.inputs(renamed), { name: 'other' }, sink);
  expect(await failureOf(runOnce(other))).toMatch(/no column "card"/);
});
