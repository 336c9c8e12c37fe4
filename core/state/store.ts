import { readdir, rm } from 'node:fs/promises';
import { codeOf } from '../common/errors.ts';

export interface StoreEntry {
  readonly key: Buffer;
  readonly value: Buffer;
}

export interface StoreChange {
  readonly key: Buffer;
  /** `null` removes the key. */
  readonly value: Buffer | null;
}

/** Bounds that are left out are open. */
export interface KeyRange {
  readonly from?: Buffer;
  /** Exclusive. */
  readonly to?: Buffer;
}

/** A local map from bytes to bytes, in the order of its keys. Keys may be of any length, or empty. */
export interface Store {
  /** What the last `write` was given; undefined in a new or cleared store. */
  readonly checkpoint: string | undefined;
  /** The caller may keep the result, and must not change it. */
  get(key: Buffer): Buffer | undefined;
  /** As `get`, with key and value as Latin-1 text, which spares making buffers. */
  getPacked(key: string): string | undefined;
  /** In ascending order. End the iteration before the next `write`. */
  range(range?: KeyRange): Iterable<StoreEntry>;
  /**
   * Applies the changes and the checkpoint together: after a crash the store has all of them or none. Changes come
   * in ascending order of key, which writes ten times faster. Reads see them once the promise resolves.
   */
  write(changes: Iterable<StoreChange>, checkpoint: string): Promise<void>;
  /** Removes every key and the checkpoint. */
  clear(): Promise<void>;
  close(): Promise<void>;
}

/** Opens or makes the store in a folder of its own. With no folder, the store lives in memory. */
export async function openStore(directory?: string): Promise<Store> {
  if (!directory) return new (await import('./memory-store.ts')).MemoryStore();
  return (await import('./lmdb-store.ts')).LmdbStore.open(directory);
}

/** The names of the stores' folders in a folder that holds nothing else, and that may not exist yet. */
export async function listStores(directory: string): Promise<string[]> {
  return readdir(directory).catch((error: unknown) => (codeOf(error) === 'ENOENT' ? [] : Promise.reject(error)));
}

/** The store must be closed. */
export function removeStore(directory: string): Promise<void> {
  return rm(directory, { recursive: true, force: true });
}
