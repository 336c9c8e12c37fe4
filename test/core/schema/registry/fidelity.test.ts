import { expect, onTestFinished, test } from 'vitest';
import { ByteWriter, copyOf, spanOf } from '../../../../core/common/bytes.ts';
import { Decimal, openLog, openSchemaRegistry } from '../../../../core/index.ts';
import { columnsOfSchema } from '../../../../core/schema/formats/framed-rows.ts';
import { loadLanguage } from '../../../../core/schema/formats/language.ts';
import { orderedSerde } from '../../../../core/schema/ordered-serde.ts';
import { type SchemaCache, schemasOf } from '../../../../core/schema/registry/cache.ts';
import { rowSerde } from '../../../../core/schema/row-serde.ts';
import { parseType } from '../../../../core/schema/type-names.ts';
import type { Row, RowFormat, Serde } from '../../../../core/schema/types.ts';
import { throwawayLog } from '../../../support/http.ts';

const openSchemas = async () => schemasOf({ log: await throwawayLog() });
const record = (...fields: object[]) => ({ type: 'record', name: 'R', fields });

async function openRegistry() {
  const log = await openLog();
  onTestFinished(log.close);
  return openSchemaRegistry(log);
}

async function openRows(schemas: SchemaCache, format: RowFormat, types: Record<string, string>, subject = 's') {
  const columns = Object.entries(types).map(([name, type]) => ({ name, type: parseType(type) }));
  const serde = rowSerde({ columns, format });
  await serde.schemas?.register(schemas, subject);
  return serde;
}

function recode(row: Row, from: Serde<Row>, to: Serde<Row> = from): Row {
  const writer = new ByteWriter();
  from.encode(row, writer);
  return to.decode(spanOf(copyOf(writer)));
}

test('Protobuf keeps columns whose names its parser treats specially', async () => {
  const types = { id: 'INT', _id: 'INT', ['__proto__']: 'INT' };
  expect(recode([1, 2, 3], await openRows(await openSchemas(), { name: 'PROTOBUF' }, types))).toEqual([1, 2, 3]);
});

test('a nested Protobuf column may stand beside one that has the name of its message', async () => {
  const schemas = await openSchemas();
  const open = (types: Record<string, string>) => openRows(schemas, { name: 'PROTOBUF' }, types);
  const both = await open({ event: 'STRUCT<a INT>', event_type: 'STRING' });
  expect(recode([[1], 'x'], both)).toEqual([[1], 'x']);
  expect(recode([[1], 'x'], both, await open({ event: 'STRUCT<a INT>' }))).toEqual([[1]]);
  await open({ item: 'ARRAY<INT>' });
  await expect(open({ item: 'ARRAY<INT>', item_type: 'INT' })).rejects.toThrow(/would be named item_type/);
});

test.each(['AVRO', 'PROTOBUF', 'PROTOBUF_NOSR'] as const)('%s keeps or refuses a MAP key of BYTES', async (name) => {
  const serde = await openRows(await openSchemas(), { name }, { counts: 'MAP<BYTES, INT>' });
  const row = (hex: string): Row => [new Map([[Buffer.from(hex, 'hex'), 1]])];
  for (const hex of ['', '00', 'efbbbf61', 'efbfbd']) expect(recode(row(hex), serde)).toEqual(row(hex));
  for (const hex of ['ff', 'eda080']) expect(() => recode(row(hex), serde)).toThrow(/counts: The MAP key .* not UTF-8/);
});

test.each(['AVRO', 'PROTOBUF'] as const)('keys of a MAP in %s that would become one are refused', async (name) => {
  const schemas = await openSchemas();
  const texts = await openRows(schemas, { name }, { counts: 'MAP<STRING, INT>' });
  const numbers = await openRows(schemas, { name }, { counts: 'MAP<INT, INT>' }, 'other');
  const row = (...keys: (string | number)[]): Row => [new Map(keys.map((key) => [key, 1]))];
  expect(recode(row('1', '02'), texts, numbers)).toEqual(row(1, 2));
  expect(() => recode(row('1', '01'), texts, numbers)).toThrow(/counts: Two keys of the MAP/);
});

test('two Protobuf maps never share an entry', async () => {
  const types = { a_b: 'MAP<STRING, BIGINT>', aB: 'MAP<STRING, DOUBLE>' };
  await expect(openRows(await openSchemas(), { name: 'PROTOBUF', nullable: 'optional' }, types)).rejects.toThrow(
    /would be named ABEntry/,
  );
});

test.each(['AVRO', 'PROTOBUF', 'DELIMITED', 'KAFKA'] as const)('%s refuses half of a surrogate pair', async (name) => {
  const serde = await openRows(await openSchemas(), { name }, { text: 'STRING' });
  expect(recode(['😀\ufffd'], serde)).toEqual(['😀\ufffd']);
  expect(() => recode(['cut \ud83d'], serde)).toThrow(/text: .*half of a surrogate pair/);
});

test('an ordered key keeps half of a surrogate pair', () => {
  const serde = orderedSerde([{ kind: 'STRING' }, { kind: 'INTEGER' }]);
  for (const text of ['\ud83d', 'é\0\udc00\ud800😀d83d\ufffd', '\ufffd']) {
    expect(recode([text, 1], serde)).toEqual([text, 1]);
  }
});

test('a time that is read as a number loses no microseconds', async () => {
  const schemas = await openSchemas();
  const open = (type: string) => openRows(schemas, { name: 'AVRO' }, { at: type }, type);
  const [timestamp, time, whole, exact] = [
    await open('TIMESTAMP'),
    await open('TIME'),
    await open('BIGINT'),
    await open('DECIMAL'),
  ];
  expect(recode([5000n], timestamp, whole)).toEqual([5n]);
  expect(recode([5000n], timestamp, exact)).toEqual([new Decimal(5n)]);
  expect(recode([-5001n], timestamp, exact)).toEqual([new Decimal(-5001n, 3)]);
  expect(() => recode([5001n], timestamp, whole)).toThrow(/"5.001" is not a valid BIGINT/);
  expect(() => recode([5001], time, whole)).toThrow(/"5.001" is not a valid BIGINT/);
});

test.each(['AVRO', 'PROTOBUF'] as const)('24:00 in %s is a bad record, as it is in JSON', async (name) => {
  const serde = await openRows(await openSchemas(), { name }, { at: 'TIME' });
  expect(() => recode([86_400e6], serde)).toThrow(/Field at/);
});

test('a Protobuf date with no year is a bad record', async () => {
  const registry = await openRegistry();
  const schema = 'syntax = "proto3"; import "google/type/date.proto"; message M { google.type.Date born = 1; }';
  const empty = (await registry.serializer('s', { format: 'protobuf', schema }))({});
  await expect(registry.decode(Buffer.from([...empty, 10, 4, 16, 3, 24, 25]))).rejects.toThrow(/has no year/);
});

test("Debezium's NanoTime is a TIME", async () => {
  const registry = await openRegistry();
  const schema = { type: 'long', 'connect.name': 'io.debezium.time.NanoTime' };
  const nanos = (await registry.serializer('plain', { schema: '"long"' }))(5_000_999n).subarray(5);
  const written = (await registry.serializer('s', { schema }))(5000);
  expect(await registry.decode(written)).toBe(5000);
  expect(await registry.decode(Buffer.concat([written.subarray(0, 5), nanos]))).toBe(5000);
});

test('a serializer does not take a Date, a Set or a Map for an empty record, union or map', async () => {
  const optional = (name: string, ...types: unknown[]) => ({ name, type: ['null', ...types], default: null });
  const schema = record(optional('at', 'long', 'string'), optional('tags', { type: 'map', values: 'int' }));
  const write = await (await openRegistry()).serializer('s', { schema });
  expect(() => write({ at: new Date(0) })).toThrow(/Field at: .*a union.* a Date/);
  expect(() => write({ tags: new Set(['a']) })).toThrow(/Field tags: .* a Set/);
  expect(() => write(new Map([['at', { long: 1n }]]))).toThrow(/a Map/);
  expect(() => write(Promise.resolve({}))).toThrow(/a Promise/);
});

test('a JSON Schema serializer honours toJSON and holes, as JSON.stringify does', async () => {
  const registry = await openRegistry();
  const write = await registry.serializer('s', { format: 'json_sr', schema: {} });
  const copied = {
    toJSON() {
      return { ...this, kind: 'copy' };
    },
  };
  const value = { link: new URL('https://example.com/'), at: new Date(0), holes: new Array(2), copied };
  expect(await registry.decode(write(value))).toEqual(JSON.parse(JSON.stringify(value)));
  expect(await registry.decode(write({ toJSON: () => ({ id: 2n ** 60n }) }))).toEqual({ id: 2n ** 60n });
});

test("a JSON Schema property's title is not its format", async () => {
  const properties = { a: { type: 'string', title: 'bytes' }, b: { type: 'integer', title: 'date' } };
  const schema = (await loadLanguage('JSON')).parse(JSON.stringify({ properties }), []);
  expect(columnsOfSchema(schema, '').columns.map(({ type }) => type.kind)).toEqual(['STRING', 'BIGINT']);
});

test('the fields of two Avro schemas match only in the same case', async () => {
  const registry = await openRegistry();
  const write = await registry.serializer('s', { schema: record({ name: 'id', type: 'string' }) });
  const read = await registry.deserializer({ schema: record({ name: 'ID', type: 'int', default: 7 }) });
  expect(read(write({ id: '1' }))).toEqual({ ID: 7 });
});

test('a new column does not take the values of one that differs in case', async () => {
  const schemas = await openSchemas();
  const old = await openRows(schemas, { name: 'AVRO' }, { 'a b': 'INT' });
  const current = await openRows(schemas, { name: 'AVRO' }, { 'a b': 'INT', 'A B': 'INT' });
  expect(recode([1], old, current)).toEqual([1, undefined]);
});
