import { setMaxListeners } from 'node:events';
import type { Header } from '../../core/protocol/header.ts';
import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import type { RecordContext } from '../graph-options.ts';
import type { AsyncNode } from '../nodes.ts';
import {
  afterPrefix,
  packFields,
  packOrNull,
  packTime,
  TIME_LENGTH,
  unpackFields,
  unpackOrNull,
  unpackTime,
} from '../stores/coding.ts';
import { lastSequence, nextSequence } from '../stores/counters.ts';
import { AsyncCalls } from './async-calls.ts';
import type { Receiver } from './receiver.ts';
import type { Site } from './site.ts';
import { TimedOperator } from './timed.ts';

const QUEUE_TAG = 'q';
/** Enough that calls go on during a commit. */
const LEAST_CAPACITY = 1024;
const CAPACITY_BYTES = 16 * 1024 * 1024;

type Stored = [key: string | null, value: string | null, topic: string, numbers: string, ...headers: (string | null)[]];

interface Queued {
  readonly storeKey: string;
  readonly key: string | null;
  readonly value: string | null;
  readonly context: RecordContext & { readonly clockMs: number };
  /** The watermark when it came, which later nodes must not pass until it has left. */
  readonly watermarkMs: number;
  outcome?: { readonly result: unknown } | { readonly error: unknown };
}

/**
 * Maps values through calls that take time. A record waits in the store, so commits need not wait for calls, and it
 * leaves in the transaction that holds its result. After a crash the calls of what is in the store are made again.
 */
export class AsyncOperator extends TimedOperator {
  readonly receivers: readonly Receiver[] = [(key, value) => this.#enqueue(key, value)];
  readonly #node: AsyncNode;
  readonly #stopping: AbortController = new AbortController();
  readonly #queue: Queued[] = [];
  /** The last call of each key that has one. */
  readonly #lastCalls: Map<string, Promise<void>> = new Map();
  /** Calls start from the store, so a record that was undone makes none. */
  #unlistedFrom: string = QUEUE_TAG;
  /** At least 1 while the store may hold records that are not in the queue, as after a restart. */
  #unlisted: number = 1;
  #sizeBytes: number = 0;
  #loadEndsAt: string | undefined;
  /** The watermark before the records that are not listed yet came. */
  #listedAtMs: number = NO_WATERMARK;

  constructor(node: AsyncNode, site: Site) {
    super(site);
    this.#node = node;
    setMaxListeners(0, this.#stopping.signal);
  }

  override get pending(): boolean {
    return this.#queue.length + this.#unlisted > 0;
  }

  override get congested(): boolean {
    return this.#queue.length + this.#unlisted >= this.#capacity || this.#sizeBytes >= CAPACITY_BYTES;
  }

  advance(): boolean {
    const { store, effects, inputTime, outputTime, wake } = this.site;
    const wasCongested = this.congested;
    for (let first = this.#queue[0]; first?.outcome; first = this.#queue[0]) {
      if (effects.full) return false;
      this.#emit(first, first.outcome);
      store.put(first.storeKey, null);
      effects.keep();
      this.#queue.shift();
      this.#sizeBytes -= first.value?.length ?? 0;
    }
    if (this.#unlisted > 0) this.#startCalls();
    if (this.#unlisted === 0) this.#listedAtMs = inputTime.watermarkMs;
    if (wasCongested && !this.congested) wake();
    outputTime.watermarkMs = Math.max(outputTime.watermarkMs, this.#queue[0]?.watermarkMs ?? inputTime.watermarkMs);
    outputTime.finishAtMs = this.pending ? undefined : inputTime.finishAtMs;
    return true;
  }

  override hasPassedOnLoad(): boolean {
    this.#loadEndsAt ??= QUEUE_TAG + (lastSequence(this.site.store) ?? '');
    const [first] = this.#queue;
    return first === undefined || first.storeKey > this.#loadEndsAt;
  }

  override stop(): void {
    this.#stopping.abort();
  }

  get #capacity(): number {
    return Math.max(LEAST_CAPACITY, 2 * this.#node.options.concurrency);
  }

  #enqueue(key: unknown, value: unknown): void {
    const { store, record } = this.site;
    const { options } = this.#node;
    const numbers = packTime(record.timestampMs) + packTime(record.clockMs) + packTime(record.offset);
    const headers = record.headers.flatMap((header) => [
      Buffer.from(header.key).toString('latin1'),
      header.value?.toString('latin1') ?? null,
    ]);
    const packed = packOrNull(options.value, value);
    store.put(
      QUEUE_TAG + nextSequence(store),
      packFields(packOrNull(options.key, key), packed, record.topic, numbers, ...headers),
    );
    this.#unlisted++;
    this.#sizeBytes += packed?.length ?? 0;
  }

  /** Closing windows can send more than the capacity. The rest waits in the store. */
  #startCalls(): void {
    const { store, record } = this.site;
    const room = this.#capacity - this.#queue.length;
    const page = store.entries(this.#unlistedFrom, afterPrefix(QUEUE_TAG), room);
    for (const [storeKey, stored] of page) {
      const [key, value, topic, numbers, ...headers] = unpackFields<Stored>(stored);
      const [timestampMs, clockMs, offset] = [
        unpackTime(numbers),
        unpackTime(numbers, TIME_LENGTH),
        unpackTime(numbers, 2 * TIME_LENGTH),
      ];
      const context = { topic, partition: record.partition, offset, timestampMs, clockMs, headers: headersOf(headers) };
      const queued: Queued = { storeKey, key, value, context, watermarkMs: this.#listedAtMs };
      this.#queue.push(queued);
      this.#start(queued);
      this.#unlistedFrom = `${storeKey}\x00`;
    }
    this.#unlisted = page.length < room ? 0 : 1;
    this.#sizeBytes = this.#queue.reduce((sum, { value }) => sum + (value?.length ?? 0), 0);
  }

  #start(queued: Queued): void {
    const { clock, wake } = this.site;
    const { options } = this.#node;
    const { key, value, context } = queued;
    const { signal } = this.#stopping;
    const read = (): [unknown, unknown] => [unpackOrNull(options.key, key), unpackOrNull(options.value, value)];
    // Unreadable state must stop the step here, and not count as a failed call.
    let unused: [unknown, unknown] | undefined = read();
    const call = (attempt: AbortSignal): unknown => {
      // An earlier attempt may have changed its arguments.
      const [ownKey, ownValue] = unused ?? read();
      unused = undefined;
      return options.call(ownValue, ownKey, context, attempt);
    };
    const run = async (): Promise<void> => {
      try {
        queued.outcome = { result: await AsyncCalls.of(this.#node).run(call, clock, signal) };
      } catch (error) {
        queued.outcome = { error };
      }
      if (key !== null && this.#lastCalls.get(key) === done) this.#lastCalls.delete(key);
      if (this.#queue[0] === queued && !signal.aborted) wake();
    };
    const earlier = key === null ? undefined : this.#lastCalls.get(key);
    const done: Promise<void> = earlier?.then(run) ?? run();
    if (key !== null) this.#lastCalls.set(key, done);
  }

  #emit({ key, value, context }: Queued, outcome: NonNullable<Queued['outcome']>): void {
    this.recall(
      context,
      () => {
        if ('error' in outcome) throw outcome.error;
        this.site.next(unpackOrNull(this.#node.options.key, key), outcome.result ?? null, null);
      },
      () => ({ key, value, origin: { readFrom: context.topic, readAt: context.offset } }),
    );
  }
}

function headersOf(fields: readonly (string | null)[]): Header[] {
  const headers: Header[] = [];
  for (let index = 0; index < fields.length; index += 2) {
    const value = fields[index + 1] ?? null;
    const key = Buffer.from(fields[index] ?? '', 'latin1').toString();
    headers.push({ key, value: value === null ? null : Buffer.from(value, 'latin1') });
  }
  return headers;
}
