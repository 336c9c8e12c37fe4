// Writes one scalar value that is not null as JSON.
import type { ByteWriter } from '../common/bytes.ts';
import { numberOf } from './int64.ts';
import { MAX_ISO_BYTES, putDate, putTime, putTimestamp } from './iso-writer.ts';
import { BACKSLASH, MINUS, POINT, QUOTE, SPACE, ZERO } from './json-scanner.ts';
import { plainFormatter, type ScalarType } from './plain-text.ts';
import type { RowFormat, Value } from './types.ts';

export type JsonWriter = (value: Value, writer: ByteWriter) => void;

/** Above this length, native code is quicker. */
const SHORT_STRING = 96;
const BILLION = 1_000_000_000;
const MAX_NUMBER_BYTES = 24;

export function scalarWriter(type: ScalarType, times: RowFormat['times']): JsonWriter {
  const format = plainFormatter(type, times);
  const writeBare: JsonWriter = (value, writer) => writer.writeText(format(value));
  switch (type.kind) {
    case 'STRING':
      return writeString as JsonWriter;
    case 'BYTES':
      return (value, writer) => writeString(format(value), writer);
    case 'INTEGER':
      return writeWhole as JsonWriter;
    case 'BIGINT':
      return writeBigint as JsonWriter;
    case 'DOUBLE':
      return writeDouble as JsonWriter;
    case 'DATE':
      return times === 'numeric' ? writeBare : isoWriter(putDate);
    case 'TIME':
      return times === 'numeric' ? writeBare : isoWriter(putTime);
    case 'TIMESTAMP':
      return times === 'numeric' ? writeBare : isoWriter(putTimestamp);
    default:
      return writeBare;
  }
}

export function writeString(text: string, writer: ByteWriter): void {
  if (text.length <= SHORT_STRING) {
    const bytes = writer.reserve(text.length + 2);
    const start = writer.end + 1;
    let index = 0;
    for (; index < text.length; index++) {
      const unit = text.charCodeAt(index);
      if (unit < SPACE || unit >= 0x80 || unit === QUOTE || unit === BACKSLASH) break;
      bytes[start + index] = unit;
    }
    if (index === text.length) {
      bytes[start - 1] = QUOTE;
      bytes[start + index] = QUOTE;
      writer.end = start + index + 1;
      return;
    }
  }
  writer.writeText(JSON.stringify(text));
}

function isoWriter<Time extends Value>(put: (time: Time, bytes: Uint8Array, position: number) => number): JsonWriter {
  return (value, writer) => {
    const bytes = writer.reserve(MAX_ISO_BYTES + 2);
    bytes[writer.end] = QUOTE;
    const end = put(value as Time, bytes, writer.end + 1);
    bytes[end] = QUOTE;
    writer.end = end + 1;
  };
}

function writeBigint(value: bigint, writer: ByteWriter): void {
  const approximate = BigInt.asIntN(64, value) === value ? numberOf(value) : Number.NaN;
  if (Math.abs(approximate) < 1e15) writeWhole(approximate, writer);
  else writer.writeText(value.toString());
}

/** The same digits as JSON.stringify. JSON has no number for NaN and the infinities, so they are strings. */
function writeDouble(value: number, writer: ByteWriter): void {
  const thousandths = Math.round(Math.abs(value) * 1000);
  if (!(thousandths < 2 ** 31) || thousandths / 1000 !== Math.abs(value)) {
    writer.writeText(Number.isFinite(value) ? String(value) : `"${value}"`);
    return;
  }
  const bytes = writer.reserve(MAX_NUMBER_BYTES);
  let position = writer.end;
  if (value < 0) bytes[position++] = MINUS;
  position = putDigits((thousandths / 1000) | 0, 1, bytes, position);
  const fraction = (thousandths | 0) % 1000;
  if (fraction !== 0) {
    bytes[position] = POINT;
    position = putDigits(fraction, 3, bytes, position + 1);
    while (bytes[position - 1] === ZERO) position--;
  }
  writer.end = position;
}

function writeWhole(value: number, writer: ByteWriter): void {
  const bytes = writer.reserve(MAX_NUMBER_BYTES);
  let position = writer.end;
  if (value < 0) bytes[position++] = MINUS;
  const magnitude = Math.abs(value);
  if (magnitude < BILLION) {
    writer.end = putDigits(magnitude | 0, 1, bytes, position);
  } else {
    const billions = Math.floor(magnitude / BILLION);
    position = putDigits(billions | 0, 1, bytes, position);
    writer.end = putDigits((magnitude - billions * BILLION) | 0, 9, bytes, position);
  }
}

/** For numbers below a billion, which keeps the arithmetic in 32 bits. */
function putDigits(value: number, leastDigits: number, bytes: Buffer, position: number): number {
  let count = 1;
  for (let limit = 10; limit <= value; limit *= 10) count++;
  const end = position + Math.max(count, leastDigits);
  let rest = value;
  for (let index = end - 1; index >= position; index--) {
    const tens = (rest / 10) | 0;
    bytes[index] = ZERO + rest - tens * 10;
    rest = tens;
  }
  return end;
}
