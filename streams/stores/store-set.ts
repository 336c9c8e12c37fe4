import type { PartitionWriter, TopicPartition } from '../../core/client/batch-api.ts';
import { present } from '../../core/common/errors.ts';
import { COMMIT_BYTES } from '../../core/steps/commit-pace.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { latestOffsets } from '../../core/steps/topics.ts';
import type { Holdings } from '../runtime/group/messages.ts';
import { ChangelogReader } from './changelog-reader.ts';
import { Journal } from './journal.ts';
import { LoggedStore } from './logged-store.ts';
import { StoreFolders } from './store-folders.ts';

// With scattered keys a save rewrites most pages of a store, so its cost grows with the store and it must be rare.
/** Bounds the memory that waits for a save, and the tail that a crash replays. */
export const SAVE_BYTES: number = 48 * 1024 * 1024;
/** Above any tail that a crash leaves, so that only a rebuild saves while it replays. */
const REPLAY_SAVE_BYTES = SAVE_BYTES + 4 * COMMIT_BYTES;
const SAVE_INTERVAL_MS = 5000;
/** After a slow save the interval is this many times as long as the save took. */
const INTERVAL_PER_SAVE = 20;
/** A task waits for so many offsets of its changelogs without anybody minding. */
export const BRIEF_RESTORE_OFFSETS: number = 10_000;

export interface StoredTask {
  readonly id: string;
  /** By the name of their store. */
  readonly changelogs: ReadonlyMap<string, TopicPartition>;
}

type WriterOf = (changelog: TopicPartition) => PartitionWriter;

function folderOf(name: string, { partition }: TopicPartition): string {
  return `${name}-${partition}`;
}

/** The stores of this instance. Those of a running task are active, and all others follow their changelogs. */
export class StoreSet {
  readonly #context: StepContext;
  readonly #tasks: readonly StoredTask[];
  readonly #folders: StoreFolders;
  readonly #reader: ChangelogReader;
  /** By task, and then by name. */
  readonly #held: Map<string, Map<string, LoggedStore>> = new Map();
  readonly #active: Set<string> = new Set();
  #saveAtMs: number = 0;
  #saveAtBytes: number = SAVE_BYTES;

  private constructor(context: StepContext, tasks: readonly StoredTask[], folders: StoreFolders, wake: () => void) {
    this.#context = context;
    this.#tasks = tasks;
    this.#folders = folders;
    this.#reader = new ChangelogReader(context.log, wake);
  }

  /** `tasks` are all that the step has. `wake` is called when `replay` has something to do. */
  static async open(context: StepContext, tasks: readonly StoredTask[], wake: () => void): Promise<StoreSet> {
    const folders = new StoreFolders(context);
    await folders.find();
    return new StoreSet(context, tasks, folders, wake);
  }

  get holdings(): Holdings {
    const stateful = this.#tasks.filter(({ changelogs }) => changelogs.size > 0);
    const idsOf = (test: (task: StoredTask) => boolean): string[] => stateful.filter(test).map(({ id }) => id);
    const isKept = ({ changelogs }: StoredTask): boolean =>
      [...changelogs].some(([name, changelog]) => this.#folders.isKept(folderOf(name, changelog)));
    const lengthOf = (id: string): number => this.#storesOf(id).reduce((sum, store) => sum + store.committedOffset, 0);
    return {
      running: [...this.#active],
      warm: idsOf(({ id }) => this.isWarm(id)),
      stored: idsOf((task) => this.#held.has(task.id) || isKept(task)),
      // A run that ends would be over before a copy was made.
      large: idsOf(({ id }) => this.#context.mode === 'follow' && lengthOf(id) > BRIEF_RESTORE_OFFSETS),
    };
  }

  /** Opens the stores of these tasks, and saves and closes those of others, which must not be active. */
  async hold(
    tasks: readonly StoredTask[],
    topicIds: Readonly<Record<string, string>>,
    writerOf: WriterOf,
  ): Promise<void> {
    const { log, name: step } = this.#context;
    for (const id of [...this.#held.keys()]) if (!tasks.some((task) => task.id === id)) await this.#release(id);
    const added = tasks.filter(({ id }) => !this.#held.has(id));
    const changelogs = added.flatMap((task) => [...task.changelogs.values()]);
    const [earliest, latest] = await Promise.all([
      changelogs.length === 0 ? [] : log.admin.listOffsets(changelogs, 'earliest'),
      latestOffsets(log, changelogs, 'read_uncommitted'),
    ]);
    let offsets = 0;
    for (const task of added) {
      const stores = new Map<string, LoggedStore>();
      this.#held.set(task.id, stores);
      for (const [name, changelog] of task.changelogs) {
        const topicId = present(topicIds[changelog.topic], `id of ${changelog.topic}`);
        const local = await this.#folders.open(folderOf(name, changelog));
        const store = new LoggedStore(local, writerOf(changelog), topicId, new Journal());
        stores.set(name, store);
        const startOffset = present(earliest.shift(), 'start of a changelog').offset;
        const endOffset = present(latest.shift(), 'end of a changelog').offset;
        await store.resume({ startOffset, endOffset }, log.clock.nowMs());
        offsets += endOffset - store.committedOffset;
        this.#reader.follow(store);
      }
    }
    if (offsets === 0) return;
    log.logger.debug(`${step} replays ${offsets} offsets of its changelogs.`, { step, offsets });
    this.#postponeSave(REPLAY_SAVE_BYTES);
  }

  /** Applies what has been fetched for the stores that are not active. */
  replay(): void {
    this.#reader.replay();
  }

  hasReached(id: string, endOf: (changelog: TopicPartition) => number): boolean {
    return this.#storesOf(id).every(({ changelog, committedOffset }) => committedOffset >= endOf(changelog));
  }

  isWarm(id: string): boolean {
    if (!this.#held.has(id) || this.#active.has(id)) return this.#active.has(id);
    return this.#storesOf(id).reduce((sum, store) => sum + this.#reader.lagOf(store), 0) <= BRIEF_RESTORE_OFFSETS;
  }

  /** Gives the task's stores by name, to be written. */
  activate(id: string, writerOf: WriterOf, journal: Journal): ReadonlyMap<string, LoggedStore> {
    const stores = present(this.#held.get(id), `stores of ${id}`);
    for (const store of stores.values()) {
      this.#reader.drop(store);
      store.attach(writerOf(store.changelog), journal);
    }
    this.#active.add(id);
    // Records come before the save that a crash cut off, so that a restart takes no longer with a larger store.
    this.#postponeSave(Math.max(SAVE_BYTES, this.#tailBytes() + COMMIT_BYTES));
    return stores;
  }

  /** Drops what is not committed. If the last commit was in doubt, the changelog tells. */
  deactivate(id: string): void {
    this.#active.delete(id);
    for (const store of this.#storesOf(id)) {
      store.dropUncommitted();
      this.#reader.follow(store);
    }
  }

  activeStore(id: string, name: string): LoggedStore | undefined {
    return this.#active.has(id) ? this.#held.get(id)?.get(name) : undefined;
  }

  writeChangelogs(): void {
    const nowMs = this.#context.log.clock.nowMs();
    for (const store of this.#all()) store.writeChangelog(nowMs);
  }

  markCommitted(): void {
    for (const store of this.#all()) store.markCommitted();
  }

  async saveIfDue(): Promise<void> {
    const { clock } = this.#context.log;
    if (this.#tailBytes() < this.#saveAtBytes && clock.monotonicMs() < this.#saveAtMs) return;
    await this.save();
    await this.#folders.removeUnused();
  }

  async save(): Promise<void> {
    const { clock } = this.#context.log;
    const beganMs = clock.monotonicMs();
    for (const store of this.#all()) await store.save(clock.nowMs());
    const endedMs = clock.monotonicMs();
    this.#saveAtMs = endedMs + Math.max(SAVE_INTERVAL_MS, INTERVAL_PER_SAVE * (endedMs - beganMs));
    this.#saveAtBytes = SAVE_BYTES;
  }

  /** Drops what is not saved. The changelog has all of it that was committed. */
  async close(): Promise<void> {
    const stores = [...this.#all()];
    this.#held.clear();
    this.#active.clear();
    await Promise.all([this.#reader.close(), ...stores.map((store) => store.close())]);
  }

  async #release(id: string): Promise<void> {
    for (const [name, store] of this.#held.get(id) ?? []) {
      this.#reader.drop(store);
      await store.save(this.#context.log.clock.nowMs());
      await store.close();
      this.#folders.noteClosed(folderOf(name, store.changelog));
    }
    this.#held.delete(id);
  }

  #postponeSave(atBytes: number): void {
    this.#saveAtBytes = atBytes;
    this.#saveAtMs = this.#context.log.clock.monotonicMs() + SAVE_INTERVAL_MS;
  }

  #storesOf(id: string): LoggedStore[] {
    return [...(this.#held.get(id)?.values() ?? [])];
  }

  *#all(): Iterable<LoggedStore> {
    for (const stores of this.#held.values()) yield* stores.values();
  }

  #tailBytes(): number {
    let tailBytes = 0;
    for (const store of this.#all()) tailBytes += store.tailBytes;
    return tailBytes;
  }
}
