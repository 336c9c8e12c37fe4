import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import { pack, packTime, TIME_LENGTH, unpackTime } from '../stores/coding.ts';
import { ENTRY_TAG } from './group-entries.ts';
import { gridOf, type WindowGrid } from './window-grid.ts';
import { WindowingOperator } from './windowing.ts';

const PAGE_KEYS = 20_000;

/** The store's keys that are a tag, then a window's start. */
interface Closing {
  readonly tag: string;
  /** Closed windows' keys that are listed and still in the store, last first. */
  keys: string[];
  listedBefore: string;
}

/**
 * An aggregate over tumbling or hopping windows. A store key starts with its window's start, so the windows that
 * close next are the store's first keys. `closedBeforeMs` is a start.
 */
export class WindowOperator extends WindowingOperator {
  readonly #grid: WindowGrid = gridOf(this.site.windows);
  /** States go before the entries that they are gathered from. */
  readonly #closings: readonly Closing[] = (this.site.options.hasEntries ? ['', ENTRY_TAG] : ['']).map((tag) => ({
    tag,
    keys: [],
    listedBefore: tag + packTime(NO_WATERMARK),
  }));

  protected add(key: unknown, value: unknown, clockMs: number): boolean {
    const { options, record, windows, groups } = this.site;
    const { graceMs, emit } = windows;
    const { timestampMs } = record;
    const packedKey = pack(options.key, key);
    const earliestMs = this.#grid.firstOpenAt(timestampMs);
    let inTime = true;
    // As in Kafka Streams, a record since 1970 lies in no window that starts before then.
    for (
      let startMs = timestampMs < 0 || windows.zone ? earliestMs : Math.max(earliestMs, 0);
      startMs <= timestampMs;
      startMs = this.#grid.startAfter(startMs)
    ) {
      const endMs = this.#grid.endOf(startMs);
      if (endMs + graceMs <= clockMs || startMs < this.closedBeforeMs) {
        inTime = false;
        continue;
      }
      const group = groups.open(startMs, packedKey);
      this.fold(group, key, value, group.rowKey ?? (emit === 'changes' ? { key, startMs, endMs } : undefined));
    }
    return inTime;
  }

  protected closingBound(timeMs: number): number {
    const { inputTime, windows } = this.site;
    const passedMs = timeMs === NO_WATERMARK ? NO_WATERMARK : this.#grid.firstOpenAt(timeMs - windows.graceMs);
    const { finishAtMs } = inputTime;
    return finishAtMs === undefined ? passedMs : Math.max(passedMs, this.#grid.startAfter(finishAtMs));
  }

  protected close(): boolean {
    const { groups } = this.site;
    if (groups.holdsBefore(this.closedBeforeMs)) groups.release();
    return this.#closings.every((closing) => this.#remove(closing));
  }

  #remove(closing: Closing): boolean {
    const { store, effects } = this.site;
    const bound = closing.tag + packTime(this.closedBeforeMs);
    while (closing.keys.length > 0 || closing.listedBefore < bound) {
      if (effects.full) return false;
      const storeKey = closing.keys.at(-1);
      if (storeKey === undefined) {
        const { keys, next } = store.keys(closing.listedBefore, bound, PAGE_KEYS);
        closing.keys = keys.reverse();
        closing.listedBefore = next;
        continue;
      }
      const stored = store.get(storeKey);
      if (stored !== null) {
        if (closing.tag === '') {
          const startMs = unpackTime(storeKey);
          this.emitIfFinal(storeKey.slice(TIME_LENGTH), startMs, this.#grid.endOf(startMs), stored, storeKey);
        }
        store.put(storeKey, null);
        effects.keep();
      }
      closing.keys.pop();
    }
    return true;
  }
}
