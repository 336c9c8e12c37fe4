// Messages that stand for one value.
import { outOfRange } from '../../bad-value.ts';
import { type Decimal, fitDecimalExactly } from '../../decimal.ts';
import { formatDate, isTimestampInRange, parseDate } from '../../temporal.ts';
import type { ColumnType, DecimalType, Value } from '../../types.ts';
import { decimalOf, type Logical } from '../avro/logical.ts';
import { bytesOfInteger, malformed } from '../binary.ts';
import { WRAPPERS } from './known-files.ts';
import type { ProtoField, ProtoMessage } from './model.ts';
import { SCALARS } from './scalars.ts';

const timestamp: Logical = {
  type: { kind: 'TIMESTAMP' },
  fromStored(stored) {
    const [seconds, nanos] = stored as [bigint, number];
    const micros = seconds * 1_000_000n + BigInt(Math.floor(nanos / 1000));
    if (!isTimestampInRange(micros)) throw outOfRange(`${seconds} seconds`, 'TIMESTAMP');
    return micros;
  },
  toStored(value) {
    const fraction = (((value as bigint) % 1_000_000n) + 1_000_000n) % 1_000_000n;
    return [((value as bigint) - fraction) / 1_000_000n, Number(fraction) * 1000];
  },
};

const date: Logical = {
  type: { kind: 'DATE' },
  fromStored(stored) {
    const parts = stored as number[];
    if (parts[0] === 0) throw malformed('a date has no year');
    return parseDate(parts.map((part, index) => String(part).padStart(index ? 2 : 4, '0')).join('-'));
  },
  toStored(value) {
    const text = formatDate(value as number);
    if (!/^(?!0000)\d{4}-/.test(text)) throw outOfRange(text, 'google.type.Date', 'It holds the years 1 to 9999.');
    return text.split('-').map(Number);
  },
};

const time: Logical = {
  type: { kind: 'TIME' },
  fromStored(stored) {
    const [hours, minutes, seconds, nanos] = stored as [number, number, number, number];
    const micros = ((hours * 60 + minutes) * 60 + seconds) * 1e6 + Math.floor(nanos / 1000);
    if (micros < 0 || micros >= 86_400e6) throw malformed('a time of day lies outside the day');
    return micros;
  },
  toStored(value) {
    const seconds = Math.floor((value as number) / 1e6);
    return [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60, ((value as number) % 1e6) * 1000];
  },
};

function decimal({ parameters = [] }: ProtoField): Logical {
  const [precision = Number.NaN, scale = Number.NaN] = ['precision', 'scale'].map((name) =>
    Number(/^\d{1,4}$/.exec(parameters.find(({ key }) => key === name)?.value ?? '')?.[0]),
  );
  const type: DecimalType =
    precision > 0 && scale <= precision ? { kind: 'DECIMAL', precision, scale } : { kind: 'DECIMAL' };
  return {
    type,
    scaleOf: (stored) => (stored as Value[])[2] as number,
    fromStored: (stored) => decimalOf((stored as Value[])[0] as Buffer, (stored as Value[])[2] as number),
    toStored(value) {
      const fitted = fitDecimalExactly(value as Decimal, type);
      return [bytesOfInteger(fitted.unscaled), BigInt(type.precision ?? 0), fitted.scale];
    },
  };
}

function wrapper(type: ColumnType): Logical {
  return { type, fromStored: (stored) => (stored as Value[])[0] as Value, toStored: (value) => [value] };
}

/** The layout is checked too, since a reference may define a message of the same name in another way. */
export function logicalOf(field: ProtoField, message: ProtoMessage): Logical | undefined {
  const layout = message.fields.map(({ label, type, oneof }) => (label || oneof ? '' : type)).join();
  const wrapped = WRAPPERS.get(field.type.replace('.google.protobuf.', ''));
  const scalar = layout === wrapped ? SCALARS[wrapped] : undefined;
  if (scalar) return wrapper(scalar.type);
  switch (`${field.type}(${layout})`) {
    case '.google.protobuf.Timestamp(int64,int32)':
      return timestamp;
    case '.google.type.Date(int32,int32,int32)':
      return date;
    case '.google.type.TimeOfDay(int32,int32,int32,int32)':
      return time;
    case '.confluent.type.Decimal(bytes,uint32,int32)':
      return decimal(field);
    default:
      return undefined;
  }
}
