export interface MetadataEntry {
  readonly key: string;
  /** JSON data. */
  readonly value: unknown;
  /** Rises with every change to the store. */
  readonly revision: number;
}

export interface MetadataChange {
  readonly key: string;
  /** The revision that the key must have, or 0 if it must not exist. */
  readonly expectedRevision: number;
  /** Undefined deletes the key. */
  readonly value: unknown;
}

/** With the conditions that a cluster adds, this stays within the 128 operations of an etcd transaction. */
export const MAX_CHANGES = 100;

/** What the broker knows beside its partitions. It is no more than a replicated key-value store can offer. */
export interface MetadataStore {
  list(prefix: string): Promise<MetadataEntry[]>;
  /**
   * All or none, and durable when it resolves. Gives the new revision, or nothing if an expectation failed. In a
   * cluster it takes up to `MAX_CHANGES`, and after a rejection the changes may still be made.
   */
  compareAndSwap(changes: readonly MetadataChange[]): Promise<number | undefined>;
  /** Tells of every later change under the prefix, in order, and before the change's own writer is answered. */
  watch(prefix: string, listener: (entry: MetadataEntry) => void): () => void;
}
