import type { PartitionWriter, RecordCursor } from '../../core/client/batch-api.ts';
import { ByteWriter } from '../../core/common/bytes.ts';
import type { Store, StoreChange, StoreEntry } from '../../core/state/store.ts';
import { checkRecordSize } from '../record-size.ts';
import { type ChangelogExtent, encodeCheckpoint, resumeOffset } from './checkpoint.ts';
import { packSpan, unpackInto } from './coding.ts';
import { entryBytes, type Journal, type Overlay } from './journal.ts';
import { SortedKeys } from './sorted-keys.ts';

export interface KeyPage {
  /** In order. Some may have been deleted. */
  readonly keys: string[];
  /** Where the next page starts. */
  readonly next: string;
}

export type PackedEntry = [key: string, value: string];

/** What look-ups may see of a store. */
export type CommittedStore = Pick<LoggedStore, 'getCommitted' | 'committedEntries'>;

const keyScratch: ByteWriter = new ByteWriter();
const valueScratch: ByteWriter = new ByteWriter();

/**
 * One task's part of a store. A write passes through three layers: uncommitted, committed to the changelog, and saved
 * locally. The local store therefore never holds anything that the changelog does not.
 */
export class LoggedStore {
  readonly #topicId: string;
  readonly #local: Store;
  #changelog: PartitionWriter;
  #journal: Journal;
  readonly #uncommitted: Overlay = new Map();
  readonly #unsaved: Overlay = new Map();
  /** The keys that have a value in either overlay, and some others. Only stores that are read by range pay for it. */
  #sortedKeys: SortedKeys | undefined;
  #tailBytes: number = 0;
  #committedOffset: number = 0;
  #savedOffset: number = 0;

  constructor(local: Store, changelog: PartitionWriter, topicId: string, journal: Journal) {
    this.#local = local;
    this.#changelog = changelog;
    this.#topicId = topicId;
    this.#journal = journal;
  }

  get changelog(): PartitionWriter {
    return this.#changelog;
  }

  /** The store outlives the producers that write its changelog. */
  attach(changelog: PartitionWriter, journal: Journal): void {
    this.#changelog = changelog;
    this.#journal = journal;
  }

  dropUncommitted(): void {
    this.#uncommitted.clear();
    this.#sortedKeys = undefined;
  }

  /** The changelog beyond the checkpoint: what a crash would replay, and no less than is held in memory. */
  get tailBytes(): number {
    return this.#tailBytes;
  }

  /** The changelog offset that the committed state stands for. */
  get committedOffset(): number {
    return this.#committedOffset;
  }

  get(key: string): string | null {
    const uncommitted = this.#uncommitted.get(key);
    return uncommitted === undefined ? this.getCommitted(key) : uncommitted;
  }

  getCommitted(key: string): string | null {
    const unsaved = this.#unsaved.get(key);
    if (unsaved !== undefined) return unsaved;
    return this.#local.getPacked(key) ?? null;
  }

  /** `null` deletes. */
  put(key: string, value: string | null): void {
    // At the commit it would be too late to blame a record.
    if (value !== null) checkRecordSize(key.length + value.length, this.changelog.topic);
    this.#journal.write(this.#uncommitted, key, value);
    this.#sortedKeys?.add(key);
  }

  /** The first entries from `from` and below `to`, in order. */
  entries(from: string, to: string, limit: number = Number.POSITIVE_INFINITY): PackedEntry[] {
    return this.#entries(from, to, limit, this.#uncommitted);
  }

  committedEntries(from: string, to: string, limit: number): PackedEntry[] {
    return this.#entries(from, to, limit, undefined);
  }

  #entries(from: string, to: string, limit: number, uncommitted: Overlay | undefined): PackedEntry[] {
    this.#sortedKeys ??= new SortedKeys([...this.#unsaved.keys(), ...this.#uncommitted.keys()]);
    const changedKeys = this.#sortedKeys.from(from);
    const found: PackedEntry[] = [];
    const changeOf = (key: string): string | null | undefined =>
      uncommitted?.has(key) ? uncommitted.get(key) : this.#unsaved.get(key);
    let changed = changedKeys.next().value;
    const takeChangesBelow = (bound: string): void => {
      for (; changed !== undefined && changed < bound && found.length < limit; changed = changedKeys.next().value) {
        const value = changeOf(changed);
        if (typeof value === 'string') found.push([changed, value]);
      }
    };
    for (const saved of this.#saved(from, to)) {
      const key = saved.key.toString('latin1');
      takeChangesBelow(key);
      if (found.length >= limit) break;
      if (changeOf(key) === undefined) found.push([key, saved.value.toString('latin1')]);
    }
    takeChangesBelow(to);
    return found;
  }

  /** The first keys from `from` and below `to`. `limit` bounds those that come from disk. */
  keys(from: string, to: string, limit: number): KeyPage {
    const keys = new Set<string>();
    let next = to;
    for (const { key } of this.#saved(from, to)) {
      if (keys.size === limit) {
        next = key.toString('latin1');
        break;
      }
      keys.add(key.toString('latin1'));
    }
    for (const overlay of [this.#unsaved, this.#uncommitted]) {
      for (const key of overlay.keys()) if (key >= from && key < next) keys.add(key);
    }
    return { keys: [...keys].sort(), next };
  }

  #saved(from: string, to: string): Iterable<StoreEntry> {
    return this.#local.range({ from: bytesOf(from), to: bytesOf(to) });
  }

  /** Adds the last value of each changed key to the open transaction. */
  writeChangelog(nowMs: number): void {
    for (const [key, value] of this.#uncommitted) {
      this.changelog.append(
        nowMs,
        unpackInto(key, keyScratch),
        value === null ? null : unpackInto(value, valueScratch),
      );
    }
  }

  markCommitted(): void {
    if (this.#uncommitted.size === 0) return;
    for (const [key, value] of this.#uncommitted) {
      this.#addUnsaved(key, value);
      // Each record of a session moves its key, and every later one would step over all those before.
      if (value === null) this.#sortedKeys?.delete(key);
    }
    this.#uncommitted.clear();
    this.#committedOffset = this.changelog.endOffset;
  }

  /** Starts from the local checkpoint if that fits the changelog, and else from nothing. */
  async resume(extent: Omit<ChangelogExtent, 'topicId'>, nowMs: number): Promise<void> {
    const { checkpoint } = this.#local;
    const offset = resumeOffset(checkpoint, { ...extent, topicId: this.#topicId }, nowMs);
    if (offset === undefined && checkpoint !== undefined) await this.#local.clear();
    this.#committedOffset = offset ?? extent.startOffset;
    this.#savedOffset = this.#committedOffset;
  }

  replay(cursor: RecordCursor): void {
    this.#sortedKeys = undefined;
    while (cursor.next()) {
      const key = cursor.key ? packSpan(cursor.key) : '';
      this.#addUnsaved(key, cursor.value && packSpan(cursor.value));
    }
    this.#committedOffset = cursor.nextOffset;
  }

  #addUnsaved(key: string, value: string | null): void {
    // Many keys come and go between two saves, and need then be neither kept nor written.
    if (value === null && this.#local.getPacked(key) === undefined) this.#unsaved.delete(key);
    else this.#unsaved.set(key, value);
    this.#tailBytes += entryBytes(key, value);
  }

  async save(nowMs: number): Promise<void> {
    const offset = this.#committedOffset;
    if (offset === this.#savedOffset) return;
    const checkpoint = encodeCheckpoint({ topicId: this.#topicId, offset, savedAtMs: nowMs });
    await this.#local.write(sortedChanges(this.#unsaved), checkpoint);
    this.#unsaved.clear();
    this.#sortedKeys = undefined;
    this.#tailBytes = 0;
    this.#savedOffset = offset;
  }

  close(): Promise<void> {
    return this.#local.close();
  }
}

function bytesOf(packed: string): Buffer {
  return Buffer.from(packed, 'latin1');
}

function* sortedChanges(overlay: Overlay): Iterable<StoreChange> {
  for (const key of [...overlay.keys()].sort()) {
    const value = overlay.get(key) ?? null;
    yield { key: bytesOf(key), value: value === null ? null : bytesOf(value) };
  }
}
