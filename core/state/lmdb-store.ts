// A stored key is a tag byte and the key. lmdb takes 1,978 bytes at most, so a longer key is stored as its start and
// its SHA-256, and its value is preceded by the whole key.
import { createHash } from 'node:crypto';
import { mkdir, rm } from 'node:fs/promises';
import { open, type RootDatabase } from 'lmdb';
import { MillraceError, messageOf } from '../common/errors.ts';
import type { KeyRange, Store, StoreChange, StoreEntry } from './store.ts';

const FORMAT_VERSION = '1';
const VERSION_KEY = Buffer.from('\x00version');
const CHECKPOINT_KEY = Buffer.from('\x00checkpoint');
const DATA_TAG = Buffer.of(1);
const AFTER_DATA = Buffer.of(2);
const PLAIN_KEY_BYTES = 1900;
const LENGTH_BYTES = 4;
const REBUILD_HINT = 'The folder is only a cache of the log: delete it, and the next run rebuilds it.';

/** A buffer is a stored key. Text is a short key in Latin-1, which has yet to get its tag. */
type Database = RootDatabase<Buffer, Buffer | string>;

const KEY_ENCODER = {
  writeKey(key: Buffer | string, target: Buffer, start: number): number {
    if (typeof key !== 'string') {
      target.set(key, start);
      return start + key.length;
    }
    target[start] = DATA_TAG[0] as number;
    for (let index = 0; index < key.length; index++) target[start + 1 + index] = key.charCodeAt(index);
    return start + 1 + key.length;
  },
  readKey: (source: Buffer, start: number, end: number): Buffer => Buffer.from(source.subarray(start, end)),
};

export class LmdbStore implements Store {
  #database: Database;
  readonly #directory: string;

  private constructor(database: Database, directory: string) {
    this.#database = database;
    this.#directory = directory;
  }

  static async open(directory: string): Promise<LmdbStore> {
    let database: Database;
    try {
      await mkdir(directory, { recursive: true });
      const options = { path: directory, noSubdir: false, keyEncoder: KEY_ENCODER, encoding: 'binary' } as const;
      database = open(options);
    } catch (cause) {
      const message = `Cannot open the state in ${directory}: ${messageOf(cause)}.`;
      throw new MillraceError('UNREADABLE_STATE', { message, hint: REBUILD_HINT, cause });
    }
    const version = database.getBinary(VERSION_KEY)?.toString() ?? FORMAT_VERSION;
    if (version !== FORMAT_VERSION) {
      await database.close();
      const message = `The state in ${directory} has format ${version}, and this Millrace reads format ${FORMAT_VERSION}.`;
      throw new MillraceError('UNREADABLE_STATE', { message, hint: REBUILD_HINT });
    }
    return new LmdbStore(database, directory);
  }

  get checkpoint(): string | undefined {
    return this.#database.getBinary(CHECKPOINT_KEY)?.toString();
  }

  get(key: Buffer): Buffer | undefined {
    const stored = this.#database.getBinary(storedKey(key));
    return stored && key.length > PLAIN_KEY_BYTES ? longEntry(stored).value : stored;
  }

  getPacked(key: string): string | undefined {
    if (key.length > PLAIN_KEY_BYTES) return this.get(Buffer.from(key, 'latin1'))?.toString('latin1');
    // The buffer is lmdb's own, and only its `length` is the value's.
    const stored = this.#database.getBinaryFast(key);
    return stored?.toString('latin1', 0, stored.length);
  }

  *range({ from, to }: KeyRange = {}): Iterable<StoreEntry> {
    for (const entry of this.#entriesFrom(from)) {
      if (to && entry.key.compare(to) >= 0) return;
      if (!from || entry.key.compare(from) >= 0) yield entry;
    }
  }

  async write(changes: Iterable<StoreChange>, checkpoint: string): Promise<void> {
    const database = this.#database;
    this.#transact(() => {
      for (const { key, value } of changes) {
        if (value === null) database.removeSync(storedKey(key));
        else database.putSync(storedKey(key), key.length > PLAIN_KEY_BYTES ? longValue(key, value) : value);
      }
      database.putSync(VERSION_KEY, Buffer.from(FORMAT_VERSION));
      database.putSync(CHECKPOINT_KEY, Buffer.from(checkpoint));
    });
  }

  /** lmdb's own clear can leave a file whose next writer aborts the process. A new file also gives the space back. */
  async clear(): Promise<void> {
    await this.#database.close();
    await rm(this.#directory, { recursive: true, force: true });
    this.#database = (await LmdbStore.open(this.#directory)).#database;
  }

  close(): Promise<void> {
    return this.#database.close();
  }

  #transact(work: () => void): void {
    try {
      this.#database.transactionSync(work);
    } catch (cause) {
      const message = `Cannot write the state in ${this.#directory}: ${messageOf(cause)}.`;
      throw new MillraceError('UNWRITABLE_STATE', { message, hint: 'Check that the disk has room.', cause });
    }
  }

  /** Long keys with the same start lie in the order of their hashes, so each such run is sorted here. */
  *#entriesFrom(from: Buffer | undefined): Iterable<StoreEntry> {
    const start = from ? storedKey(from.subarray(0, PLAIN_KEY_BYTES)) : DATA_TAG;
    let run: Buffer[] = [];
    for (const { key, value } of this.#database.getRange({ start, end: AFTER_DATA })) {
      const plain = (key as Buffer).subarray(DATA_TAG.length);
      if (run[0] && !run[0].subarray(0, PLAIN_KEY_BYTES).equals(plain.subarray(0, PLAIN_KEY_BYTES))) {
        yield* this.#sortedEntries(run);
        run = [];
      }
      if (plain.length > PLAIN_KEY_BYTES) run.push(Buffer.from(longEntry(value).key));
      else yield { key: plain, value };
    }
    yield* this.#sortedEntries(run);
  }

  *#sortedEntries(keys: Buffer[]): Iterable<StoreEntry> {
    for (const key of keys.sort(Buffer.compare)) {
      const value = this.get(key);
      if (value) yield { key, value };
    }
  }
}

function storedKey(key: Buffer): Buffer {
  if (key.length <= PLAIN_KEY_BYTES) return Buffer.concat([DATA_TAG, key]);
  return Buffer.concat([DATA_TAG, key.subarray(0, PLAIN_KEY_BYTES), createHash('sha256').update(key).digest()]);
}

function longValue(key: Buffer, value: Buffer): Buffer {
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32BE(key.length);
  return Buffer.concat([length, key, value]);
}

function longEntry(stored: Buffer): StoreEntry {
  const keyEnd = LENGTH_BYTES + stored.readUInt32BE(0);
  return { key: stored.subarray(LENGTH_BYTES, keyEnd), value: stored.subarray(keyEnd) };
}
