// What Kafka's own deserializers print.
import type { ByteSpan } from '../core/common/bytes.ts';
import { BadRecordError } from '../core/common/errors.ts';
import { javaDouble } from '../core/schema/java-double.ts';

export type Deserializer = (span: ByteSpan) => ByteSpan | string;

function fixed(sizeBytes: number, read: (bytes: Buffer, start: number) => number | bigint | string): Deserializer {
  return ({ bytes, start, end }: ByteSpan): string => {
    if (end - start === sizeBytes) return String(read(bytes, start));
    throw new BadRecordError('DESERIALIZATION_FAILED', {
      message: `Its deserializer takes ${sizeBytes} bytes, and was given ${end - start}.`,
    });
  };
}

/** The number with the fewest digits that is still the same 32-bit float. */
function shortestFloat(value: number): number {
  for (let digits = 1; digits <= 9 && value !== 0; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return rounded;
  }
  return value;
}

export const unchanged: Deserializer = (span: ByteSpan): ByteSpan => span;

export const DESERIALIZERS: Readonly<Record<string, Deserializer>> = {
  StringDeserializer: unchanged,
  ByteArrayDeserializer: unchanged,
  UUIDDeserializer: unchanged,
  BooleanDeserializer: fixed(1, (bytes, start) => String(bytes[start] !== 0)),
  ShortDeserializer: fixed(2, (bytes, start) => bytes.readInt16BE(start)),
  IntegerDeserializer: fixed(4, (bytes, start) => bytes.readInt32BE(start)),
  LongDeserializer: fixed(8, (bytes, start) => bytes.readBigInt64BE(start)),
  FloatDeserializer: fixed(4, (bytes, start) => javaDouble(shortestFloat(bytes.readFloatBE(start)))),
  DoubleDeserializer: fixed(8, (bytes, start) => javaDouble(bytes.readDoubleBE(start))),
};
