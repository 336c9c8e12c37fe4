import { join } from 'node:path';
import type { PartitionWriter } from '../../core/client/batch-api.ts';
import { present } from '../../core/common/errors.ts';
import { openStore } from '../../core/state/store.ts';
import { COMMIT_BYTES } from '../../core/steps/commit-pace.ts';
import { POLL_TIMEOUT_MS } from '../../core/steps/progress-entries.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { latestOffsets } from '../../core/steps/topics.ts';
import type { Journal } from './journal.ts';
import { LoggedStore } from './logged-store.ts';

// With scattered keys a save rewrites most pages of a store, so its cost grows with the store and it must be rare.
/** Bounds the memory that waits for a save, and the tail that a crash replays. */
export const SAVE_BYTES: number = 48 * 1024 * 1024;
/** Above any tail that a crash leaves, so that only a rebuild saves while it replays. */
const REPLAY_SAVE_BYTES = SAVE_BYTES + 4 * COMMIT_BYTES;
const SAVE_INTERVAL_MS = 5000;
/** After a slow save the interval is this many times as long as the save took. */
const INTERVAL_PER_SAVE = 20;

/** The stores of the tasks that this instance runs. */
export class StoreSet {
  readonly #context: StepContext;
  readonly #journal: Journal;
  /** By changelog partition. */
  readonly #stores: Map<string, LoggedStore> = new Map();
  readonly #byName: Map<string, LoggedStore[]> = new Map();
  #restored: boolean = false;
  #saveAtMs: number = 0;
  #saveAtBytes: number = SAVE_BYTES;

  constructor(context: StepContext, journal: Journal) {
    this.#context = context;
    this.#journal = journal;
  }

  /** The store is of no use until `restore` has ended. */
  async open(name: string, changelog: PartitionWriter, topicId: string): Promise<LoggedStore> {
    const { stateDirectory } = this.#context;
    const local = await (this.#context.openStore ?? openStore)(
      stateDirectory && join(stateDirectory, `${name}-${changelog.partition}`),
    );
    const store = new LoggedStore(local, changelog, topicId, this.#journal);
    this.#stores.set(`${changelog.topic}:${changelog.partition}`, store);
    this.#byName.set(name, [...(this.#byName.get(name) ?? []), store]);
    return store;
  }

  restored(name: string): readonly LoggedStore[] | undefined {
    return this.#restored ? (this.#byName.get(name) ?? []) : undefined;
  }

  /** Replays what each changelog holds beyond its store's checkpoint. It ends early if the signal aborts. */
  async restore(signal: AbortSignal): Promise<void> {
    this.#restored = false;
    await this.#replay(signal);
    this.#restored = !signal.aborted;
    // Records come before the save that the crash cut off, so that a restart takes no longer with a larger store.
    this.#saveAtBytes = Math.max(SAVE_BYTES, this.#tailBytes() + COMMIT_BYTES);
    this.#saveAtMs = this.#context.log.clock.monotonicMs() + SAVE_INTERVAL_MS;
  }

  async #replay(signal: AbortSignal): Promise<void> {
    const { log, name } = this.#context;
    const ends = await this.#resume();
    const unfinished = (): LoggedStore[] =>
      [...ends].flatMap(([store, end]) => (store.committedOffset < end ? store : []));
    const stores = unfinished();
    if (stores.length === 0) return;
    const offsets = stores.reduce((sum, store) => sum + (ends.get(store) ?? 0) - store.committedOffset, 0);
    log.logger.debug(`${name} replays ${offsets} offsets of its changelogs.`, { step: name, offsets });
    const consumer = log.batchConsumer({});
    try {
      const positions = stores.map(({ changelog: { topic, partition }, committedOffset: offset }) => ({
        topic,
        partition,
        offset,
      }));
      consumer.assign(positions);
      for (const position of positions) consumer.seek(position);
      while (!signal.aborted && unfinished().length > 0) {
        for (const cursor of await consumer.poll(POLL_TIMEOUT_MS)) {
          present(this.#stores.get(`${cursor.topic}:${cursor.partition}`), `store of ${cursor.topic}`).replay(cursor);
        }
        if (this.#tailBytes() >= REPLAY_SAVE_BYTES) await this.save();
      }
    } finally {
      await consumer.close();
    }
  }

  writeChangelogs(): void {
    const nowMs = this.#context.log.clock.nowMs();
    for (const store of this.#stores.values()) store.writeChangelog(nowMs);
  }

  markCommitted(): void {
    for (const store of this.#stores.values()) store.markCommitted();
  }

  async saveIfDue(): Promise<void> {
    const { clock } = this.#context.log;
    if (this.#tailBytes() >= this.#saveAtBytes || clock.monotonicMs() >= this.#saveAtMs) await this.save();
  }

  #tailBytes(): number {
    let tailBytes = 0;
    for (const store of this.#stores.values()) tailBytes += store.tailBytes;
    return tailBytes;
  }

  async save(): Promise<void> {
    const { clock } = this.#context.log;
    const beganMs = clock.monotonicMs();
    for (const store of this.#stores.values()) await store.save(clock.nowMs());
    const endedMs = clock.monotonicMs();
    this.#saveAtMs = endedMs + Math.max(SAVE_INTERVAL_MS, INTERVAL_PER_SAVE * (endedMs - beganMs));
    this.#saveAtBytes = SAVE_BYTES;
  }

  /** Drops what is not saved. The changelog has all of it that was committed. */
  async close(): Promise<void> {
    const stores = [...this.#stores.values()];
    this.#stores.clear();
    this.#byName.clear();
    this.#restored = false;
    await Promise.all(stores.map((store) => store.close()));
  }

  /** Gives each store's changelog end: the high watermark, because Kafka answers a commit before its markers land. */
  async #resume(): Promise<Map<LoggedStore, number>> {
    const { log } = this.#context;
    const stores = [...this.#stores.values()];
    const ends = new Map<LoggedStore, number>();
    if (stores.length === 0) return ends;
    const partitions = stores.map(({ changelog: { topic, partition } }) => ({ topic, partition }));
    const earliest = await log.admin.listOffsets(partitions, 'earliest');
    const latest = await latestOffsets(log, partitions, 'read_uncommitted');
    for (const [index, store] of stores.entries()) {
      const startOffset = present(earliest[index], 'start of a changelog').offset;
      const endOffset = present(latest[index], 'end of a changelog').offset;
      await store.resume({ startOffset, endOffset }, log.clock.nowMs());
      ends.set(store, endOffset);
    }
    return ends;
  }
}
