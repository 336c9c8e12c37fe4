// The compacted topic that all workers of a pipeline follow: configurations, targets, statuses and requests.
// It is written outside transactions, so that a worker that freezes in mid-write holds nobody up.
import type { BatchConsumer, BatchProducer } from '../../../core/client/batch-api.ts';
import { closedError } from '../../../core/client/cluster/router.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { Signal } from '../../../core/client/signal.ts';
import { spanOf } from '../../../core/common/bytes.ts';
import { describeError, MillraceError, present } from '../../../core/common/errors.ts';
import { delay } from '../../../core/platform/clock.ts';
import { progressTopic } from '../../../core/steps/names.ts';
import { applyEntry, encodeEntry, POLL_TIMEOUT_MS, takeEntries } from '../../../core/steps/progress-entries.ts';
import { ensureTopics, latestOffsets, MAX_RECORD_BYTES, partitionCounts } from '../../../core/steps/topics.ts';

const RETRY_MS = 1000;
const READ_BACK_MS = 30_000;

/** No step can have this name, because it has a dot. */
function boardTopic(pipeline: string): string {
  return progressTopic(pipeline, 'http.connectors');
}

export const targetKey = (name: string): string => `target/${name}`;
export const statusKey = (name: string): string => `status/${name}`;

export class Board {
  readonly topic: string;
  /** The offset after all that `get` and `under` show. */
  position: number = 0;
  readonly #log: LogClient;
  readonly #entries: Map<string, unknown> = new Map();
  /** By the monotonic clock. History has none. */
  readonly #heardAtMs: Map<string, number> = new Map();
  readonly #listeners: (() => void)[] = [];
  readonly #moved: Signal = new Signal();
  readonly #closing: AbortController = new AbortController();
  #opening: Promise<void> | undefined;
  #following: Promise<void> | undefined;
  #consumer: BatchConsumer | undefined;
  #producer: BatchProducer | undefined;
  #failure: unknown;
  /** Until then, the entries are history and nobody is told of them. */
  #isCurrent: boolean = false;

  constructor(log: LogClient, pipeline: string) {
    this.#log = log;
    this.topic = boardTopic(pipeline);
  }

  async exists(): Promise<boolean> {
    return (await partitionCounts(this.#log, [this.topic])).size > 0;
  }

  /** Makes the topic and reads it. It may be called again. */
  open(): Promise<void> {
    this.#opening ??= this.#open().catch((error: unknown) => {
      this.#opening = undefined;
      throw error;
    });
    return this.#opening;
  }

  get(key: string): unknown {
    return this.#entries.get(key);
  }

  /** How long ago this worker heard of the entry. Undefined if it was there when the board was opened. */
  ageMs(key: string): number | undefined {
    const heardAtMs = this.#heardAtMs.get(key);
    return heardAtMs === undefined ? undefined : this.#log.clock.monotonicMs() - heardAtMs;
  }

  /** The entries whose keys start so, without that start, in the order in which the keys appeared. */
  under<Value>(prefix: string): [string, Value][] {
    return [...this.#entries]
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, value]) => [key.slice(prefix.length), value as Value]);
  }

  onChange(listener: () => void): void {
    this.#listeners.push(listener);
  }

  /** Resolves once the listeners have heard of it. `null` removes a key. Of two writes to a key, the later stays. */
  async put(entries: Readonly<Record<string, unknown>>): Promise<void> {
    await this.open();
    if (this.#closing.signal.aborted) throw closedError();
    this.#producer ??= this.#log.batchProducer({ maxRecordBytes: MAX_RECORD_BYTES });
    const producer = this.#producer;
    const writer = present((await producer.topic(this.topic)).partitions[0], `partition 0 of ${this.topic}`);
    const nowMs = this.#log.clock.nowMs();
    for (const [key, value] of Object.entries(entries)) writer.append(nowMs, spanOf(key), encodeEntry(value));
    await producer.flush();
    await this.#reach(writer.endOffset);
  }

  /** Reads all that any worker had written before this call. */
  async catchUp(): Promise<void> {
    const [end] = await latestOffsets(this.#log, [{ topic: this.topic, partition: 0 }], 'read_committed');
    await this.#reach(end?.offset ?? 0);
  }

  /** False if the time ran out, or the board was closed. */
  async until(condition: () => boolean, timeoutMs: number): Promise<boolean> {
    const { clock } = this.#log;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    while (!condition()) {
      const afterMs = deadlineMs - clock.monotonicMs();
      if (afterMs <= 0 || this.#closing.signal.aborted) return false;
      await this.#moved.next({ clock, afterMs });
    }
    return true;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#consumer?.wake();
    this.#moved.notify();
    await Promise.all([this.#following, this.#producer?.close()]);
  }

  async #open(): Promise<void> {
    await ensureTopics({ log: this.#log, topicSettings: () => undefined }, [{ topic: this.topic, role: 'progress' }]);
    this.#following ??= this.#follow();
    await this.catchUp();
    this.#isCurrent = true;
    this.#announce();
  }

  async #reach(offset: number): Promise<void> {
    await this.until(() => this.position >= offset || this.#failure !== undefined, READ_BACK_MS);
    if (this.position >= offset) return;
    if (this.#closing.signal.aborted) throw closedError();
    throw this.#failure ?? new MillraceError('UNAVAILABLE', { message: `The topic ${this.topic} cannot be read.` });
  }

  async #follow(): Promise<void> {
    const { signal } = this.#closing;
    const partition = { topic: this.topic, partition: 0 };
    while (!signal.aborted) {
      const consumer = this.#log.batchConsumer({});
      this.#consumer = consumer;
      try {
        consumer.assign([partition]);
        if (this.position > 0) consumer.seek({ ...partition, offset: this.position });
        while (!signal.aborted) {
          const cursors = await consumer.poll(POLL_TIMEOUT_MS);
          takeEntries(cursors, (_topic, key, value) => this.#apply(key, value));
          this.position = consumer.position(partition) ?? this.position;
          this.#failure = undefined;
          if (cursors.length > 0) this.#announce();
        }
      } catch (error) {
        if (this.#failure === undefined) this.#log.logger.warn(`Cannot read ${this.topic}: ${describeError(error)}`);
        this.#failure = error;
        this.#moved.notify();
        await delay(this.#log.clock, RETRY_MS, signal);
      } finally {
        await consumer.close();
      }
    }
  }

  #apply(key: string, value: unknown): void {
    applyEntry(this.#entries, key, value);
    if (value === null) this.#heardAtMs.delete(key);
    else if (this.#isCurrent) this.#heardAtMs.set(key, this.#log.clock.monotonicMs());
  }

  #announce(): void {
    if (this.#isCurrent) for (const listener of this.#listeners) listener();
    this.#moved.notify();
  }
}
