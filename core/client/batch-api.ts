// The client as the runtimes use it: a batch at a time, with no promise or object per record.
// The public Producer and Consumer are thin layers over the same objects.
import type { ByteSpan } from '../common/bytes.ts';
import type { Header } from '../protocol/header.ts';
import type { DeliveryOptions } from './api.ts';

export interface TopicPartition {
  readonly topic: string;
  readonly partition: number;
}

export interface PartitionOffset extends TopicPartition {
  /** The next offset to read. */
  readonly offset: number;
  readonly metadata?: string;
}

/** What fences a transactional offset commit. */
export interface GroupMetadata {
  readonly groupId: string;
  readonly generationId: number;
  readonly memberId: string;
  readonly groupInstanceId: string | null;
}

export interface PartitionWriter extends TopicPartition {
  /** One past the last record that the broker acknowledged from this producer; 0 before the first. */
  readonly endOffset: number;
  /**
   * Copies the record into the open batch. Never waits: callers check `congested` between batches of their own.
   * A record over `maxRecordBytes` throws a BadRecordError and changes nothing. Delivery failures reject `flush`.
   */
  append(timestampMs: number, key: ByteSpan | null, value: ByteSpan | null, headers?: readonly Header[]): void;
}

export interface TopicWriter {
  readonly topic: string;
  readonly partitions: readonly PartitionWriter[];
  /** The partition that Java's producer picks for this key. */
  partitionFor(key: ByteSpan): PartitionWriter;
}

export interface BatchProducerOptions extends DeliveryOptions {
  readonly transactionalId?: string;
  readonly transactionTimeoutMs?: number;
  readonly batchSizeBytes?: number;
  readonly lingerMs?: number;
  readonly bufferMemoryBytes?: number;
  readonly maxRecordBytes?: number;
}

export interface BatchProducer {
  /** Gets a producer id. With a transactional id, also fences earlier holders and aborts what they left open. */
  init(): Promise<void>;
  /** The writer keeps the partition count that the topic has now. */
  topic(name: string): Promise<TopicWriter>;
  /** True while unacknowledged bytes exceed the buffer memory. */
  readonly congested: boolean;
  /** Resolves once the producer is not congested. */
  ready(): Promise<void>;
  /** Resolves once everything appended so far is acknowledged. */
  flush(): Promise<void>;
  begin(): void;
  sendOffsets(offsets: readonly PartitionOffset[], group: GroupMetadata): Promise<void>;
  /** Flushes and commits. A transaction that wrote nothing costs no request. */
  commit(): Promise<void>;
  abort(): Promise<void>;
  close(): Promise<void>;
}

/** What one fetch gave for one partition, without markers and aborted records. It stays valid across polls. */
export interface RecordCursor extends TopicPartition {
  /** Moves to the next record. The fields below it describe that record until the next call. */
  next(): boolean;
  readonly offset: number;
  readonly timestampMs: number;
  /** Whether that is the broker's time of the append. */
  readonly hasAppendTime: boolean;
  readonly key: ByteSpan | null;
  readonly value: ByteSpan | null;
  readonly headerCount: number;
  headers(): Header[];
  /** The position before any record here is taken. */
  readonly fromOffset: number;
  /** The position once every record here is taken. It steps over markers and gaps, so a cursor may be empty. */
  readonly nextOffset: number;
  readonly sizeBytes: number;
  /** Set by a fetch: whether it gave nothing but markers and aborted records. */
  readonly isEmpty?: boolean;
}

export interface GroupSubscriber {
  readonly memberId: string;
  readonly groupInstanceId: string | null;
  readonly topics: readonly string[];
  readonly ownedPartitions: readonly TopicPartition[];
  readonly generationId: number;
  readonly userData: Buffer | null;
}

export interface MemberAssignment {
  readonly partitions: readonly TopicPartition[];
  readonly userData?: Buffer | null;
}

/** Runs on the group's leader. A cooperative one gives no member a partition that another still owns. */
export interface Assignor {
  readonly name: string;
  readonly cooperative: boolean;
  userData?(owned: readonly TopicPartition[], generationId: number): Buffer | null;
  assign(
    members: readonly GroupSubscriber[],
    partitionCounts: ReadonlyMap<string, number>,
  ): ReadonlyMap<string, MemberAssignment>;
  /** Whether the member that is given this user data must join again. */
  asksForAnotherRound?(userData: Buffer | null): boolean;
}

/** Called from inside `poll` and `close`, never while the caller is busy with records. */
export interface RebalanceListener {
  /** After every rebalance, with the partitions that are new to this member. It may seek and pause. */
  onAssigned?(partitions: readonly TopicPartition[], userData: Buffer | null): Promise<void> | void;
  /** The member still owns these, so it can commit. */
  onRevoked?(partitions: readonly TopicPartition[]): Promise<void> | void;
  /** Another member may own these already. */
  onLost?(partitions: readonly TopicPartition[]): Promise<void> | void;
}

export interface BatchConsumerOptions {
  readonly groupId?: string;
  readonly groupInstanceId?: string;
  readonly sessionTimeoutMs?: number;
  readonly heartbeatIntervalMs?: number;
  readonly rebalanceTimeoutMs?: number;
  readonly assignors?: readonly Assignor[];
  /** Default: `read_committed`. */
  readonly isolationLevel?: 'read_committed' | 'read_uncommitted';
  /** Where a partition starts with no seek and no committed offset. Default: `earliest`. */
  readonly autoOffsetReset?: 'earliest' | 'latest' | 'none';
  /** With `fail`, a position that retention has overtaken is an error and not a jump. Default: `fail`. */
  readonly onOutOfRange?: 'fail' | 'reset';
  readonly maxPartitionFetchBytes?: number;
  readonly maxFetchBytes?: number;
}

export interface BatchConsumer {
  /** Replaces the assignment, outside any group's rebalancing. Partitions that stay keep their positions. */
  assign(partitions: readonly TopicPartition[]): void;
  subscribe(topics: readonly string[] | RegExp, listener?: RebalanceListener): void;
  /** Has the group assign anew, from the next poll on, as when the assignor's user data has changed. */
  rebalance(): void;
  /** From asking to join until a poll has taken up the answer. The generation can end at any moment of that. */
  readonly isJoining: boolean;
  assignment(): TopicPartition[];
  /** Drops what was prefetched for the partition. */
  seek(position: PartitionOffset): void;
  pause(partitions: readonly TopicPartition[]): void;
  resume(partitions: readonly TopicPartition[]): void;
  /** Resolves as soon as any position can move, and with nothing at the timeout or on `wake`. */
  poll(timeoutMs: number): Promise<RecordCursor[]>;
  /** Ends the current `poll`, or else the next one, early. */
  wake(): void;
  /** The offset after all that `poll` has returned; undefined until it is known. */
  position(partition: TopicPartition): number | undefined;
  /** The readable end (the last stable offset under `read_committed`) as of the latest fetch, if there was one. */
  endOffset(partition: TopicPartition): number | undefined;
  /** Waits out pending transactional commits. Partitions with no commit are left out. */
  committed(partitions: readonly TopicPartition[]): Promise<PartitionOffset[]>;
  commit(offsets: readonly PartitionOffset[]): Promise<void>;
  groupMetadata(): GroupMetadata;
  /** A static member stays in its group unless `leaveGroup` is set. */
  close(options?: { readonly leaveGroup?: boolean; readonly timeoutMs?: number }): Promise<void>;
}
