// Turns the bytes of a key or a value into text for a person. Bytes that fit no format are shown in hexadecimal.
import { isUtf8 } from 'node:buffer';
import type { LogClient } from '../../../core/client/log-client.ts';
import { type ByteSpan, ByteWriter, spanOf, textOf } from '../../../core/common/bytes.ts';
import { BadRecordError, describeError } from '../../../core/common/errors.ts';
import { dataDecoder } from '../../../core/schema/formats/framed-data.ts';
import { findSchemaId } from '../../../core/schema/formats/framing.ts';
import { stringifyExactJson } from '../../../core/schema/formats/schema-json.ts';
import type { SchemaCache } from '../../../core/schema/registry/cache.ts';
import { checkJson, jsonRowEncoder, rowSerde } from '../../../core/schema/row-serde.ts';
import type { RowLayout } from '../../../core/schema/types.ts';
import { splitWindowKey, type WindowLayout } from '../../../core/schema/window-key.ts';
import { DESERIALIZERS } from '../../kafka-deserializers.ts';
import { within } from '../../metrics/survey.ts';
import type { Datum, ReadFormat } from '../model.ts';

const MAX_DECODED_BYTES = 256 * 1024;
const MAX_SHOWN_CHARACTERS = 16_384;
const REGISTRY_PATIENCE_MS = 5000;
const LANGUAGES = { AVRO: 'Avro', PROTOBUF: 'Protobuf', JSON: 'JSON Schema' } as const;
const NUMBER_CLASSES = { int: 'IntegerDeserializer', long: 'LongDeserializer', double: 'DoubleDeserializer' } as const;

type Reading = Pick<Datum, 'text' | 'format'> & Partial<Datum>;

/** A copy of as much of a key or value as will be decoded. */
export interface Kept {
  readonly bytes: Buffer;
  readonly sizeBytes: number;
}

export function keep(span: ByteSpan | null): Kept | null {
  if (!span) return null;
  const { bytes, start, end } = span;
  return {
    bytes: Buffer.from(bytes.subarray(start, Math.min(end, start + MAX_DECODED_BYTES))),
    sizeBytes: end - start,
  };
}

function isJson(bytes: Buffer): boolean {
  try {
    checkJson(spanOf(bytes));
    return true;
  } catch {
    return false;
  }
}

/** A cut may have split the last character. */
function plain(bytes: Buffer, isCut: boolean): Reading {
  const isText = [0, ...(isCut ? [1, 2, 3] : [])].some((spare) => isUtf8(bytes.subarray(0, bytes.length - spare)));
  if (!isText || bytes.some((byte) => byte < 0x09)) return { text: bytes.toString('hex'), format: 'hex' };
  const text = bytes.toString();
  return !isCut && isJson(bytes) ? { text, format: 'JSON', isJson: true } : { text, format: 'text' };
}

export function headerText(value: Uint8Array): string {
  const { text, format } = plain(Buffer.from(value.subarray(0, 1024)), value.length > 1024);
  return `${format === 'hex' ? '0x' : ''}${text}${value.length > 1024 ? '…' : ''}`;
}

/** For the formats that cannot be told from their bytes. */
function declaredReader(layout: RowLayout | undefined): ((bytes: Buffer) => Reading) | undefined {
  if (!layout?.columns.length || !['KAFKA', 'PROTOBUF_NOSR'].includes(layout.format.name)) return undefined;
  const { name } = layout.format;
  const serde = rowSerde(layout);
  const encode = jsonRowEncoder(layout.columns, { unwrapped: name === 'KAFKA' });
  const writer = new ByteWriter();
  return (bytes) => {
    encode(serde.decode(spanOf(bytes)), writer.reset());
    return { text: textOf(writer), format: name, isJson: true };
  };
}

/** For one call. Records are wanted while the registry is down too, so it is waited for briefly, and only once. */
export class SchemaLookup {
  outage: string | undefined;
  readonly #log: LogClient;
  readonly #cache: SchemaCache;

  constructor(log: LogClient, cache: SchemaCache) {
    this.#log = log;
    this.#cache = cache;
  }

  async knowing(id: number): Promise<SchemaCache> {
    const learning = this.#cache.learn(id);
    if (!learning) return this.#cache;
    const patienceMs = this.outage === undefined ? REGISTRY_PATIENCE_MS : 0;
    await within(this.#log, patienceMs, learning, 'The schema registry').catch((error: unknown) => {
      this.outage ??= describeError(error);
    });
    if (this.outage !== undefined) throw new BadRecordError('UNKNOWN_SCHEMA', { message: this.outage });
    return this.#cache;
  }
}

export class DatumDecoder {
  readonly #schemas: SchemaLookup;
  readonly #format: ReadFormat;
  readonly #window: WindowLayout | undefined;
  readonly #declared: ReturnType<typeof declaredReader>;
  readonly #decodeFramed: ReturnType<typeof dataDecoder> = dataDecoder({ json: true });

  constructor(schemas: SchemaLookup, format: ReadFormat, layout?: RowLayout, window?: WindowLayout) {
    this.#schemas = schemas;
    this.#format = format;
    this.#window = format === 'hex' || format === 'base64' ? undefined : window;
    this.#declared = declaredReader(layout);
  }

  async decode(kept: Kept | null): Promise<Datum | null> {
    if (!kept) return null;
    const { bytes, sizeBytes } = kept;
    const isCut = bytes.length < sizeBytes;
    const reading = await this.#readWhole(bytes, isCut).catch((error: unknown): Reading => {
      if (!(error instanceof BadRecordError)) throw error;
      return { ...plain(bytes, isCut), problem: describeError(error) };
    });
    const truncated = isCut || reading.text.length > MAX_SHOWN_CHARACTERS;
    const text = reading.text.slice(0, MAX_SHOWN_CHARACTERS);
    return { ...reading, text, isJson: reading.isJson === true && !truncated, sizeBytes, truncated };
  }

  async #readWhole(bytes: Buffer, isCut: boolean): Promise<Reading> {
    if (!this.#window || isCut) return this.#read(bytes, isCut);
    const { key, startMs, endMs } = splitWindowKey(spanOf(bytes), this.#window);
    return { ...(await this.#read(key.bytes.subarray(key.start, key.end), false)), window: { startMs, endMs } };
  }

  async #read(bytes: Buffer, isCut: boolean): Promise<Reading> {
    const format = this.#format;
    if (format === 'text') return { text: bytes.toString(), format };
    if (format === 'hex' || format === 'base64') return { text: bytes.toString(format), format };
    if (format !== 'auto') return { text: String(DESERIALIZERS[NUMBER_CLASSES[format]]?.(spanOf(bytes))), format };
    if (isCut) return plain(bytes, true);
    if (this.#declared) return this.#declared(bytes);
    const id = findSchemaId(spanOf(bytes));
    // A small long starts with zeros too.
    if (id === undefined || id <= 0) return plain(bytes, false);
    const schemas = await this.#schemas.knowing(id);
    const text = stringifyExactJson(this.#decodeFramed(schemas, spanOf(bytes)));
    return { text, format: `${LANGUAGES[schemas.get(id).schemaType]}, schema ${id}`, isJson: true };
  }
}
