import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { textOf } from '../../../core/common/bytes.ts';
import { present } from '../../../core/common/errors.ts';
import { openStore, type Store, type StoreChange } from '../../../core/state/store.ts';
import type { RowWriter } from './row-writer.ts';
import type { TextRow } from './text-to-json.ts';

/** Rows beyond this many characters go to disk. */
export const HELD_CHARACTERS: number = 8 * 1024 * 1024;
/** What a map's entry costs beside its text. */
export const ENTRY_CHARACTERS: number = 64;
const REMOVALS_PER_TURN = 2000;
const CHARACTERS_PER_TURN = 512 * 1024;
/** With a number, it names a row that waits. No key starts so, since keys are JSON. */
const WAITING = '\0';

export function sortedChanges(entries: ReadonlyMap<string, string | null>): StoreChange[] {
  return Array.from(entries, ([key, value]) => ({
    key: Buffer.from(key),
    value: value === null ? null : Buffer.from(value),
  })).sort((left, right) => left.key.compare(right.key));
}

/**
 * The rows that a table's topic holds, to compare a new reading of the table with. Only differences are written, so a
 * comparison that is cut short can simply start over. With no key, a row maps to how often it occurs.
 *
 * New keys wait until the old ones are removed. A reader may deem two spellings equal, as Postgres does 1.0 and 1.00, and
 * a later removal of the old would take the new row with it.
 */
export class KnownRows {
  /** How many rows were loaded, in a table with no key. */
  keylessRows: number = 0;
  readonly #writer: RowWriter;
  readonly #directory: string;
  readonly #held: Map<string, string | null> = new Map();
  #heldCharacters: number = 0;
  #store: Store | undefined;
  #hasKeys: boolean = false;
  #waitingRows: number = 0;

  constructor(writer: RowWriter, stateDirectory: string) {
    this.#writer = writer;
    this.#directory = join(stateDirectory, 'comparison');
  }

  async load(): Promise<void> {
    const { direct, isKeyed } = this.#writer;
    for await (const cursor of present(direct, 'topic to read back').readBack([])) {
      while (cursor.next()) {
        const { key, value } = cursor;
        if (isKeyed && key) this.#set(textOf(key), value && textOf(value));
        else if (value) this.#count(textOf(value), 1);
        else if (key) this.#count(textOf(key), -1);
        if (isKeyed) this.#hasKeys = true;
        else this.keylessRows += value ? 1 : -1;
      }
      await this.spill();
    }
  }

  /** Writes the row unless the topic has it, now or in `finish`. */
  offer(row: TextRow): void {
    const writer = this.#writer;
    const key = writer.keyOf(row);
    const known = this.#get(key);
    if (known === null && this.#hasKeys) this.#set(WAITING + this.#waitingRows++, JSON.stringify(row));
    else if (writer.isKeyed ? known !== writer.valueOf(row) : !(Number(known) > 0)) writer.put(row);
    else if (!writer.isKeyed) this.#count(key, -1);
    if (writer.isKeyed && known !== null) this.#set(key, null);
  }

  /** Removes the rows that were not offered, then writes those that wait. It pauses between batches. */
  async *finish(): AsyncIterable<void> {
    if (this.#store) await this.#flush();
    let removed = 0;
    for (const [key, value] of this.#entries()) {
      if (key.startsWith(WAITING)) continue;
      for (let left = value === null ? 0 : this.#writer.isKeyed ? 1 : Number(value); left > 0; left--) {
        this.#writer.write(key, null);
        if (++removed % REMOVALS_PER_TURN === 0) yield;
      }
    }
    let characters = 0;
    for (let index = 0; index < this.#waitingRows; index++) {
      const row = present(this.#get(WAITING + index), 'row that waits');
      this.#writer.put(JSON.parse(row));
      characters += ENTRY_CHARACTERS + row.length;
      if (characters < CHARACTERS_PER_TURN) continue;
      characters = 0;
      yield;
    }
  }

  /** Call it between batches of rows. */
  async spill(): Promise<void> {
    if (this.#heldCharacters > HELD_CHARACTERS) await this.#flush();
  }

  async close(): Promise<void> {
    if (!this.#store) return;
    await this.#store.close();
    await rm(this.#directory, { recursive: true, force: true });
  }

  *#entries(): Iterable<[string, string | null]> {
    yield* this.#held;
    for (const { key, value } of this.#store?.range() ?? []) yield [key.toString(), value.toString()];
  }

  #get(key: string): string | null {
    const held = this.#held.get(key);
    return held !== undefined ? held : (this.#store?.get(Buffer.from(key))?.toString() ?? null);
  }

  #set(key: string, value: string | null): void {
    this.#held.set(key, value);
    this.#heldCharacters += ENTRY_CHARACTERS + key.length + (value?.length ?? 0);
  }

  #count(row: string, change: number): void {
    const count = Number(this.#get(row)) + change;
    this.#set(row, count === 0 ? null : String(count));
  }

  async #flush(): Promise<void> {
    if (!this.#store) await rm(this.#directory, { recursive: true, force: true });
    this.#store ??= await openStore(this.#directory);
    await this.#store.write(sortedChanges(this.#held), '');
    this.#held.clear();
    this.#heldCharacters = 0;
  }
}
