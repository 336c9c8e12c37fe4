import type { ByteWriter } from '../../../common/bytes.ts';
import { outOfRange, wellFormed } from '../../bad-value.ts';
import { Decimal } from '../../decimal.ts';
import type { ColumnType, Value } from '../../types.ts';
import {
  type ByteReader,
  writeBytes,
  writeFloat,
  writeVarint,
  writeVarint64,
  writeZigzag,
  writeZigzag64,
} from '../binary.ts';

export const WireType = { Varint: 0, Fixed64: 1, Delimited: 2, Fixed32: 5 } as const;

/** One value of a field, without its tag. */
export interface Element {
  readonly type: ColumnType;
  readonly wireType: number;
  /** What proto3 leaves out. */
  readonly zero: Value;
  read(reader: ByteReader): Value;
  write(value: Value, writer: ByteWriter): void;
}

function element<T extends Value>(
  kind: ColumnType,
  wireType: number,
  zero: T,
  read: (reader: ByteReader) => T,
  write: (value: T, writer: ByteWriter) => void,
): Element {
  return { type: kind, wireType, zero, read, write: write as Element['write'] };
}

function unsigned(value: bigint, bits: number): bigint {
  if (BigInt.asUintN(bits, value) !== value) throw outOfRange(String(value), `an unsigned number of ${bits} bits`);
  return value;
}

function writeFixed(value: bigint, sizeBytes: number, writer: ByteWriter): void {
  writer.reserve(8).writeBigUInt64LE(BigInt.asUintN(64, value), writer.end);
  writer.end += sizeBytes;
}

const INTEGER: ColumnType = { kind: 'INTEGER' };
const BIGINT: ColumnType = { kind: 'BIGINT' };
const DOUBLE: ColumnType = { kind: 'DOUBLE' };
/** BIGINT has a sign, so it holds only half of these. */
const UNSIGNED: ColumnType = { kind: 'DECIMAL', precision: 20, scale: 0 };
const ZERO: Decimal = new Decimal(0n);
const { Varint, Fixed32, Fixed64, Delimited } = WireType;

export const SCALARS: Readonly<Record<string, Element>> = {
  bool: element<boolean>(
    { kind: 'BOOLEAN' },
    Varint,
    false,
    (reader) => reader.varint() !== 0,
    (value, writer) => writer.writeByte(value ? 1 : 0),
  ),
  int32: element<number>(
    INTEGER,
    Varint,
    0,
    (reader) => Number(BigInt.asIntN(32, reader.varint64())),
    (value, writer) => (value < 0 ? writeVarint64(BigInt(value), writer) : writeVarint(value, writer)),
  ),
  int64: element<bigint>(BIGINT, Varint, 0n, (reader) => BigInt.asIntN(64, reader.varint64()), writeVarint64),
  uint32: element<bigint>(
    BIGINT,
    Varint,
    0n,
    (reader) => BigInt.asUintN(32, reader.varint64()),
    (value, writer) => writeVarint64(unsigned(value, 32), writer),
  ),
  uint64: element(
    UNSIGNED,
    Varint,
    ZERO,
    (reader) => new Decimal(reader.varint64()),
    (value, writer) => writeVarint64(unsigned(value.unscaled, 64), writer),
  ),
  sint32: element<number>(INTEGER, Varint, 0, (reader) => reader.zigzag() | 0, writeZigzag),
  sint64: element<bigint>(BIGINT, Varint, 0n, (reader) => reader.zigzag64(), writeZigzag64),
  fixed32: element<bigint>(
    BIGINT,
    Fixed32,
    0n,
    (reader) => BigInt(reader.bytes.readUInt32LE(reader.take(4))),
    (value, writer) => writeFixed(unsigned(value, 32), 4, writer),
  ),
  sfixed32: element<number>(
    INTEGER,
    Fixed32,
    0,
    (reader) => reader.bytes.readInt32LE(reader.take(4)),
    (value, writer) => writeFixed(BigInt(value), 4, writer),
  ),
  fixed64: element(
    UNSIGNED,
    Fixed64,
    ZERO,
    (reader) => new Decimal(reader.bytes.readBigUInt64LE(reader.take(8))),
    (value, writer) => writeFixed(unsigned(value.unscaled, 64), 8, writer),
  ),
  sfixed64: element<bigint>(
    BIGINT,
    Fixed64,
    0n,
    (reader) => reader.bytes.readBigInt64LE(reader.take(8)),
    (value, writer) => writeFixed(value, 8, writer),
  ),
  float: element<number>(
    DOUBLE,
    Fixed32,
    0,
    (reader) => reader.bytes.readFloatLE(reader.take(4)),
    (value, writer) => writeFloat(value, 4, writer),
  ),
  double: element<number>(
    DOUBLE,
    Fixed64,
    0,
    (reader) => reader.bytes.readDoubleLE(reader.take(8)),
    (value, writer) => writeFloat(value, 8, writer),
  ),
  string: element<string>(
    { kind: 'STRING' },
    Delimited,
    '',
    (reader) => reader.text(reader.varint()),
    (value, writer) => {
      writeVarint(Buffer.byteLength(value), writer);
      writer.writeText(wellFormed(value));
    },
  ),
  bytes: element<Buffer>(
    { kind: 'BYTES' },
    Delimited,
    Buffer.alloc(0),
    (reader) => reader.copy(reader.varint()),
    (value, writer) => {
      writeVarint(value.length, writer);
      writeBytes(value, writer);
    },
  ),
};
