// What a file source remembers of each file. One entry a file, so that a commit writes only those that moved.
import type { ConnectorState } from '../../connector.ts';
import type { FileFormat } from './formats.ts';

const KEY_PREFIX = 'file/';

/** A place between two records. */
export interface ReadPosition {
  readonly offset: number;
  /** The line that the offset lies in, from 1. */
  readonly line: number;
  /** The CRC-32 of all that lies before the offset. */
  readonly checksum: number;
  /** The length and CRC-32 of the last stretch before the offset, for a quick check of a file that grows. */
  readonly tail: readonly [number, number];
  /** What the format learnt from the start of the file, such as a CSV header. Absent until that has been read. */
  readonly layout?: unknown;
  /** The last record was taken without a line break after it, or with a CR that an LF may follow. */
  readonly unterminated?: boolean;
}

export const FILE_START: ReadPosition = { offset: 0, line: 1, checksum: 0, tail: [0, 0] };

export interface FileEntry {
  readonly id: number;
  readonly format: FileFormat;
  /** From the pipeline's folder. */
  path: string;
  /** From the pattern's base and without `.gz`, by which a file is known after its folder was copied elsewhere. */
  name: string;
  identity: string;
  sizeBytes: number;
  /** The file's stamp when the position was last found to fit it. */
  stamp: string;
  position: ReadPosition;
  /** Nothing but the position lay within `sizeBytes`. */
  drained: boolean;
  /** It was read to its end as a whole file, and is to be archived or deleted. */
  finished?: boolean | undefined;
  /** It was renamed out of the pattern, and another file took its name. It is still followed. */
  rotated?: boolean;
  missingSinceMs?: number | undefined;
}

export class Ledger {
  readonly #state: ConnectorState;
  readonly #entries: Set<FileEntry> = new Set();
  readonly #changed: Set<FileEntry> = new Set();
  #nextId: number = 0;

  constructor(state: ConnectorState) {
    this.#state = state;
    for (const [key, value] of state.entries()) {
      if (!key.startsWith(KEY_PREFIX)) continue;
      const entry = { ...(value as FileEntry) };
      this.#entries.add(entry);
      this.#nextId = Math.max(this.#nextId, entry.id + 1);
    }
  }

  all(): FileEntry[] {
    return [...this.#entries];
  }

  add(fields: Omit<FileEntry, 'id'>): FileEntry {
    const entry = { ...fields, id: this.#nextId++ };
    this.#entries.add(entry);
    this.#changed.add(entry);
    return entry;
  }

  update(entry: FileEntry, changes: Partial<FileEntry>): void {
    const names = Object.keys(changes) as (keyof FileEntry)[];
    if (names.every((name) => entry[name] === changes[name])) return;
    Object.assign(entry, changes);
    this.#changed.add(entry);
  }

  forget(entry: FileEntry): void {
    this.#entries.delete(entry);
    this.#changed.add(entry);
  }

  checkpoint(): void {
    for (const entry of this.#changed) {
      this.#state.put(`${KEY_PREFIX}${entry.id}`, this.#entries.has(entry) ? { ...entry } : null);
    }
    this.#changed.clear();
  }
}
