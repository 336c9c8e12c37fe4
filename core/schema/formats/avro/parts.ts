// The binary encoding of each Avro type that needs no knowledge of the rest of its schema.
import type { ByteWriter } from '../../../common/bytes.ts';
import { BadRecordError } from '../../../common/errors.ts';
import { badValue, wellFormed } from '../../bad-value.ts';
import type { ColumnType, PrimitiveKind, Value } from '../../types.ts';
import { type ByteReader, malformed, writeBytes, writeFloat, writeZigzag, writeZigzag64 } from '../binary.ts';
import type { NodeOf } from './parse.ts';

export interface Part {
  readonly type: ColumnType;
  readonly takesNull?: boolean;
  read(reader: ByteReader): Value;
  write(value: Value, writer: ByteWriter): void;
}

function scalar<T extends Value>(
  kind: PrimitiveKind,
  read: (reader: ByteReader) => T,
  write: (value: T, writer: ByteWriter) => void,
): Part {
  return { type: { kind }, read, write: write as Part['write'] };
}

function readInt(reader: ByteReader): number {
  const value = reader.zigzag();
  if ((value | 0) !== value) throw malformed('an int has more than 32 bits');
  return value;
}

function readBoolean(reader: ByteReader): boolean {
  const byte = reader.byte();
  if (byte > 1) throw malformed(`a boolean is ${byte}`);
  return byte === 1;
}

function writeString(value: string, writer: ByteWriter): void {
  writeZigzag(Buffer.byteLength(value), writer);
  writer.writeText(wellFormed(value));
}

export const PRIMITIVES = {
  null: {
    type: { kind: 'STRING' },
    takesNull: true,
    read: (): null => null,
    write(value: Value): void {
      if (value !== null) throw badValue(String(value), 'null');
    },
  } satisfies Part,
  boolean: scalar('BOOLEAN', readBoolean, (value, writer) => writer.writeByte(value ? 1 : 0)),
  int: scalar('INTEGER', readInt, writeZigzag),
  long: scalar('BIGINT', (reader) => reader.zigzag64(), writeZigzag64),
  float: scalar(
    'DOUBLE',
    (reader) => reader.bytes.readFloatLE(reader.take(4)),
    (value, writer) => writeFloat(value, 4, writer),
  ),
  double: scalar(
    'DOUBLE',
    (reader) => reader.bytes.readDoubleLE(reader.take(8)),
    (value, writer) => writeFloat(value, 8, writer),
  ),
  string: scalar('STRING', (reader) => reader.text(reader.zigzag()), writeString),
  bytes: scalar(
    'BYTES',
    (reader) => reader.copy(reader.zigzag()),
    (value, writer) => {
      writeZigzag(value.length, writer);
      writeBytes(value, writer);
    },
  ),
};

export function put(part: Part, value: Value, writer: ByteWriter): void {
  if (value === null && !part.takesNull) {
    throw new BadRecordError('NULL_NOT_ALLOWED', { message: 'The schema needs a value here, and there is none.' });
  }
  part.write(value, writer);
}

function readBlocks(reader: ByteReader, readItem: () => unknown): void {
  for (let count = reader.zigzag(); count !== 0; count = reader.zigzag()) {
    // A negative count is followed by the block's size.
    if (count < 0) reader.varint();
    for (let left = Math.abs(count); left > 0; left--) {
      reader.enter();
      readItem();
      reader.leave();
    }
  }
}

export function arrayPart(item: Part): Part {
  return {
    type: { kind: 'ARRAY', element: item.type },
    read(reader) {
      const items: Value[] = [];
      readBlocks(reader, () => items.push(item.read(reader)));
      return items;
    },
    write(value, writer) {
      const items = value as Value[];
      if (items.length > 0) writeZigzag(items.length, writer);
      for (const each of items) put(item, each, writer);
      writer.writeByte(0);
    },
  };
}

export function mapPart(item: Part): Part {
  return {
    type: { kind: 'MAP', key: { kind: 'STRING' }, value: item.type },
    read(reader) {
      const entries = new Map<Value, Value>();
      readBlocks(reader, () => entries.set(reader.text(reader.zigzag()), item.read(reader)));
      return entries;
    },
    write(value, writer) {
      const entries = value as Map<Value, Value>;
      if (entries.size > 0) writeZigzag(entries.size, writer);
      for (const [key, each] of entries) {
        put(PRIMITIVES.string, key, writer);
        put(item, each, writer);
      }
      writer.writeByte(0);
    },
  };
}

export function enumPart({ name, symbols, indexes }: NodeOf<'enum'>): Part {
  const read = (reader: ByteReader): string => {
    const symbol = symbols[reader.zigzag()];
    if (symbol === undefined) throw malformed(`the enum ${name} has no such symbol`);
    return symbol;
  };
  return scalar('STRING', read, (symbol, writer) => {
    const index = indexes.get(symbol);
    if (index === undefined) throw badValue(symbol, `symbol of ${name}`);
    writeZigzag(index, writer);
  });
}

export function fixedPart({ name, size }: NodeOf<'fixed'>): Part {
  return scalar(
    'BYTES',
    (reader) => reader.copy(size),
    (value, writer) => {
      if (value.length !== size) throw badValue(value.toString('hex'), name, `It takes ${size} bytes.`);
      writeBytes(value, writer);
    },
  );
}
