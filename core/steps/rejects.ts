import type { BatchProducer, PartitionWriter } from '../client/batch-api.ts';
import type { ByteSpan } from '../common/bytes.ts';
import { BadRecordError, describeError } from '../common/errors.ts';
import { maskError } from '../common/secrets.ts';
import type { Header } from '../protocol/header.ts';
import { deadLetterTopic } from './names.ts';
import type { StepContext, StepCounters } from './step.ts';
import { ensureTopics } from './topics.ts';

export const DEAD_LETTER_VERSION: number = 1;
export const DEAD_LETTER_HEADER: string = 'dead-letter';
/** Later ones are only counted, so that a bad file cannot flood the log. */
const LOGGED_REJECTS = 5;

/** Where the record came from, such as a file and line, or a topic, partition and offset. */
export type RecordOrigin = Readonly<Record<string, string | number>>;

export interface RejectedRecord {
  readonly key: ByteSpan | null;
  readonly value: ByteSpan | null;
  readonly timestampMs?: number;
  readonly headers?: readonly Header[];
  readonly origin: RecordOrigin;
  /** @internal What a source needs in order to read the bytes again, such as a CSV header. It is stored as JSON. */
  readonly reading?: unknown;
}

/** Applies a step's `onError` to its bad records. */
export class Rejects {
  readonly #context: StepContext;
  readonly #counters: StepCounters;
  readonly #deadLetters: PartitionWriter | undefined;

  private constructor(context: StepContext, counters: StepCounters, deadLetters: PartitionWriter | undefined) {
    this.#context = context;
    this.#counters = counters;
    this.#deadLetters = deadLetters;
  }

  static async open(context: StepContext, producer: BatchProducer, counters: StepCounters): Promise<Rejects> {
    if (context.onError !== 'deadLetter') return new Rejects(context, counters, undefined);
    const topic = deadLetterTopic(context.pipeline, context.name);
    await ensureTopics(context, [{ topic, role: 'deadLetter' }]);
    return new Rejects(context, counters, (await producer.topic(topic)).partitions[0]);
  }

  /** A dead letter joins the open transaction, so it commits with the position that passes over its record. */
  reject(error: BadRecordError, record: RejectedRecord): void {
    const { onError, name, log, mask } = this.#context;
    if (mask) maskError(error, mask);
    if (onError === 'stop') {
      const advice = 'To go on past such records, set onError to skip or deadLetter.';
      throw withOrigin(error, record.origin, error.hint ? `${error.hint} ${advice}` : advice);
    }
    if (this.#deadLetters) this.#writeDeadLetter(this.#deadLetters, error, record);
    else this.#counters.skipped++;
    if (this.#counters.skipped + this.#counters.deadLettered <= LOGGED_REJECTS) {
      const fate = this.#deadLetters ? `sent a record to ${this.#deadLetters.topic}` : 'skipped a record';
      log.logger.warn(`${name} ${fate}: ${describeError(withOrigin(error, record.origin, error.hint))}`, {
        step: name,
      });
    }
  }

  #writeDeadLetter(writer: PartitionWriter, error: BadRecordError, record: RejectedRecord): void {
    const timestampMs = record.timestampMs ?? this.#context.log.clock.nowMs();
    const facts = {
      version: DEAD_LETTER_VERSION,
      origin: record.origin,
      code: error.code,
      error: describeError(error),
    };
    const header = (bytesOmitted?: true): Header => ({
      key: DEAD_LETTER_HEADER,
      value: Buffer.from(JSON.stringify({ ...facts, reading: record.reading, bytesOmitted })),
    });
    try {
      writer.append(timestampMs, record.key, record.value, [...(record.headers ?? []), header()]);
    } catch (failure) {
      if (!(failure instanceof BadRecordError)) throw failure;
      // Too large for the log. The origin still says where the bytes are.
      writer.append(timestampMs, null, null, [header(true)]);
    }
    this.#counters.deadLettered++;
  }
}

/** An error that names no place in a file gets the record's origin instead. */
function withOrigin(error: BadRecordError, origin: RecordOrigin, hint: string | undefined): BadRecordError {
  const place = Object.entries(origin).map(([name, value]) => `${name} ${value}`);
  const message = error.at?.file ? error.message : `${place.join(', ')}: ${error.message}`;
  return new BadRecordError(error.code, { message, hint, at: error.at, cause: error });
}
