import type { Observable } from 'rxjs';
import type { Logger } from '../common/logger.ts';
import type { Header } from '../protocol/header.ts';
import type { SecurityOptions } from '../protocol/security/options.ts';
import type { Admin, ConfigValues } from './admin-api.ts';
import type { Assignor, GroupMetadata, PartitionOffset, RebalanceListener, TopicPartition } from './batch-api.ts';

export type { SaslOptions, SslOptions } from '../protocol/security/options.ts';

export type IsolationLevel = 'read_committed' | 'read_uncommitted';
export type Compression = 'none' | 'gzip' | 'snappy' | 'lz4' | 'zstd';

/** With neither `data` nor `bootstrap`, the log is a throwaway: never synced, and removed on close. */
export interface LogOptions extends SecurityOptions {
  /** The folder of an embedded log. */
  readonly data?: string;
  /** Brokers of a cluster, as `host:port`, in a list or separated by commas. */
  readonly bootstrap?: string | readonly string[];
  /** Settings of the embedded broker, by their names in Kafka's server.properties. */
  readonly properties?: ConfigValues;
  readonly clientId?: string;
  readonly logger?: Logger;
  /** How long one request may go unanswered before it is sent again. Default: 30 seconds. */
  readonly requestTimeoutMs?: number;
  /** How long a call keeps trying through an outage. Default: 60 seconds. */
  readonly retryTimeoutMs?: number;
}

export interface Log {
  readonly admin: Admin;
  producer<Key = Bytes, Value = Bytes>(options?: ProducerOptions<Key, Value>): Producer<Key, Value>;
  consumer<Key = Buffer, Value = Buffer>(options?: ConsumerOptions<Key, Value>): Consumer<Key, Value>;
  /** Closes its producers and consumers first. */
  close(): Promise<void>;
}

/** Text is written as UTF-8. */
export type Bytes = string | Uint8Array;

export interface ProducerRecord<Key = Bytes, Value = Bytes> {
  readonly topic: string;
  readonly key?: Key | null;
  /** `null` is a tombstone. */
  readonly value: Value | null;
  readonly headers?: Readonly<Record<string, Bytes | null>> | readonly { key: string; value: Bytes | null }[];
  readonly partition?: number;
  readonly timestampMs?: number;
}

export interface RecordMetadata extends TopicPartition {
  /** -1 with `acks: 0`. */
  readonly offset: number;
  readonly timestampMs: number;
}

export type Partitioner<Key = Bytes, Value = Bytes> = (
  record: ProducerRecord<Key, Value>,
  partitionCount: number,
) => number;

/** What shapes delivery, for the public producer and the batch one alike. */
export interface DeliveryOptions {
  /** Default: `all`. Anything less turns idempotence off, so a retry can repeat records. */
  readonly acks?: 'all' | 1 | 0;
  readonly compression?: Compression;
  /** Default: 64 KiB. */
  readonly batchSizeBytes?: number;
  /** Default: 0, which still gathers what is sent in one turn of the event loop. */
  readonly lingerMs?: number;
  /** Default: 32 MiB. */
  readonly bufferMemoryBytes?: number;
  /** Default: 1 MiB. */
  readonly maxRecordBytes?: number;
  /** How long a batch is retried. Default: twice the log's `retryTimeoutMs`. */
  readonly deliveryTimeoutMs?: number;
  readonly transactionalId?: string;
  /** Default: 60 seconds. */
  readonly transactionTimeoutMs?: number;
}

export interface ProducerOptions<Key = Bytes, Value = Bytes> extends DeliveryOptions {
  /** How long `send` waits for buffer memory. Default: 60 seconds. */
  readonly maxBlockMs?: number;
  /** `sticky`, the default, hashes keys as Java does and fills one batch at a time with keyless records. */
  readonly partitioner?: 'sticky' | 'round-robin' | Partitioner<Key, Value>;
  readonly keySerializer?: (key: Key, topic: string) => Bytes;
  readonly valueSerializer?: (value: Value, topic: string) => Bytes;
}

export interface Sender<Key = Bytes, Value = Bytes> {
  /** Resolves once the record is acknowledged. Records keep the order of the calls, awaited or not. */
  send(record: ProducerRecord<Key, Value>): Promise<RecordMetadata>;
  /** Like `send` for each record, at the cost of one promise. */
  sendBatch(records: readonly ProducerRecord<Key, Value>[]): Promise<RecordMetadata[]>;
}

export interface Transaction<Key = Bytes, Value = Bytes> extends Sender<Key, Value> {
  /**
   * Commits a consumer's offsets with the transaction (default: all that it has handed out), and turns its
   * auto-commit off. From this call on, every abort sends the consumer back to its last commit, so call it first.
   */
  sendOffsets(consumer: Consumer<unknown, unknown>, offsets?: readonly PartitionOffset[]): Promise<void>;
}

export interface Producer<Key = Bytes, Value = Bytes> extends Sender<Key, Value> {
  /** Sends all that the Observable emits, and resolves with the count once it completes and all are acknowledged. */
  sendFrom(
    records: Observable<ProducerRecord<Key, Value>> | AsyncIterable<ProducerRecord<Key, Value>>,
  ): Promise<number>;
  /** Commits if `work` resolves and every send succeeds; else aborts and throws. Calls run one after another. */
  transaction<Result>(work: (transaction: Transaction<Key, Value>) => Promise<Result> | Result): Promise<Result>;
  flush(): Promise<void>;
  /** Delivers what was sent, then closes. */
  close(): Promise<void>;
}

export interface ConsumerRecord<Key = Buffer, Value = Buffer> extends TopicPartition {
  readonly offset: number;
  readonly timestampMs: number;
  readonly key: Key | null;
  readonly value: Value | null;
  readonly headers: readonly Header[];
}

export interface Deserializer<T> {
  (bytes: Buffer, topic: string): T;
  /**
   * Called first. If it gives a promise, the consumer waits for that and asks again, as when a schema is fetched.
   * @internal
   */
  readonly prepare?: (bytes: Buffer, topic: string) => Promise<unknown> | undefined;
}

export interface ConsumerOptions<Key = Buffer, Value = Buffer> extends RebalanceListener {
  /** Without a group, the consumer reads every partition of its topics and commits nothing. */
  readonly groupId?: string;
  readonly topics?: readonly string[] | RegExp;
  /** Reads exactly these, in place of `topics`. */
  readonly partitions?: readonly TopicPartition[];
  readonly groupInstanceId?: string;
  /** Default: 45 seconds. */
  readonly sessionTimeoutMs?: number;
  /** Default: 3 seconds, or a third of the session timeout if that is less. */
  readonly heartbeatIntervalMs?: number;
  /** How long a rebalance waits for this member to finish with its records. Default: 5 minutes. */
  readonly rebalanceTimeoutMs?: number;
  /** In order of preference. Default: `range`, then `cooperative-sticky`, as in Java. */
  readonly assignors?: readonly ('range' | 'round-robin' | 'cooperative-sticky' | Assignor)[];
  /** Commits finished records at an interval, before a rebalance and on close. Default: on, in a group. */
  readonly autoCommit?: boolean;
  /** Default: 5 seconds. */
  readonly autoCommitIntervalMs?: number;
  /** Where a partition starts with no committed offset. Default: `earliest`. */
  readonly autoOffsetReset?: 'earliest' | 'latest' | 'none';
  /** With `fail`, the default, a position that retention has overtaken is an error and not a jump. */
  readonly onOutOfRange?: 'fail' | 'reset';
  /** Default: `read_committed`. */
  readonly isolationLevel?: IsolationLevel;
  /** Default: 500. */
  readonly maxPollRecords?: number;
  readonly maxPartitionFetchBytes?: number;
  readonly maxFetchBytes?: number;
  readonly keyDeserializer?: Deserializer<Key>;
  readonly valueDeserializer?: Deserializer<Value>;
}

/**
 * A record is finished once the next one is asked for. Leaving a loop closes the consumer, and the record in hand
 * stays uncommitted.
 */
export interface Consumer<Key = Buffer, Value = Buffer> extends AsyncIterable<ConsumerRecord<Key, Value>> {
  batches(): AsyncIterable<ConsumerRecord<Key, Value>[]>;
  /** A record is finished when the subscriber returns and is still subscribed. Unsubscribing closes the consumer. */
  observe(): Observable<ConsumerRecord<Key, Value>>;
  /** Up to `maxPollRecords`, or none at the timeout. */
  poll(timeoutMs: number): Promise<ConsumerRecord<Key, Value>[]>;
  subscribe(topics: readonly string[] | RegExp): void;
  assign(partitions: readonly TopicPartition[]): void;
  assignment(): TopicPartition[];
  seek(position: PartitionOffset): void;
  /** Moves partitions (default: all assigned) to their start, their end, or the first record at or after a time. */
  seekTo(at: 'earliest' | 'latest' | number, partitions?: readonly TopicPartition[]): Promise<void>;
  pause(partitions?: readonly TopicPartition[]): void;
  resume(partitions?: readonly TopicPartition[]): void;
  /** The offset after all that was handed out; undefined until it is known. */
  position(partition: TopicPartition): number | undefined;
  /** How far the position is behind the readable end, as of the latest fetch. */
  lag(partition: TopicPartition): number | undefined;
  /** Default: all that was handed out, the record in hand included. */
  commit(offsets?: readonly PartitionOffset[]): Promise<void>;
  committed(partitions?: readonly TopicPartition[]): Promise<PartitionOffset[]>;
  groupMetadata(): GroupMetadata;
  /** A static member stays in its group unless `leaveGroup` is set. */
  close(options?: { readonly leaveGroup?: boolean; readonly timeoutMs?: number }): Promise<void>;
}
