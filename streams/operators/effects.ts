import type { PartitionWriter } from '../../core/client/batch-api.ts';
import { type ByteSpan, ByteWriter } from '../../core/common/bytes.ts';
import { BadRecordError } from '../../core/common/errors.ts';
import type { Header } from '../../core/protocol/header.ts';
import type { Serde } from '../../core/schema/types.ts';
import { COMMIT_BYTES } from '../../core/steps/commit-pace.ts';
import type { RejectedRecord, Rejects } from '../../core/steps/rejects.ts';
import type { StepCounters } from '../../core/steps/step.ts';
import { checkRecordSize } from '../record-size.ts';
import { Journal } from '../stores/journal.ts';

/** The two lengths of a header, at their longest. */
const HEADER_FRAMING_BYTES = 10;

type Counted = 'written' | 'late' | 'unmatched';

interface HeldOutput {
  writer: PartitionWriter;
  timestampMs: number;
  key: ByteSpan | null;
  value: ByteSpan | null;
  headers: readonly Header[] | undefined;
}

/**
 * Holds back what the record in hand causes (output, writes to stores, counts) until it has passed every operator,
 * so that a bad record leaves nothing behind. The slots are reused from record to record.
 */
export class Effects {
  readonly journal: Journal = new Journal();
  readonly counters: StepCounters;
  readonly #rejects: Pick<Rejects, 'reject'>;
  readonly #encoded: ByteWriter = new ByteWriter();
  readonly #spans: { bytes: Buffer; start: number; end: number }[] = [];
  readonly #outputs: HeldOutput[] = [];
  readonly #counted: Counted[] = [];
  #spanCount: number = 0;
  #outputCount: number = 0;
  #outputBytes: number = 0;
  #hasMerged: boolean = false;

  constructor(counters: StepCounters, rejects: Pick<Rejects, 'reject'>) {
    this.counters = counters;
    this.#rejects = rejects;
  }

  /** The transaction holds enough, and must be committed before more work is done. */
  get full(): boolean {
    return this.#outputBytes + this.journal.sizeBytes >= COMMIT_BYTES;
  }

  /** The transaction has changes that cannot be undone record by record. */
  get hasMerged(): boolean {
    return this.#hasMerged;
  }

  /** Counts a group whose updates are being merged, and that is written before the commit. */
  hold(sizeBytes: number): void {
    this.#hasMerged = true;
    this.journal.sizeBytes += sizeBytes;
  }

  startTransaction(): void {
    this.#hasMerged = false;
    this.#outputBytes = 0;
    this.journal.sizeBytes = 0;
  }

  /** The span is valid until the record is kept or rejected: a buffer that the writer outgrows keeps its bytes. */
  encode(serde: Serde<unknown>, value: unknown): ByteSpan {
    const encoded = this.#encoded;
    const start = encoded.end;
    serde.encode(value, encoded);
    this.#spans[this.#spanCount] ??= { bytes: encoded.bytes, start, end: start };
    const span = this.#spans[this.#spanCount++] as { bytes: Buffer; start: number; end: number };
    span.bytes = encoded.bytes;
    span.start = start;
    span.end = encoded.end;
    return span;
  }

  write(
    writer: PartitionWriter,
    timestampMs: number,
    key: ByteSpan | null,
    value: ByteSpan | null,
    headers: readonly Header[] | undefined,
  ): void {
    const sizeBytes = sizeOf(key) + sizeOf(value) + (headers ? sizeOfHeaders(headers) : 0);
    checkRecordSize(sizeBytes, writer.topic);
    this.#outputBytes += sizeBytes;
    this.#outputs[this.#outputCount] ??= { writer, timestampMs, key, value, headers };
    const output = this.#outputs[this.#outputCount++] as HeldOutput;
    output.writer = writer;
    output.timestampMs = timestampMs;
    output.key = key;
    output.value = value;
    output.headers = headers;
  }

  count(what: Counted): void {
    this.#counted.push(what);
  }

  keep(): void {
    for (let index = 0; index < this.#outputCount; index++) {
      const { writer, timestampMs, key, value, headers } = this.#outputs[index] as HeldOutput;
      writer.append(timestampMs, key, value, headers);
    }
    const { counters } = this;
    for (let what = this.#counted.pop(); what !== undefined; what = this.#counted.pop()) {
      if (what === 'written') counters.written++;
      else counters[what]++;
    }
    this.journal.keep();
    this.#release();
  }

  /** Does work for which the record in hand is not to blame. If that is rejected, it alone is undone. */
  attempt(work: () => void): boolean {
    const [writes, outputs, counted] = [this.journal.length, this.#outputCount, this.#counted.length];
    try {
      work();
      return true;
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error;
      this.journal.undo(writes);
      this.#outputCount = outputs;
      this.#counted.length = counted;
      return false;
    }
  }

  /** Undoes the record and applies `onError`. Throws if that says to stop, or if the record is not to blame. */
  reject(error: unknown, record: RejectedRecord): void {
    this.journal.undo();
    this.#counted.length = 0;
    this.#release();
    if (!(error instanceof BadRecordError)) throw error;
    this.#rejects.reject(error, record);
    this.#outputBytes += sizeOf(record.key) + sizeOf(record.value);
  }

  #release(): void {
    this.#spanCount = 0;
    this.#outputCount = 0;
    this.#encoded.reset();
  }
}

function sizeOf(span: ByteSpan | null): number {
  return span === null ? 0 : span.end - span.start;
}

export function sizeOfHeaders(headers: readonly Header[]): number {
  let sizeBytes = 0;
  for (const { key, value } of headers)
    sizeBytes += Buffer.byteLength(key) + (value?.length ?? 0) + HEADER_FRAMING_BYTES;
  return sizeBytes;
}
