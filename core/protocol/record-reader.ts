import type { ByteSpan } from '../common/bytes.ts';
import { decompress } from './compression.ts';
import { ErrorCode } from './error-codes.ts';
import type { Header } from './header.ts';
import { KafkaError } from './kafka-error.ts';
import { BATCH_HEADER_BYTES, BatchFlag, type BatchHeader, readBatchHeader } from './record-batch.ts';

const EMPTY: Buffer = Buffer.alloc(0);

class MovingSpan implements ByteSpan {
  bytes: Buffer = EMPTY;
  start: number = 0;
  end: number = 0;
}

function malformed(what: string): KafkaError {
  return new KafkaError(ErrorCode.InvalidRecord, `A batch is malformed: ${what}.`);
}

/**
 * Walks the records of one batch at a time, and makes no object per record: `key` and `value` are valid until the
 * next call. A malformed record throws Kafka's `INVALID_RECORD`. A zstd batch needs `loadCodec` first.
 */
export class RecordReader {
  offset: number = 0;
  timestampMs: number = 0;
  key: ByteSpan | null = null;
  value: ByteSpan | null = null;
  headerCount: number = 0;
  readonly #key: MovingSpan = new MovingSpan();
  readonly #value: MovingSpan = new MovingSpan();
  #bytes: Buffer = EMPTY;
  #position: number = 0;
  #headersStart: number = 0;
  #recordEnd: number = 0;
  #end: number = 0;
  #remaining: number = 0;
  #baseOffset: number = 0;
  #baseTimestampMs: number = 0;
  #hasOwnTimes: boolean = true;

  /** Whether `timestampMs` is the broker's time of the append, and not the producer's. */
  get hasAppendTime(): boolean {
    return !this.#hasOwnTimes;
  }

  /** Goes to before the first record of the whole batch that begins at `start`. */
  open(bytes: Buffer, start: number = 0, header: BatchHeader = readBatchHeader(bytes, start)): this {
    const codec = header.attributes & BatchFlag.codecMask;
    const recordsStart = start + BATCH_HEADER_BYTES;
    const end = start + header.sizeBytes;
    const isPlain = codec === 0 || recordsStart === end;
    this.#bytes = isPlain ? bytes : decompress(codec, bytes.subarray(recordsStart, end));
    this.#key.bytes = this.#bytes;
    this.#value.bytes = this.#bytes;
    this.#recordEnd = isPlain ? recordsStart : 0;
    this.#end = isPlain ? end : this.#bytes.length;
    this.#remaining = header.recordCount;
    this.#baseOffset = header.baseOffset;
    this.#hasOwnTimes = (header.attributes & BatchFlag.logAppendTime) === 0;
    this.#baseTimestampMs = this.#hasOwnTimes ? header.baseTimestampMs : header.maxTimestampMs;
    return this;
  }

  /** What the records of a compressed batch take once decompressed. */
  get decompressedBytes(): number {
    return this.#end;
  }

  next(): boolean {
    if (this.#remaining <= 0) {
      if (this.#recordEnd !== this.#end) throw malformed('it holds more than the records it counts');
      return false;
    }
    this.#remaining--;
    this.#position = this.#recordEnd;
    const sizeBytes = this.#varint();
    this.#recordEnd = this.#position + sizeBytes;
    this.#position++;
    const timestampDeltaMs = this.#varint();
    this.timestampMs = this.#hasOwnTimes ? this.#baseTimestampMs + timestampDeltaMs : this.#baseTimestampMs;
    this.offset = this.#baseOffset + this.#varint();
    this.key = this.#span(this.#key);
    this.value = this.#span(this.#value);
    this.headerCount = this.#varint();
    this.#headersStart = this.#position;
    if (this.#recordEnd > this.#end || this.headerCount < 0) throw malformed('a record runs past its end');
    for (let index = 0; index < this.headerCount && this.#position <= this.#recordEnd; index++) {
      if (this.#skip() < 0) throw malformed('a header has no key');
      this.#skip();
    }
    if (this.#position !== this.#recordEnd) throw malformed("a record's fields do not add up to its length");
    return true;
  }

  /** The values share the batch's memory. */
  headers(): Header[] {
    const headers: Header[] = [];
    this.#position = this.#headersStart;
    for (let index = 0; index < this.headerCount; index++) {
      const keyBytes = this.#skip();
      const key = this.#bytes.toString('utf8', this.#position - keyBytes, this.#position);
      const valueBytes = this.#skip();
      headers.push({
        key,
        value: valueBytes < 0 ? null : this.#bytes.subarray(this.#position - valueBytes, this.#position),
      });
    }
    return headers;
  }

  #span(span: MovingSpan): ByteSpan | null {
    const sizeBytes = this.#skip();
    span.start = this.#position - sizeBytes;
    span.end = this.#position;
    return sizeBytes < 0 ? null : span;
  }

  /** Steps over a length and its bytes, and gives the length. */
  #skip(): number {
    const sizeBytes = this.#varint();
    if (sizeBytes > 0) this.#position += sizeBytes;
    return sizeBytes;
  }

  /** Zigzag, up to 64 bits. The sign is taken off first, so that 53 bits of size stay exact. */
  #varint(): number {
    const first = this.#bytes[this.#position++] as number;
    return first < 0x80 ? (first >>> 1) ^ -(first & 1) : this.#longerVarint(first);
  }

  #longerVarint(first: number): number {
    const second = this.#bytes[this.#position++] as number;
    if (second < 0x80) return (((first & 0x7f) >>> 1) | (second << 6)) ^ -(first & 1);
    let size = ((first & 0x7f) >>> 1) | ((second & 0x7f) << 6);
    for (let scale = 2 ** 13; scale <= 2 ** 62 && this.#position < this.#end; scale *= 128) {
      const byte = this.#bytes[this.#position++] as number;
      size += (byte & 0x7f) * scale;
      if (byte < 0x80) return first & 1 ? -size - 1 : size;
    }
    throw malformed('a number runs past its end');
  }
}
