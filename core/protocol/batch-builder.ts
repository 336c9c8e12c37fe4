import { type ByteSpan, ByteWriter, spanOf } from '../common/bytes.ts';
import { compress } from './compression.ts';
import type { Header } from './header.ts';
import { BATCH_HEADER_BYTES, BatchFlag, type BatchHeader, writeBatchHeader } from './record-batch.ts';

const NO_HEADERS: readonly Header[] = [];
/** A length, attributes, a time, an offset, two more lengths and a count, each at its longest. */
const RECORD_OVERHEAD_BYTES = 36;
const HEADER_OVERHEAD_BYTES = 10;
const SCRATCH: Buffer = Buffer.alloc(10);

/** The most that a record can add to a batch. */
export function recordSizeBound(key: ByteSpan | null, value: ByteSpan | null, headers: readonly Header[]): number {
  let sizeBytes = RECORD_OVERHEAD_BYTES + (key ? key.end - key.start : 0) + (value ? value.end - value.start : 0);
  for (const header of headers) {
    sizeBytes += HEADER_OVERHEAD_BYTES + Buffer.byteLength(header.key) + (header.value?.length ?? 0);
  }
  return sizeBytes;
}

/** Whether it stays a small integer when zigzag doubles it. Nearly all do, and they take the short way. */
function isSmall(value: number): boolean {
  return (value << 2) >> 2 === value;
}

function varintSize(value: number): number {
  if (!isSmall(value)) return writeLongVarint(SCRATCH, 0, value);
  return ((38 - Math.clz32(((value << 1) ^ (value >> 31)) | 1)) / 7) | 0;
}

function writeVarint(bytes: Buffer, start: number, value: number): number {
  if (!isSmall(value)) return writeLongVarint(bytes, start, value);
  let position = start;
  let rest = (value << 1) ^ (value >> 31);
  for (; rest > 0x7f; rest >>= 7) bytes[position++] = rest | 0x80;
  bytes[position] = rest;
  return position + 1;
}

function writeLongVarint(bytes: Buffer, start: number, value: number): number {
  let position = start;
  const size = value < 0 ? -value - 1 : value;
  let byte = ((size & 63) << 1) | (value < 0 ? 1 : 0);
  for (let rest = Math.floor(size / 64); rest > 0; rest = Math.floor(rest / 128)) {
    bytes[position++] = byte | 0x80;
    byte = rest & 0x7f;
  }
  bytes[position++] = byte;
  return position;
}

function spanSize(span: ByteSpan | null): number {
  return span === null ? 1 : varintSize(span.end - span.start) + span.end - span.start;
}

function writeSpan(writer: ByteWriter, position: number, span: ByteSpan | null): number {
  if (span === null) return writeVarint(writer.bytes, position, -1);
  return writer.copyAt(span, writeVarint(writer.bytes, position, span.end - span.start));
}

const NO_SPANS: readonly (ByteSpan | null)[] = [];

/** What is not given is that of a plain batch at offset 0 with no producer. `attributes` includes the codec. */
export type BatchOptions = Partial<Omit<BatchHeader, 'sizeBytes' | 'magic' | 'recordCount' | 'baseTimestampMs'>>;

export class BatchBuilder {
  recordCount: number = 0;
  readonly #writer: ByteWriter;
  #baseTimestampMs: number | undefined;
  #maxTimestampMs: number = -1;
  #lastOffsetDelta: number = -1;
  /** The last key at each place among a record's headers. The next record mostly has the same. */
  readonly #headerKeys: { readonly key: string; readonly span: ByteSpan }[] = [];

  /** The base timestamp defaults to the first record's. Compaction passes a delete horizon. */
  constructor(capacityBytes: number = 256, baseTimestampMs?: number) {
    this.#writer = new ByteWriter(Math.max(capacityBytes, BATCH_HEADER_BYTES));
    this.#writer.end = BATCH_HEADER_BYTES;
    this.#baseTimestampMs = baseTimestampMs;
  }

  /** Before compression. */
  get sizeBytes(): number {
    return this.#writer.end;
  }

  /** Copies the record. Only compaction, which leaves gaps, gives `offsetDelta`. */
  append(
    timestampMs: number,
    key: ByteSpan | null,
    value: ByteSpan | null,
    headers: readonly Header[] = NO_HEADERS,
    offsetDelta: number = this.recordCount,
  ): this {
    this.#baseTimestampMs ??= timestampMs;
    const deltaMs = timestampMs - this.#baseTimestampMs;
    const headerSpans = headers.length === 0 ? NO_SPANS : this.#spansOf(headers);
    let sizeBytes = 1 + varintSize(deltaMs) + varintSize(offsetDelta) + spanSize(key) + spanSize(value);
    sizeBytes += varintSize(headers.length);
    for (let index = 0; index < headerSpans.length; index++) sizeBytes += spanSize(headerSpans[index] ?? null);

    const bytes = this.#writer.reserve(sizeBytes + 5);
    let position = writeVarint(bytes, this.#writer.end, sizeBytes);
    bytes[position++] = 0;
    position = writeVarint(bytes, writeVarint(bytes, position, deltaMs), offsetDelta);
    position = writeSpan(this.#writer, writeSpan(this.#writer, position, key), value);
    position = writeVarint(bytes, position, headers.length);
    for (let index = 0; index < headerSpans.length; index++) {
      position = writeSpan(this.#writer, position, headerSpans[index] ?? null);
    }
    this.#writer.end = position;
    if (timestampMs > this.#maxTimestampMs || this.recordCount === 0) this.#maxTimestampMs = timestampMs;
    this.#lastOffsetDelta = offsetDelta;
    this.recordCount++;
    return this;
  }

  /** Can be called again with other options. An uncompressed batch is a view of the builder's own memory. */
  build(options: BatchOptions = {}): Buffer {
    const attributes = options.attributes ?? 0;
    const codec = this.recordCount === 0 ? 0 : attributes & BatchFlag.codecMask;
    let batch = this.#writer.bytes.subarray(0, this.#writer.end);
    if (codec !== 0) {
      const records = compress(codec, batch.subarray(BATCH_HEADER_BYTES));
      batch = Buffer.concat([batch.subarray(0, BATCH_HEADER_BYTES), records]);
    }
    writeBatchHeader(batch, {
      baseOffset: options.baseOffset ?? 0,
      leaderEpoch: options.leaderEpoch ?? -1,
      attributes: (attributes & ~BatchFlag.codecMask) | codec,
      lastOffsetDelta: options.lastOffsetDelta ?? this.#lastOffsetDelta,
      baseTimestampMs: this.#baseTimestampMs ?? -1,
      maxTimestampMs: options.maxTimestampMs ?? this.#maxTimestampMs,
      producerId: options.producerId ?? -1,
      producerEpoch: options.producerEpoch ?? -1,
      baseSequence: options.baseSequence ?? -1,
      recordCount: this.recordCount,
    });
    return batch;
  }

  #spansOf(headers: readonly Header[]): (ByteSpan | null)[] {
    const spans: (ByteSpan | null)[] = [];
    for (let index = 0; index < headers.length; index++) {
      const { key, value } = headers[index] as Header;
      let known = this.#headerKeys[index];
      if (known?.key !== key) {
        known = { key, span: spanOf(key) };
        this.#headerKeys[index] = known;
      }
      spans.push(known.span, value && spanOf(value));
    }
    return spans;
  }
}
