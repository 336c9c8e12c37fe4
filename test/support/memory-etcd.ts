import type { Condition, SharedStore, Watcher, Write } from '../../core/broker/cluster/shared-store.ts';
import { loadClusterCode } from '../../core/broker/foundation.ts';
import type { MetadataEntry } from '../../core/broker/metadata/metadata-store.ts';
import type { Clock, Timer } from '../../core/platform/clock.ts';

// A simulated clock would race ahead while a broker waited for it to be read.
await loadClusterCode();

const MAX_OPERATIONS = 128;
const MAX_REQUEST_BYTES = 1.5 * 2 ** 20;

interface Stored {
  readonly json: string | undefined;
  readonly revision: number;
  readonly lease?: string | undefined;
}

function entryOf(key: string, { json, revision }: Stored): MetadataEntry {
  return { key, value: json === undefined ? undefined : JSON.parse(json), revision };
}

/** What brokers use of etcd, with its limits, and with leases on a clock that is passed in. */
export class MemoryEtcd implements SharedStore {
  readonly #clock: Clock;
  readonly #stored = new Map<string, Stored>();
  readonly #leases = new Map<string, { timeToLiveMs: number; timer: Timer }>();
  /** Each with the last revision that it has been told of. */
  readonly #watchers = new Map<Watcher, number>();
  #history: [string, Stored][] = [];
  #revision = 1;
  #compactedRevision = 0;
  #lastLease = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async list(prefix: string) {
    const entries = [...this.#stored].filter(([key]) => key.startsWith(prefix)).map((each) => entryOf(...each));
    return { revision: this.#revision, entries: entries.sort((left, right) => (left.key < right.key ? -1 : 1)) };
  }

  async transact(conditions: readonly Condition[], writes: readonly Write[]) {
    if (Math.max(conditions.length, writes.length) > MAX_OPERATIONS) throw new Error('too many operations');
    if (JSON.stringify(writes).length > MAX_REQUEST_BYTES) throw new Error('request is too large');
    if (new Set(writes.map(({ key }) => key)).size < writes.length) throw new Error('duplicate key');
    const holds = ({ key, expectedRevision }: Condition) => (this.#stored.get(key)?.revision ?? 0) === expectedRevision;
    if (!conditions.every(holds)) return undefined;
    const isOrphan = ({ value, lease }: Write) =>
      value !== undefined && lease !== undefined && !this.#leases.has(lease);
    if (writes.some(isOrphan)) throw new Error('requested lease not found');
    return this.#commit(writes);
  }

  watch(afterRevision: number, watcher: Watcher) {
    this.#watchers.set(watcher, afterRevision);
    this.#publish();
    return () => void this.#watchers.delete(watcher);
  }

  async grantLease(timeToLiveMs: number) {
    const lease = String(++this.#lastLease);
    this.#extend(lease, timeToLiveMs);
    return lease;
  }

  async renewLease(lease: string) {
    const held = this.#leases.get(lease);
    if (held) this.#extend(lease, held.timeToLiveMs);
    return held !== undefined;
  }

  async revokeLease(lease: string) {
    this.#leases.get(lease)?.timer.cancel();
    this.#leases.delete(lease);
    const keys = [...this.#stored].filter(([, stored]) => stored.lease === lease).map(([key]) => key);
    if (keys.length > 0) this.#commit(keys.map((key) => ({ key, value: undefined })));
  }

  /** Brokers share it, so one that closes leaves it as it is. */
  close() {}

  /** Forgets the history, so that a watch from an earlier revision breaks. */
  compact() {
    this.#history = [];
    this.#compactedRevision = this.#revision;
  }

  /** As etcd does when it starts again: every watch breaks, and every lease gets its full time. */
  restart() {
    for (const [lease, { timeToLiveMs }] of this.#leases) this.#extend(lease, timeToLiveMs);
    for (const watcher of [...this.#watchers.keys()]) this.#break(watcher, 'etcd has restarted');
  }

  /** Gives the way to start again from this moment's data. */
  snapshot() {
    const [stored, revision] = [[...this.#stored], this.#revision];
    return () => {
      this.#stored.clear();
      for (const [key, value] of stored) this.#stored.set(key, value);
      this.#revision = revision;
      this.compact();
      this.restart();
    };
  }

  #break(watcher: Watcher, reason: string) {
    this.#watchers.delete(watcher);
    watcher.onBroken(new Error(reason));
  }

  #extend(lease: string, timeToLiveMs: number) {
    this.#leases.get(lease)?.timer.cancel();
    const timer = this.#clock.setTimer(timeToLiveMs, () => void this.revokeLease(lease), { background: true });
    this.#leases.set(lease, { timeToLiveMs, timer });
  }

  #commit(writes: readonly Write[]) {
    const revision = ++this.#revision;
    for (const { key, value, lease } of writes) {
      const stored = { json: JSON.stringify(value), revision, lease };
      if (value !== undefined) this.#stored.set(key, stored);
      else if (!this.#stored.delete(key)) continue;
      this.#history.push([key, stored]);
    }
    this.#publish();
    return revision;
  }

  #publish() {
    this.#clock.setTimer(0, () => {
      for (const [watcher, seen] of this.#watchers) {
        const changes = this.#history.slice(this.#history.findLastIndex(([, { revision }]) => revision <= seen) + 1);
        this.#watchers.set(watcher, this.#revision);
        if (seen < this.#compactedRevision) this.#break(watcher, 'required revision has been compacted');
        else if (changes.length > 0) watcher.onChanges(changes.map((each) => entryOf(...each)));
      }
    });
  }
}
