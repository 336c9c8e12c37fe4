// Avro's logical types, and those that Kafka Connect and Debezium mark with `connect.name`.
import { outOfRange } from '../../bad-value.ts';
import { Decimal, fitDecimalExactly } from '../../decimal.ts';
import { MICROS_PER_DAY } from '../../iso-scanner.ts';
import { formatTime, formatTimestamp, isTimestampInRange, temporalFromNumber } from '../../temporal.ts';
import type { ColumnType, Value } from '../../types.ts';
import { type ByteReader, bytesOfInteger, integerOfBytes, malformed } from '../binary.ts';
import type { AvroNode } from './parse.ts';

/** A type that is stored as another. */
export interface Logical {
  readonly type: ColumnType;
  /** What the stored number counts, where the value itself does not say. */
  readonly meaning?: string;
  /** A decimal's scale, which stands for that many digits. */
  scaleOf?(stored: Value): number;
  fromStored(stored: Value): Value;
  toStored(value: Value): Value;
}

export const VARIABLE_DECIMAL = 'io.debezium.data.VariableScaleDecimal';
const MAX_SCALE = 16_383;

const CONNECT_NAMES: ReadonlyMap<unknown, string> = new Map([
  ['io.debezium.time.Date', 'date'],
  ['io.debezium.time.Time', 'time-millis'],
  ['io.debezium.time.MicroTime', 'time-micros'],
  ['io.debezium.time.NanoTime', 'time-nanos'],
  ['io.debezium.time.Timestamp', 'timestamp-millis'],
  ['io.debezium.time.MicroTimestamp', 'timestamp-micros'],
  ['io.debezium.time.NanoTimestamp', 'timestamp-nanos'],
]);

export function readLogical(logical: Logical, stored: Value, reader: ByteReader): Value {
  if (logical.scaleOf) reader.spend(Math.min(Math.abs(logical.scaleOf(stored)), MAX_SCALE) / 4);
  return logical.fromStored(stored);
}

/** Java's decimals may have a negative scale. */
export function decimalOf(unscaled: Buffer, scale: number): Decimal {
  if (Math.abs(scale) > MAX_SCALE) throw malformed(`a decimal has the scale ${scale}`);
  return new Decimal(integerOfBytes(unscaled) * 10n ** BigInt(Math.max(0, -scale)), Math.max(0, scale));
}

function decimal(node: AvroNode): Logical | undefined {
  const { precision, scale = 0 } = node.attributes;
  if (!Number.isInteger(precision) || !Number.isInteger(scale)) return undefined;
  const type = { kind: 'DECIMAL', precision: Number(precision), scale: Number(scale) } as const;
  if (type.precision < 1 || type.precision > MAX_SCALE || type.scale < 0 || type.scale > type.precision) {
    return undefined;
  }
  return {
    type,
    meaning: `a decimal of scale ${type.scale}`,
    scaleOf: () => type.scale,
    fromStored: (stored) => decimalOf(stored as Buffer, type.scale),
    toStored: (value) =>
      bytesOfInteger(fitDecimalExactly(value as Decimal, type).unscaled, node.kind === 'fixed' ? node.size : 1),
  };
}

const variableDecimal: Logical = {
  type: { kind: 'DECIMAL' },
  scaleOf: (stored) => (stored as Value[])[0] as number,
  fromStored: (stored) => decimalOf((stored as Value[])[1] as Buffer, (stored as Value[])[0] as number),
  toStored: (value) => [(value as Decimal).scale, bytesOfInteger((value as Decimal).unscaled)],
};

const date: Logical = {
  type: { kind: 'DATE' },
  meaning: 'date',
  fromStored: (days) => (Math.abs(days as number) < 3e8 ? days : temporalFromNumber('DATE', String(days))),
  toStored: (days) => days,
};

function time(unitMicros: 1 | 1000): Logical {
  return {
    type: { kind: 'TIME' },
    meaning: unitMicros === 1 ? 'time-micros' : 'time-millis',
    fromStored(stored) {
      const micros = Number(stored) * unitMicros;
      if (micros < 0 || micros >= MICROS_PER_DAY) throw outOfRange(String(stored), 'TIME');
      return micros;
    },
    toStored(value) {
      const micros = value as number;
      if (micros % unitMicros !== 0) throw outOfRange(formatTime(micros), 'time-millis', 'Use time-micros.');
      return unitMicros === 1 ? BigInt(micros) : micros / unitMicros;
    },
  };
}

const nanoTime: Logical = {
  type: { kind: 'TIME' },
  meaning: 'time-nanos',
  fromStored(stored) {
    const micros = Math.floor(Number(stored) / 1000);
    if (micros < 0 || micros >= MICROS_PER_DAY) throw outOfRange(String(stored), 'TIME');
    return micros;
  },
  toStored: (value) => BigInt(value as number) * 1000n,
};

function timestamp(name: string): Logical {
  const unitNanos = name.endsWith('millis') ? 1_000_000n : name.endsWith('micros') ? 1000n : 1n;
  return {
    type: { kind: 'TIMESTAMP' },
    meaning: name.replace('local-', ''),
    fromStored(stored) {
      if (unitNanos === 1000n) return stored;
      const nanos = (stored as bigint) * unitNanos;
      const micros = (nanos < 0n ? nanos - 999n : nanos) / 1000n;
      if (!isTimestampInRange(micros)) throw outOfRange(String(stored), 'TIMESTAMP');
      return micros;
    },
    toStored(value) {
      if (unitNanos === 1000n) return value;
      const nanos = (value as bigint) * 1000n;
      if (nanos % unitNanos === 0n && isTimestampInRange(nanos / unitNanos)) return nanos / unitNanos;
      throw outOfRange(formatTimestamp(value as bigint), name, 'Use timestamp-micros.');
    },
  };
}

/** A logical type that is unknown or does not fit its type is ignored, as Avro prescribes. */
export function logicalOf(node: AvroNode): Logical | undefined {
  const { kind, attributes } = node;
  if (node.kind === 'record' && node.name === VARIABLE_DECIMAL) {
    return node.fields.map((field) => field.node.kind).join() === 'int,bytes' ? variableDecimal : undefined;
  }
  const name = attributes.logicalType ?? CONNECT_NAMES.get(attributes['connect.name']);
  if (name === 'decimal' && (kind === 'bytes' || kind === 'fixed')) return decimal(node);
  if (kind === 'int') return name === 'date' ? date : name === 'time-millis' ? time(1000) : undefined;
  if (kind !== 'long' || typeof name !== 'string') return undefined;
  if (name === 'time-micros') return time(1);
  if (name === 'time-nanos') return nanoTime;
  return /^(local-)?timestamp-(millis|micros|nanos)$/.test(name) ? timestamp(name) : undefined;
}
