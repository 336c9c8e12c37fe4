import type { BatchConsumer, RecordCursor } from '../../core/client/batch-api.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import { partitionName } from '../../core/client/partitions.ts';
import { POLL_TIMEOUT_MS } from '../../core/steps/progress-entries.ts';
import type { LoggedStore } from './logged-store.ts';

/** Keeps stores up with their changelogs. It fetches in the background, and touches a store only inside `replay`. */
export class ChangelogReader {
  readonly #consumer: BatchConsumer;
  readonly #wake: () => void;
  readonly #stores: Map<string, LoggedStore> = new Map();
  #fetched: RecordCursor[] = [];
  #isPolling: boolean = false;
  #failure: { readonly error: unknown } | undefined;

  /** `wake` is called when `replay` has something to do. */
  constructor(log: LogClient, wake: () => void) {
    this.#consumer = log.batchConsumer({});
    this.#wake = wake;
  }

  follow(store: LoggedStore): void {
    this.#stores.set(partitionName(store.changelog), store);
    this.#assign();
    this.#seek(store);
  }

  drop(store: LoggedStore): void {
    if (this.#stores.delete(partitionName(store.changelog))) this.#assign();
  }

  /** In offsets. It is infinite until the first fetch. */
  lagOf(store: LoggedStore): number {
    return (this.#consumer.endOffset(store.changelog) ?? Number.POSITIVE_INFINITY) - store.committedOffset;
  }

  replay(): void {
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
    for (const cursor of this.#fetched.splice(0)) {
      const store = this.#stores.get(partitionName(cursor));
      if (store?.committedOffset === cursor.fromOffset) store.replay(cursor);
      // It was fetched before the store was last dropped.
      else if (store) this.#seek(store);
    }
    if (!this.#isPolling && this.#stores.size > 0) void this.#poll();
  }

  close(): Promise<void> {
    return this.#consumer.close();
  }

  #assign(): void {
    this.#consumer.assign(Array.from(this.#stores.values(), ({ changelog }) => changelog));
  }

  #seek({ changelog: { topic, partition }, committedOffset: offset }: LoggedStore): void {
    this.#consumer.seek({ topic, partition, offset });
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    try {
      this.#fetched = await this.#consumer.poll(POLL_TIMEOUT_MS);
    } catch (error) {
      this.#failure = { error };
    }
    this.#isPolling = false;
    this.#wake();
  }
}
