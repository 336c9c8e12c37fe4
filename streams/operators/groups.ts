import type { Header } from '../../core/protocol/header.ts';
import type { AggregateOptions } from '../graph-options.ts';
import { packTime, packTimed, unpackTimed } from '../stores/coding.ts';
import { NO_HEADERS } from './current-record.ts';
import { sizeOfHeaders } from './effects.ts';
import { type EntryOptions, entriesOf, type GroupEntries } from './group-entries.ts';
import type { Site } from './site.ts';

/** What a held group costs beyond its stored bytes: its objects now, and its records at the commit. */
const HELD_GROUP_BYTES = 256;
/** About what an item of a collection takes, apart from its text or bytes. */
const ITEM_BYTES = 8;
/** The start of the one window that holds the groups of an aggregate with no windows. */
export const NO_WINDOW: number = Number.POSITIVE_INFINITY;

type AnyOptions = AggregateOptions<unknown, unknown, unknown>;

interface Aggregation<Options = AnyOptions> extends Site {
  readonly options: Options & EntryOptions;
}

/** What every kind of aggregate is wired to. */
export interface Grouped<Options = AnyOptions> extends Aggregation<Options> {
  readonly groups: Groups;
}

/** A group's state while it is being changed. */
export interface Group {
  readonly storeKey: string;
  /** What the store has, and later nodes know. */
  readonly stored: string | null;
  readonly entries: GroupEntries | undefined;
  state: unknown;
  /** The key under which later nodes hear of the change. Undefined if they do not. */
  rowKey: unknown;
  timestampMs: number;
  /** These three are of the last record that changed a held group. */
  turn: number;
  clockMs: number;
  headers: readonly Header[];
}

/** Roughly the bytes of a row's texts and collections. Its other columns are too small to matter. */
function bulkOf(value: unknown, itemBytes: number = 0): number {
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || value === null) return 0;
  if (!Array.isArray(value)) {
    if (value instanceof Uint8Array) return value.length;
    return value instanceof Map ? bulkOf([...value], ITEM_BYTES) : 0;
  }
  let sizeBytes = 0;
  for (const item of value) sizeBytes += itemBytes + bulkOf(item, ITEM_BYTES);
  return sizeBytes;
}

/**
 * The states of one aggregate. Each change is stored and passed on at once, unless updates are merged. Then a
 * changed group stays decoded until `release`, which does so for its last change only. Such changes cannot be undone
 * one by one, so after a bad record the step must go back to its last commit.
 */
export class Groups {
  readonly #site: Aggregation;
  readonly #merges: boolean;
  readonly #tag: string;
  /** By their window's start, and then by their packed key. */
  readonly #held: Map<number, Map<string, Group>> = new Map();
  #turns: number = 0;

  /** A store key is the tag or the window's start, and then the group's key. */
  constructor(site: Aggregation, merges: boolean, tag: string = '') {
    this.#site = site;
    this.#merges = merges;
    this.#tag = tag;
  }

  /** Whether a window that starts before the time has held groups. */
  holdsBefore(startMs: number): boolean {
    for (const heldMs of this.#held.keys()) if (heldMs < startMs) return true;
    return false;
  }

  /** Change the group's state, and then call `changed`. */
  open(startMs: number, packedKey: string): Group {
    if (!this.#merges) return this.#read(startMs, packedKey);
    const group = this.#held.get(startMs)?.get(packedKey);
    if (group === undefined) return this.#hold(startMs, packedKey);
    const { options, record } = this.#site;
    // An emptied group starts afresh, as one that was deleted does: its sums may hold a rounding error.
    if (options.isEmpty?.(group.state)) {
      group.state = options.init();
      group.timestampMs = record.timestampMs;
    }
    return group;
  }

  /** `added` is the input that was folded in, if any. */
  changed(group: Group, added: unknown): void {
    const { record, effects } = this.#site;
    if (record.timestampMs > group.timestampMs) group.timestampMs = record.timestampMs;
    if (!this.#merges) {
      this.#write(group);
      return;
    }
    const { headers } = record;
    // Measuring the state would mean encoding it, so it is taken to keep all that it is given.
    effects.hold(2 * bulkOf(added) + sizeOfHeaders(headers) - sizeOfHeaders(group.headers));
    group.turn = ++this.#turns;
    group.clockMs = record.clockMs;
    group.headers = headers;
  }

  /** Call it only between records. What is passed on is a selection of the unmerged updates, in their order. */
  release(): void {
    if (this.#held.size === 0) return;
    const { record, effects, store } = this.#site;
    const groups = [...this.#held.values()].flatMap((byKey) => [...byKey.values()]);
    this.#held.clear();
    this.#turns = 0;
    for (const group of groups.sort((first, second) => first.turn - second.turn)) {
      const { timestampMs, clockMs, headers } = group;
      record.recall({ topic: store.changelog.topic, timestampMs, clockMs, headers });
      this.#write(group);
      effects.keep();
    }
  }

  #hold(startMs: number, packedKey: string): Group {
    const group = this.#read(startMs, packedKey);
    const byKey = this.#held.get(startMs) ?? new Map<string, Group>();
    this.#held.set(startMs, byKey.set(packedKey, group));
    this.#site.effects.hold(
      HELD_GROUP_BYTES + 2 * (group.storeKey.length + (group.stored?.length ?? bulkOf(group.state))),
    );
    return group;
  }

  #read(startMs: number, packedKey: string): Group {
    const { options, store, record } = this.#site;
    const storeKey = (startMs === NO_WINDOW ? this.#tag : packTime(startMs)) + packedKey;
    const stored = store.get(storeKey);
    const before = stored === null ? undefined : unpackTimed(options.state, stored);
    return {
      storeKey,
      stored,
      entries: entriesOf(options, store, storeKey),
      state: before ? before.value : options.init(),
      rowKey: undefined,
      timestampMs: before ? before.timestampMs : record.timestampMs,
      turn: 0,
      clockMs: record.clockMs,
      headers: NO_HEADERS,
    };
  }

  #write({ storeKey, stored, state, rowKey, timestampMs }: Group): void {
    const { options, store, record, next, sendsOld } = this.#site;
    const isEmpty = options.isEmpty?.(state) ?? false;
    store.put(storeKey, isEmpty ? null : packTimed(options.state, state, timestampMs));
    if (rowKey === undefined) return;
    // The first copy may have been changed.
    const old = sendsOld && stored !== null ? unpackTimed(options.state, stored).value : null;
    record.forwardAt(timestampMs, next, rowKey, isEmpty ? null : (state ?? null), old ?? null);
  }
}
