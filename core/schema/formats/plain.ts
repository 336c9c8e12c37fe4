// Values as TypeScript code holds them: a record is an object, and a union of several types is `{ branch: value }`.
import { BadRecordError } from '../../common/errors.ts';
import { badValue, inColumn } from '../bad-value.ts';
import { Decimal } from '../decimal.ts';
import { distinctKeys } from '../distinct-keys.ts';
import { isScalar, plainFormatter, plainParser, type ScalarType } from '../plain-text.ts';
import type { ColumnType, Row, Value } from '../types.ts';
import { isChoice } from './convert.ts';
import { MAX_VALUE_DEPTH, type RecordType } from './language.ts';
import { exponentOf, isJsonObject } from './schema-json.ts';

/** How values of the types with no parts are spelt. */
export interface Spelling {
  write(value: Value, type: ScalarType): unknown;
  read(data: unknown, type: ScalarType): Value;
}

/** What these hold is not in their members, so they would pass for an empty object. */
function hasOtherContent(data: unknown): boolean {
  return isJsonObject(data) && (data instanceof Date || data instanceof Promise || Symbol.iterator in data);
}

function notA(kind: string, data: unknown): BadRecordError {
  const object = hasOtherContent(data) ? `a ${Object.prototype.toString.call(data).slice(8, -1)}` : 'an object';
  const found = Array.isArray(data) ? 'an array' : isJsonObject(data) ? object : `a ${typeof data}`;
  return new BadRecordError('TYPE_MISMATCH', { message: `The schema has ${kind} here, but the value is ${found}.` });
}

/** The values of docs/types.md. Text is taken for any type but BOOLEAN, and a Date for a TIMESTAMP or a DATE. */
export const NATIVE: Spelling = {
  write: (value) => value,
  read(data, type) {
    const { kind } = type;
    const isNumber = typeof data === 'number' || typeof data === 'bigint' || data instanceof Decimal;
    if (kind === 'BOOLEAN' ? typeof data === 'boolean' : kind === 'DOUBLE' && typeof data === 'number') {
      return data as Value;
    }
    if (typeof data === 'string' && kind !== 'BOOLEAN') return plainParser(type)(data);
    if (data instanceof Uint8Array && kind === 'BYTES') return Buffer.from(data.buffer, data.byteOffset, data.length);
    if (data instanceof Date && !Number.isNaN(data.getTime()) && (kind === 'TIMESTAMP' || kind === 'DATE')) {
      return plainParser(type)(kind === 'DATE' ? data.toISOString().replace('T00:00:00.000Z', '') : data.toISOString());
    }
    // A number could be milliseconds or microseconds, so only a bigint is a TIMESTAMP.
    if (kind === 'TIMESTAMP' && typeof data === 'bigint') return plainParser({ kind: 'BIGINT' })(String(data));
    if (kind === 'TIME' && isNumber) return plainParser(type)(`${data}e-3`);
    if (!isNumber || ['STRING', 'BYTES', 'BOOLEAN', 'TIMESTAMP'].includes(kind)) throw notA(kind, data);
    if (kind === 'BIGINT' && typeof data === 'number' && Math.abs(data) > Number.MAX_SAFE_INTEGER) {
      throw new BadRecordError('OUT_OF_RANGE', { message: `${data} may have lost digits.`, hint: 'Pass a bigint.' });
    }
    return plainParser(type)(String(data));
  },
};

/** As in a JSON topic: times in ISO 8601 or milliseconds, and bytes in base64. */
export const JSON_SPELLING: Spelling = {
  write: (value, type) => (['DATE', 'TIME', 'TIMESTAMP'].includes(type.kind) ? plainFormatter(type)(value) : value),
  read: (data, type) =>
    NATIVE.read(['TIME', 'TIMESTAMP'].includes(type.kind) && typeof data !== 'object' ? String(data) : data, type),
};

/** Avro's JSON encoding, for use with `rawCodec`: each character of a string of bytes is one byte. */
export const AVRO_JSON: Spelling = {
  write: (value) => (Buffer.isBuffer(value) ? value.toString('latin1') : value),
  read(data, type) {
    if (type.kind !== 'BYTES' || typeof data !== 'string') return NATIVE.read(data, type);
    const bytes = Buffer.from(data, 'latin1');
    if (bytes.toString('latin1') === data) return bytes;
    throw badValue(data, 'BYTES', 'Write each byte as a character from \\u0000 to \\u00ff.');
  },
};

export function toPlain(value: Value, type: ColumnType, spelling: Spelling = NATIVE): unknown {
  if (value === null) return null;
  if (isScalar(type)) return spelling.write(value, type);
  if (type.kind === 'ARRAY') return (value as Value[]).map((item) => toPlain(item, type.element, spelling));
  if (type.kind === 'MAP') {
    return new Map(Array.from(value as Map<Value, Value>, ([key, item]) => [key, toPlain(item, type.value, spelling)]));
  }
  const members = type.fields.map(({ name, type: fieldType }, index): [string, unknown] => [
    name,
    toPlain((value as Value[])[index] ?? null, fieldType, spelling),
  ]);
  return Object.fromEntries(isChoice(type) ? members.filter(([, member]) => member !== null) : members);
}

/** Bounds what data stands for without spelling it out: the fields that it omits, and the digits of its exponents. */
export class Allowance {
  #left: number = 20_000_000;

  spend(amount: number): void {
    this.#left -= amount;
    if (this.#left >= 0) return;
    throw new BadRecordError('BAD_VALUE', {
      message: 'With every field and digit written out, the data is too large.',
    });
  }
}

export function fromPlain(
  data: unknown,
  type: ColumnType,
  spelling: Spelling = NATIVE,
  allowance: Allowance = new Allowance(),
  depth: number = 0,
): Value {
  if (data === null || data === undefined) return null;
  if (depth > MAX_VALUE_DEPTH) {
    throw new BadRecordError('BAD_VALUE', { message: `The value nests deeper than ${MAX_VALUE_DEPTH} levels.` });
  }
  if (type.kind === 'DECIMAL' && typeof data === 'string') allowance.spend(4 * exponentOf(data));
  if (isScalar(type)) return spelling.read(data, type);
  if (type.kind === 'ARRAY') {
    if (!Array.isArray(data)) throw notA(type.kind, data);
    return Array.from(data, (item) => fromPlain(item, type.element, spelling, allowance, depth + 1));
  }
  if (!isJsonObject(data) || (hasOtherContent(data) && !(type.kind === 'MAP' && data instanceof Map))) {
    throw notA(isChoice(type) ? 'a union, written as {"TYPE": value},' : type.kind, data);
  }
  if (type.kind === 'STRUCT') return recordOf(data, type, spelling, allowance, depth + 1);
  const entries: [unknown, unknown][] = data instanceof Map ? [...data] : Object.entries(data);
  const keyOf = (key: unknown): Value =>
    typeof key === 'string' && isScalar(type.key)
      ? plainParser(type.key)(key)
      : fromPlain(key, type.key, spelling, allowance);
  return distinctKeys(type.key)(
    entries.map(([key, item]) => [keyOf(key), fromPlain(item, type.value, spelling, allowance, depth + 1)]),
  );
}

/** A member that is left out stays undefined, for which the codec writes the field's default. */
function recordOf(
  data: Readonly<Record<string, unknown>>,
  type: RecordType,
  spelling: Spelling,
  allowance: Allowance,
  depth: number,
): Value {
  const given = Object.keys(data).filter((name) => data[name] !== undefined);
  allowance.spend(Math.max(0, type.fields.length - given.length));
  const row: Row = type.fields.map(({ name, type: fieldType }) => {
    if (!Object.hasOwn(data, name) || data[name] === undefined) return type.choice ? null : undefined;
    try {
      return fromPlain(data[name], fieldType, spelling, allowance, depth);
    } catch (error) {
      throw inColumn(error, name, 'Field');
    }
  });
  const taken = row.filter((value) => value !== undefined && !(type.choice && value === null)).length;
  const unknown = taken < given.length && given.find((name) => !type.fields.some((field) => field.name === name));
  if (typeof unknown === 'string') {
    const message = `The schema has no ${type.choice ? 'branch' : 'field'} ${JSON.stringify(unknown)}.`;
    throw new BadRecordError('UNKNOWN_FIELD', { message, hint: 'Leave it out, or add it to the schema.' });
  }
  if (type.choice && taken > 1) throw new BadRecordError('BAD_VALUE', { message: 'A union holds one value.' });
  return row as Value[];
}
