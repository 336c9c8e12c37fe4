import { describeError } from '../common/errors.ts';
import { buildMarker } from '../protocol/control-batch.ts';
import { ErrorCode } from '../protocol/error-codes.ts';
import { writeInt64 } from '../protocol/int64.ts';
import {
  BATCH_HEADER_BYTES,
  BATCH_MAGIC,
  BatchField,
  BatchFlag,
  type BatchHeader,
  batchAttributes,
  batchSize,
  hasValidChecksum,
  lastOffsetOf,
  readBatchHeader,
  updateChecksum,
} from '../protocol/record-batch.ts';
import type {
  AppendOptions,
  AppendResult,
  EpochEnd,
  LogConfig,
  Marker,
  PartitionLog,
  ProducerDescription,
  ReadOptions,
  ReadResult,
  Removals,
  TimestampedOffset,
} from './api.ts';
import { diskFailure, isCorruption, StorageError } from './errors.ts';
import { keepEverything } from './log-config.ts';
import { abortedBetween, readBatches } from './log-reader.ts';
import { Progress } from './progress.ts';
import type { ReadAhead } from './read-ahead.ts';
import { folderNameOf, type SegmentedLog } from './segmented-log.ts';
import type { Syncer } from './syncer.ts';
import { JobQueue } from './tasks.ts';
import { firstAtOrAfter, firstOfLatest } from './time-search.ts';
import { truncateLog } from './truncation.ts';

/** What a partition needs of its store. */
export interface PartitionHost {
  /** Undefined if appends are not synced. */
  readonly syncer: Syncer | undefined;
  readonly readAhead: ReadAhead;
  noteAppend(sizeBytes: number): void;
  checkpoint(): Promise<void>;
}

export class Partition implements PartitionLog {
  readonly topic: string;
  readonly topicId: string;
  readonly index: number;
  readonly log: SegmentedLog;
  readonly progress: Progress;
  /** Truncation and compaction rewrite segments across many turns, so they take turns. */
  readonly rewrites: JobQueue = new JobQueue();
  config: LogConfig = keepEverything;
  holdsRemovals: () => boolean = (): boolean => false;
  readonly #host: PartitionHost;
  #truncations: number = 0;

  constructor(log: SegmentedLog, host: PartitionHost) {
    this.topic = log.id.topic;
    this.topicId = log.id.topicId;
    this.index = log.id.index;
    this.log = log;
    this.progress = new Progress(log, host.syncer);
    this.#host = host;
  }

  get logStartOffset(): number {
    return this.log.startOffset;
  }

  get lastStableOffset(): number {
    return this.progress.lastStableOffset;
  }

  get highWatermark(): number {
    return this.progress.highWatermark;
  }

  get syncedOffset(): number {
    return this.progress.syncedOffset;
  }

  get logEndOffset(): number {
    return this.log.endOffset;
  }

  get leaderEpoch(): number {
    return this.log.epochs.current;
  }

  get lastBatchEpoch(): number {
    return this.logEndOffset > this.logStartOffset ? this.log.epochs.before(this.logEndOffset) : -1;
  }

  get removals(): Removals {
    return this.log.removals;
  }

  get sizeBytes(): number {
    return this.log.sizeBytes;
  }

  get failure(): Error | undefined {
    return this.progress.failure;
  }

  get isTruncating(): boolean {
    return this.#truncations > 0;
  }

  /** Whether retention and compaction may go on. */
  get isMaintainable(): boolean {
    return !this.failure && !this.isTruncating;
  }

  configure(config: LogConfig): void {
    this.config = config;
  }

  append(batch: Buffer, options: AppendOptions = {}): AppendResult {
    this.#checkWritable();
    const original = this.log.producers.check(readBatchHeader(batch), options);
    if (!original) return this.#stampAndStore(batch);
    const [, baseOffset, lastOffsetDelta, maxTimestampMs] = original;
    const logAppendTimeMs = this.config.logAppendTime ? maxTimestampMs : -1;
    return { baseOffset, lastOffset: baseOffset + lastOffsetDelta, logAppendTimeMs, duplicate: true };
  }

  appendMarker(marker: Marker): AppendResult {
    this.#checkWritable();
    this.log.producers.checkMarker(marker);
    return this.#stampAndStore(buildMarker(marker, this.log.surroundings.clock.nowMs()));
  }

  appendReplicated(batch: Buffer): void {
    this.#checkWritable();
    const isWhole = batch.length >= BATCH_HEADER_BYTES && batchSize(batch) === batch.length;
    const header = isWhole && hasValidChecksum(batch) ? readBatchHeader(batch) : undefined;
    if (header?.magic !== BATCH_MAGIC || header.lastOffsetDelta < 0) {
      throw new StorageError(ErrorCode.CorruptMessage, `The leader's batch for ${this.#name} is damaged.`);
    }
    if (header.baseOffset < this.logEndOffset) throw this.#outOfRange(header.baseOffset);
    this.#store(batch, header, this.log.surroundings.clock.nowMs());
  }

  whenSynced(endOffset: number): Promise<void> {
    if (endOffset > this.logEndOffset) return Promise.reject(this.failure ?? this.#outOfRange(endOffset));
    return this.progress.whenSynced(endOffset);
  }

  onAdvance(listener: () => void): () => void {
    return this.progress.listen(listener);
  }

  read({ offset, maxBytes, upTo, atLeastOneBatch, readsAhead }: ReadOptions): ReadResult {
    if (this.failure) throw this.failure;
    if (!(offset >= this.logStartOffset && offset <= this.logEndOffset)) throw this.#outOfRange(offset);
    const isCommitted = upTo === 'lastStable';
    const endOffset = isCommitted ? this.lastStableOffset : upTo === 'logEnd' ? this.logEndOffset : this.highWatermark;
    try {
      const range = { offset, endOffset, maxBytes, atLeastOneBatch, readsAhead };
      const { records, nextOffset } = readBatches(this.log, range, this.#host.readAhead);
      const aborted = isCommitted && records.length > 0 ? abortedBetween(this.log, offset, nextOffset) : [];
      return { records, nextOffset, aborted };
    } catch (error) {
      throw this.#readFailure(error);
    }
  }

  offsetForTimestamp(timestampMs: number, endOffset: number): Promise<TimestampedOffset | undefined> {
    return this.#search(() => firstAtOrAfter(this.log, timestampMs, 0, endOffset));
  }

  offsetOfMaxTimestamp(endOffset: number): Promise<TimestampedOffset | undefined> {
    return this.#search(() => firstOfLatest(this.log, endOffset));
  }

  async deleteRecordsBefore(offset: number): Promise<number> {
    this.#checkWritable();
    if (this.config.compacts && !this.config.deletes) {
      throw new StorageError(ErrorCode.PolicyViolation, {
        message: `Records of ${this.#name} cannot be deleted, because its cleanup.policy is compact.`,
        hint: 'Set cleanup.policy to compact,delete.',
      });
    }
    const target = offset === -1 ? this.highWatermark : offset;
    if (!(target >= 0 && target <= this.highWatermark)) throw this.#outOfRange(offset);
    this.advanceStart(target);
    const startOffset = this.logStartOffset;
    await this.#host.checkpoint();
    return startOffset;
  }

  /** Takes effect at once, and is durable with the next checkpoint. */
  advanceStart(offset: number): void {
    this.log.advanceStart(offset);
    this.progress.update();
  }

  producers(): ProducerDescription[] {
    return this.log.producers.describe();
  }

  hasOpenTransaction(producerId: number, producerEpoch: number): boolean {
    return this.log.producers.hasOpenTransaction(producerId, producerEpoch);
  }

  beginLeaderEpoch(leaderEpoch: number): void {
    this.#checkWritable();
    if (leaderEpoch < this.leaderEpoch) {
      const message = `${this.#name} has leader epoch ${this.leaderEpoch}, and cannot go back to ${leaderEpoch}.`;
      throw new StorageError(ErrorCode.FencedLeaderEpoch, message);
    }
    this.log.epochs.begin(leaderEpoch, this.logEndOffset);
  }

  endOfEpoch(leaderEpoch: number): EpochEnd {
    return this.log.epochs.endOf(leaderEpoch, this.logEndOffset);
  }

  limitHighWatermark(offset: number): void {
    this.log.highWatermarkLimit = offset;
    this.progress.update();
  }

  truncateTo(offset: number): Promise<void> {
    return this.#cut(offset, () => offset < this.logEndOffset);
  }

  restartAt(offset: number): Promise<void> {
    return this.#cut(offset, () => offset > this.logEndOffset);
  }

  async followLogStart(offset: number): Promise<void> {
    this.#checkWritable();
    this.advanceStart(Math.min(offset, this.highWatermark));
    await this.#host.checkpoint();
  }

  holdRemovals(isHeld: () => boolean): void {
    this.holdsRemovals = isHeld;
  }

  inheritRemovals(endOffset: number): Promise<void> {
    this.log.noteRemovals(endOffset);
    return this.#host.checkpoint();
  }

  /** Rolls the active segment if its first append is old enough. Tells whether it did. */
  rollIfOld(nowMs: number): boolean {
    const { segmentMs, compacts, maxCompactionLagMs } = this.config;
    const { sizeBytes, firstAppendMs } = this.log.active;
    const maxAgeMs = compacts ? Math.min(segmentMs, maxCompactionLagMs) : segmentMs;
    if (sizeBytes === 0 || nowMs - firstAppendMs < maxAgeMs) return false;
    this.log.roll();
    return true;
  }

  get #name(): string {
    return folderNameOf(this);
  }

  async #cut(offset: number, isNeeded: () => boolean): Promise<void> {
    if (!(offset >= 0)) throw this.#outOfRange(offset);
    this.#truncations++;
    try {
      await this.rewrites.run(async () => {
        await this.whenSynced(this.logEndOffset);
        if (isNeeded()) await truncateLog(this, offset, () => this.#host.checkpoint());
      });
    } finally {
      this.#truncations--;
    }
  }

  #stampAndStore(batch: Buffer): AppendResult {
    const nowMs = this.log.surroundings.clock.nowMs();
    const { logAppendTime } = this.config;
    writeInt64(batch, BatchField.baseOffset, this.logEndOffset);
    batch.writeInt32BE(this.leaderEpoch, BatchField.leaderEpoch);
    if (logAppendTime) {
      batch.writeInt16BE(batchAttributes(batch) | BatchFlag.logAppendTime, BatchField.attributes);
      writeInt64(batch, BatchField.maxTimestamp, nowMs);
      updateChecksum(batch);
    }
    const header = readBatchHeader(batch);
    this.#store(batch, header, nowMs);
    const logAppendTimeMs = logAppendTime ? nowMs : -1;
    return { baseOffset: header.baseOffset, lastOffset: lastOffsetOf(header), logAppendTimeMs, duplicate: false };
  }

  #store(batch: Buffer, header: BatchHeader, nowMs: number): void {
    if (this.log.active.sizeBytes + batch.length > this.config.segmentBytes) this.log.roll();
    else this.rollIfOld(nowMs);
    const skipsOffsets = header.baseOffset > this.logEndOffset;
    try {
      this.log.write(batch, header, nowMs);
    } catch (error) {
      this.log.cutFragment();
      throw diskFailure(`append to ${this.#name}`, error);
    }
    this.progress.noteAppend(batch.length, skipsOffsets);
    this.#host.noteAppend(batch.length);
  }

  async #search(search: () => Promise<TimestampedOffset | undefined>): Promise<TimestampedOffset | undefined> {
    if (this.failure) throw this.failure;
    try {
      return await search();
    } catch (error) {
      throw this.failure ?? this.#readFailure(error);
    }
  }

  #checkWritable(): void {
    if (this.failure) throw this.failure;
    if (this.isTruncating) throw new StorageError(ErrorCode.NotLeaderOrFollower, `${this.#name} is being truncated.`);
  }

  #readFailure(error: unknown): Error {
    if (isCorruption(error)) this.log.surroundings.logger.error(describeError(error));
    return diskFailure(`read ${this.#name}`, error);
  }

  #outOfRange(offset: number): StorageError {
    return new StorageError(
      ErrorCode.OffsetOutOfRange,
      `Offset ${offset} is out of range for ${this.#name}, which runs from ${this.logStartOffset} to ${this.logEndOffset}.`,
    );
  }
}
