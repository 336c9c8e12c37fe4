import type { AggregateOptions } from '../graph-options.ts';
import { pack, packTimed, unpackTimed } from '../stores/coding.ts';
import { type EntryOptions, entriesOf } from './group-entries.ts';
import { missingGroupKey, type Receiver } from './receiver.ts';
import type { Site } from './site.ts';

/** What every kind of aggregate is wired to. */
export interface Aggregation<Options = AggregateOptions<unknown, unknown, unknown>> extends Site {
  readonly options: Options & EntryOptions;
}

/** Adds a value to the state under `storeKey`, and gives the update as a change of `rowKey`, if there is one. */
export function fold(aggregation: Aggregation, storeKey: string, key: unknown, value: unknown, rowKey: unknown): void {
  const { options, store, record, next, sendsOld } = aggregation;
  const stored = store.get(storeKey);
  const before = stored === null ? undefined : unpackTimed(options.state, stored);
  const state = options.add(
    before ? before.value : options.init(),
    value,
    key,
    record,
    entriesOf(options, store, storeKey),
  );
  const timestampMs = before ? Math.max(before.timestampMs, record.timestampMs) : record.timestampMs;
  store.put(storeKey, packTimed(options.state, state, timestampMs));
  if (rowKey === undefined) return;
  // `add` may have changed the first copy.
  const old = sendsOld && stored !== null ? unpackTimed(options.state, stored).value : null;
  record.forwardAt(timestampMs, next, rowKey, state ?? null, old ?? null);
}

export function aggregateOperator(aggregation: Aggregation): Receiver {
  return (key, value) => {
    if (value === null) return;
    if (key === null) throw missingGroupKey();
    fold(aggregation, pack(aggregation.options.key, key), key, value, key);
  };
}
