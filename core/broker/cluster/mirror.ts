import { describeError, messageOf } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import { type Clock, delay } from '../../platform/clock.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { SharedJob } from '../../storage/tasks.ts';
import { MAX_CHANGES, type MetadataEntry, type MetadataStore } from '../metadata/metadata-store.ts';
import { LIVE_PREFIX } from './members.ts';
import type { Condition, SharedStore, Write } from './shared-store.ts';

/** Says which cluster the store holds. */
export const CLUSTER_KEY = 'cluster';
const HEAD_KEY: string = `${LIVE_PREFIX}head`;
/** etcd refuses a request of over 1.5 MiB. */
export const MAX_CHANGE_BYTES: number = 2 ** 20;
const RELOAD_DELAY_MS = 250;
const LOST_CHANGES = 'etcd has lost changes that it had confirmed';

export interface MirrorParts {
  readonly store: SharedStore;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly timeoutMs: number;
}

interface Subscriber {
  readonly prefix: string;
  readonly listener: (entry: MetadataEntry) => void;
}

function idIn(entries: ReadonlyMap<string, MetadataEntry>): string | undefined {
  return (entries.get(CLUSTER_KEY)?.value as { id: string } | undefined)?.id;
}

function unreachable(cause: unknown): KafkaError {
  return new KafkaError(ErrorCode.RequestTimedOut, {
    message: `The cluster's metadata in etcd is out of reach: ${messageOf(cause).replace(/\.$/, '')}.`,
    cause,
  });
}

/**
 * A broker's copy of the shared store. It always shows the store as it was at one revision, so reads need no etcd.
 * After a broken watch it loads everything again, and tells its watchers the differences.
 */
export class Mirror implements MetadataStore {
  readonly #parts: MirrorParts;
  readonly #entries: Map<string, MetadataEntry> = new Map();
  readonly #listings: Map<string, readonly MetadataEntry[]> = new Map();
  readonly #subscribers: Set<Subscriber> = new Set();
  readonly #waiters: Set<() => void> = new Set();
  readonly #closing: AbortController = new AbortController();
  readonly #catchingUp: SharedJob = new SharedJob(() => this.#catchUp());
  #revision: number = 0;
  /** The last load found changes missing from the store. A write would only hide that. */
  #isStoreBehind: boolean = false;
  #stopWatching: (() => void) | undefined;

  constructor(parts: MirrorParts) {
    this.#parts = parts;
  }

  /** One attempt at loading everything and watching from there. */
  async load(): Promise<void> {
    const { revision, entries } = await this.ask((store) => store.list(''));
    if (this.#closing.signal.aborted) return;
    const loaded = new Map(entries.map((entry) => [entry.key, entry]));
    const gone = [...this.#entries.keys()].filter((key) => !loaded.has(key));
    const changed = entries.filter((entry) => this.revisionOf(entry.key) !== entry.revision);
    // This copy has seen every write up to its revision, so one that is news to it comes from an older snapshot.
    this.#isStoreBehind =
      revision < this.#revision ||
      changed.some((entry) => entry.value !== undefined && entry.revision <= this.#revision) ||
      (this.#entries.has(CLUSTER_KEY) && idIn(loaded) !== idIn(this.#entries));
    // To follow it would be to delete every topic, or to elect leaders that are out of date.
    if (this.#isStoreBehind) throw unreachable(LOST_CHANGES);
    this.#stopWatching?.();
    this.#stopWatching = this.#parts.store.watch(revision, {
      onChanges: (changes): void => {
        const isWiped = changes.some(({ key, value }) => key === CLUSTER_KEY && value === undefined);
        if (isWiped) void this.#reload('the cluster has been deleted from etcd');
        else this.#apply(changes, changes.at(-1)?.revision ?? this.#revision);
      },
      onBroken: (error): void => void this.#reload(error),
    });
    this.#apply([...gone.map((key) => ({ key, value: undefined, revision })), ...changed], revision);
  }

  get(key: string): MetadataEntry | undefined {
    return this.#entries.get(key);
  }

  revisionOf(key: string): number {
    return this.#entries.get(key)?.revision ?? 0;
  }

  /** That the key is still as this copy has it. */
  unchanged(key: string): Condition {
    return { key, expectedRevision: this.revisionOf(key) };
  }

  holds({ key, expectedRevision }: Condition): boolean {
    return this.revisionOf(key) === expectedRevision;
  }

  /** For a fixed prefix, whose entries are kept at hand until one changes. */
  entriesUnder(prefix: string): readonly MetadataEntry[] {
    const entries = this.#listings.get(prefix) ?? this.#select(prefix);
    this.#listings.set(prefix, entries);
    return entries;
  }

  async list(prefix: string): Promise<MetadataEntry[]> {
    return this.#select(prefix);
  }

  watch(prefix: string, listener: (entry: MetadataEntry) => void): () => void {
    const subscriber = { prefix, listener };
    this.#subscribers.add(subscriber);
    return () => this.#subscribers.delete(subscriber);
  }

  /** `guards` are further conditions. Whether or not it succeeds, this copy then shows why. */
  async compareAndSwap(
    changes: readonly (Condition & Write)[],
    guards: readonly Condition[] = [],
  ): Promise<number | undefined> {
    if (changes.length > MAX_CHANGES || Buffer.byteLength(JSON.stringify(changes)) > MAX_CHANGE_BYTES) {
      const message = `A cluster's metadata changes by up to ${MAX_CHANGES} entries and ${MAX_CHANGE_BYTES} bytes at once.`;
      throw new KafkaError(ErrorCode.PolicyViolation, message);
    }
    if (this.#isStoreBehind) throw unreachable(LOST_CHANGES);
    const seenRevision = this.#revision;
    const conditions = [this.unchanged(CLUSTER_KEY), ...changes, ...guards];
    const revision = await this.ask((store) => store.transact(conditions, [...changes, { key: HEAD_KEY, value: 1 }]));
    if (revision !== undefined) {
      if (revision <= seenRevision) throw unreachable(LOST_CHANGES);
      await this.#until(() => this.#revision >= revision);
      return revision;
    }
    await this.catchUp();
    // With no conflict in sight, a caller that tried again would do so for ever.
    if (this.#revision === seenRevision && conditions.every((each) => this.holds(each))) {
      throw unreachable(LOST_CHANGES);
    }
    return undefined;
  }

  /** Resolves once this copy shows every change that was made before the call. */
  catchUp(): Promise<void> {
    return this.#catchingUp.run();
  }

  /** One call to the store, which is given up on after the timeout or on close. */
  ask<Result>(call: (store: SharedStore) => Promise<Result>): Promise<Result> {
    const { store, clock, timeoutMs } = this.#parts;
    if (this.#closing.signal.aborted) return Promise.reject(unreachable('the broker is closed'));
    return new Promise((resolve, reject) => {
      const timer = clock.setTimer(timeoutMs, () => reject(unreachable(`no answer came in ${timeoutMs} ms`)));
      call(store)
        .then(resolve, (error: unknown) => reject(unreachable(error)))
        .finally(() => timer.cancel());
    });
  }

  close(): void {
    this.#closing.abort();
    this.#stopWatching?.();
    this.#stopWatching = undefined;
    this.#parts.store.close();
  }

  #select(prefix: string): MetadataEntry[] {
    return [...this.#entries.values()].filter(({ key }) => key.startsWith(prefix));
  }

  async #catchUp(): Promise<void> {
    const { revision, entries } = await this.ask((store) => store.list(LIVE_PREFIX));
    const agrees = (): boolean =>
      entries.every((entry) => this.revisionOf(entry.key) === entry.revision) &&
      this.entriesUnder(LIVE_PREFIX).length === entries.length;
    await this.#until(() => this.#revision >= revision || agrees());
  }

  /** A watch that does not deliver what is known to have happened is broken, though it may never say so. */
  #until(isMet: () => boolean): Promise<void> {
    if (isMet()) return Promise.resolve();
    const { clock, timeoutMs } = this.#parts;
    return new Promise((resolve, reject) => {
      const check = (): void => {
        if (!isMet()) return;
        this.#waiters.delete(check);
        timer.cancel();
        resolve();
      };
      const timer = clock.setTimer(timeoutMs, () => {
        const error = unreachable('its changes have stopped arriving');
        this.#waiters.delete(check);
        void this.#reload(error);
        reject(error);
      });
      this.#waiters.add(check);
    });
  }

  async #reload(cause: unknown): Promise<void> {
    const { clock, logger } = this.#parts;
    if (!this.#stopWatching) return;
    this.#stopWatching();
    this.#stopWatching = undefined;
    logger.debug(`The watch on etcd broke, so the metadata is loaded again: ${messageOf(cause)}`);
    while (!this.#stopWatching && !this.#closing.signal.aborted) {
      await delay(clock, RELOAD_DELAY_MS, this.#closing.signal);
      await this.load().catch((error: unknown) => logger.debug(describeError(error)));
    }
  }

  #apply(changes: readonly MetadataEntry[], revision: number): void {
    for (const entry of changes) {
      if (entry.value === undefined) this.#entries.delete(entry.key);
      else this.#entries.set(entry.key, entry);
      for (const prefix of this.#listings.keys()) if (entry.key.startsWith(prefix)) this.#listings.delete(prefix);
    }
    this.#revision = revision;
    for (const entry of changes) {
      for (const { prefix, listener } of this.#subscribers) if (entry.key.startsWith(prefix)) listener(entry);
    }
    for (const check of [...this.#waiters]) check();
  }
}
