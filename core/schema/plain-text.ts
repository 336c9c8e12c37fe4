// The one spelling of each value that programs write: in topics, in result files and in CAST.
import { badValue, outOfRange } from './bad-value.ts';
import { Decimal, fitDecimal, fitDecimalExactly } from './decimal.ts';
import {
  formatDate,
  formatTime,
  formatTimestamp,
  parseDate,
  parseTime,
  parseTimestamp,
  type TemporalKind,
  temporalFromNumber,
  temporalToNumber,
} from './temporal.ts';
import type { ColumnType, DecimalType, RowFormat, Value } from './types.ts';

export type ScalarType = Exclude<ColumnType, { readonly kind: 'ARRAY' | 'MAP' | 'STRUCT' }>;
/** Throws a BadRecordError that quotes the text. */
export type TextParser = (text: string) => Value;
/** Is not given NULL. */
export type TextFormatter = (value: Value) => string;

const SHORT_WHOLE_NUMBER = /^-?\d{1,18}$/;
const NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;
const NOT_FINITE = /^(?:nan|[+-]?inf(?:inity)?)$/i;
const BASE_64 = /^[A-Za-z0-9+/_-]*={0,2}$/;

export function isNumeric(type: ColumnType | undefined): boolean {
  return ['INTEGER', 'BIGINT', 'DOUBLE', 'DECIMAL'].includes(type?.kind ?? '');
}

export function isScalar(type: ColumnType): type is ScalarType {
  return type.kind !== 'ARRAY' && type.kind !== 'MAP' && type.kind !== 'STRUCT';
}

export function isPlainNumber(text: string): boolean {
  return NUMBER.test(text);
}

/** Never rounds, except to the nearest DOUBLE and to the microsecond. */
export function plainParser(type: ScalarType): TextParser {
  switch (type.kind) {
    case 'STRING':
      return (text) => text;
    case 'BOOLEAN':
      return parseBoolean;
    case 'INTEGER':
      return parseInteger;
    case 'BIGINT':
      return parseBigint;
    case 'DOUBLE':
      return parseDouble;
    case 'DECIMAL':
      return (text) => fitDecimalExactly(Decimal.parse(text), type);
    case 'BYTES':
      return parseBase64;
    case 'DATE':
      return temporalParser('DATE', parseDate);
    case 'TIME':
      return temporalParser('TIME', parseTime);
    case 'TIMESTAMP':
      return temporalParser('TIMESTAMP', parseTimestamp);
  }
}

export function plainFormatter(type: ScalarType, times: RowFormat['times'] = 'iso'): TextFormatter {
  const { kind } = type;
  if (times === 'numeric' && (kind === 'DATE' || kind === 'TIME' || kind === 'TIMESTAMP')) {
    return (value) => String(temporalToNumber(kind, value as number | bigint));
  }
  switch (type.kind) {
    case 'DECIMAL':
      return (value) => atDeclaredScale(value as Decimal, type).toString();
    case 'BYTES':
      return (value) => (value as Buffer).toString('base64');
    case 'DATE':
      return (value) => formatDate(value as number);
    case 'TIME':
      return (value) => formatTime(value as number);
    case 'TIMESTAMP':
      return (value) => formatTimestamp(value as bigint);
    default:
      return String;
  }
}

function atDeclaredScale(value: Decimal, type: DecimalType): Decimal {
  return value.scale === type.scale ? value : fitDecimal(value, type);
}

function temporalParser(kind: TemporalKind, parseIso: TextParser): TextParser {
  return (text) => (NUMBER.test(text) ? temporalFromNumber(kind, text) : parseIso(text));
}

function parseBoolean(text: string): boolean {
  const word = text.toLowerCase();
  if (word !== 'true' && word !== 'false') throw badValue(text, 'BOOLEAN', 'Write true or false.');
  return word === 'true';
}

function parseInteger(text: string): number {
  const value = Number(SHORT_WHOLE_NUMBER.test(text) ? text : parseWhole(text, 'INTEGER'));
  if ((value | 0) !== value) throw outOfRange(text, 'INTEGER', 'It holds 32 bits: declare BIGINT.');
  return value | 0;
}

function parseBigint(text: string): bigint {
  if (SHORT_WHOLE_NUMBER.test(text)) return BigInt(text);
  const value = parseWhole(text, 'BIGINT');
  if (BigInt.asIntN(64, value) !== value) throw outOfRange(text, 'BIGINT', 'It holds 64 bits: declare DECIMAL.');
  return value;
}

/** 5.0 and 1e3 are whole numbers too. */
function parseWhole(text: string, typeName: string): bigint {
  if (!NUMBER.test(text)) throw badValue(text, typeName);
  const exact = Decimal.parse(text);
  const whole = exact.rescale(0);
  if (whole.compare(exact) !== 0) throw badValue(text, typeName, 'It has a fraction: declare DECIMAL or DOUBLE.');
  return whole.unscaled;
}

function parseDouble(text: string): number {
  if (NUMBER.test(text)) {
    const value = Number(text);
    if (!Number.isFinite(value)) throw outOfRange(text, 'DOUBLE', 'Declare DECIMAL.');
    return value;
  }
  if (!NOT_FINITE.test(text)) throw badValue(text, 'DOUBLE');
  if (text.toLowerCase() === 'nan') return Number.NaN;
  return text.startsWith('-') ? Number.NEGATIVE_INFINITY : Number.POSITIVE_INFINITY;
}

function parseBase64(text: string): Buffer {
  // Buffer.from passes over what it cannot read.
  const isComplete = text.endsWith('=') ? text.length % 4 === 0 : text.length % 4 !== 1;
  if (!isComplete || !BASE_64.test(text)) throw badValue(text, 'BYTES', 'Write it in base64.');
  return Buffer.from(text, 'base64');
}
