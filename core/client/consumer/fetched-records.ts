import { Codec } from '../../protocol/compression.ts';
import { readMarker } from '../../protocol/control-batch.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import {
  BATCH_HEADER_BYTES,
  BATCH_MAGIC,
  BatchField,
  BatchFlag,
  type BatchHeader,
  batchSize,
  hasValidChecksum,
  hasWholeBatch,
  lastOffsetOf,
  readBatchHeader,
} from '../../protocol/record-batch.ts';
import { RecordReader } from '../../protocol/record-reader.ts';
import type { RecordCursor, TopicPartition } from '../batch-api.ts';
import { KafkaError } from '../errors.ts';
import { partitionName } from '../partitions.ts';

interface Aborted {
  readonly producerId: number;
  readonly firstOffset: number;
}

/** One partition's share of a fetch. Its batches are checked and sorted out at once, and their records read later. */
export class FetchedRecords extends RecordReader implements RecordCursor {
  readonly topic: string;
  readonly partition: number;
  readonly sizeBytes: number;
  nextOffset: number;
  /** Of the last batch. */
  leaderEpoch: number = -1;
  usesZstd: boolean = false;
  readonly #batches: Buffer;
  readonly fromOffset: number;
  readonly #kept: { readonly start: number; readonly header: BatchHeader }[] = [];
  #nextBatch: number = 0;

  constructor(source: TopicPartition, fromOffset: number, batches: Buffer, aborted: readonly Aborted[]) {
    super();
    this.topic = source.topic;
    this.partition = source.partition;
    this.sizeBytes = batches.length;
    this.nextOffset = fromOffset;
    this.#batches = batches;
    this.fromOffset = fromOffset;
    this.#sortOut(aborted.toSorted((left, right) => right.firstOffset - left.firstOffset));
  }

  get isEmpty(): boolean {
    return this.#kept.length === 0;
  }

  override next(): boolean {
    for (;;) {
      while (super.next()) if (this.offset >= this.fromOffset) return true;
      const batch = this.#kept[this.#nextBatch];
      if (!batch) return false;
      this.open(this.#batches, batch.start, batch.header);
      this.#nextBatch++;
    }
  }

  /** `upcoming` has the earliest last. */
  #sortOut(upcoming: Aborted[]): void {
    const batches = this.#batches;
    const abortedProducers = new Set<number>();
    for (let start = 0; hasWholeBatch(batches, start); start += batchSize(batches, start)) {
      const isSound =
        batchSize(batches, start) >= BATCH_HEADER_BYTES &&
        batches[start + BatchField.magic] === BATCH_MAGIC &&
        hasValidChecksum(batches, start);
      if (!isSound) {
        // The records before it are handed out first. The next fetch then starts here, and fails.
        if (this.nextOffset > this.fromOffset) return;
        throw new KafkaError(ErrorCode.CorruptMessage, {
          message: `The batch at offset ${this.nextOffset} of ${partitionName(this)} is damaged, or not in format 2.`,
          hint: 'Restore the partition, or seek past the batch.',
        });
      }
      const header = readBatchHeader(batches, start);
      const lastOffset = lastOffsetOf(header);
      while ((upcoming.at(-1)?.firstOffset ?? Number.POSITIVE_INFINITY) <= lastOffset) {
        abortedProducers.add((upcoming.pop() as Aborted).producerId);
      }
      const isAborted = (header.attributes & BatchFlag.transactional) !== 0 && abortedProducers.has(header.producerId);
      if (header.attributes & BatchFlag.control) {
        if (isAborted && readMarker(batches, start)?.commit === false) abortedProducers.delete(header.producerId);
      } else if (!isAborted) {
        this.#kept.push({ start, header });
        this.usesZstd ||= (header.attributes & BatchFlag.codecMask) === Codec.zstd;
      }
      this.leaderEpoch = header.leaderEpoch;
      this.nextOffset = Math.max(this.nextOffset, lastOffset + 1);
    }
  }
}
