// What look-ups ask of one part of a store. Keys and values stay packed, so that both can cross to another instance.
import { packTime, unpackTime } from './coding.ts';
import type { CommittedStore, PackedEntry } from './logged-store.ts';

export type StoreRow = PackedEntry;

export type StoreQuery =
  | { readonly kind: 'key'; readonly key: string }
  /** From `from` and below `to`. */
  | { readonly kind: 'range'; readonly from: string; readonly to: string; readonly limit: number }
  /** In a store whose keys start with a time: the rows of one key, at times between these, both inclusive. */
  | { readonly kind: 'times'; readonly key: string; readonly fromMs: number; readonly toMs: number };

export function isStoreQuery(query: unknown): query is StoreQuery {
  const { kind, key, from, to, limit, fromMs, toMs }: Record<string, unknown> = Object(query);
  if (kind === 'range') return typeof from === 'string' && typeof to === 'string' && typeof limit === 'number';
  const hasTimes = typeof fromMs === 'number' && typeof toMs === 'number';
  return typeof key === 'string' && (kind === 'key' || (kind === 'times' && hasTimes));
}

export function selectRows(store: CommittedStore, query: StoreQuery): StoreRow[] {
  if (query.kind === 'range') return store.committedEntries(query.from, query.to, query.limit);
  if (query.kind === 'key') return rowAt(store, query.key);
  // The search hops from each time that the store has to the next.
  const found: StoreRow[] = [];
  for (let nextMs = query.fromMs; ; ) {
    const [first] = store.committedEntries(packTime(nextMs), packTime(query.toMs + 1), 1);
    if (!first) return found;
    const timeMs = unpackTime(first[0]);
    found.push(...rowAt(store, packTime(timeMs) + query.key));
    nextMs = timeMs + 1;
  }
}

function rowAt(store: CommittedStore, key: string): StoreRow[] {
  const value = store.getCommitted(key);
  return value === null ? [] : [[key, value]];
}
