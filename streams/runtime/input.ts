import type { BatchConsumer, RecordCursor, TopicPartition } from '../../core/client/batch-api.ts';
import { BadRecordError } from '../../core/common/errors.ts';
import type { Clock } from '../../core/platform/clock.ts';
import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import { CLOCK_HEADER } from '../../core/steps/names.ts';
import type { PartitionProgress } from '../../core/steps/upstream.ts';
import type { GraphSettings } from '../graph-options.ts';
import type { CurrentRecord } from '../operators/current-record.ts';
import type { Effects } from '../operators/effects.ts';
import type { EventTime, Receiver } from '../operators/receiver.ts';
import type { InputPlan } from './plan.ts';
import type { SchemaGate } from './schema-gate.ts';

export interface InputWiring {
  readonly plan: InputPlan;
  readonly record: CurrentRecord;
  readonly effects: Effects;
  readonly consumer: Pick<BatchConsumer, 'endOffset' | 'pause' | 'resume'>;
  readonly settings: GraphSettings;
  readonly clock: Clock;
  readonly progress: PartitionProgress;
  readonly time: EventTime;
  readonly receive: Receiver;
  /** Told of a record after it has been undone and passed over. */
  readonly rejected: Receiver | undefined;
  /** The run ends, so an outside topic is read only to its bound. */
  readonly ends: boolean;
  readonly gate?: SchemaGate | undefined;
}

export function keepsOwnTime(plan: InputPlan, { writtenBy }: PartitionProgress, settings: GraphSettings): boolean {
  // A source's watermark would count the records that lie too far ahead.
  const doubtsSource = writtenBy === 'source' && settings.maxFutureMs !== undefined;
  return writtenBy === 'outside' || plan.timestamp !== undefined || doubtsSource;
}

/** One partition that a task reads. It decodes one record ahead, so that the task can merge its inputs by time. */
export class Input implements TopicPartition {
  readonly topic: string;
  readonly partition: number;
  readonly plan: InputPlan;
  readonly time: EventTime;
  /** Its event times are made here, so no manifest upstream speaks of them. */
  readonly keepsOwnTime: boolean;
  /** The first offset that is not processed yet. */
  position: number;
  /** The highest event time of the records that were processed. */
  highestMs: number;
  /** The event time of the record that `peek` found. */
  nextTimestampMs: number = NO_WATERMARK;
  readonly #wiring: InputWiring;
  readonly #limit: number;
  /** Records enter the pipeline here, in an order that no race between tasks has touched. */
  readonly isOrigin: boolean;
  readonly #cursors: RecordCursor[] = [];
  #next: RecordCursor | undefined;
  /** The first cursor stands on a record whose schema is being fetched. */
  #isHeld: boolean = false;
  #key: unknown = null;
  #value: unknown = null;
  #timed: boolean = true;
  #failure: { readonly error: unknown } | undefined;
  #paused: boolean = false;
  #knownEnd: number;
  /** The bound on event times as of the last look at the wall clock. */
  #allowedUntilMs: number = NO_WATERMARK;

  constructor(wiring: InputWiring, position: number, highestMs: number) {
    const { plan, progress } = wiring;
    this.#wiring = wiring;
    this.plan = plan;
    this.time = wiring.time;
    this.topic = plan.topic;
    this.partition = wiring.record.partition;
    this.position = position;
    this.highestMs = highestMs;
    this.#knownEnd = progress.bound;
    this.keepsOwnTime = keepsOwnTime(plan, progress, wiring.settings);
    this.isOrigin = this.keepsOwnTime || progress.writtenBy === 'source';
    this.#limit = wiring.ends && progress.writtenBy === 'outside' ? progress.bound : Number.POSITIVE_INFINITY;
  }

  get progress(): PartitionProgress {
    this.#wiring.progress.advance(this.position);
    return this.#wiring.progress;
  }

  /** The log is known to hold records that this run must still process. */
  get unread(): boolean {
    return this.position < Math.min(Math.max(this.#wiring.consumer.endOffset(this) ?? 0, this.#knownEnd), this.#limit);
  }

  /** The partition reaches at least this far, whatever the last fetch said. */
  noteEnd(offset: number): void {
    this.#knownEnd = Math.max(this.#knownEnd, offset);
  }

  get awaitsFetch(): boolean {
    return this.#cursors.length === 0 && this.unread;
  }

  /** Nothing is waiting here, and nothing that was there at the start is still on its way. */
  get drained(): boolean {
    const { progress } = this;
    return !this.unread && (this.#wiring.ends ? progress.finished : progress.loaded);
  }

  /** How far time has come by this partition alone. */
  get watermarkMs(): number {
    if (this.keepsOwnTime) return this.highestMs;
    const { watermarkMs } = this.progress;
    return this.isOrigin ? Math.max(watermarkMs, this.highestMs) : watermarkMs;
  }

  add(cursor: RecordCursor): void {
    if (this.position < this.#limit) this.#cursors.push(cursor);
  }

  /** Stops fetching while records wait here, which bounds the memory of an input that a join holds back. */
  pushBack(): void {
    const paused = this.#cursors.length > 0 || this.position >= this.#limit;
    if (paused === this.#paused) return;
    this.#paused = paused;
    const partitions = [{ topic: this.topic, partition: this.partition }];
    if (paused) this.#wiring.consumer.pause(partitions);
    else this.#wiring.consumer.resume(partitions);
  }

  /** Whether a record is ready for `process`. */
  peek(): boolean {
    if (this.#next !== undefined) return true;
    for (let cursor = this.#cursors[0]; cursor !== undefined; cursor = this.#cursors[0]) {
      if ((this.#isHeld || cursor.next()) && cursor.offset < this.#limit) {
        this.position = cursor.offset;
        this.#isHeld = this.#wiring.gate?.(cursor) === false;
        if (this.#isHeld) return false;
        this.#next = cursor;
        this.#decode(cursor);
        return true;
      }
      this.position = Math.max(this.position, Math.min(cursor.nextOffset, this.#limit));
      this.#cursors.shift();
    }
    return false;
  }

  process(): void {
    const cursor = this.#next as RecordCursor;
    const { record, effects, receive, plan } = this.#wiring;
    const timestampMs = this.nextTimestampMs;
    try {
      if (this.#failure) throw this.#failure.error;
      record.read(cursor, timestampMs, this.#clockOf(cursor, timestampMs));
      receive(this.#key, this.#value, null);
      if (timestampMs > this.highestMs && this.#timed) this.highestMs = timestampMs;
    } catch (error) {
      this.#reject(error, cursor);
    }
    effects.keep();
    if (plan.repartition === undefined) effects.counters.read++;
    this.position = cursor.offset + 1;
    this.#next = undefined;
  }

  /** Processes a dead letter's record, and stays where it is. False where its rejection left a mark in the state. */
  replay(cursor: RecordCursor): boolean {
    if (this.#wiring.rejected && this.plan.repartition !== undefined) return false;
    const { position } = this;
    this.#next = cursor;
    this.#decode(cursor);
    this.process();
    this.position = position;
    return true;
  }

  #decode(cursor: RecordCursor): void {
    const { serdes, timestamp } = this.plan;
    this.#failure = undefined;
    try {
      const { key, value } = cursor;
      this.#key = key === null ? null : (serdes.key.decode(key) ?? null);
      this.#value = value === null ? null : (serdes.value.decode(value) ?? null);
      this.nextTimestampMs = timestamp ? this.#extractTime(cursor, timestamp) : cursor.timestampMs;
      if (this.nextTimestampMs > this.#allowedUntilMs) this.#checkFuture(this.nextTimestampMs);
    } catch (error) {
      // It has no time, so it goes first and holds no other input up.
      this.#failure = { error };
      this.nextTimestampMs = NO_WATERMARK;
    }
  }

  #checkFuture(timestampMs: number): void {
    const { settings, clock } = this.#wiring;
    const { maxFutureMs = Number.POSITIVE_INFINITY } = this.isOrigin ? settings : {};
    this.#allowedUntilMs = clock.nowMs() + maxFutureMs;
    if (timestampMs <= this.#allowedUntilMs) return;
    throw new BadRecordError('FUTURE_TIMESTAMP', {
      message: `The event time ${timestampMs} lies more than ${maxFutureMs} ms ahead, and would make later records late.`,
      hint: "Check the producer's clock, and the unit of the timestamp.",
    });
  }

  #extractTime(cursor: RecordCursor, timestamp: NonNullable<InputPlan['timestamp']>): number {
    // A deletion has no column to read. Its record's own timestamp may be years ahead of the events, so it moves no clock.
    this.#timed = this.#value !== null;
    if (!this.#timed) return this.highestMs === NO_WATERMARK ? cursor.timestampMs : this.highestMs;
    const { record } = this.#wiring;
    record.read(cursor, cursor.timestampMs, cursor.timestampMs);
    const timestampMs = timestamp(this.#value, this.#key, record);
    if (Number.isSafeInteger(timestampMs)) return timestampMs;
    throw new BadRecordError('BAD_TIMESTAMP', {
      message: `The event time is ${timestampMs}, which is not a whole number of milliseconds.`,
      hint: 'Check what the timestamp is read from.',
    });
  }

  #clockOf(cursor: RecordCursor, timestampMs: number): number {
    const ownMs = this.isOrigin && this.highestMs > timestampMs ? this.highestMs : timestampMs;
    if (this.keepsOwnTime || cursor.headerCount === 0) return ownMs;
    const stamped = cursor.headers().findLast(({ key }) => key === CLOCK_HEADER)?.value;
    const stampedMs = stamped ? Number(stamped.toString('latin1')) : ownMs;
    return Number.isSafeInteger(stampedMs) ? Math.max(stampedMs, ownMs) : ownMs;
  }

  #reject(error: unknown, cursor: RecordCursor): void {
    const { topic, partition, offset, key, value, timestampMs } = cursor;
    const origin = { topic, partition, offset };
    this.#wiring.effects.reject(error, { key, value, timestampMs, headers: cursor.headers(), origin });
    if (!this.#failure) this.#wiring.rejected?.(this.#key, this.#value, null);
  }
}
