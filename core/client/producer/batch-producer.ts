import type { ByteSpan } from '../../common/bytes.ts';
import { MillraceError, present } from '../../common/errors.ts';
import { Codec, loadCodec } from '../../protocol/compression.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import type { BatchProducer, BatchProducerOptions, GroupMetadata, PartitionOffset, TopicWriter } from '../batch-api.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { closedError, Router } from '../cluster/router.ts';
import { check, refusal } from '../errors.ts';
import { partitionName } from '../partitions.ts';
import type { Signal } from '../signal.ts';
import { type IdentitySource, PlainIdentity } from './identity.ts';
import { partitionOfKey } from './key-hash.ts';
import { PartitionQueue } from './partition-queue.ts';
import { Sender } from './sender.ts';
import { type ProducerSettings, producerSettings } from './settings.ts';
import { misuse, Transactions } from './transactions.ts';

export interface QueuedTopic extends TopicWriter {
  readonly partitions: readonly PartitionQueue[];
  partitionFor(key: ByteSpan): PartitionQueue;
}

export class BatchingProducer implements BatchProducer {
  readonly settings: ProducerSettings;
  readonly #router: Router;
  readonly #transactions: Transactions | undefined;
  readonly #identity: IdentitySource;
  readonly #sender: Sender;
  readonly #queues: Map<string, PartitionQueue> = new Map();
  readonly #onClosed: () => void;
  #closing: Promise<void> | undefined;

  constructor(cluster: Cluster, options: BatchProducerOptions, onClosed: () => void) {
    this.settings = producerSettings(options, cluster.settings.retryTimeoutMs);
    const { transactionalId, transactionTimeoutMs, acks } = this.settings;
    this.#router = new Router(cluster);
    this.#transactions =
      transactionalId === undefined ? undefined : new Transactions(this.#router, transactionalId, transactionTimeoutMs);
    this.#identity = this.#transactions ?? new PlainIdentity(this.#router, acks === -1);
    this.#sender = new Sender(this.#router, this.#identity, this.settings, () => {
      if (this.#closing !== undefined) throw closedError();
      this.#transactions?.checkOpen();
    });
    this.#onClosed = onClosed;
  }

  get congested(): boolean {
    return this.#sender.bufferedBytes > this.settings.bufferMemoryBytes;
  }

  /** Notified whenever buffer memory may have been freed. */
  get progress(): Signal {
    return this.#sender.progress;
  }

  init(): Promise<void> {
    return this.#identity.prepare([]);
  }

  async topic(topic: string, mayCreate: boolean = false): Promise<QueuedTopic> {
    await loadCodec(Codec[this.settings.compression]);
    const count = await this.#router.retry(async () => {
      const { topics } = await this.#router.metadata([topic], mayCreate);
      const { partitions } = check(present(topics[0], 'a topic'), `Finding the topic ${topic}`);
      if (partitions.length > 0) return partitions.length;
      throw refusal({ errorCode: ErrorCode.LeaderNotAvailable }, `Finding the topic ${topic}`);
    });
    const partitions = Array.from({ length: count }, (_, partition) => {
      const name = partitionName({ topic, partition });
      const queue = this.#queues.get(name) ?? new PartitionQueue(this.#sender, topic, partition);
      this.#queues.set(name, queue);
      return queue;
    });
    const partitionFor = (key: ByteSpan): PartitionQueue => partitions[partitionOfKey(key, count)] as PartitionQueue;
    return { topic, partitions, partitionFor };
  }

  /** As of the latest metadata that any user of this client has read. */
  knownPartitionCount(topic: string): number | undefined {
    return this.#router.cluster.topics.get(topic)?.leaders.length;
  }

  /** Ends the lingering of every batch. */
  sendAll(): void {
    this.#sender.sendAll();
  }

  async ready(): Promise<void> {
    if (this.congested) this.sendAll();
    await this.progress.until(() => !this.congested);
  }

  /** Waits for the batches that are pending now, and gives the first failure among them. */
  async settle(): Promise<MillraceError | undefined> {
    const pending = this.#sender.pending();
    this.sendAll();
    return (await Promise.all(pending.map(({ settled }) => settled))).find((failure) => failure !== undefined);
  }

  async flush(): Promise<void> {
    const waited = await this.settle();
    const failure = this.#transactions?.failure ?? this.#sender.failure ?? waited;
    this.#sender.failure = undefined;
    if (failure) throw failure;
  }

  begin(): void {
    if (this.#closing !== undefined) throw closedError();
    this.#requireTransactions().begin();
  }

  async sendOffsets(offsets: readonly PartitionOffset[], group: GroupMetadata): Promise<void> {
    // Records go first, so that their sync and that of the offsets are shared.
    this.sendAll();
    await this.#requireTransactions().sendOffsets(offsets, group);
  }

  async commit(): Promise<void> {
    const transactions = this.#requireTransactions();
    transactions.checkOpen();
    transactions.phase = 'ending';
    await this.flush();
    await transactions.commit();
    this.#followEpoch();
  }

  async abort(): Promise<void> {
    const transactions = this.#requireTransactions();
    if (transactions.fatal) throw transactions.fatal;
    if (transactions.phase === 'idle') return;
    const aborted = new MillraceError('TRANSACTION_ABORTED', { message: 'The transaction was aborted.' });
    transactions.phase = 'ending';
    transactions.onFailure(aborted);
    this.#sender.failAll(aborted);
    await this.progress.until(() => this.#sender.requestsInFlight === 0);
    await transactions.abort();
    this.#sender.failure = undefined;
    this.#followEpoch();
  }

  /** Delivers what was appended, or aborts the transaction that is open. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    try {
      if (!this.#transactions) await this.settle();
      // If this fails, the transaction ends at its timeout, or when its id is claimed again.
      else await this.abort().catch((): void => {});
    } finally {
      this.#router.close();
      this.#sender.failAll(closedError());
      this.#onClosed();
    }
  }

  /** Sequences start again at 0 in each epoch. */
  #followEpoch(): void {
    for (const queue of this.#queues.values())
      if (queue.identity !== this.#identity.current) queue.identity = undefined;
  }

  #requireTransactions(): Transactions {
    if (!this.#transactions) throw misuse('Transactions need a producer with a transactionalId.');
    return this.#transactions;
  }
}
