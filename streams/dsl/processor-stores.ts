import { refuseUnknownOptions } from '../../core/client/options.ts';
import { type Duration, parseDuration } from '../../core/common/duration.ts';
import type { ProcessorHost } from '../graph-options.ts';
import { afterPrefix, pack, packField, packTime, TIME_LENGTH, unpack, unpackTime } from '../stores/coding.ts';
import { storedKey } from './coding/stored-key.ts';
import { storedValue } from './coding/stored-value.ts';

const NEVER = Number.MAX_SAFE_INTEGER;
const ALL = Number.POSITIVE_INFINITY;

export interface KeyRange<K> {
  readonly from?: K;
  /** Exclusive. */
  readonly to?: K;
  readonly limit?: number;
}

export interface KeyValue<K, V> {
  readonly key: K;
  readonly value: V;
}

export interface WindowValue<V> {
  readonly startMs: number;
  readonly endMs: number;
  readonly value: V;
}

/** Every store gives copies: a changed value counts only once it is put back. */
export interface KeyValueStore<K, V> {
  get(key: K): V | undefined;
  put(key: K, value: V): void;
  delete(key: K): void;
  /** This task's entries, in the order of their keys. */
  range(range?: KeyRange<K>): KeyValue<K, V>[];
}

export interface WindowStore<K, V> {
  get(key: K, startMs: number): V | undefined;
  put(key: K, startMs: number, value: V): void;
  delete(key: K, startMs: number): void;
  /** The key's windows that start between the two times, both inclusive, earliest first. */
  fetch(key: K, fromMs: number, toMs: number): { readonly startMs: number; readonly value: V }[];
}

export interface SessionStore<K, V> {
  put(key: K, session: WindowValue<V>): void;
  delete(key: K, session: Pick<WindowValue<V>, 'startMs' | 'endMs'>): void;
  /** The key's sessions that overlap the two times, both inclusive, by their ends. */
  find(key: K, fromMs: number, toMs: number): WindowValue<V>[];
}

export const OPEN: unique symbol = Symbol.for('millrace.store');

export interface StoreDefinition<Store> {
  readonly kind: 'keyValue' | 'window' | 'session';
  /** @internal The store's keys must start with the prefix. */
  [OPEN](host: ProcessorHost, prefix: string): Store;
}

function packKey(key: unknown): string {
  return pack(storedKey(), key);
}

function packBound(timeMs: number): string {
  return packTime(Math.max(Math.min(Math.floor(timeMs), NEVER), -NEVER));
}

function packMoment(timeMs: number): string {
  if (!Number.isSafeInteger(timeMs)) throw new RangeError(`${timeMs} is not a whole number of milliseconds`);
  return packTime(timeMs);
}

function keyValueStore<K, V>(host: ProcessorHost, prefix: string, ttlMs: number | undefined): KeyValueStore<K, V> {
  // An entry is dropped when the watermark passes, but its own record's time decides whether a processor sees it.
  const isAlive = (stored: string): boolean => unpackTime(stored) > host.record.timestampMs;
  const read = (stored: string): V => unpack(storedValue<V>(), stored.slice(TIME_LENGTH));
  return {
    get(key: K): V | undefined {
      const stored = host.get(prefix + packKey(key));
      return stored !== null && isAlive(stored) ? read(stored) : undefined;
    },
    put(key: K, value: V): void {
      const expiresAtMs = ttlMs === undefined ? NEVER : host.record.timestampMs + ttlMs;
      host.put(prefix + packKey(key), packTime(expiresAtMs) + pack(storedValue(), value), expiresAtMs);
    },
    delete: (key) => host.put(prefix + packKey(key), null),
    range({ from, to, limit = ALL }: KeyRange<K> = {}): KeyValue<K, V>[] {
      const end = to === undefined ? afterPrefix(prefix) : prefix + packKey(to);
      return host
        .entries(from === undefined ? prefix : prefix + packKey(from), end, ttlMs === undefined ? limit : ALL)
        .filter(([, stored]) => isAlive(stored))
        .slice(0, limit)
        .map(([key, stored]) => ({ key: unpack(storedKey<K>(), key.slice(prefix.length)), value: read(stored) }));
    },
  };
}

function windowStore<K, V>(host: ProcessorHost, prefix: string, retentionMs: number): WindowStore<K, V> {
  const prefixOf = (key: K): string => prefix + packField(packKey(key));
  return {
    get(key: K, startMs: number): V | undefined {
      const stored = host.get(prefixOf(key) + packMoment(startMs));
      return stored === null ? undefined : unpack(storedValue<V>(), stored);
    },
    put: (key, startMs, value) =>
      host.put(prefixOf(key) + packMoment(startMs), pack(storedValue(), value), startMs + retentionMs),
    delete: (key, startMs) => host.put(prefixOf(key) + packMoment(startMs), null),
    fetch(key: K, fromMs: number, toMs: number): { startMs: number; value: V }[] {
      const own = prefixOf(key);
      return host.entries(own + packBound(fromMs), own + packBound(toMs + 1), ALL).map(([storeKey, stored]) => ({
        startMs: unpackTime(storeKey, own.length),
        value: unpack(storedValue<V>(), stored),
      }));
    },
  };
}

function sessionStore<K, V>(host: ProcessorHost, prefix: string, retentionMs: number): SessionStore<K, V> {
  const prefixOf = (key: K): string => prefix + packField(packKey(key));
  return {
    put(key: K, { startMs, endMs, value }: WindowValue<V>): void {
      host.put(
        prefixOf(key) + packMoment(endMs) + packMoment(startMs),
        pack(storedValue(), value),
        endMs + retentionMs,
      );
    },
    delete: (key, { startMs, endMs }) => host.put(prefixOf(key) + packMoment(endMs) + packMoment(startMs), null),
    find(key: K, fromMs: number, toMs: number): WindowValue<V>[] {
      const own = prefixOf(key);
      return host.entries(own + packBound(fromMs), afterPrefix(own), ALL).flatMap(([storeKey, stored]) => {
        const [endMs, startMs] = [unpackTime(storeKey, own.length), unpackTime(storeKey, own.length + TIME_LENGTH)];
        return startMs <= toMs ? { startMs, endMs, value: unpack(storedValue<V>(), stored) } : [];
      });
    },
  };
}

export const stores = {
  /** With `ttl`, an entry lasts for that much event time after it was last put. */
  keyValue<K, V>(options: { readonly ttl?: Duration } = {}): StoreDefinition<KeyValueStore<K, V>> {
    refuseUnknownOptions('key-value store', options, ['ttl']);
    const ttlMs = options.ttl === undefined ? undefined : parseDuration(options.ttl);
    return { kind: 'keyValue', [OPEN]: (host, prefix) => keyValueStore(host, prefix, ttlMs) };
  },
  /** A window is dropped once the watermark has passed its start by the retention. */
  window<K, V>(options: { readonly retention: Duration }): StoreDefinition<WindowStore<K, V>> {
    const retentionMs = parseDuration(options.retention);
    return { kind: 'window', [OPEN]: (host, prefix) => windowStore(host, prefix, retentionMs) };
  },
  /** A session is dropped once the watermark has passed its end by the retention. */
  session<K, V>(options: { readonly retention: Duration }): StoreDefinition<SessionStore<K, V>> {
    const retentionMs = parseDuration(options.retention);
    return { kind: 'session', [OPEN]: (host, prefix) => sessionStore(host, prefix, retentionMs) };
  },
} as const;
