// The bytes of Kafka's own serializers: big-endian numbers, UTF-8 text and raw bytes, with one column to a record.
import { isUtf8 } from 'node:buffer';
import { type ByteSpan, type ByteWriter, copyOf, spanOf, textOf } from '../common/bytes.ts';
import { BadRecordError, UsageError } from '../common/errors.ts';
import { inColumn, quoteValue, wellFormed } from './bad-value.ts';
import { formatType } from './type-names.ts';
import type { Column, ColumnType, Row, Serde, Value } from './types.ts';

interface Codec {
  readonly sizeBytes?: number;
  write(value: Value, writer: ByteWriter): void;
  read(span: ByteSpan): Value;
}

const CODECS: Partial<Record<ColumnType['kind'], Codec>> = {
  INTEGER: {
    sizeBytes: 4,
    write(value, writer) {
      writer.end = writer.reserve(4).writeInt32BE(value as number, writer.end);
    },
    read: ({ bytes, start }) => bytes.readInt32BE(start),
  },
  BIGINT: {
    sizeBytes: 8,
    write(value, writer) {
      writer.end = writer.reserve(8).writeBigInt64BE(value as bigint, writer.end);
    },
    read: ({ bytes, start }) => bytes.readBigInt64BE(start),
  },
  DOUBLE: {
    sizeBytes: 8,
    write(value, writer) {
      writer.end = writer.reserve(8).writeDoubleBE(value as number, writer.end);
    },
    read: ({ bytes, start }) => bytes.readDoubleBE(start),
  },
  STRING: { write: (value, writer) => writer.writeText(wellFormed(value as string)), read: strictText },
  BYTES: { write: (value, writer) => writer.writeSpan(spanOf(value as Buffer)), read: copyOf },
};

export function strictText(span: ByteSpan): string {
  const text = textOf(span);
  if (!text.includes('\ufffd') || isUtf8(span.bytes.subarray(span.start, span.end))) return text;
  throw new BadRecordError('BAD_ENCODING', { message: `${quoteValue(text)} is not valid UTF-8.` });
}

/** This format has no bytes for NULL: write no key or no value instead. */
export function kafkaSerde(columns: readonly Column[]): Serde<Row> {
  const [column] = columns;
  const codec = column && columns.length === 1 ? CODECS[column.type.kind] : undefined;
  if (!column || !codec) {
    throw new UsageError('FORMAT_CANNOT_HOLD', {
      message: `The KAFKA format cannot hold ${columns.map(({ name, type }) => `${name} ${formatType(type)}`).join(', ')}.`,
      hint: 'It holds one column of type INT, BIGINT, DOUBLE, STRING or BYTES. Use JSON for others.',
    });
  }
  const badRecord = (code: string, message: string): unknown =>
    inColumn(new BadRecordError(code, { message }), column.name);
  return {
    encode([value]: Row, writer: ByteWriter): void {
      if (value === null || value === undefined) throw badRecord('BAD_VALUE', 'The KAFKA format cannot hold NULL.');
      try {
        codec.write(value, writer);
      } catch (error) {
        throw inColumn(error, column.name);
      }
    },
    decode(span: ByteSpan): Row {
      const sizeBytes = span.end - span.start;
      if (codec.sizeBytes !== undefined && sizeBytes !== codec.sizeBytes) {
        const message = `${column.type.kind} takes ${codec.sizeBytes} bytes in the KAFKA format, not ${sizeBytes}.`;
        throw badRecord('BAD_VALUE', message);
      }
      return [codec.read(span)];
    },
  };
}
