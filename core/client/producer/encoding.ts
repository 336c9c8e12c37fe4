import { type ByteSpan, copyOf, isWellFormed, spanOf } from '../../common/bytes.ts';
import { BadRecordError } from '../../common/errors.ts';
import type { Header } from '../../protocol/header.ts';
import type { Bytes, ProducerOptions, ProducerRecord } from '../api.ts';

export interface EncodedRecord<Key, Value> {
  readonly record: ProducerRecord<Key, Value>;
  readonly timestampMs: number;
  readonly key: ByteSpan | null;
  readonly value: ByteSpan | null;
  readonly headers: readonly Header[];
}

const NO_HEADERS: readonly Header[] = [];

function isText(data: unknown): boolean {
  return typeof data === 'string' && isWellFormed(data);
}

function bytesOf(data: unknown, part: string, topic: string): ByteSpan | null {
  if (data === null) return null;
  if (isText(data) || data instanceof Uint8Array) return spanOf(data as Bytes);
  throw new BadRecordError('INVALID_RECORD', {
    message: `The ${part} of a record for topic ${topic} is ${typeof data === 'string' ? 'not valid Unicode' : `of type ${typeof data}`}.`,
    hint: 'Give text, bytes or null, or give the producer a serializer.',
  });
}

function listOf(headers: NonNullable<ProducerRecord['headers']>): readonly { key: string; value: Bytes | null }[] {
  return Array.isArray(headers) ? headers : Object.entries(headers).map(([key, value]) => ({ key, value }));
}

function headersOf({ headers, topic }: ProducerRecord<unknown, unknown>): readonly Header[] {
  if (!headers) return NO_HEADERS;
  const refuse = (problem: string): BadRecordError =>
    new BadRecordError('INVALID_RECORD', {
      message: `The headers of a record for topic ${topic} ${problem}.`,
      hint: 'Give a plain object, or an array of { key, value }, with text for names.',
    });
  // A Map has no entries of its own, so its headers would be dropped.
  if (typeof headers !== 'object' || (!Array.isArray(headers) && Symbol.iterator in headers))
    throw refuse('are neither a plain object nor an array');
  return listOf(headers).map(({ key, value }) => {
    if (!isText(key)) throw refuse('have a name that is not valid text');
    const span = bytesOf(value, `header ${key}`, topic);
    return { key, value: span && copyOf(span) };
  });
}

export function encodeRecord<Key, Value>(
  record: ProducerRecord<Key, Value>,
  { keySerializer, valueSerializer }: ProducerOptions<Key, Value>,
  nowMs: number,
): EncodedRecord<Key, Value> {
  const { topic, key = null, value } = record;
  if (typeof topic !== 'string') throw new BadRecordError('INVALID_RECORD', { message: 'A record names no topic.' });
  return {
    record,
    timestampMs: record.timestampMs ?? nowMs,
    key: bytesOf(key !== null && keySerializer ? keySerializer(key, topic) : key, 'key', topic),
    value: bytesOf(value !== null && valueSerializer ? valueSerializer(value, topic) : value, 'value', topic),
    headers: headersOf(record),
  };
}

/** Copies bytes, and keeps a Buffer a Buffer. */
function ownCopy<Data>(data: Data): Data {
  return data instanceof Uint8Array ? (Uint8Array.prototype.slice.call(data) as Data) : data;
}

function copyRecord<Key, Value>(record: ProducerRecord<Key, Value>): ProducerRecord<Key, Value> {
  const { key, value, headers } = record;
  const copy = { ...record, key: ownCopy(key), value: ownCopy(value) };
  if (!headers) return copy;
  const list = listOf(headers).map((header) => ({ key: header.key, value: ownCopy(header.value) }));
  return {
    ...copy,
    headers: Array.isArray(headers) ? list : Object.fromEntries(list.map((header) => [header.key, header.value])),
  };
}

/** For a record that must wait, while its sender may reuse the buffers. */
export function detach<Key, Value>(
  encoded: EncodedRecord<Key, Value>,
  { partitioner }: ProducerOptions<Key, Value>,
): EncodedRecord<Key, Value> {
  const { key, value, record } = encoded;
  return {
    ...encoded,
    // Only a user's partitioner reads the record's own bytes again.
    record: typeof partitioner === 'function' ? copyRecord(record) : { ...record },
    key: key && spanOf(copyOf(key)),
    value: value && spanOf(copyOf(value)),
  };
}
