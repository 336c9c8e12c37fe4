import { BadRecordError } from '../../common/errors.ts';
import type { ProducerOptions } from '../api.ts';
import type { QueuedTopic } from './batch-producer.ts';
import type { EncodedRecord } from './encoding.ts';
import type { PartitionQueue } from './partition-queue.ts';

/** Chooses the partitions of one topic's records. */
export class Placement<Key, Value> {
  readonly createdAtMs: number;
  readonly #topic: QueuedTopic;
  readonly #partitioner: ProducerOptions<Key, Value>['partitioner'];
  #turn: number;
  #sticky: PartitionQueue | undefined;
  #stickyBatch: PartitionQueue['open'];

  constructor(
    topic: QueuedTopic,
    partitioner: ProducerOptions<Key, Value>['partitioner'],
    start: number,
    nowMs: number,
  ) {
    this.#topic = topic;
    this.#partitioner = partitioner;
    this.#turn = partitioner === 'round-robin' ? 0 : Math.floor(start * topic.partitions.length);
    this.createdAtMs = nowMs;
  }

  get partitionCount(): number {
    return this.#topic.partitions.length;
  }

  has(partition: number): boolean {
    return partition < this.#topic.partitions.length;
  }

  /** Throws for a record that cannot be sent. Gives its queue, unless that depends on the records before it. */
  check(encoded: EncodedRecord<Key, Value>): PartitionQueue | undefined {
    const queue = this.#fixedQueue(encoded);
    (queue ?? this.#numbered(0)).checkRecord(encoded.timestampMs, encoded.key, encoded.value, encoded.headers);
    return queue;
  }

  queueFor(encoded: EncodedRecord<Key, Value>): PartitionQueue {
    return this.#fixedQueue(encoded) ?? this.#stickyQueue();
  }

  #fixedQueue({ record, key }: EncodedRecord<Key, Value>): PartitionQueue | undefined {
    const partitioner = this.#partitioner;
    if (record.partition !== undefined) return this.#numbered(record.partition);
    if (typeof partitioner === 'function') return this.#numbered(partitioner(record, this.#topic.partitions.length));
    if (partitioner === 'round-robin') return this.#nextInTurn();
    return key ? this.#topic.partitionFor(key) : undefined;
  }

  #stickyQueue(): PartitionQueue {
    // Keyless records stay with a partition until the batch that they began there is full or has left.
    this.#stickyBatch ??= this.#sticky?.open;
    if (!this.#sticky?.open || this.#sticky.open !== this.#stickyBatch) {
      this.#sticky = this.#nextInTurn();
      this.#stickyBatch = undefined;
    }
    return this.#sticky;
  }

  #nextInTurn(): PartitionQueue {
    return this.#numbered(this.#turn++ % this.#topic.partitions.length);
  }

  #numbered(partition: number): PartitionQueue {
    const { topic, partitions } = this.#topic;
    const queue = partitions[partition];
    if (queue) return queue;
    throw new BadRecordError('UNKNOWN_TOPIC_OR_PARTITION', {
      message: `A record is for partition ${partition} of ${topic}, whose partitions are 0 to ${partitions.length - 1}.`,
    });
  }
}
