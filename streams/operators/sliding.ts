import { present } from '../../core/common/errors.ts';
import {
  pack,
  packField,
  packTime,
  packTimed,
  TIME_LENGTH,
  unpack,
  unpackField,
  unpackTime,
} from '../stores/coding.ts';
import { nextSequence } from '../stores/counters.ts';
import { Schedule } from '../stores/schedule.ts';
import { NO_WINDOW } from './groups.ts';
import { WindowingOperator } from './windowing.ts';

const WINDOW_TAG = 'w';
const RECORD_TAG = 'r';

interface KeptRecord {
  readonly timestampMs: number;
  readonly sequence: number;
  /** Its windows start at or after this; earlier ones had closed when it came. */
  readonly openFromMs: number;
  readonly value: string;
}

/** The start of a window follows this in its store key. */
export function slidingPrefix(packedKey: string): string {
  return WINDOW_TAG + packField(packedKey);
}

/**
 * An aggregate over sliding windows. The records are kept beside the windows, because a record can define a new
 * window over earlier ones. `closedBeforeMs` is a start.
 */
export class SlidingOperator extends WindowingOperator {
  /** Windows are due at their start, and records once the window just after them has closed. */
  readonly #expiries: Schedule = new Schedule(this.site.store, 'e');

  protected add(key: unknown, value: unknown, clockMs: number): boolean {
    const { options, store, record, windows, groups } = this.site;
    const { timestampMs } = record;
    const openFromMs = Math.max(this.closedBeforeMs, this.closingBound(clockMs));
    if (timestampMs + 1 < openFromMs) return false;
    const packedKey = pack(options.key, key);
    const records = this.#keep(packedKey, value, openFromMs);
    const starts = new Set(records.flatMap((each) => [this.#startOfLeft(each.timestampMs), each.timestampMs + 1]));
    for (const startMs of [...starts].sort((first, second) => first - second)) {
      if (startMs < Math.max(timestampMs - windows.sizeMs, this.closedBeforeMs) || startMs > timestampMs + 1) continue;
      const storeKey = slidingPrefix(packedKey) + packTime(startMs);
      const rowKey = windows.emit === 'changes' ? { key, startMs, endMs: startMs + windows.sizeMs } : undefined;
      if (store.get(storeKey) === null) this.#open(storeKey, startMs, records, key, rowKey);
      else if (startMs <= timestampMs && startMs >= openFromMs)
        this.fold(groups.open(NO_WINDOW, storeKey), key, value, rowKey);
    }
    return this.#startOfLeft(timestampMs) >= openFromMs;
  }

  protected closingBound(timeMs: number): number {
    const { sizeMs, graceMs } = this.site.windows;
    return timeMs - sizeMs - graceMs;
  }

  protected close(): boolean {
    const { store, effects, windows } = this.site;
    return this.#expiries.drain(this.closedBeforeMs, effects, ({ id, atMs }) => {
      if (id.startsWith(WINDOW_TAG)) {
        const packedKey = unpackField(id, WINDOW_TAG.length)[0] as string;
        this.emitIfFinal(packedKey, atMs, atMs + windows.sizeMs, present(store.get(id), 'window that is due'));
      }
      store.put(id, null);
    });
  }

  /** As in Kafka Streams, a record since 1970 lies in no window that starts before then. */
  #startOfLeft(timestampMs: number): number {
    const startMs = timestampMs - this.site.windows.sizeMs;
    return timestampMs < 0 ? startMs : Math.max(startMs, 0);
  }

  /** Stores the record in hand, and gives all that can share a window with it or define one, as they came. */
  #keep(packedKey: string, value: unknown, openFromMs: number): KeptRecord[] {
    const { options, store, record, windows } = this.site;
    const { timestampMs } = record;
    const prefix = RECORD_TAG + packField(packedKey);
    const storeKey = prefix + packTime(timestampMs) + nextSequence(store);
    store.put(storeKey, packTime(openFromMs) + pack(options.input, value));
    this.#expiries.add(timestampMs + 1, storeKey);
    return store
      .entries(prefix + packTime(timestampMs - windows.sizeMs - 1), prefix + packTime(timestampMs + windows.sizeMs + 2))
      .map(([each, stored]) => ({
        timestampMs: unpackTime(each, prefix.length),
        sequence: unpackTime(each, prefix.length + TIME_LENGTH),
        openFromMs: unpackTime(stored),
        value: stored.slice(TIME_LENGTH),
      }))
      .sort((first, second) => first.sequence - second.sequence);
  }

  #open(storeKey: string, startMs: number, records: readonly KeptRecord[], key: unknown, rowKey: unknown): void {
    const { options, store, record, next, windows, settings } = this.site;
    if (settings.streamTime === 'task' && startMs < this.closingBound(this.watermarkMs)) return;
    const members = records.filter(
      ({ timestampMs, openFromMs }) =>
        timestampMs >= startMs && timestampMs <= startMs + windows.sizeMs && openFromMs <= startMs,
    );
    if (members.length === 0) return;
    const ownMs = record.timestampMs;
    let state = options.init();
    let highestMs = startMs;
    for (const { timestampMs, value } of members) {
      record.timestampMs = timestampMs;
      state = options.add(state, unpack(options.input, value), key, record);
      highestMs = Math.max(highestMs, timestampMs);
    }
    record.timestampMs = ownMs;
    store.put(storeKey, packTimed(options.state, state, highestMs));
    this.#expiries.add(startMs, storeKey);
    if (rowKey !== undefined) record.forwardAt(highestMs, next, rowKey, state ?? null, null);
  }
}
