import type { Logger } from '../common/logger.ts';
import type { Clock } from '../platform/clock.ts';
import type { Disk } from '../platform/disk.ts';
import type { Random } from '../platform/random.ts';

/** A topic's settings as storage needs them. `log-config.ts` has the defaults. A limit of -1 means none. */
export interface LogConfig {
  readonly segmentBytes: number;
  readonly segmentMs: number;
  /** `cleanup.policy` includes `delete`. */
  readonly deletes: boolean;
  /** `cleanup.policy` includes `compact`. */
  readonly compacts: boolean;
  readonly retentionMs: number;
  readonly retentionBytes: number;
  /** Time retention also waits until the append itself is `retentionMs` old. */
  readonly retentionWaitsForAppend: boolean;
  readonly deleteRetentionMs: number;
  readonly minCompactionLagMs: number;
  readonly maxCompactionLagMs: number;
  readonly minCleanableDirtyRatio: number;
  /** `message.timestamp.type` is LogAppendTime. */
  readonly logAppendTime: boolean;
}

export interface StoreOptions {
  readonly folder: string;
  readonly disk: Disk;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
  /** With `none`, an append counts as synced at once, so a power loss can take it back. Default: `always`. */
  readonly sync?: 'always' | 'none';
  /** Given to a new folder and demanded of an existing one. Default: the folder's, or a random one. */
  readonly clusterId?: string;
  /** Other brokers hold replicas, so no high watermark moves until `limitHighWatermark` says so. */
  readonly isReplicated?: boolean;
  /** Default: 256. */
  readonly maxOpenFiles?: number;
  /** Default: one day. */
  readonly producerIdExpirationMs?: number;
  /** Bytes appended between checkpoints, which bound the journal and the work of recovery. Default: 64 MiB. */
  readonly checkpointBytes?: number;
  /** Memory for the keys of one compaction pass. Default: 32 MiB. */
  readonly compactionMemoryBytes?: number;
}

export interface PartitionId {
  readonly topic: string;
  /** Any text, new each time a topic of this name is created. */
  readonly topicId: string;
  readonly index: number;
}

/**
 * A locked data folder, opened by `openStore` in `store.ts`. Failures that Kafka has a code for are thrown as
 * `StorageError` (`errors.ts`), whose `code` is that code's name.
 */
export interface Store {
  readonly clusterId: string;
  readonly directoryId: string;
  /** Closing has put everything on the disk. A last checkpoint that fails is only logged, and leaves this false. */
  readonly isClosedSynced: boolean;
  /** After opening, a partition neither expires nor compacts anything until its `configure` is called. */
  partitions(): PartitionLog[];
  partition(topicId: string, index: number): PartitionLog | undefined;
  /** All or none, and durable when it resolves. A partition that exists already is returned as it is. */
  createPartitions(ids: readonly PartitionId[], config: LogConfig): Promise<PartitionLog[]>;
  /** Durable when it resolves. Their waiters are rejected and their listeners called. Unknown ones are skipped. */
  deletePartitions(ids: readonly PartitionId[]): Promise<void>;
  /** One round of rolling, retention, producer expiry, compaction and checkpoint. Logs failures, never rejects. */
  maintain(): Promise<void>;
  close(): Promise<void>;
}

export interface AppendResult {
  readonly baseOffset: number;
  readonly lastOffset: number;
  /** -1 unless the topic stamps its own time. */
  readonly logAppendTimeMs: number;
  /** The batch is a retry: nothing was appended, and the offsets are the original's. */
  readonly duplicate: boolean;
}

export interface AppendOptions {
  /** Transactions v2: a producer that the partition does not know must start at sequence 0. */
  readonly requireFirstSequence?: boolean;
  /** A coordinator's own batch, which has a producer id but no sequence. */
  readonly fromCoordinator?: boolean;
}

export interface Marker {
  readonly producerId: number;
  readonly producerEpoch: number;
  readonly coordinatorEpoch: number;
  readonly commit: boolean;
}

export interface ReadOptions {
  readonly offset: number;
  readonly maxBytes: number;
  /** Stop at the last stable offset, the high watermark, or (for coordinators and followers) the log end. */
  readonly upTo: 'lastStable' | 'highWatermark' | 'logEnd';
  /** Return the first batch even if it exceeds `maxBytes`. */
  readonly atLeastOneBatch: boolean;
  /** For a reader in another process: its next batches may be read while it works on these. */
  readonly readsAhead?: boolean;
}

export interface AbortedTransaction {
  readonly producerId: number;
  readonly firstOffset: number;
  /** The offset of its marker. */
  readonly lastOffset: number;
}

export interface ReadResult {
  /** Whole batches, in a buffer that the caller owns. A read may stop early, at the end of a segment. */
  readonly records: Buffer;
  /** The offset after the last batch returned, or where to go on from if there is none. */
  readonly nextOffset: number;
  /** Those that overlap `records`, by first offset. Filled only when reading up to `lastStable`. */
  readonly aborted: readonly AbortedTransaction[];
}

export interface TimestampedOffset {
  readonly offset: number;
  readonly timestampMs: number;
  readonly leaderEpoch: number;
}

export interface ProducerDescription {
  readonly producerId: number;
  readonly producerEpoch: number;
  readonly lastSequence: number;
  readonly lastTimestampMs: number;
  readonly coordinatorEpoch: number;
  /** -1 if no transaction is open. */
  readonly transactionStartOffset: number;
}

export interface EpochEnd {
  readonly leaderEpoch: number;
  readonly endOffset: number;
}

/** The tombstones and markers that compaction has dropped, which a replica that is behind can no longer copy. */
export interface Removals {
  /** All of them were below this offset. */
  readonly endOffset: number;
  /** Rises with each further removal. It starts from 0 when the folder is opened. */
  readonly count: number;
}

/** Always: logStartOffset ≤ lastStableOffset ≤ highWatermark ≤ syncedOffset ≤ logEndOffset. */
export interface PartitionLog extends PartitionId {
  readonly logStartOffset: number;
  readonly lastStableOffset: number;
  readonly highWatermark: number;
  readonly syncedOffset: number;
  readonly logEndOffset: number;
  readonly leaderEpoch: number;
  /** The epoch of the last batch, or -1 if there is none. */
  readonly lastBatchEpoch: number;
  readonly removals: Removals;
  /** Until it ends, the log takes no appends and its end may yet go back. */
  readonly isTruncating: boolean;
  readonly sizeBytes: number;
  /** Why it is offline or gone. Appends and reads then throw this error. */
  readonly failure: Error | undefined;

  configure(config: LogConfig): void;
  /** Checks producer state, stamps one validated batch in place, stores it and schedules a sync. */
  append(batch: Buffer, options?: AppendOptions): AppendResult;
  appendMarker(marker: Marker): AppendResult;
  /** Resolves once every offset below `endOffset` is durable: pass `lastOffset + 1`, for a duplicate too. */
  whenSynced(endOffset: number): Promise<void>;
  /** Calls back when the high watermark or last stable offset moves, or `failure` is set. Returns the way to stop. */
  onAdvance(listener: () => void): () => void;
  /** The records' memory is the caller's alone, and may be freed. */
  read(options: ReadOptions): ReadResult;

  /** The first record at or after the time, from the log start up to `endOffset`. */
  offsetForTimestamp(timestampMs: number, endOffset: number): Promise<TimestampedOffset | undefined>;
  offsetOfMaxTimestamp(endOffset: number): Promise<TimestampedOffset | undefined>;
  /** Moves the log start, durably, and returns it. -1 stands for the high watermark. */
  deleteRecordsBefore(offset: number): Promise<number>;
  producers(): ProducerDescription[];
  hasOpenTransaction(producerId: number, producerEpoch: number): boolean;

  /** Later appends carry this epoch, which starts as the last one in the log, or 0. */
  beginLeaderEpoch(leaderEpoch: number): void;
  /** The highest epoch not above the given one, and where it ends; both are -1 for an epoch yet to come. */
  endOfEpoch(leaderEpoch: number): EpochEnd;
  /** Keeps the high watermark from passing what other replicas hold. Without it, it follows the synced offset. */
  limitHighWatermark(offset: number): void;
  /** Stores a leader's batch with the offsets and epoch that it has. */
  appendReplicated(batch: Buffer): void;
  /** Durably drops every batch that reaches `offset`, and what producer state and epochs learnt from them. */
  truncateTo(offset: number): Promise<void>;
  /** Durably drops everything, and goes on at an offset beyond the log end. */
  restartAt(offset: number): Promise<void>;
  /** Moves the log start towards a leader's, durably, whatever the cleanup policy. */
  followLogStart(offset: number): Promise<void>;
  /** While `isHeld` says so, compaction keeps tombstones and markers past their time. */
  holdRemovals(isHeld: () => boolean): void;
  /** Durably notes that what is about to be copied lacks tombstones and markers below the offset. */
  inheritRemovals(endOffset: number): Promise<void>;
}
