// Carries a value from the type that it was written in to the type that is wanted. Nothing is rounded on the way.
import { isUtf8 } from 'node:buffer';
import { ByteWriter, textOf } from '../../common/bytes.ts';
import { BadRecordError } from '../../common/errors.ts';
import { badValue, inColumn, quoteValue, wellFormed } from '../bad-value.ts';
import { Decimal, fitDecimalExactly } from '../decimal.ts';
import { distinctKeys } from '../distinct-keys.ts';
import { jsonValueEncoder } from '../json-encoder.ts';
import { isScalar, plainFormatter, plainParser, type ScalarType } from '../plain-text.ts';
import type { ColumnType, Row, Value } from '../types.ts';
import { branchFor } from './avro/compatibility.ts';
import { origins } from './avro/origins.ts';
import type { NodeOf } from './avro/parse.ts';
import type { Field, RecordType } from './language.ts';
import { identifierOf } from './names.ts';
import { protobufEnums } from './protobuf/enums.ts';

export type Conversion = (value: Value) => Value;
type Known = Map<ColumnType, Map<ColumnType, Conversion>>;

const NUMBERS: readonly string[] = ['INTEGER', 'BIGINT', 'DOUBLE', 'DECIMAL'];
const TIMES: readonly string[] = ['DATE', 'TIME', 'TIMESTAMP'];
const same: Conversion = (value) => value;

/** Types that do not fit fail only when a value comes, since a column may be NULL throughout. */
export function conversion(from: ColumnType, to: ColumnType, known: Known = new Map()): Conversion {
  const wanted = origins.get(to)?.node;
  if (from !== to && wanted?.kind === 'enum' && origins.get(from)?.node.kind === 'enum') return toSymbol(wanted);
  const [written, read] = [protobufEnums.get(from), protobufEnums.get(to)];
  if (from !== to && read && (written || from.kind === 'INTEGER')) {
    return (value) => (value === null ? null : read.nameOf(written ? written.numberOf(value) : value));
  }
  if (from === to || (from.kind === to.kind && isScalar(to) && to.kind !== 'DECIMAL')) return same;
  const byTarget = known.get(from) ?? new Map<ColumnType, Conversion>();
  known.set(from, byTarget);
  // Made at the first value, which is what ends the descent into a type that contains itself.
  let made: Conversion | undefined;
  const convert: Conversion =
    byTarget.get(to) ??
    ((value) => {
      if (value === null) return null;
      made ??= choose(from, to, known);
      return made(value);
    });
  byTarget.set(to, convert);
  return convert;
}

function choose(from: ColumnType, to: ColumnType, known: Known): Conversion {
  if (isScalar(from) && isScalar(to)) return storedConversion(from, to, known) ?? scalarConversion(from, to);
  if (from.kind === 'STRUCT' && isChoice(from) && !holdsBranches(to, from)) return fromChoice(from, to, known);
  if (to.kind === 'STRUCT' && isChoice(to) && from.kind !== 'STRUCT') return toChoice(from, to, known);
  if (from.kind === 'STRUCT' && to.kind === 'STRUCT') {
    if (isChoice(to) && !isChoice(from) && !holdsBranches(from, to)) return toChoice(from, to, known);
    const convert = rowConversion(from.fields, to.fields, known);
    return (value) => convert(value as Row).map((field) => field ?? null);
  }
  if (from.kind === 'ARRAY' && to.kind === 'ARRAY') {
    const convert = conversion(from.element, to.element, known);
    return (value) => (value as Value[]).map((item) => convert(item));
  }
  if (from.kind === 'MAP' && to.kind === 'MAP') {
    const key = from.key.kind === 'BYTES' && to.key.kind === 'STRING' ? textKey : conversion(from.key, to.key, known);
    const item = conversion(from.value, to.value, known);
    const mapOf = distinctKeys(to.key);
    return (value) => mapOf(Array.from(value as Map<Value, Value>, (entry) => [key(entry[0]), item(entry[1])]));
  }
  if (from.kind === 'ARRAY' && to.kind === 'MAP') {
    // Kafka Connect writes a map as a list of entries when its keys are not strings.
    const fields = [
      { name: 'key', type: to.key },
      { name: 'value', type: to.value },
    ];
    const convert = conversion(from.element, { kind: 'STRUCT', fields }, known);
    const mapOf = distinctKeys(to.key);
    return (value) => mapOf((value as Value[]).map((entry) => (convert(entry) ?? [null, null]) as [Value, Value]));
  }
  // Protobuf needs a message around a key, and around a list that can be NULL.
  const [wrapped, wrapper] = [onlyField(from), onlyField(to)];
  if (wrapped) {
    const convert = conversion(wrapped.type, to, known);
    return (value) => convert((value as Value[])[0] ?? null);
  }
  if (wrapper) {
    const convert = conversion(from, wrapper.type, known);
    return (value) => [convert(value)];
  }
  if (to.kind !== 'STRING' || containsItself(from)) throw mismatch(from, to);
  const [encode, writer] = [jsonValueEncoder(from), new ByteWriter()];
  return (value) => {
    encode(value, writer.reset());
    return textOf(writer);
  };
}

function toSymbol({ name, indexes, attributes }: NodeOf<'enum'>): Conversion {
  return (value) => {
    if (value === null || indexes.has(value)) return value;
    if (typeof attributes.default === 'string') return attributes.default;
    throw badValue(String(value), `symbol of ${name}`, 'Add it to the enum, or give the enum a default.');
  };
}

/** Where only one of two Avro schemas has a logical type, the stored number is taken in that type's unit. */
function storedConversion(from: ColumnType, to: ColumnType, known: Known): Conversion | undefined {
  const [writer, reader] = [origins.get(from), origins.get(to)];
  if (!writer || !reader || !writer.logical === !reader.logical) return undefined;
  if (!branchFor([reader.node], writer.node)) return undefined;
  const convert = conversion(writer.stored, reader.stored, known);
  return (value) => {
    const stored = convert(writer.logical?.toStored(value) ?? value);
    return reader.logical?.fromStored(stored) ?? stored;
  };
}

function scalarConversion(from: ScalarType, to: ScalarType): Conversion {
  if (from.kind === 'DECIMAL' && to.kind === 'DECIMAL') return (value) => fitDecimalExactly(value as Decimal, to);
  if (from.kind === 'STRING' && to.kind === 'BYTES') return (value) => Buffer.from(wellFormed(value as string));
  if (from.kind === 'BYTES' && to.kind === 'STRING') return (value) => utf8Of(value as Buffer);
  const fits =
    from.kind === 'STRING' ||
    to.kind === 'STRING' ||
    (NUMBERS.includes(from.kind) && (NUMBERS.includes(to.kind) || TIMES.includes(to.kind))) ||
    (TIMES.includes(from.kind) && NUMBERS.includes(to.kind)) ||
    (from.kind === 'DATE' && to.kind === 'TIMESTAMP');
  if (!fits) throw mismatch(from, to);
  const [format, parse] = [plainFormatter(from, NUMBERS.includes(to.kind) ? 'numeric' : 'iso'), plainParser(to)];
  const countsMillis = (from.kind === 'TIME' || from.kind === 'TIMESTAMP') && NUMBERS.includes(to.kind);
  return (value) => parse(countsMillis ? exactMillis(BigInt(value as number | bigint)) : format(value));
}

function exactMillis(micros: bigint): string {
  return String(micros % 1000n === 0n ? micros / 1000n : new Decimal(micros, 3));
}

function textKey(key: Value): Value {
  if (!Buffer.isBuffer(key)) return key;
  if (isUtf8(key)) return key.toString();
  throw new BadRecordError('BAD_VALUE', {
    message: `The MAP key ${quoteValue(key.toString('hex'))} (in hex) is not UTF-8, and this format's keys are text.`,
    hint: 'Encode the keys as text, or use JSON, which writes them in base64.',
  });
}

function utf8Of(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  throw new BadRecordError('BAD_VALUE', { message: 'The bytes are not UTF-8 text.', hint: 'Declare BYTES.' });
}

/**
 * Fields match by name, then by alias, then in any case; those of two Protobuf messages by number. One that the source
 * lacks is its default, or absent.
 */
export function rowConversion(
  from: readonly Field[],
  to: readonly Field[],
  known: Known = new Map(),
): (row: Row) => Row {
  const exact = new Map(from.map(({ name }, index) => [name, index]));
  const claimed = new Set(to.map(({ name }) => name));
  const claimedAsSpelt = new Set(to.map(({ name }) => identifierOf(name)));
  // Only Avro's fields have aliases. Between two of its schemas, a name in another case is another field.
  const isAvro = [from, to].every((fields) => fields[0]?.aliases !== undefined);
  const looseName = (name: string): string => identifierOf(name).toLowerCase();
  const unclaimed = from.flatMap(({ name }, index) => (isAvro || claimed.has(name) ? [] : [{ name, index }]));
  const spelt = new Map(unclaimed.map(({ name, index }) => [identifierOf(name), index]));
  const remaining = unclaimed.filter(({ name }) => !claimedAsSpelt.has(identifierOf(name)));
  const loose = new Map(remaining.map(({ name, index }) => [looseName(name), index]));
  const numbered = new Map(from.flatMap(({ number }, index) => (number === undefined ? [] : [[number, index]])));
  const steps = to.map(({ name, type, number, aliases = [], fallback }): ((row: Row) => Value | undefined) => {
    const named = [name, ...aliases].map((each) => exact.get(each)).find((index) => index !== undefined);
    const byName = named ?? spelt.get(identifierOf(name)) ?? loose.get(looseName(name));
    const index = (number !== undefined && numbered.size > 0 ? numbered.get(number) : byName) ?? -1;
    const source = from[index];
    if (!source) return fallback ?? ((): undefined => undefined);
    const convert = conversion(source.type, type, known);
    return (row) => convert(row[index] ?? null);
  });
  return (row) => {
    const result: Row = [];
    try {
      for (const step of steps) result.push(step(row));
    } catch (error) {
      throw inColumn(error, to[result.length]?.name);
    }
    return result;
  };
}

export function isChoice(type: ColumnType): boolean {
  return type.kind === 'STRUCT' && (type as RecordType).choice === true;
}

/** A declared STRUCT with a field for each branch, as `columnsOfSchema` gives it. */
function holdsBranches(to: ColumnType, from: RecordType): boolean {
  if (to.kind !== 'STRUCT' || isChoice(to) || origins.has(to)) return false;
  const names = new Set(to.fields.map(({ name }) => name.toLowerCase()));
  return from.fields.every(({ name }) => names.has(name.toLowerCase()));
}

function fromChoice(from: RecordType, to: ColumnType, known: Known): Conversion {
  const branches = from.fields.map(({ name, type }): Conversion => {
    const namesake = to.kind === 'STRUCT' && isChoice(to) && to.fields.some((field) => field.name === name);
    return namesake ? toChoice(type, to, known, name) : conversion(type, to, known);
  });
  return (value) => {
    const index = (value as Value[]).findIndex((branch) => branch !== null);
    return branches[index]?.((value as Value[])[index] as Value) ?? null;
  };
}

function toChoice(from: ColumnType, to: RecordType, known: Known, name?: string): Conversion {
  const written = origins.get(from)?.node;
  const nodes = to.fields.flatMap(({ type }) => origins.get(type)?.node ?? []);
  const resolved = written && branchFor(nodes, written);
  const tests: ((field: Field) => boolean)[] = [
    (field) => field.name === name,
    ({ type }) => resolved !== undefined && origins.get(type)?.node === resolved,
    ({ type }) => type.kind === from.kind,
    ({ type }) => NUMBERS.includes(from.kind) && NUMBERS.indexOf(type.kind) > NUMBERS.indexOf(from.kind),
    ({ type }) => [type.kind, from.kind].every((kind) => kind === 'STRING' || kind === 'BYTES'),
  ];
  // Between two Avro schemas, a record must not pass for another record.
  const branch = (written ? tests.slice(0, 2) : tests).map((test) => to.fields.find(test)).find(Boolean);
  if (!branch) throw mismatch(from, to);
  const convert = conversion(from, branch.type, known);
  return (value) => to.fields.map((field) => (field === branch ? convert(value) : null));
}

function onlyField(type: ColumnType): Field | undefined {
  const field = type.kind === 'STRUCT' && type.fields.length === 1 ? type.fields[0] : undefined;
  return field && !containsItself(type) ? field : undefined;
}

export function containsItself(type: ColumnType, seen: Map<ColumnType, boolean> = new Map()): boolean {
  if (isScalar(type)) return false;
  const known = seen.get(type);
  if (known !== undefined) return known;
  seen.set(type, true);
  const parts =
    type.kind === 'STRUCT' ? type.fields.map((field) => field.type) : [type.kind === 'MAP' ? type.value : type.element];
  const found = parts.some((part) => containsItself(part, seen));
  seen.set(type, found);
  return found;
}

function mismatch(from: ColumnType, to: ColumnType): BadRecordError {
  return new BadRecordError('TYPE_MISMATCH', {
    message: `A ${from.kind} cannot be taken as a ${isChoice(to) ? 'union with no such branch' : to.kind}.`,
    hint: 'Declare the type that the schema has.',
  });
}
