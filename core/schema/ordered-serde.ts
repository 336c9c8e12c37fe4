// Rows as bytes that sort as the rows do. Equal rows give equal bytes, and no row's bytes begin another's.
import { type ByteSpan, type ByteWriter, isWellFormed } from '../common/bytes.ts';
import { BadRecordError } from '../common/errors.ts';
import { comparatorFor, sortedEntries } from './compare.ts';
import { Decimal, powerOfTen } from './decimal.ts';
import { highWordOf, joinWords, lowWordOf } from './int64.ts';
import type { ColumnType, DecimalType, Row, Serde, Value } from './types.ts';

const NULL = 0;
const PRESENT = 1;
const END_OF_LIST = 0;
const NEXT_IN_LIST = 1;
/** A zero byte is followed by this inside a text, and by another zero at its end. */
const ESCAPED_ZERO = 0xff;
/** No UTF-8 has this byte. Half of a surrogate pair, which UTF-8 cannot hold, follows it in four hex digits. */
const HALF_PAIR = 0xf8;
const NEGATIVE = 0;
const ZERO = 1;
const POSITIVE = 2;
const SIGN_BIT = 0x80;
const WORD_SIGN_BIT = 1 << 31;

interface Codec {
  write(value: Value, writer: ByteWriter): void;
  read(input: Input): Value;
}

/**
 * For state keys. Absent is written as NULL, -0 as 0, and a DECIMAL with no declared scale without its trailing
 * zeros, because those are equal as keys.
 */
export function orderedSerde(types: readonly ColumnType[]): Serde<Row> {
  const codec = tupleCodec(types);
  return {
    encode: (row: Row, writer: ByteWriter): void => codec.write(row as Value[], writer),
    decode(span: ByteSpan): Row {
      const input = new Input(span);
      const row = codec.read(input) as Row;
      if (input.position !== span.end) throw damaged();
      return row;
    },
  };
}

class Input {
  readonly bytes: Buffer;
  readonly end: number;
  position: number;

  constructor({ bytes, start, end }: ByteSpan) {
    this.bytes = bytes;
    this.end = end;
    this.position = start;
  }

  byte(): number {
    if (this.position >= this.end) throw damaged();
    return this.bytes[this.position++] as number;
  }

  /** Copies the next bytes to the scratch buffer, where they can be changed. */
  take(count: number): Buffer {
    for (let index = 0; index < count; index++) scratch[index] = this.byte();
    return scratch;
  }
}

const scratch: Buffer = Buffer.alloc(8);

function damaged(): BadRecordError {
  return new BadRecordError('BAD_STATE_KEY', { message: 'A stored key does not fit the types of its columns.' });
}

function flip(bytes: Buffer, start: number, end: number, mask: number): Buffer {
  for (let index = start; index < end; index++) bytes[index] = (bytes[index] as number) ^ mask;
  return bytes;
}

const BOOLEAN: Codec = {
  write: (value, writer) => writer.writeByte(Number(value)),
  read: (input) => input.byte() !== 0,
};

function writeWord(word: number, writer: ByteWriter): void {
  const bytes = writer.reserve(4);
  for (let shift = 24; shift >= 0; shift -= 8) bytes[writer.end++] = word >> shift;
}

function readWord(input: Input): number {
  return (input.byte() << 24) | (input.byte() << 16) | (input.byte() << 8) | input.byte();
}

const INT_32: Codec = {
  write: (value, writer) => writeWord((value as number) ^ WORD_SIGN_BIT, writer),
  read: (input) => readWord(input) ^ WORD_SIGN_BIT,
};

const INT_64: Codec = {
  write(value, writer) {
    if (BigInt.asIntN(64, value as bigint) !== value) throw new RangeError(`${value} does not fit in 64 bits.`);
    writeWord(highWordOf(value) ^ WORD_SIGN_BIT, writer);
    writeWord(lowWordOf(value), writer);
  },
  read: (input) => joinWords(readWord(input) ^ WORD_SIGN_BIT, readWord(input)),
};

const DOUBLE: Codec = {
  write(value, writer) {
    const start = writer.end;
    const bytes = writer.reserve(8);
    writer.end = bytes.writeDoubleBE(value === 0 ? 0 : (value as number), start);
    // NaN has many bit patterns, and some have the sign set.
    if (Number.isNaN(value)) bytes.fill(0xff, start, writer.end);
    else if ((value as number) < 0) flip(bytes, start, writer.end, 0xff);
    else flip(bytes, start, start + 1, SIGN_BIT);
  },
  read(input) {
    const bytes = input.take(8);
    return ((bytes[0] as number) < SIGN_BIT ? flip(bytes, 0, 8, 0xff) : flip(bytes, 0, 1, SIGN_BIT)).readDoubleBE();
  },
};

const BYTES: Codec = {
  write(value, writer) {
    for (const byte of value as Buffer) {
      writer.writeByte(byte);
      if (byte === 0) writer.writeByte(ESCAPED_ZERO);
    }
    endText(writer);
  },
  read: (input) => Buffer.from(readText(input)),
};

const STRING: Codec = {
  write(value, writer) {
    const text = value as string;
    if (text.includes('\0') || !isWellFormed(text)) {
      BYTES.write(bytesWithHalves(text), writer);
    } else {
      writer.writeText(text);
      endText(writer);
    }
  },
  read(input) {
    const bytes = readText(input);
    const text = bytes.toString();
    return text.includes('\ufffd') ? textWithHalves(bytes) : text;
  },
};

function bytesWithHalves(text: string): Buffer {
  const half = (unit: string): Buffer => Buffer.from([HALF_PAIR, ...Buffer.from(unit.charCodeAt(0).toString(16))]);
  return Buffer.concat(
    text.split(/(\p{Surrogate})/u).map((part, index) => (index % 2 ? half(part) : Buffer.from(part))),
  );
}

function textWithHalves(bytes: Buffer): string {
  let text = '';
  let start = 0;
  for (let mark = bytes.indexOf(HALF_PAIR); mark >= 0; mark = bytes.indexOf(HALF_PAIR, start)) {
    const unit = Number.parseInt(bytes.toString('latin1', mark + 1, mark + 5), 16);
    text += bytes.toString('utf8', start, mark) + String.fromCharCode(unit);
    start = mark + 5;
  }
  return text + bytes.toString('utf8', start);
}

function endText(writer: ByteWriter): void {
  writer.writeByte(0);
  writer.writeByte(0);
}

function readText(input: Input): Buffer {
  const parts: Buffer[] = [];
  for (;;) {
    const start = input.position;
    while (input.byte() !== 0);
    const isLast = input.byte() !== ESCAPED_ZERO;
    const part = input.bytes.subarray(start, input.position - (isLast ? 2 : 1));
    if (isLast) return parts.length === 0 ? part : Buffer.concat([...parts, part]);
    parts.push(part);
  }
}

/** The sign, where the point is, then the digits. All but the sign is inverted in a negative number. */
function decimalCodec(type: DecimalType): Codec {
  return {
    write(value, writer) {
      const { unscaled, scale } = value as Decimal;
      writer.writeByte(unscaled < 0n ? NEGATIVE : unscaled > 0n ? POSITIVE : ZERO);
      if (unscaled === 0n) return;
      const start = writer.end;
      const digits = (unscaled < 0n ? -unscaled : unscaled).toString();
      let length = digits.length;
      while (digits[length - 1] === '0') length--;
      INT_32.write(digits.length - scale, writer);
      writer.writeText(digits.slice(0, length));
      writer.writeByte(0);
      if (unscaled < 0n) flip(writer.bytes, start, writer.end, 0xff);
    },
    read(input) {
      const sign = input.byte();
      if (sign === ZERO) return new Decimal(0n, type.scale);
      const mask = sign === NEGATIVE ? 0xff : 0;
      const wholeDigits = flip(input.take(4), 0, 4, mask).readUInt32BE() - 2 ** 31;
      let digits = '';
      for (let byte = input.byte() ^ mask; byte !== 0; byte = input.byte() ^ mask) digits += String.fromCharCode(byte);
      const least = Decimal.parse(`${mask ? '-' : ''}${digits}e${wholeDigits - digits.length}`);
      const missing = (type.scale ?? 0) - least.scale;
      return missing > 0 ? new Decimal(least.unscaled * powerOfTen(missing), type.scale) : least;
    },
  };
}

function listCodec(element: Codec): Codec {
  return {
    write(value, writer) {
      for (const item of value as Value[]) {
        writer.writeByte(NEXT_IN_LIST);
        element.write(item, writer);
      }
      writer.writeByte(END_OF_LIST);
    },
    read(input) {
      const items: Value[] = [];
      while (input.byte() !== END_OF_LIST) items.push(element.read(input));
      return items;
    },
  };
}

function tupleCodec(types: readonly ColumnType[]): Codec {
  const codecs = types.map(nullableCodec);
  return {
    write(value, writer) {
      for (let index = 0; index < codecs.length; index++) {
        (codecs[index] as Codec).write((value as Value[])[index] ?? null, writer);
      }
    },
    read: (input) => codecs.map((codec) => codec.read(input)),
  };
}

function nullableCodec(type: ColumnType): Codec {
  const codec = codecFor(type);
  return {
    write(value, writer) {
      writer.writeByte(value === null ? NULL : PRESENT);
      if (value !== null) codec.write(value, writer);
    },
    read: (input) => (input.byte() === NULL ? null : codec.read(input)),
  };
}

function codecFor(type: ColumnType): Codec {
  switch (type.kind) {
    case 'BOOLEAN':
      return BOOLEAN;
    case 'INTEGER':
    case 'DATE':
      return INT_32;
    case 'BIGINT':
    case 'TIMESTAMP':
      return INT_64;
    case 'DOUBLE':
    case 'TIME':
      return DOUBLE;
    case 'STRING':
      return STRING;
    case 'BYTES':
      return BYTES;
    case 'DECIMAL':
      return decimalCodec(type);
    case 'ARRAY':
      return listCodec(nullableCodec(type.element));
    case 'STRUCT':
      return tupleCodec(type.fields.map((field) => field.type));
    case 'MAP': {
      const entries = listCodec(tupleCodec([type.key, type.value]));
      const compareKeys = comparatorFor(type.key);
      return {
        write: (value, writer) => entries.write(sortedEntries(value as Map<Value, Value>, compareKeys), writer),
        read: (input) => new Map(entries.read(input) as [Value, Value][]),
      };
    }
  }
}
