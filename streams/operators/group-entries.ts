// A group's state is written whole at each update. What grows with the group goes in entries beside it.
import type { RecordContext } from '../graph-options.ts';
import { afterPrefix } from '../stores/coding.ts';
import type { LoggedStore, PackedEntry } from '../stores/logged-store.ts';

/** It sorts after every key that holds a state. */
export const ENTRY_TAG: string = '\xff';

/** What an aggregate's options may have besides. Sessions and sliding windows move their states, and give no entries. */
export interface EntryOptions<K = unknown, V = unknown, State = unknown> {
  /** The key's serde must then give no bytes that start with 255, nor any that are the start of another key's. */
  readonly hasEntries?: boolean;
  add(state: State, value: V, key: K, record: RecordContext, entries?: GroupEntries): State;
  subtract?(state: State, value: V, key: K, record: RecordContext, entries?: GroupEntries): State;
  /** Gives the state that a final window is emitted with. Its entries are removed afterwards. */
  gather?(state: State, entries: GroupEntries): State;
}

/** An ordered map of packed keys and values. Its changes commit, or are undone, with the state. */
export class GroupEntries {
  readonly #store: LoggedStore;
  readonly #prefix: string;

  constructor(store: LoggedStore, prefix: string) {
    this.#store = store;
    this.#prefix = prefix;
  }

  within(prefix: string): GroupEntries {
    return new GroupEntries(this.#store, this.#prefix + prefix);
  }

  get(key: string): string | null {
    return this.#store.get(this.#prefix + key);
  }

  /** `null` deletes. */
  put(key: string, value: string | null): void {
    this.#store.put(this.#prefix + key, value);
  }

  /** In the order of their keys. */
  values(limit?: number): string[] {
    return this.#store.entries(this.#prefix, afterPrefix(this.#prefix), limit).map(([, value]: PackedEntry) => value);
  }
}

export function entriesOf(options: EntryOptions, store: LoggedStore, storeKey: string): GroupEntries | undefined {
  return options.hasEntries ? new GroupEntries(store, ENTRY_TAG + storeKey) : undefined;
}
