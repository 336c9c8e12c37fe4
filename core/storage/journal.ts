// The journal lets one sync serve many partitions. It holds copies of bytes that are also in their segments, and notes
// of how far a segment has been synced directly. Each checkpoint starts a new file, and makes the earlier ones needless.
import { join } from 'node:path';
import { crc32c } from '@node-rs/crc32';
import { allocate, release } from '../platform/memory.ts';
import { readInt64, writeInt64 } from '../protocol/int64.ts';
import { FORMAT_VERSION, readWhole } from './document.ts';
import { corruption } from './errors.ts';
import { type FilePool, StoredFile } from './files.ts';

export const JOURNAL_FOLDER = 'journal';

const SIGNATURE: Buffer = Buffer.from([...Buffer.from('MRJ'), FORMAT_VERSION]);
/**
 * A sync that changes a file's size also waits for the file system's own journal, and takes about three times as
 * long. So small frames go over zeros that were written ahead. For larger ones, that would double what is written.
 */
const PADDING_BYTES: number = 256 * 1024;
const MAX_PADDED_SYNC_BYTES: number = 16 * 1024;
/** `durableBytes` is how much of the file had been synced when the frame was written. */
const FrameField = { checksum: 4, sizeBytes: 8, position: 12, durableBytes: 20, entries: 28 } as const;
const EntryField = { serial: 0, endOffset: 8, segmentOffset: 16, position: 24, sizeBytes: 32, bytes: 36 } as const;

/** Says that a partition is durable up to `endOffset`, once these bytes are in the segment with that base offset. */
export interface JournalEntry {
  readonly serial: number;
  readonly endOffset: number;
  readonly segmentOffset: number;
  readonly position: number;
  readonly sizeBytes: number;
}

export interface EntryToWrite extends JournalEntry {
  readonly source: StoredFile;
}

export class Journal {
  readonly #pool: FilePool;
  readonly #folder: string;
  readonly #directoryId: string;
  #current: JournalFile;
  #earlier: JournalFile[];

  /** `generations` are those on disk. New frames go to a new file, so nothing is ever written behind a torn one. */
  constructor(pool: FilePool, folder: string, directoryId: string, generations: readonly number[], first: number) {
    this.#pool = pool;
    this.#folder = folder;
    this.#directoryId = directoryId;
    this.#earlier = generations.map((generation) => this.#file(generation));
    this.#current = this.#file(Math.max(first, (generations.at(-1) ?? -1) + 1));
  }

  static open(pool: FilePool, dataFolder: string, directoryId: string, firstGeneration: number): Journal {
    const folder = join(dataFolder, JOURNAL_FOLDER);
    const names = (pool.disk.list(folder) ?? []).filter((name) => /^\d+\.journal$/.test(name));
    const generations = names.map((name) => Number.parseInt(name, 10)).sort((a, b) => a - b);
    return new Journal(pool, folder, directoryId, generations, firstGeneration);
  }

  get current(): JournalFile {
    return this.#current;
  }

  get hasEarlierFiles(): boolean {
    return this.#earlier.length > 0;
  }

  *entriesFrom(generation: number): Generator<[JournalEntry, Buffer]> {
    for (const file of this.#earlier) if (file.generation >= generation) yield* file.entries();
  }

  /** Starts the next file, and returns its generation. */
  rotate(): number {
    this.#earlier.push(this.#current);
    this.#current = this.#file(this.#current.generation + 1);
    return this.#current.generation;
  }

  async removeEarlierFiles(): Promise<void> {
    for (const file of [...this.#earlier]) {
      await file.remove();
      this.#earlier.shift();
    }
  }

  #file(generation: number): JournalFile {
    const file = new StoredFile(this.#pool, join(this.#folder, `${String(generation).padStart(10, '0')}.journal`));
    return new JournalFile(file, generation, crc32c(`${this.#directoryId}/${generation}`));
  }
}

export class JournalFile {
  readonly generation: number;
  readonly #file: StoredFile;
  /** Starts each checksum, so that neither another journal's blocks nor a record's bytes pass for a frame. */
  readonly #seed: number;
  #sizeBytes: number = 0;
  #durableBytes: number = 0;
  #paddedBytes: number = 0;

  constructor(file: StoredFile, generation: number, seed: number) {
    this.#file = file;
    this.generation = generation;
    this.#seed = seed;
  }

  /** Writes the entries as one frame. If it throws, the next frame goes over the fragment. */
  write(entries: readonly EntryToWrite[]): void {
    const entryBytes = entries.reduce((total, entry) => total + EntryField.bytes + entry.sizeBytes, 0);
    const frame = allocate(FrameField.entries + entryBytes);
    let start: number = FrameField.entries;
    for (const entry of entries) {
      writeInt64(frame, start + EntryField.serial, entry.serial);
      writeInt64(frame, start + EntryField.endOffset, entry.endOffset);
      writeInt64(frame, start + EntryField.segmentOffset, entry.segmentOffset);
      writeInt64(frame, start + EntryField.position, entry.position);
      frame.writeUInt32BE(entry.sizeBytes, start + EntryField.sizeBytes);
      start += EntryField.bytes + entry.sizeBytes;
      if (entry.sizeBytes === 0) continue;
      // The bytes come back from the page cache, which spares every append a copy that a direct sync would not need.
      if (entry.source.read(frame.subarray(start - entry.sizeBytes, start), entry.position) < entry.sizeBytes) {
        throw corruption(entry.source.path, 'it has lost bytes that were just written');
      }
    }
    SIGNATURE.copy(frame);
    frame.writeUInt32BE(frame.length, FrameField.sizeBytes);
    writeInt64(frame, FrameField.position, this.#sizeBytes);
    writeInt64(frame, FrameField.durableBytes, this.#durableBytes);
    frame.writeUInt32BE(crc32c(frame.subarray(FrameField.sizeBytes), this.#seed), FrameField.checksum);
    this.#file.write(frame, this.#sizeBytes);
    this.#sizeBytes += frame.length;
    release(frame);
  }

  async sync(): Promise<void> {
    const sizeBytes = this.#sizeBytes;
    if (sizeBytes > this.#paddedBytes && sizeBytes - this.#durableBytes <= MAX_PADDED_SYNC_BYTES) this.#pad();
    await this.#file.sync();
    this.#durableBytes = Math.max(this.#durableBytes, sizeBytes);
  }

  /** The entries up to the first bad frame, which is a torn tail unless a later frame knows that it was synced. */
  *entries(): Generator<[JournalEntry, Buffer]> {
    const bytes = readWhole(this.#file) ?? Buffer.alloc(0);
    let position = 0;
    for (let frame = this.#frameAt(bytes, 0); frame; frame = this.#frameAt(bytes, position)) {
      yield* entriesIn(frame);
      position += frame.length;
    }
    for (let later = bytes.indexOf(SIGNATURE, position); later >= 0; later = bytes.indexOf(SIGNATURE, later + 1)) {
      const frame = this.#frameAt(bytes, later);
      if (frame && readInt64(frame, FrameField.durableBytes) > position) {
        throw corruption(this.#file.path, `the frame at byte ${position} was synced, and now fails its checksum`);
      }
    }
  }

  remove(): Promise<void> {
    return this.#file.remove();
  }

  /** At most as much as the file holds, so that a quiet log stays small. */
  #pad(): void {
    const zeros = Buffer.alloc(Math.min(this.#sizeBytes, PADDING_BYTES));
    this.#paddedBytes = this.#sizeBytes + zeros.length;
    try {
      this.#file.write(zeros, this.#sizeBytes);
    } catch {
      // The frame is whole, and the next one finds out whether the disk is full.
    }
  }

  #frameAt(bytes: Buffer, position: number): Buffer | undefined {
    if (position + FrameField.entries > bytes.length) return undefined;
    const frame = bytes.subarray(position, position + bytes.readUInt32BE(position + FrameField.sizeBytes));
    const isValid =
      frame.length >= FrameField.entries &&
      SIGNATURE.equals(frame.subarray(0, SIGNATURE.length)) &&
      readInt64(frame, FrameField.position) === position &&
      frame.readUInt32BE(FrameField.checksum) === crc32c(frame.subarray(FrameField.sizeBytes), this.#seed);
    return isValid ? frame : undefined;
  }
}

function* entriesIn(frame: Buffer): Generator<[JournalEntry, Buffer]> {
  for (let start: number = FrameField.entries; start < frame.length; ) {
    const entry: JournalEntry = {
      serial: readInt64(frame, start + EntryField.serial),
      endOffset: readInt64(frame, start + EntryField.endOffset),
      segmentOffset: readInt64(frame, start + EntryField.segmentOffset),
      position: readInt64(frame, start + EntryField.position),
      sizeBytes: frame.readUInt32BE(start + EntryField.sizeBytes),
    };
    start += EntryField.bytes + entry.sizeBytes;
    yield [entry, frame.subarray(start - entry.sizeBytes, start)];
  }
}
