import type { GlobalJoinNode, JoinNode } from '../nodes.ts';
import { pack, packOrNull, unpack } from '../stores/coding.ts';
import type { Receiver } from './receiver.ts';
import type { Site } from './site.ts';

/** How much of the table, by its stored size, a task keeps decoded. */
const DECODED_BYTES = 256 * 1024;

/** The stream's side, and the table's. */
export function joinOperator(node: JoinNode | GlobalJoinNode, { store, record, effects, next }: Site): Receiver[] {
  const { options } = node;
  const rowKeyOf = node.kind === 'joinGlobal' ? node.options.rowKey : undefined;
  const decoded = new Map<string, unknown>();
  let decodedBytes = 0;

  /** Undefined where there is none. */
  function read(storeKey: string): unknown {
    const stored = store.get(storeKey);
    if (stored === null) return undefined;
    const row = unpack(options.sharedRow ?? options.tableValue, stored) ?? null;
    if (!options.sharedRow) return row;
    decodedBytes += storeKey.length + stored.length;
    if (decodedBytes <= DECODED_BYTES) decoded.set(storeKey, row);
    else {
      decoded.clear();
      decodedBytes = 0;
    }
    return row;
  }

  const lookUp: Receiver = (key, value) => {
    if (value === null) return;
    const rowKey = rowKeyOf ? (rowKeyOf(value, key, record) ?? null) : key;
    const storeKey = packOrNull(options.key, rowKey);
    const row = storeKey === null ? undefined : (decoded.get(storeKey) ?? read(storeKey));
    if (row === undefined) {
      effects.count('unmatched');
      if (options.kind === 'inner') return;
    }
    next(key, options.join(value, row ?? null, key, record) ?? null, null);
  };
  // The sides have inputs of their own, so no look-up comes between a write and its undoing.
  const update: Receiver = (key, row) => {
    const storeKey = pack(options.key, key);
    decoded.delete(storeKey);
    store.put(storeKey, packOrNull(options.tableValue, row));
  };
  return [lookUp, update];
}
