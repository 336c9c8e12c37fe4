import { copyOf, spanOf } from '../common/bytes.ts';
import { messageOf, present } from '../common/errors.ts';
import { type Clock, delay } from '../platform/clock.ts';
import { BatchBuilder } from '../protocol/batch-builder.ts';
import { readMarker } from '../protocol/control-batch.ts';
import { ErrorCode } from '../protocol/error-codes.ts';
import { KafkaError } from '../protocol/kafka-error.ts';
import { BatchFlag, readBatchHeader } from '../protocol/record-batch.ts';
import { RecordReader } from '../protocol/record-reader.ts';
import { routineError } from './refusal.ts';
import type { Leadership } from './replication/leadership.ts';

const REPLAY_READ_BYTES: number = 2 ** 20;

export interface ProducerIdentity {
  readonly producerId: number;
  readonly producerEpoch: number;
}

export interface CoordinatorRecord {
  readonly key: Buffer;
  readonly value: Buffer | null;
}

export interface Replayer {
  /** `producerId` is -1 outside a transaction. */
  record(record: CoordinatorRecord, logOffset: number, producerId: number): void;
  marker?(producerId: number, commit: boolean): void;
}

export function notCoordinator(): KafkaError {
  return routineError(ErrorCode.NotCoordinator, 'This broker is not the coordinator.');
}

/** The partition of an internal topic in which one coordinator keeps its state. */
export class CoordinatorLog {
  /** Set in the turn in which `replay` reaches the end. Until then, it reads what others append too. */
  isReplayed: boolean = false;
  readonly #leadership: Leadership;
  readonly #clock: Clock;

  constructor(leadership: Leadership, clock: Clock) {
    this.#leadership = leadership;
    this.#clock = clock;
  }

  get epoch(): number {
    return this.#leadership.epoch;
  }

  get committedOffset(): number {
    return this.#leadership.log.highWatermark;
  }

  /** Appends all or none, and gives the first one's offset. State may follow at once; a reply awaits `durable`. */
  append(records: readonly CoordinatorRecord[], nowMs: number, producer?: ProducerIdentity): number {
    const builder = new BatchBuilder();
    for (const { key, value } of records) builder.append(nowMs, spanOf(key), value && spanOf(value));
    const batch = builder.build(producer && { ...producer, attributes: BatchFlag.transactional });
    try {
      if (!this.#leadership.canCommit) throw new Error('Too few replicas are in sync.');
      return this.#leadership.append(batch, { fromCoordinator: true }).baseOffset;
    } catch (cause) {
      throw this.#unavailable(cause);
    }
  }

  /** Resolves once all that was appended so far is safe to tell. */
  async durable(): Promise<void> {
    const { logEndOffset } = this.#leadership.log;
    try {
      this.#leadership.check();
      if (this.committedOffset < logEndOffset) await this.#leadership.whenCommitted(logEndOffset);
    } catch (cause) {
      throw this.#unavailable(cause);
    }
  }

  /** For an answer that appends nothing, and would do harm if another broker had taken over meanwhile. */
  async confirm(): Promise<void> {
    if (!this.#leadership.inSync) return;
    await this.#leadership.confirm().catch((cause: unknown) => {
      throw this.#unavailable(cause);
    });
  }

  /** Reads to the log's end, since what a leader holds will be committed. */
  async replay(replayer: Replayer): Promise<void> {
    const { log } = this.#leadership;
    this.#leadership.check();
    for (let offset = log.logStartOffset; offset < log.logEndOffset; ) {
      const read = log.read({ offset, maxBytes: REPLAY_READ_BYTES, upTo: 'logEnd', atLeastOneBatch: true });
      replayBatches(read.records, replayer);
      offset = read.nextOffset;
      if (offset < log.logEndOffset) await delay(this.#clock, 0);
      this.#leadership.check();
    }
    this.isReplayed = true;
  }

  /** Clients retry these codes, where they would give up on a storage error. */
  #unavailable(cause: unknown): KafkaError {
    if (this.#leadership.hasEnded) return notCoordinator();
    return new KafkaError(ErrorCode.CoordinatorNotAvailable, { message: messageOf(cause), cause });
  }
}

function replayBatches(batches: Buffer, replayer: Replayer): void {
  const reader = new RecordReader();
  for (let start = 0; start < batches.length; ) {
    const header = readBatchHeader(batches, start);
    if (header.attributes & BatchFlag.control) {
      const marker = readMarker(batches, start);
      if (marker) replayer.marker?.(header.producerId, marker.commit);
    } else {
      for (reader.open(batches, start, header); reader.next(); ) {
        const record = { key: copyOf(present(reader.key, 'a key')), value: reader.value && copyOf(reader.value) };
        replayer.record(record, reader.offset, header.producerId);
      }
    }
    start += header.sizeBytes;
  }
}
