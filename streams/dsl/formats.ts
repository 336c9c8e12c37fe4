import { isUtf8 } from 'node:buffer';
import { isUint8Array } from 'node:util/types';
import { type ByteSpan, ByteWriter, copyOf, spanOf } from '../../core/common/bytes.ts';
import { UsageError } from '../../core/common/errors.ts';
import { wellFormed } from '../../core/schema/bad-value.ts';
import type { SchemaOptions } from '../../core/schema/formats/serializers.ts';
import type { Serde } from '../../core/schema/types.ts';
import { checkWindows } from '../check-windows.ts';
import type { SessionWindows } from '../graph-options.ts';
import { type Windowed, windowedSerde } from '../windowed.ts';
import { parseJson, stringifyJson, stringifyJsonKey } from './coding/json.ts';
import { storedKey } from './coding/stored-key.ts';
import { storedValue } from './coding/stored-value.ts';
import { blameRecord } from './guard.ts';
import { openFormat, registryFormat } from './registry-formats.ts';
import { conform, isStandardSchema, type StandardSchema } from './standard-schema.ts';
import type { TimeWindows } from './windows.ts';

/** How a key or a value is written in a topic. It never sees `null`. What it throws makes the record a bad one. */
export interface Format<T> {
  /** Text is written as UTF-8. */
  readonly encode: (value: T) => Uint8Array | string;
  readonly decode: (bytes: Buffer) => T;
}

/** A schema stands for JSON that it checks. */
export type FormatOrSchema<T> = Format<T> | StandardSchema<T>;

export interface TopicFormats<K, V> {
  readonly key?: FormatOrSchema<K>;
  readonly value?: FormatOrSchema<V>;
}

export type Part = 'key' | 'value';

function strictText(bytes: Buffer): string {
  const text = bytes.toString();
  if (text.includes('\ufffd') && !isUtf8(bytes)) throw new Error('it is not UTF-8');
  return text;
}

function checked<T>(value: T, type: string): T {
  if (typeof value === type) return value;
  throw new Error(`it is of type ${typeof value}, and the format takes a ${type}`);
}

function fixedSize<T>(
  sizeBytes: number,
  write: (bytes: Buffer, value: T) => void,
  read: (bytes: Buffer) => T,
): Format<T> {
  return {
    encode(value: T): Buffer {
      const bytes = Buffer.allocUnsafe(sizeBytes);
      write(bytes, value);
      return bytes;
    },
    decode(bytes: Buffer): T {
      if (bytes.length !== sizeBytes) throw new Error(`it has ${bytes.length} bytes, and not ${sizeBytes}`);
      return read(bytes);
    },
  };
}

const JSON_VALUE: Format<unknown> = { encode: stringifyJson, decode: (bytes) => parseJson(strictText(bytes)) };
const JSON_KEY: Format<unknown> = { ...JSON_VALUE, encode: stringifyJsonKey };
const stringFormat: Format<string> = { encode: (text) => checked(text, 'string'), decode: strictText };
const bytesFormat: Format<Buffer> = { encode: (bytes) => bytes, decode: (bytes) => bytes };

export const formats = {
  /** The default. The type is taken on trust: to check it, give a schema in place of a format. */
  json<T = unknown>(): Format<T> {
    return JSON_VALUE as Format<T>;
  },
  /** UTF-8, with no quotes. */
  string: stringFormat,
  bytes: bytesFormat,
  /** As Kafka's IntegerSerializer. */
  int32: fixedSize<number>(
    4,
    (bytes, value) => bytes.writeInt32BE(Number(BigInt(checked(value, 'number')))),
    (bytes) => bytes.readInt32BE(),
  ),
  /** As Kafka's LongSerializer. */
  int64: fixedSize<bigint>(
    8,
    (bytes, value) => bytes.writeBigInt64BE(value),
    (bytes) => bytes.readBigInt64BE(),
  ),
  /** As Kafka's DoubleSerializer. */
  double: fixedSize<number>(
    8,
    (bytes, value) => bytes.writeDoubleBE(checked(value, 'number')),
    (bytes) => bytes.readDoubleBE(),
  ),
  /** With a schema registry. Without `schema` it reads what each record names, and writes the subject's latest. */
  avro: <T = unknown>(options?: SchemaOptions): Format<T> => registryFormat('AVRO', options),
  protobuf: <T = unknown>(options?: SchemaOptions): Format<T> => registryFormat('PROTOBUF', options),
  jsonSchema: <T = unknown>(options?: SchemaOptions): Format<T> => registryFormat('JSON', options),
  /** A windowed key as Kafka Streams and SQL lay it out. */
  windowed<K>(key: FormatOrSchema<K>, windows: TimeWindows | SessionWindows): Format<Windowed<K>> {
    const { kind, sizeMs } = checkWindows(windows);
    const serde = windowedSerde(serdeOf(key, 'key'), kind === 'session' ? { kind } : sizeMs);
    const writer = new ByteWriter();
    return {
      encode(windowed: Windowed<K>): Buffer {
        serde.encode(windowed, writer.reset());
        return copyOf(writer);
      },
      decode: (bytes) => serde.decode(spanOf(bytes)),
    };
  },
} as const;

function formatOf<T>(given: FormatOrSchema<T> | undefined, part: Part, checksWrites: boolean): Format<T> {
  const json = (part === 'key' ? JSON_KEY : JSON_VALUE) as Format<T>;
  if (given === undefined || given === JSON_VALUE) return json;
  if (isStandardSchema(given)) {
    const schema = given as StandardSchema<T>;
    return {
      encode: checksWrites ? (value) => json.encode(conform(schema, value)) : json.encode,
      decode: (bytes) => conform(schema, json.decode(bytes)),
    };
  }
  if (typeof given?.encode === 'function' && typeof given.decode === 'function') return given;
  throw new UsageError('INVALID_OPTION', {
    message: `The ${part} option is neither a format nor a schema.`,
    hint: 'Give one such as formats.string, formats.json() or a zod schema.',
  });
}

export function serdeOf<T>(given: FormatOrSchema<T> | undefined, part: Part, checksWrites: boolean = false): Serde<T> {
  const format = openFormat(formatOf(given, part, checksWrites));
  const hint =
    given === undefined ? `The default format is JSON. For bare text, give { ${part}: formats.string }.` : undefined;
  return {
    schemas: format.schemas && { ...format.schemas, local: part === 'key' ? storedKey<T>() : storedValue<T>() },
    encode(value: T, writer: ByteWriter): void {
      try {
        const encoded = format.encode(value);
        if (typeof encoded === 'string') writer.writeText(wellFormed(encoded));
        else if (isUint8Array(encoded)) writer.writeSpan(spanOf(encoded));
        else throw new Error('its format gave neither text nor a Uint8Array');
      } catch (error) {
        throw blameRecord(error, `The ${part} cannot be written`);
      }
    },
    decode(span: ByteSpan): T {
      try {
        return format.decode(copyOf(span));
      } catch (error) {
        throw blameRecord(error, `The ${part} cannot be read`, hint);
      }
    },
  };
}
