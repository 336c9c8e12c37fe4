import type { WindowNode, Windows } from '../nodes.ts';
import { pack, unpack, unpackTimed } from '../stores/coding.ts';
import { entriesOf } from './group-entries.ts';
import type { Group, Grouped } from './groups.ts';
import { missingGroupKey, type Receiver } from './receiver.ts';
import { TimedOperator } from './timed.ts';

export interface WindowSite extends Grouped<WindowNode['options']> {
  readonly windows: Windows;
}

/** What the aggregates over each kind of window share. */
export abstract class WindowingOperator extends TimedOperator<WindowSite> {
  readonly receivers: readonly Receiver[] = [
    (key, value) => {
      if (value === null) return;
      if (key === null) throw missingGroupKey();
      if (!this.add(key, value, this.observe())) this.site.late[0](key, value, null);
    },
  ];

  advance(): boolean {
    const { inputTime, windows } = this.site;
    const { finishAtMs } = inputTime;
    const finishedMs = finishAtMs === undefined ? this.closedBeforeMs : finishAtMs + 1;
    this.closedBeforeMs = Math.max(this.closedBeforeMs, this.closingBound(this.watermarkMs), finishedMs);
    // A final row has a time within its window, so later nodes must wait for the windows that are still open.
    return this.close() && this.passTimeOn(windows.emit === 'final' ? this.closedBeforeMs : undefined);
  }

  /** Adds a value to a group, and gives the update as a change of `rowKey`, if there is one. */
  protected fold(group: Group, key: unknown, value: unknown, rowKey: unknown): void {
    const { options, record, groups } = this.site;
    group.state = options.add(group.state, value, key, record, group.entries);
    group.rowKey = rowKey;
    groups.changed(group, value);
  }

  /** Returns false if a window of the record was closed. */
  protected abstract add(key: unknown, value: unknown, clockMs: number): boolean;

  /** What `closedBeforeMs` is at this time. */
  protected abstract closingBound(timeMs: number): number;

  /** Removes the closed windows. Returns false if the transaction filled up first. */
  protected abstract close(): boolean;

  /** `storeKey` is given where the state can have entries. */
  protected emitIfFinal(packedKey: string, startMs: number, endMs: number, stored: string, storeKey?: string): void {
    const { options, store, next, windows } = this.site;
    if (windows.emit !== 'final') return;
    const key = unpack(options.key, packedKey);
    const { value, timestampMs } = unpackTimed(options.state, stored);
    const entries = storeKey === undefined ? undefined : entriesOf(options, store, storeKey);
    const state = entries && options.gather ? options.gather(value, entries) : value;
    this.recall(
      { timestampMs },
      () => next({ key, startMs, endMs }, state ?? null, null),
      () => ({ key: packedKey, value: pack(options.state, value), origin: { windowStartMs: startMs } }),
    );
  }
}
