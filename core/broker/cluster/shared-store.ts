import type { MetadataEntry } from '../metadata/metadata-store.ts';

export interface Condition {
  readonly key: string;
  /** The revision at which the key was last written, or 0 if it must not exist. */
  readonly expectedRevision: number;
}

export interface Write {
  readonly key: string;
  /** JSON data. Undefined deletes the key. */
  readonly value: unknown;
  /** The key is deleted when this lease ends. */
  readonly lease?: string | undefined;
}

export interface Listing {
  /** That of the whole store, at the moment that the entries show. */
  readonly revision: number;
  readonly entries: readonly MetadataEntry[];
}

export interface Watcher {
  /** In order, and never with a part of one transaction. A deleted key has no value. */
  onChanges(entries: readonly MetadataEntry[]): void;
  /** Nothing follows this, so the watcher must load everything again. */
  onBroken(error: unknown): void;
}

/**
 * What a cluster needs of etcd. Every call is linearizable. Any may reject or never settle, and a write may take
 * effect all the same, even later.
 */
export interface SharedStore {
  list(prefix: string): Promise<Listing>;
  /** Makes all the writes if all the conditions hold. Gives the new revision, or nothing if one did not. */
  transact(conditions: readonly Condition[], writes: readonly Write[]): Promise<number | undefined>;
  /** Tells of every change after the revision. Returns the way to stop. */
  watch(afterRevision: number, watcher: Watcher): () => void;
  grantLease(timeToLiveMs: number): Promise<string>;
  /** False if the lease has ended. */
  renewLease(lease: string): Promise<boolean>;
  revokeLease(lease: string): Promise<void>;
  close(): void;
}
