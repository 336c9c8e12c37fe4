import type { TableAggregateNode } from '../nodes.ts';
import { pack, packTimed, unpack, unpackTimed } from '../stores/coding.ts';
import type { Aggregation } from './aggregate.ts';
import { entriesOf } from './group-entries.ts';
import type { Receiver } from './receiver.ts';
import type { GroupChange } from './regroup.ts';

export const GROUP_TAG: string = 'g';
const STAND_IN_TAG = 's';

/**
 * Folds a table's changes into their groups.
 *
 * After a repartition, a rejected change cannot be undone in the table that sent it, which will one day ask to
 * subtract a row that was never added. So the store remembers a stand-in for that row: the row that the group holds
 * in its place, if any. Equal rows of a group are interchangeable, so stand-ins are found by the row's bytes.
 */
export class AggregateRowsOperator {
  readonly #aggregation: Aggregation<TableAggregateNode['options']>;
  readonly #repartitioned: boolean;

  constructor(aggregation: Aggregation<TableAggregateNode['options']>, repartitioned: boolean) {
    this.#aggregation = aggregation;
    this.#repartitioned = repartitioned;
  }

  readonly receive: Receiver = (key, change) => {
    const { options, store, record, next, sendsOld } = this.#aggregation;
    const group = pack(options.key, key);
    const { added } = change as GroupChange;
    const removed = this.#takeHeldRow(group, (change as GroupChange).removed);
    if (removed === null && added === null) return;
    const stored = store.get(GROUP_TAG + group);
    const before = stored === null ? undefined : unpackTimed(options.state, stored);
    let state = before ? before.value : options.init();
    const entries = entriesOf(options, store, GROUP_TAG + group);
    if (removed !== null) state = options.subtract(state, removed, key, record, entries);
    if (added !== null) state = options.add(state, added, key, record, entries);
    const timestampMs = before ? Math.max(before.timestampMs, record.timestampMs) : record.timestampMs;
    const empty = options.isEmpty?.(state) ?? false;
    store.put(GROUP_TAG + group, empty ? null : packTimed(options.state, state, timestampMs));
    const old = sendsOld && stored !== null ? unpackTimed(options.state, stored).value : null;
    record.forwardAt(timestampMs, next, key, empty ? null : (state ?? null), old ?? null);
  };

  /** Called once a change from the repartition topic has been undone. */
  readonly rejected: Receiver = (key, change) => {
    const { options, store } = this.#aggregation;
    const { removed, added } = change as GroupChange;
    if (added === null) return;
    const group = pack(options.key, key);
    const held = this.#takeHeldRow(group, removed);
    const storeKey = this.#standInKey(group, added);
    const standIns: (string | null)[] = JSON.parse(store.get(storeKey) ?? '[]');
    standIns.push(held === null ? null : pack(options.input, held));
    store.put(storeKey, JSON.stringify(standIns));
  };

  /** The row that the group really holds for this one. */
  #takeHeldRow(group: string, row: unknown): unknown {
    if (row === null || !this.#repartitioned) return row;
    const { options, store } = this.#aggregation;
    const storeKey = this.#standInKey(group, row);
    const stored = store.get(storeKey);
    if (stored === null) return row;
    const [standIn = null, ...others]: (string | null)[] = JSON.parse(stored);
    store.put(storeKey, others.length === 0 ? null : JSON.stringify(others));
    return standIn === null ? null : unpack(options.input, standIn);
  }

  #standInKey(group: string, row: unknown): string {
    return `${STAND_IN_TAG}${group.length}:${group}${pack(this.#aggregation.options.input, row)}`;
  }
}
