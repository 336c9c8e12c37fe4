// A table's latest record for a key, as a materialized table stores it: the timestamp and offset (doubles), the
// partition and the lengths of key and value (32 bits each), the key, the value, and the headers as JSON if any.
import type { RecordCursor } from '../../core/client/batch-api.ts';
import { type ByteSpan, copySpan, spanOf } from '../../core/common/bytes.ts';
import type { Header } from '../../core/protocol/header.ts';
import { isInternalHeader } from '../../core/steps/names.ts';
import type { RecordContext } from '../../streams/graph.ts';

const HEAD_BYTES = 28;
const NO_KEY = spanOf('');
const NO_HEADERS: readonly Header[] = [];

export interface TopicRecord extends RecordContext {
  readonly key: ByteSpan | null;
  readonly value: ByteSpan | null;
}

function headersOf(cursor: RecordCursor): readonly Header[] {
  return cursor.headerCount === 0 ? NO_HEADERS : cursor.headers().filter(({ key }) => !isInternalHeader(key));
}

/** Valid until the cursor moves. */
export function recordAt(cursor: RecordCursor): TopicRecord {
  const { topic, partition, offset, timestampMs, key, value } = cursor;
  return { topic, partition, offset, timestampMs, key, value, headers: headersOf(cursor) };
}

export function encodeRecord(cursor: RecordCursor, value: ByteSpan): Buffer {
  const key = cursor.key ?? NO_KEY;
  const headers = headersOf(cursor).map((header) => [header.key, header.value?.toString('base64') ?? null]);
  const tail = headers.length === 0 ? '' : JSON.stringify(headers);
  const [keyBytes, valueBytes] = [key.end - key.start, value.end - value.start];
  const bytes = Buffer.allocUnsafe(HEAD_BYTES + keyBytes + valueBytes + Buffer.byteLength(tail));
  bytes.writeDoubleBE(cursor.timestampMs, 0);
  bytes.writeDoubleBE(cursor.offset, 8);
  bytes.writeUInt32BE(cursor.partition, 16);
  bytes.writeUInt32BE(keyBytes, 20);
  bytes.writeUInt32BE(valueBytes, 24);
  const end = copySpan(value, bytes, copySpan(key, bytes, HEAD_BYTES));
  if (tail) bytes.write(tail, end);
  return bytes;
}

export function partitionOf(bytes: Buffer): number {
  return bytes.readUInt32BE(16);
}

export function offsetOf(bytes: Buffer): number {
  return bytes.readDoubleBE(8);
}

export function decodeRecord(topic: string, bytes: Buffer): TopicRecord {
  const keyEnd = HEAD_BYTES + bytes.readUInt32BE(20);
  const valueEnd = keyEnd + bytes.readUInt32BE(24);
  const headers: [string, string | null][] | undefined =
    valueEnd < bytes.length ? JSON.parse(bytes.toString('utf8', valueEnd)) : undefined;
  return {
    topic,
    partition: partitionOf(bytes),
    offset: offsetOf(bytes),
    timestampMs: bytes.readDoubleBE(0),
    key: { bytes, start: HEAD_BYTES, end: keyEnd },
    value: { bytes, start: keyEnd, end: valueEnd },
    headers:
      headers?.map(([key, value]) => ({ key, value: value === null ? null : Buffer.from(value, 'base64') })) ??
      NO_HEADERS,
  };
}
