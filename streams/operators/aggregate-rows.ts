import type { TableAggregateNode } from '../nodes.ts';
import { afterPrefix, pack, unpack } from '../stores/coding.ts';
import { type Grouped, NO_WINDOW } from './groups.ts';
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
  readonly #aggregation: Grouped<TableAggregateNode['options']>;
  /** False for most stores, which spares a look-up at each change. */
  #mayHaveStandIns: boolean;

  constructor(aggregation: Grouped<TableAggregateNode['options']>, repartitioned: boolean) {
    this.#aggregation = aggregation;
    this.#mayHaveStandIns =
      repartitioned && aggregation.store.keys(STAND_IN_TAG, afterPrefix(STAND_IN_TAG), 1).keys.length > 0;
  }

  readonly receive: Receiver = (key, change) => {
    const { options, record, groups } = this.#aggregation;
    const packedKey = pack(options.key, key);
    const { added } = change as GroupChange;
    const removed = this.#takeHeldRow(packedKey, (change as GroupChange).removed);
    if (removed === null && added === null) return;
    const group = groups.open(NO_WINDOW, packedKey);
    if (removed !== null) group.state = options.subtract(group.state, removed, key, record, group.entries);
    if (added !== null) group.state = options.add(group.state, added, key, record, group.entries);
    group.rowKey = key;
    groups.changed(group, added);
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
    this.#mayHaveStandIns = true;
  };

  /** The row that the group really holds for this one. */
  #takeHeldRow(group: string, row: unknown): unknown {
    if (row === null || !this.#mayHaveStandIns) return row;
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
