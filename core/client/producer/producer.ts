import type { Observable } from 'rxjs';
import { codeOf, present } from '../../common/errors.ts';
import { Serial } from '../../common/serial.ts';
import type { Consumer, Producer, ProducerOptions, ProducerRecord, RecordMetadata, Transaction } from '../api.ts';
import type { PartitionOffset } from '../batch-api.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { closedError } from '../cluster/router.ts';
import { RecordConsumer } from '../consumer/consumer.ts';
import { oneOf, refuseUnknownOptions } from '../options.ts';
import { BatchingProducer } from './batch-producer.ts';
import { RecordWriter } from './record-writer.ts';
import { sendAll } from './send-all.ts';
import { misuse } from './transactions.ts';

const OPTION_NAMES: readonly (keyof ProducerOptions)[] = [
  'acks',
  'compression',
  'batchSizeBytes',
  'lingerMs',
  'bufferMemoryBytes',
  'maxRecordBytes',
  'deliveryTimeoutMs',
  'transactionalId',
  'transactionTimeoutMs',
  'maxBlockMs',
  'partitioner',
  'keySerializer',
  'valueSerializer',
];

const first = (results: readonly RecordMetadata[]): RecordMetadata => present(results[0], 'a record');

export class RecordProducer<Key, Value> implements Producer<Key, Value> {
  readonly #producer: BatchingProducer;
  readonly #writer: RecordWriter<Key, Value>;
  readonly #transactions: Serial = new Serial();
  /** Those whose offsets this producer commits. An abort sends them all back. */
  readonly #consumers: Set<RecordConsumer<unknown, unknown>> = new Set();
  #closed: boolean = false;

  constructor(cluster: Cluster, options: ProducerOptions<Key, Value>, onClosed: () => void) {
    refuseUnknownOptions('producer', options, OPTION_NAMES);
    if (typeof options.partitioner !== 'function')
      oneOf('partitioner', options.partitioner ?? 'sticky', ['sticky', 'round-robin']);
    this.#producer = new BatchingProducer(cluster, options, onClosed);
    this.#writer = new RecordWriter(this.#producer, options, cluster.settings);
  }

  send(record: ProducerRecord<Key, Value>): Promise<RecordMetadata> {
    return this.sendBatch([record]).then(first);
  }

  sendBatch(records: readonly ProducerRecord<Key, Value>[]): Promise<RecordMetadata[]> {
    if (this.#closed) return Promise.reject(closedError());
    if (this.#producer.settings.transactionalId === undefined) return this.#writer.write(records);
    return Promise.reject(misuse('A producer with a transactional id sends through producer.transaction().'));
  }

  sendFrom(
    records: Observable<ProducerRecord<Key, Value>> | AsyncIterable<ProducerRecord<Key, Value>>,
  ): Promise<number> {
    return sendAll(records, {
      send: (record) => this.sendBatch([record]),
      room: () => (this.#writer.isBacklogged ? this.#writer.idle() : undefined),
    });
  }

  transaction<Result>(work: (transaction: Transaction<Key, Value>) => Promise<Result> | Result): Promise<Result> {
    const wasClosed = this.#closed;
    const run = async (): Promise<Result> => {
      try {
        if (wasClosed) throw closedError();
        return await this.#transact(work);
      } catch (error) {
        // One that could not begin counts too, or the next would commit past its records. So does an unknown outcome:
        // reading the committed offsets waits until it is settled.
        for (const consumer of this.#consumers) consumer.rewind();
        throw error;
      }
    };
    return wasClosed ? run() : this.#transactions.run(run);
  }

  async flush(): Promise<void> {
    await this.#writer.idle();
    const failure = await this.#producer.settle();
    if (failure) throw failure;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#transactions.idle();
    await this.#writer.idle();
    await this.#producer.close();
  }

  async #transact<Result>(work: (transaction: Transaction<Key, Value>) => Promise<Result> | Result): Promise<Result> {
    // Finishes an abort that an outage cut short, and otherwise does nothing.
    await this.#producer.abort();
    this.#producer.begin();
    try {
      await this.#producer.init();
      const result = await this.#work(work);
      await this.#producer.commit();
      return result;
    } catch (error) {
      if (codeOf(error) !== 'COMMIT_UNKNOWN') await this.#abort();
      throw error;
    }
  }

  /** Rejects if any call of the work failed, even one that it did not await, or whose error it caught. */
  async #work<Result>(work: (transaction: Transaction<Key, Value>) => Promise<Result> | Result): Promise<Result> {
    const failures: unknown[] = [];
    const calls = new Set<Promise<unknown>>();
    let isOpen = true;
    const track = <T>(call: () => Promise<T>): Promise<T> => {
      if (!isOpen) return Promise.reject(misuse('This transaction has ended.'));
      const result = call();
      const watched = result.catch((error: unknown) => failures.push(error)).finally(() => calls.delete(watched));
      calls.add(watched);
      return result;
    };
    try {
      const result = await work({
        send: (record) => track(() => this.#writer.write([record]).then(first)),
        sendBatch: (records) => track(() => this.#writer.write(records)),
        sendOffsets: (consumer, offsets) => track(() => this.#sendOffsets(consumer, offsets)),
      });
      isOpen = false;
      await this.#writer.idle();
      this.#producer.sendAll();
      await Promise.all(calls);
      if (failures.length > 0) throw failures[0];
      return result;
    } finally {
      isOpen = false;
      // A record or an offset that is still waiting its turn must not slip into the next transaction.
      await this.#writer.idle();
      await Promise.all(Array.from(this.#consumers, (consumer) => consumer.commitsEnded()));
    }
  }

  async #sendOffsets(
    consumer: Consumer<unknown, unknown>,
    offsets: readonly PartitionOffset[] | undefined,
  ): Promise<void> {
    if (!(consumer instanceof RecordConsumer)) throw misuse('sendOffsets takes a consumer made by log.consumer().');
    for (const each of this.#consumers) if (each.closed) this.#consumers.delete(each);
    this.#consumers.add(consumer);
    const [handedOut, group] = [consumer.yieldCommits(), consumer.groupMetadata()];
    // A plain commit that is still being retried would land later, and move the group back.
    await consumer.commitsEnded();
    await this.#producer.sendOffsets(offsets ?? handedOut, group);
  }

  /** The caller hears of what made the transaction fail. If the abort fails too, the next transaction says so. */
  async #abort(): Promise<void> {
    await this.#producer.abort().catch((): void => {});
  }
}
