import { MillraceError, present } from '../../common/errors.ts';
import { Serial } from '../../common/serial.ts';
import type { ProducerOptions, ProducerRecord, RecordMetadata } from '../api.ts';
import type { ClientSettings } from '../cluster/cluster.ts';
import { isOutage } from '../errors.ts';
import { wholeNumber } from '../options.ts';
import type { BatchingProducer, QueuedTopic } from './batch-producer.ts';
import { detach, type EncodedRecord, encodeRecord } from './encoding.ts';
import { Placement } from './partitioning.ts';
import type { PendingBatch } from './pending-batch.ts';

/** After this long, a topic's partitions are counted again. */
const PLACEMENT_MAX_AGE_MS = 300_000;

interface Receipt extends Omit<RecordMetadata, 'offset'> {
  readonly batch: PendingBatch;
  readonly index: number;
}

function metadataOf({ topic, partition, batch, index, timestampMs }: Receipt): RecordMetadata {
  const offset = batch.baseOffset < 0 ? -1 : batch.baseOffset + index;
  return { topic, partition, offset, timestampMs: batch.appendTimeMs >= 0 ? batch.appendTimeMs : timestampMs };
}

async function acknowledged(receipts: readonly Receipt[]): Promise<RecordMetadata[]> {
  const batches = new Set<PendingBatch>();
  for (const { batch } of receipts) batches.add(batch);
  for (const batch of batches) {
    const failure = await batch.settled;
    if (failure) throw failure;
  }
  return receipts.map(metadataOf);
}

/** Appends users' records in the order of the calls, whether a call must wait for metadata or memory, or not. */
export class RecordWriter<Key, Value> {
  readonly #producer: BatchingProducer;
  readonly #options: ProducerOptions<Key, Value>;
  readonly #settings: ClientSettings;
  readonly #maxBlockMs: number;
  readonly #placements: Map<string, Placement<Key, Value>> = new Map();
  readonly #line: Serial = new Serial();
  /** The latest failed lookup of each topic, kept while calls wait. Under `null` is an outage, which holds for all. */
  readonly #failedLookups: Map<string | null, { readonly atMs: number; readonly error: unknown }> = new Map();
  #waiting: number = 0;

  constructor(producer: BatchingProducer, options: ProducerOptions<Key, Value>, settings: ClientSettings) {
    this.#producer = producer;
    this.#options = options;
    this.#settings = settings;
    this.#maxBlockMs = wholeNumber('maxBlockMs', options.maxBlockMs ?? 60_000, 0);
  }

  /** Whether calls are waiting their turn. */
  get isBacklogged(): boolean {
    return this.#waiting > 0;
  }

  /** Resolves once every earlier call has appended its records, or failed. */
  idle(): Promise<void> {
    return this.#line.idle();
  }

  async write(records: readonly ProducerRecord<Key, Value>[]): Promise<RecordMetadata[]> {
    const { clock } = this.#settings;
    const nowMs = clock.nowMs();
    const startMs = clock.monotonicMs();
    const encoded = records.map((record) => encodeRecord(record, this.#options, nowMs));
    if (this.#waiting === 0 && !this.#producer.congested && encoded.every((each) => this.#isPlaced(each, startMs))) {
      return acknowledged(this.#append(encoded));
    }
    const detached = encoded.map((each) => detach(each, this.#options));
    this.#waiting++;
    const receipts = await this.#line.run(async () => {
      try {
        await this.#place(detached, startMs);
        await this.#awaitMemory(startMs + this.#maxBlockMs);
        return this.#append(detached);
      } finally {
        if (--this.#waiting === 0) this.#failedLookups.clear();
      }
    });
    return acknowledged(receipts);
  }

  #isPlaced({ record }: EncodedRecord<Key, Value>, nowMs: number): boolean {
    const placement = this.#placements.get(record.topic);
    // The client may have heard since that the topic has grown, has gone, or was made anew.
    if (!placement || placement.partitionCount !== this.#producer.knownPartitionCount(record.topic)) return false;
    return placement.createdAtMs >= nowMs - (placement.has(record.partition ?? 0) ? PLACEMENT_MAX_AGE_MS : 0);
  }

  async #place(records: readonly EncodedRecord<Key, Value>[], askedAtMs: number): Promise<void> {
    const { clock, random } = this.#settings;
    for (const encoded of records) {
      if (this.#isPlaced(encoded, askedAtMs)) continue;
      const topic = await this.#lookUp(encoded.record.topic, askedAtMs);
      const placement = new Placement(topic, this.#options.partitioner, random.fraction(), clock.monotonicMs());
      this.#placements.set(topic.topic, placement);
    }
  }

  /** Calls that waited through a failed lookup share its error, or each would add a whole timeout to the line. */
  async #lookUp(topic: string, askedAtMs: number): Promise<QueuedTopic> {
    for (const failed of [this.#failedLookups.get(null), this.#failedLookups.get(topic)])
      if (failed && failed.atMs > askedAtMs) throw failed.error;
    try {
      return await this.#producer.topic(topic, true);
    } catch (error) {
      this.#failedLookups.set(isOutage(error) ? null : topic, { atMs: this.#settings.clock.monotonicMs(), error });
      throw error;
    }
  }

  async #awaitMemory(deadlineMs: number): Promise<void> {
    const { clock } = this.#settings;
    if (this.#producer.congested) this.#producer.sendAll();
    while (this.#producer.congested) {
      const afterMs = deadlineMs - clock.monotonicMs();
      if (afterMs <= 0) {
        throw new MillraceError('BUFFER_FULL', {
          message: `The producer's buffer stayed full for ${this.#maxBlockMs} ms, so the records were not sent.`,
          hint: 'The broker is slow or out of reach. Await sends, or raise bufferMemoryBytes or maxBlockMs.',
        });
      }
      await this.#producer.progress.next({ clock, afterMs });
    }
  }

  /** A record that cannot be sent fails the call before any of its records is appended. */
  #append(records: readonly EncodedRecord<Key, Value>[]): Receipt[] {
    const placementOf = (topic: string): Placement<Key, Value> => present(this.#placements.get(topic), 'a topic');
    const checked = records.length === 1 ? [] : records.map((each) => placementOf(each.record.topic).check(each));
    return records.map((encoded, position) => {
      const { record, timestampMs, key, value, headers } = encoded;
      const queue = checked[position] ?? placementOf(record.topic).queueFor(encoded);
      queue.append(timestampMs, key, value, headers);
      const batch = present(queue.open, 'an open batch');
      return { topic: queue.topic, partition: queue.partition, timestampMs, batch, index: batch.recordCount - 1 };
    });
  }
}
