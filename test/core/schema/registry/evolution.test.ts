import { expect, onTestFinished, test } from 'vitest';
import { ByteWriter, copyOf, spanOf } from '../../../../core/common/bytes.ts';
import { Decimal, openLog, openSchemaRegistry } from '../../../../core/index.ts';
import { columnsOfSchema } from '../../../../core/schema/formats/framed-rows.ts';
import { schemasOf } from '../../../../core/schema/registry/cache.ts';
import { rowSerde } from '../../../../core/schema/row-serde.ts';
import { throwawayLog } from '../../../support/http.ts';

async function reread(format: 'avro' | 'protobuf', writer: string | object, reader: string | object, value: unknown) {
  const log = await openLog();
  onTestFinished(log.close);
  const registry = await openSchemaRegistry(log);
  const bytes = (await registry.serializer('s', { format, schema: writer }))(value);
  return (await registry.deserializer({ format, schema: reader }))(bytes);
}

const holding = (name: string, type: unknown, more = {}) => ({
  type: 'record',
  name,
  fields: [{ name: 'x', type }],
  ...more,
});
const [PAID, REFUNDED] = [holding('Paid', 'int'), holding('Refunded', 'int')];
const KIND = { type: 'enum', name: 'Kind', symbols: ['A'] };
const MICROS = { type: 'long', logicalType: 'timestamp-micros' };
const CENTS = { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 };

test.each([
  [REFUNDED, [PAID, REFUNDED], { x: 1 }, { Refunded: { x: 1 } }],
  [['null', REFUNDED], ['null', PAID, REFUNDED], { x: 1 }, { Refunded: { x: 1 } }],
  [
    ['int', REFUNDED],
    ['int', PAID, holding('Back', 'int', { aliases: ['Refunded'] })],
    { Refunded: { x: 1 } },
    { Back: { x: 1 } },
  ],
  [KIND, ['string', KIND], 'A', { Kind: 'A' }],
  [{ ...KIND, symbols: ['A', 'B'] }, { ...KIND, default: 'A' }, 'B', 'A'],
  ['string', [KIND, 'string'], 'text', { string: 'text' }],
  ['string', [KIND, 'bytes'], 'text', { bytes: Buffer.from('text') }],
  ['long', [CENTS, 'double'], 5n, { double: 5 }],
  ['long', MICROS, 1_700_000_000_000_001n, 1_700_000_000_000_001n],
  [MICROS, 'long', 1_700_000_000_000_000n, 1_700_000_000_000_000n],
  ['bytes', CENTS, Buffer.from([1, 0]), new Decimal(256n, 2)],
  [{ ...MICROS, logicalType: 'timestamp-millis' }, MICROS, 5000n, 5000n],
])('Avro written as %j is read as %j', async (writer, reader, value, expected) => {
  expect(await reread('avro', holding('R', writer), holding('R', reader), { x: value })).toEqual({ x: expected });
});

test("a symbol that the reader's enum lacks, with no default, makes a bad record", async () => {
  await expect(reread('avro', { ...KIND, symbols: ['B'] }, KIND, 'B')).rejects.toThrow(/symbol of Kind/);
});

test("a Protobuf reader's fields match by number, and those that the writer lacks are zero", async () => {
  const file = (body: string) => `syntax = "proto3"; message M { ${body} }`;
  const reader = file('int64 cost = 1; string price = 2; repeated int32 tags = 3; optional int32 more = 4;');
  expect(await reread('protobuf', file('int32 price = 1;'), reader, { price: 7 })).toEqual({
    cost: 7n,
    price: '',
    tags: [],
    more: null,
  });
});

test("a union's columns are written back to their own branch, and to only one", async () => {
  const schemas = schemasOf({ log: await throwawayLog() });
  const text = JSON.stringify(holding('R', [holding('Paid', ['null', 'int']), REFUNDED]));
  const { id, schema } = await schemas.register('s', { schemaType: 'AVRO', schema: text, references: [] });
  const serde = rowSerde({ columns: columnsOfSchema(schema, '').columns, format: { name: 'AVRO', schemaId: id } });
  await serde.schemas!.register(schemas, 's');
  const writer = new ByteWriter();
  serde.encode([[null, [5]]], writer);
  expect(serde.decode(spanOf(copyOf(writer)))).toEqual([[null, [5]]]);
  expect(() => serde.encode([[[4], [5]]], writer)).toThrow(/one value/);
});

test.each([
  ['enum E { NONE = 0; OLD = 1; } message M { E x = 1; }', 'OLD', 'NEW'],
  ['enum E { NONE = 0; } message M { E x = 1; }', '1', 'NEW'],
  ['enum E { NONE = 0; MORE = 2; } message M { E x = 1; }', 'MORE', '2'],
  ['message M { int32 x = 1; }', 1, 'NEW'],
])("a Protobuf reader's enum names the number written with %s", async (writer, x, expected) => {
  const reader = 'syntax = "proto3"; enum E { NONE = 0; NEW = 1; } message M { E x = 1; }';
  expect(await reread('protobuf', `syntax = "proto3"; ${writer}`, reader, { x })).toEqual({ x: expected });
});
