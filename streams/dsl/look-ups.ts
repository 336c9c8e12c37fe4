import { wholeNumber } from '../../core/client/options.ts';
import type { Windows } from '../nodes.ts';
import { GROUP_TAG } from '../operators/aggregate-rows.ts';
import { sessionOf, sessionPrefix } from '../operators/session.ts';
import { slidingPrefix } from '../operators/sliding.ts';
import { afterPrefix, pack, packTime, unpack, unpackTime, unpackTimed } from '../stores/coding.ts';
import type { StoreQuery, StoreRow } from '../stores/queries.ts';
import type { Windowed } from '../windowed.ts';
import { storedKey } from './coding/stored-key.ts';
import { storedValue } from './coding/stored-value.ts';
import type { Typed } from './draft.ts';
import type { KeyRange, KeyValue, WindowValue } from './processor-stores.ts';
import type { StoredAs } from './table.ts';

const DEFAULT_LIMIT = 1000;
const ALL = Number.MAX_SAFE_INTEGER;
/** Above the first byte of every key. */
const AFTER_KEYS = '\xff';
/** The range of a Date, which leaves room to add a window's size. */
const FARTHEST_MS = 8.64e15;

export interface TableLookUp<K, V> {
  get(key: K): Promise<V | undefined>;
  /** In the order of the keys. Default limit: 1,000. */
  range(range?: KeyRange<K>): Promise<KeyValue<K, V>[]>;
}

export interface WindowLookUp<K, V> {
  /** The key's open windows, earliest first. With times, those that start between them, both inclusive. */
  windows(key: K, starts?: { readonly fromMs?: number; readonly toMs?: number }): Promise<WindowValue<V>[]>;
}

export type LookUps<Tables> = {
  readonly [Name in keyof Tables]: Tables[Name] extends Typed<'windowed', Windowed<infer K>, infer V>
    ? WindowLookUp<K, V>
    : Tables[Name] extends Typed<'table' | 'windowed' | 'global', infer K, infer V>
      ? TableLookUp<K, V>
      : never;
};

/** Gives the rows that the query finds in every task's part of a store. */
export type StoreReader = (name: string, query: StoreQuery) => Promise<StoreRow[]>;

/** Every task is asked, so a look-up does not depend on how any producer hashed the key. */
export function lookUpsOf<Tables>(tables: ReadonlyMap<string, StoredAs>, reader: StoreReader): LookUps<Tables> {
  const entries = Array.from(tables, ([exposed, { name, layout }]) => [
    exposed,
    typeof layout === 'string' ? tableLookUp(name, layout, reader) : windowLookUp(name, layout, reader),
  ]);
  return Object.fromEntries(entries);
}

function foldedValue(stored: string): unknown {
  return unpackTimed(storedValue(), stored).value;
}

function tableLookUp(name: string, layout: StoredAs['layout'], reader: StoreReader): TableLookUp<unknown, unknown> {
  const prefix = layout === 'regrouped' ? GROUP_TAG : '';
  const storeKeyOf = (key: unknown): string => prefix + pack(storedKey(), key);
  const read = (stored: string): unknown => (layout === 'plain' ? unpack(storedValue(), stored) : foldedValue(stored));
  return {
    async get(key: unknown): Promise<unknown> {
      const [row] = await reader(name, { kind: 'key', key: storeKeyOf(key) });
      return row && read(row[1]);
    },
    async range({ from, to, limit = DEFAULT_LIMIT }: KeyRange<unknown> = {}): Promise<KeyValue<unknown, unknown>[]> {
      const rows = await reader(name, {
        kind: 'range',
        from: from === undefined ? prefix : storeKeyOf(from),
        to: to === undefined ? prefix + AFTER_KEYS : storeKeyOf(to),
        limit: wholeNumber('limit', limit, 0),
      });
      return rows
        .sort(([first], [second]) => (first < second ? -1 : 1))
        .slice(0, limit)
        .map(([storeKey, stored]) => ({
          key: unpack(storedKey(), storeKey.slice(prefix.length)),
          value: read(stored),
        }));
    },
  };
}

function windowLookUp(name: string, { kind, sizeMs }: Windows, reader: StoreReader): WindowLookUp<unknown, unknown> {
  return {
    async windows(key, { fromMs = -FARTHEST_MS, toMs = FARTHEST_MS } = {}): Promise<WindowValue<unknown>[]> {
      const packedKey = pack(storedKey(), key);
      const [firstMs, lastMs] = [Math.max(fromMs, -FARTHEST_MS), Math.min(toMs, FARTHEST_MS)];
      // The keys of time windows start with the window, and the others with the record's key.
      const prefix = kind === 'time' ? '' : (kind === 'session' ? sessionPrefix : slidingPrefix)(packedKey);
      const rows = await reader(
        name,
        kind === 'time'
          ? { kind: 'times', key: packedKey, fromMs: firstMs, toMs: lastMs }
          : { kind: 'range', from: prefix + packTime(firstMs), to: afterPrefix(prefix), limit: ALL },
      );
      return rows
        .map(([storeKey, stored]) => {
          const value = foldedValue(stored);
          if (kind === 'session') {
            const { startMs, endMs } = sessionOf(storeKey, stored);
            return { startMs, endMs, value };
          }
          const startMs = unpackTime(storeKey, prefix.length);
          return { startMs, endMs: startMs + sizeMs, value };
        })
        .filter(({ startMs }) => startMs >= fromMs && startMs <= toMs);
    },
  };
}
