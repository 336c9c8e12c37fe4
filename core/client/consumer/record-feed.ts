import type { ByteSpan } from '../../common/bytes.ts';
import { BadRecordError, messageOf } from '../../common/errors.ts';
import type { Header } from '../../protocol/header.ts';
import type { ConsumerOptions, ConsumerRecord, Deserializer } from '../api.ts';
import type { RecordCursor, TopicPartition } from '../batch-api.ts';
import { partitionName } from '../partitions.ts';
import type { FetchingConsumer } from './batch-consumer.ts';
import type { Mark, Progress } from './progress.ts';

const NO_HEADERS: readonly Header[] = Object.freeze([]);

interface Unread {
  readonly cursor: RecordCursor;
  readonly mark: Mark;
  /** The cursor stands on a record that has not been handed out. */
  isAhead: boolean;
}

function decode<T>(span: ByteSpan | null, topic: string, deserialize?: (bytes: Buffer, topic: string) => T): T | null {
  if (span === null) return null;
  const bytes = span.bytes.subarray(span.start, span.end);
  return deserialize ? deserialize(bytes, topic) : (bytes as T);
}

function prepare(
  span: ByteSpan | null,
  topic: string,
  deserializer?: Deserializer<unknown>,
): Promise<unknown> | undefined {
  return span ? deserializer?.prepare?.(span.bytes.subarray(span.start, span.end), topic) : undefined;
}

/** Stops a batch at a record whose deserializer has to wait for something. */
const NOT_PREPARED: Error = new Error('A deserializer is not prepared.');

/** Turns fetched batches into record objects, only as they are asked for. */
export class RecordFeed<Key, Value> {
  readonly #consumer: FetchingConsumer;
  readonly #progress: Progress;
  readonly #options: ConsumerOptions<Key, Value>;
  #cursors: Unread[] = [];
  #preparation: Promise<unknown> | undefined;

  constructor(consumer: FetchingConsumer, progress: Progress, options: ConsumerOptions<Key, Value>) {
    this.#consumer = consumer;
    this.#progress = progress;
    this.#options = options;
  }

  get isEmpty(): boolean {
    return this.#cursors.length === 0;
  }

  /** What `take` has stopped for, if anything. */
  takePreparation(): Promise<unknown> | undefined {
    const preparation = this.#preparation;
    this.#preparation = undefined;
    return preparation;
  }

  /** Takes in a poll. Partitions with no records get a mark too, or a start at the latest offset is never committed. */
  add(cursors: readonly RecordCursor[]): void {
    const unread = new Set(this.#cursors.map(({ mark }) => mark));
    const markAt = ({ topic, partition }: TopicPartition, offset: number): Mark => {
      const mark = this.#progress.find({ topic, partition });
      // With nothing unread, another offset means that the reset rule has moved the partition.
      const isCurrent = mark && (unread.has(mark) || mark.handedOut === offset);
      return isCurrent ? mark : this.#progress.restart({ topic, partition, offset });
    };
    for (const cursor of cursors) {
      const mark = markAt(cursor, cursor.fromOffset);
      unread.add(mark);
      this.#cursors.push({ cursor, mark, isAhead: false });
    }
    for (const partition of this.#consumer.assignment()) {
      const position = this.#consumer.position(partition);
      if (position !== undefined) markAt(partition, position);
    }
  }

  /** Says whether there was anything to drop. */
  drop({ topic, partition }: TopicPartition): boolean {
    const count = this.#cursors.length;
    this.#cursors = this.#cursors.filter(({ mark }) => mark.topic !== topic || mark.partition !== partition);
    return this.#cursors.length < count;
  }

  /** Has what was not handed out fetched again. */
  giveBack(partition: TopicPartition): void {
    const mark = this.#progress.find(partition);
    if (this.drop(partition) && mark) this.#consumer.refetch({ ...mark, offset: mark.handedOut });
  }

  /** A record that cannot be read is thrown once those before it are out, and again until the consumer moves on. */
  take(limit: number): ConsumerRecord<Key, Value>[] {
    const records: ConsumerRecord<Key, Value>[] = [];
    for (let first = this.#cursors[0]; first && records.length < limit; first = this.#cursors[0]) {
      const { cursor, mark } = first;
      try {
        // Looking one record ahead lets the position step over a marker along with the last record before it.
        for (first.isAhead ||= cursor.next(); first.isAhead && records.length < limit; first.isAhead = cursor.next()) {
          records.push(this.#recordAt(cursor));
          mark.handedOut = cursor.offset + 1;
        }
      } catch (error) {
        this.#progress.handOut(mark, mark.handedOut);
        this.giveBack(mark);
        if (records.length === 0 && error !== NOT_PREPARED) throw error;
        break;
      }
      if (!first.isAhead) this.#cursors.shift();
      this.#progress.handOut(mark, first.isAhead ? mark.handedOut : cursor.nextOffset);
    }
    return records;
  }

  #recordAt(cursor: RecordCursor): ConsumerRecord<Key, Value> {
    const { topic, partition, offset, timestampMs } = cursor;
    const { keyDeserializer, valueDeserializer } = this.#options;
    const preparation = prepare(cursor.key, topic, keyDeserializer) ?? prepare(cursor.value, topic, valueDeserializer);
    if (preparation) {
      this.#preparation = preparation;
      // The next poll hears of a failure, if there is a next poll.
      preparation.catch((): void => {});
      throw NOT_PREPARED;
    }
    try {
      const key = decode(cursor.key, topic, this.#options.keyDeserializer);
      const value = decode(cursor.value, topic, this.#options.valueDeserializer);
      return {
        topic,
        partition,
        offset,
        timestampMs,
        key,
        value,
        headers: cursor.headerCount > 0 ? cursor.headers() : NO_HEADERS,
      };
    } catch (cause) {
      throw new BadRecordError('DESERIALIZATION_FAILED', {
        message: `The record at offset ${offset} of ${partitionName(cursor)} cannot be read: ${messageOf(cause)}`,
        hint: `Mend the deserializer, or seek to offset ${offset + 1}.`,
        cause,
      });
    }
  }
}
