import type { RecordCursor, TopicPartition } from '../../../core/client/batch-api.ts';
import { partitionName } from '../../../core/client/partitions.ts';
import type { ByteSpan } from '../../../core/common/bytes.ts';
import { BadRecordError, MillraceError } from '../../../core/common/errors.ts';
import { OutageError, type RecordOutput, type SourceContext } from '../../connector.ts';
import type { KafkaConfig } from './config.ts';
import type { OffsetMap } from './offset-map.ts';

/** What the partitions of one topic share. */
export interface Copy {
  /** The original's name. */
  readonly topic: string;
  readonly copyTopic: string;
  readonly copyId: string;
  readonly output: RecordOutput;
  readonly isCompacted: boolean;
  /** As last seen. */
  readonly isOriginalCompacted: boolean;
}

/** A record's offset, timestamp and the sizes of its key and value, by which it is known again. */
type Mark = readonly [number, number, number, number];

interface Position {
  /** The next to read in the original. */
  readonly offset: number;
  /** The copy's offset after all that was mirrored. */
  readonly copyOffset: number;
  readonly last?: Mark | undefined;
}

const sizeOf = (span: ByteSpan | null): number => (span ? span.end - span.start : -1);

export const positionsPrefix = (topic: string): string => `position/${topic}/`;

export function historyLost(copy: Pick<Copy, 'topic' | 'copyTopic'>, what: string): MillraceError {
  return new MillraceError('TOPIC_CHANGED', {
    message: `${what}, so its copy no longer matches it.`,
    hint: `To mirror it afresh, delete the copy ${copy.copyTopic}. To keep the copy as it is, exclude ${copy.topic}.`,
  });
}

export class MirroredPartition implements TopicPartition {
  readonly topic: string;
  readonly partition: number;
  readonly copy: Copy;
  /** Names the copy's partition for good. */
  readonly place: string;
  /** The mirror has caught up once it has read to here. */
  goal: number = 0;
  readonly #context: SourceContext<KafkaConfig>;
  readonly #key: string;
  #position: Position | undefined;
  #stored: Position | undefined;
  #runs: [number, number][] = [];
  /** Where the next record lands unless someone else writes to the copy. */
  #nextCopyOffset: number;
  #endAtResume: number = 0;
  #isInTransaction: boolean = false;
  #hasWarned: boolean = false;

  constructor(context: SourceContext<KafkaConfig>, copy: Copy, partition: number, copyEnd: number) {
    this.topic = copy.topic;
    this.partition = partition;
    this.copy = copy;
    this.place = `${copy.copyId}/${partition}`;
    this.#context = context;
    this.#key = positionsPrefix(copy.topic) + partition;
    this.#stored = context.state.get(this.#key) as Position | undefined;
    this.#nextCopyOffset = copyEnd;
    // A partition that was added to a mirrored topic is owed from its very first record.
    const isAdded = context.state.get(`${positionsPrefix(copy.topic)}0`) !== undefined;
    this.#position = this.#stored ?? (isAdded ? this.position : undefined);
  }

  get position(): Position {
    return this.#position ?? { offset: 0, copyOffset: this.#nextCopyOffset };
  }

  get hasLooseRecords(): boolean {
    return this.#runs.length > 0;
  }

  /** Checks the position against what the original holds, and gives the offset to read from. */
  resume(start: number, end: number): number {
    const { config, logger } = this.#context;
    this.#position ??= { ...this.position, offset: start };
    const { offset, last } = this.#position;
    const name = partitionName(this);
    this.#endAtResume = end;
    if (offset > end) throw historyLost(this.copy, `${name} was read up to offset ${offset} and now ends at ${end}`);
    // The last record is read again, since a log that was cut back may have grown past the position.
    if (offset >= start) return last && last[0] >= start && last[0] < offset ? last[0] : offset;
    const message = `The offsets ${offset} to ${start - 1} of ${name} were deleted before they were mirrored.`;
    const hint = 'To go on without them, set onGap to skip.';
    if (config.onGap === 'stop') throw new MillraceError('RECORDS_LOST', { message, hint });
    logger.warn(message);
    this.#position = { ...this.#position, offset: start };
    return start;
  }

  /** After a BadRecordError the position is that of the bad record. `settle` must follow in any case. */
  take(cursor: RecordCursor): void {
    const before = this.position;
    let { offset, last } = before;
    try {
      while (cursor.next()) {
        const mark: Mark = [cursor.offset, cursor.timestampMs, sizeOf(cursor.key), sizeOf(cursor.value)];
        if (cursor.offset >= offset) {
          this.#copy(cursor);
          offset = cursor.offset + 1;
          last = mark;
        } else if (String(mark) !== String(last)) {
          throw historyLost(this.copy, `${partitionName(this)} has another record at offset ${cursor.offset} now`);
        }
      }
      offset = Math.max(offset, cursor.nextOffset);
    } finally {
      if (offset !== before.offset) this.#position = { ...before, offset, last };
    }
  }

  /** Notes where the records went that were taken since the last call. `end` is the copy's offset after them. */
  settle(end: number, map: OffsetMap): void {
    const runs = this.#runs;
    const count = runs.reduce((sum, [, length]) => sum + length, 0);
    // With others' records in between, only a lower bound is known. A group then reads some twice, and misses none.
    const first = Math.min(this.#nextCopyOffset, end - count);
    if (first + count < end && !this.#hasWarned) {
      const effect = 'Groups that are translated may read some records twice.';
      this.#context.logger.warn(`Another producer writes to the copy ${this.copy.copyTopic}. ${effect}`);
      this.#hasWarned = true;
    }
    map.add(this.place, { first, end, runs });
    this.#position = { ...this.position, copyOffset: first + count };
    this.#runs = [];
    this.#nextCopyOffset = end;
    this.#isInTransaction = true;
  }

  checkpoint(): void {
    if (this.#position !== this.#stored) this.#context.state.put(this.#key, this.#position);
    this.#stored = this.#position;
  }

  /** A commit's marker takes an offset. */
  committed(): void {
    if (this.#isInTransaction) this.#nextCopyOffset++;
    this.#isInTransaction = false;
  }

  #copy(cursor: RecordCursor): void {
    const { topic, partition } = this;
    const { offset, timestampMs, key, value } = cursor;
    const headers = cursor.headerCount > 0 ? cursor.headers() : undefined;
    try {
      // The broker would refuse its whole batch. A topic can hold such records from before it was compacted.
      if (!key && this.copy.isCompacted) {
        // A compacted original would have refused a new one too. The next start passes its settings on.
        if (this.copy.isOriginalCompacted && offset >= this.#endAtResume) {
          throw new OutageError(`The cleanup.policy of ${topic} has changed.`);
        }
        throw new BadRecordError('NULL_KEY', { message: 'The record has no key, and its copy is compacted.' });
      }
      this.copy.output.append(partition, cursor, headers);
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error;
      this.#context.reject(error, { key, value, timestampMs, headers, origin: { topic, partition, offset } });
      return;
    }
    const run = this.#runs.at(-1);
    if (run && run[0] + run[1] === offset) run[1]++;
    else this.#runs.push([offset, 1]);
  }
}
