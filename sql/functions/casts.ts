// What CAST does to a value that is not NULL. A value that does not fit is an error, never a wrapped or NULL result.
import { badValue, outOfRange } from '../../core/schema/bad-value.ts';
import { Decimal, fitDecimal } from '../../core/schema/decimal.ts';
import { distinctKeys } from '../../core/schema/distinct-keys.ts';
import { plainParser, type TextParser } from '../../core/schema/plain-text.ts';
import { formatDate, parseDate, parseTime, parseTimestamp } from '../../core/schema/temporal.ts';
import type { ColumnType, Value } from '../../core/schema/types.ts';
import { sameInAnyCase } from '../analyzer/names.ts';
import { identicalTypes } from '../analyzer/types.ts';
import { decimalOfDouble, wholePart } from './numbers.ts';
import { textWriter } from './texts.ts';
import { checkedTimestamp } from './times.ts';

export type Converter = (value: never) => Value;

type ConvertersByKind = Readonly<Partial<Record<ColumnType['kind'], Converter>>>;

const MICROS_PER_DAY = 86_400_000_000n;
const WHOLE_NUMBER = /^[+-]?\d{1,100}$/;
const parseDouble: TextParser = plainParser({ kind: 'DOUBLE' });
const BOOLEANS: ReadonlyMap<string, boolean> = new Map([
  ...['true', 'yes'].map((word) => [word, true] as const),
  ...['false', 'no'].map((word) => [word, false] as const),
]);

function toInteger(value: bigint): number {
  if (BigInt.asIntN(32, value) === value) return Number(value);
  throw outOfRange(String(value), 'INTEGER', 'CAST to BIGINT or DECIMAL instead.');
}

function toBigint(value: bigint): bigint {
  if (BigInt.asIntN(64, value) === value) return value;
  throw outOfRange(String(value), 'BIGINT', 'CAST to DECIMAL instead.');
}

function wholeOfDouble(value: number, typeName: string): bigint {
  if (!Number.isFinite(value)) throw outOfRange(String(value), typeName);
  return BigInt(Math.trunc(value));
}

function parseWhole(text: string, typeName: string): bigint {
  if (WHOLE_NUMBER.test(text.trim())) return BigInt(text.trim());
  throw badValue(text, typeName, 'Only digits and a sign are read. For a fraction, CAST to DECIMAL first.');
}

function parseBoolean(text: string): boolean {
  const start = text.trim().toLowerCase();
  const value = start === '' ? undefined : [...BOOLEANS].find(([word]) => word.startsWith(start))?.[1];
  if (value === undefined)
    throw badValue(text, 'BOOLEAN', `Write one of ${[...BOOLEANS.keys()].join(', ')}, or the start of one.`);
  return value;
}

/** A date may stop after its year or month. */
function wholeDate(text: string): string {
  return /^\d{4}(?:-\d\d)?$/.test(text) ? `${text}-01-01`.slice(0, 10) : text;
}

/** A timestamp may also stop after its hour. */
function wholeTimestamp(text: string): string {
  return wholeDate(text)
    .replace(/T$/, '')
    .replace(/(T\d\d)(?=$|[Z+-])/, '$1:00');
}

function timeOfDay(micros: bigint): bigint {
  return ((micros % MICROS_PER_DAY) + MICROS_PER_DAY) % MICROS_PER_DAY;
}

/** By the kind of the result, then of the operand. */
const CONVERTERS: Readonly<Partial<Record<ColumnType['kind'], ConvertersByKind>>> = {
  BOOLEAN: { STRING: parseBoolean },
  INTEGER: {
    BIGINT: toInteger,
    DECIMAL: (value: Decimal) => toInteger(wholePart(value)),
    DOUBLE: (value: number) => toInteger(wholeOfDouble(value, 'INTEGER')),
    STRING: (text: string) => toInteger(parseWhole(text, 'INTEGER')),
  },
  BIGINT: {
    INTEGER: BigInt,
    DECIMAL: (value: Decimal) => toBigint(wholePart(value)),
    DOUBLE: (value: number) => toBigint(wholeOfDouble(value, 'BIGINT')),
    STRING: (text: string) => toBigint(parseWhole(text, 'BIGINT')),
  },
  DECIMAL: {
    INTEGER: (value: number) => new Decimal(BigInt(value)),
    BIGINT: (value: bigint) => new Decimal(value),
    DECIMAL: (value: Decimal) => value,
    DOUBLE: decimalOfDouble,
    STRING: (text: string) => Decimal.parse(text.trim()),
  },
  DOUBLE: {
    INTEGER: Number,
    BIGINT: Number,
    DECIMAL: (value: Decimal) => parseDouble(value.toString()),
    STRING: (text: string) => parseDouble(text.trim()),
  },
  DATE: {
    STRING: (text: string) => parseDate(wholeDate(text.trim())),
    TIMESTAMP: (micros: bigint) => Number((micros - timeOfDay(micros)) / MICROS_PER_DAY),
  },
  TIME: {
    STRING: (text: string) => parseTime(text.trim()),
    TIMESTAMP: (micros: bigint) => Number(timeOfDay(micros)),
  },
  TIMESTAMP: {
    STRING: (text: string) => parseTimestamp(wholeTimestamp(text.trim())),
    DATE: (days: number) => checkedTimestamp(BigInt(days) * MICROS_PER_DAY, formatDate(days)),
  },
};

function nullable(from: ColumnType, to: ColumnType, ksqldb: boolean): ((value: Value) => Value) | undefined {
  const convert = converterFor(from, to, ksqldb);
  return convert && ((value) => (value === null ? null : convert(value as never)));
}

/** A STRUCT's fields go by name, and one that the operand lacks is NULL. */
function nestedConverter(from: ColumnType, to: ColumnType, ksqldb: boolean): Converter | undefined {
  if (from.kind === 'ARRAY' && to.kind === 'ARRAY') {
    const convert = nullable(from.element, to.element, ksqldb);
    return convert && ((items: Value[]) => items.map(convert));
  }
  if (from.kind === 'MAP' && to.kind === 'MAP') {
    const [convertKey, convert] = [nullable(from.key, to.key, ksqldb), nullable(from.value, to.value, ksqldb)];
    if (!convertKey || !convert) return undefined;
    const mapOf = distinctKeys(to.key);
    return (map: Map<Value, Value>) => mapOf([...map].map(([key, value]) => [convertKey(key), convert(value)]));
  }
  if (from.kind !== 'STRUCT' || to.kind !== 'STRUCT') return undefined;
  const readers = to.fields.flatMap(({ name, type }) => {
    const field =
      from.fields.find((each) => each.name === name) ?? from.fields.find((each) => sameInAnyCase(each.name, name));
    if (!field) return (): Value => null;
    const [position, convert] = [from.fields.indexOf(field), nullable(field.type, type, ksqldb)];
    return convert ? (struct: Value[]): Value => convert(struct[position] ?? null) : [];
  });
  return readers.length < to.fields.length ? undefined : (struct: Value[]) => readers.map((read) => read(struct));
}

export function converterFor(from: ColumnType, to: ColumnType, ksqldb: boolean = false): Converter | undefined {
  if (identicalTypes(from, to)) return (value: Value) => value;
  if (to.kind === 'STRING') return from.kind === 'BYTES' ? undefined : textWriter(from, ksqldb);
  const convert = CONVERTERS[to.kind]?.[from.kind] ?? nestedConverter(from, to, ksqldb);
  if (!convert || to.kind !== 'DECIMAL' || to.precision === undefined) return convert;
  return (value) => fitDecimal(convert(value) as Decimal, to);
}
