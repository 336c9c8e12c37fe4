import type { BatchProducer, RecordCursor } from '../../client/batch-api.ts';
import { isFenced } from '../../client/errors.ts';
import type { LogClient } from '../../client/log-client.ts';
import { spanOf, textOf } from '../../common/bytes.ts';
import { MillraceError, messageOf, present } from '../../common/errors.ts';
import { Serial } from '../../common/serial.ts';
import { delay } from '../../platform/clock.ts';
import { refusal } from './api.ts';
import { type Entry, isNewer, RegistryState } from './state.ts';

const SCHEMAS_TOPIC = '_schemas';

const PARTITION = { topic: SCHEMAS_TOPIC, partition: 0 };
/** Every instance on a cluster takes the same one, so that it works as a lock: only its latest holder can commit. */
const TRANSACTIONAL_ID = 'millrace-schema-registry';
const MAX_ENTRY_BYTES = 1_000_000;
const MAX_ATTEMPTS = 50;
const CATCH_UP_TIMEOUT_MS = 60_000;

export interface Change<Result> {
  readonly entries: readonly Entry[];
  readonly result: Result;
}

/** Keeps the registry's state in step with its topic. It holds nothing open between calls but an idle producer. */
export class SchemaLog {
  readonly #log: LogClient;
  readonly #reads: Serial = new Serial();
  readonly #writes: Serial = new Serial();
  #state: RegistryState = new RegistryState();
  #topicId: string | undefined;
  #offset: number = 0;
  #producer: BatchProducer | undefined;

  constructor(log: LogClient) {
    this.#log = log;
  }

  /** The state with all that any instance had committed before the call. */
  read(): Promise<RegistryState> {
    return this.#reads.run(async () => {
      const [topic] = await this.#log.admin.describeTopics([SCHEMAS_TOPIC], { ifExists: true });
      if (topic?.topicId !== this.#topicId) {
        [this.#state, this.#topicId, this.#offset] = [new RegistryState(), topic?.topicId, 0];
      }
      const [end] = topic ? await this.#log.admin.listOffsets([PARTITION], 'latest') : [];
      if (end && end.offset > this.#offset) await this.#catchUp(end.offset);
      return this.#state;
    });
  }

  /** Decides on the latest state and stores the outcome. `decide` runs again if another instance wrote meanwhile. */
  change<Result>(decide: (state: RegistryState) => Promise<Change<Result>> | Change<Result>): Promise<Result> {
    return this.#writes.run(async () => {
      for (let attempt = 1; ; attempt++) {
        const state = await this.read();
        const { entries, result } = await decide(state);
        if (entries.length === 0) return result;
        if (state.isForeign) {
          const message = `The topic ${SCHEMAS_TOPIC} belongs to another schema registry, so it is only read here.`;
          throw refusal('OPERATION_NOT_PERMITTED', message, 'Name that registry as schemaRegistry.url.');
        }
        try {
          // A decision counts only if the lock was held since before the state was read.
          if (!this.#producer) await this.#lock();
          else return await this.#write(this.#producer, entries).then(() => result);
        } catch (error) {
          await this.#unlock();
          if (!isFenced(error) || attempt >= MAX_ATTEMPTS) throw error;
          await delay(this.#log.clock, this.#log.random.fraction() * 10 * attempt);
        }
      }
    });
  }

  async #lock(): Promise<void> {
    const config = { 'cleanup.policy': 'compact' };
    await this.#log.admin.createTopics([{ topic: SCHEMAS_TOPIC, partitions: 1, config }], { ifNotExists: true });
    this.#producer = this.#log.batchProducer({ transactionalId: TRANSACTIONAL_ID });
    await this.#producer.init();
  }

  async #unlock(): Promise<void> {
    const producer = this.#producer;
    this.#producer = undefined;
    // If these fail, the next holder of the lock aborts the transaction instead.
    await producer?.abort().catch(() => {});
    await producer?.close().catch(() => {});
  }

  async #write(producer: BatchProducer, entries: readonly Entry[]): Promise<void> {
    const writer = present((await producer.topic(SCHEMAS_TOPIC)).partitions[0], `partition of ${SCHEMAS_TOPIC}`);
    producer.begin();
    for (const { key, value } of entries) {
      const bytes = value && spanOf(JSON.stringify(value));
      if (bytes && bytes.end > MAX_ENTRY_BYTES) {
        throw refusal('SCHEMA_TOO_LARGE', `The schema takes more than ${MAX_ENTRY_BYTES} bytes to store.`);
      }
      writer.append(this.#log.clock.nowMs(), spanOf(JSON.stringify(key)), bytes);
    }
    await producer.commit();
    // A commit is acknowledged before its marker lands, and a read must not stop short of it.
    const { endOffset } = writer;
    await this.read();
    await this.#reads.run(() => this.#catchUp(endOffset));
  }

  async #catchUp(endOffset: number): Promise<void> {
    if (this.#offset >= endOffset) return;
    const { clock } = this.#log;
    const consumer = this.#log.batchConsumer({ onOutOfRange: 'reset' });
    const deadlineMs = clock.monotonicMs() + CATCH_UP_TIMEOUT_MS;
    try {
      consumer.assign([PARTITION]);
      consumer.seek({ ...PARTITION, offset: this.#offset });
      while (this.#offset < endOffset) {
        if (clock.monotonicMs() > deadlineMs) {
          throw new MillraceError('UNAVAILABLE', {
            message: `The topic ${SCHEMAS_TOPIC} could not be read to its end.`,
          });
        }
        for (const cursor of await consumer.poll(1000)) while (cursor.next()) this.#apply(cursor);
        this.#offset = consumer.position(PARTITION) ?? this.#offset;
      }
    } finally {
      await consumer.close();
    }
  }

  #apply({ key, value, offset }: RecordCursor): void {
    const place = `The record at offset ${offset} of ${SCHEMAS_TOPIC}`;
    try {
      const storedKey: Entry['key'] = JSON.parse(key ? textOf(key) : '');
      if (!isNewer(storedKey)) {
        this.#state.apply({ key: storedKey, value: value && JSON.parse(textOf(value)) });
        return;
      }
    } catch (error) {
      this.#log.logger.warn(`${place} is passed over: ${messageOf(error)}`);
      return;
    }
    // Passing over a schema would give its id to another.
    throw new MillraceError('UNSUPPORTED_DATA_FORMAT', {
      message: `${place} has a newer format than this Millrace reads.`,
      hint: 'Use the registry that wrote it, or a newer one.',
    });
  }
}
