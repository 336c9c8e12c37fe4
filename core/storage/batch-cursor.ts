import { allocate } from '../platform/memory.ts';
import {
  BATCH_HEADER_BYTES,
  BATCH_MAGIC,
  type BatchHeader,
  hasValidChecksum,
  lastOffsetOf,
  readBatchHeader,
} from '../protocol/record-batch.ts';
import { corruption, type StorageError } from './errors.ts';
import type { StoredFile } from './files.ts';

/** A boundary between batches: those before `position` end below `offset`, and those after it do not. */
export interface Place {
  readonly offset: number;
  readonly position: number;
}

export interface CursorBounds {
  readonly sizeBytes: number;
  readonly endOffset: number;
  /** A batch may skip offsets only if it starts at or below this one. Checksums do not cover base offsets. */
  readonly gapsUpTo: number;
}

/** Walks the batches of a segment file. Whatever is not a batch in its right place throws `CORRUPT_MESSAGE`. */
export class BatchCursor {
  /** Where the current batch starts. */
  position: number;
  /** The boundary after the current batch. */
  nextOffset: number;
  nextPosition: number;
  readonly #file: StoredFile;
  readonly #bounds: CursorBounds;
  readonly #windowBytes: number;
  #window: Buffer = Buffer.alloc(0);
  #windowPosition: number = 0;

  constructor(file: StoredFile, from: Place, bounds: CursorBounds, windowBytes: number) {
    this.#file = file;
    this.#bounds = bounds;
    this.#windowBytes = Math.max(windowBytes, BATCH_HEADER_BYTES);
    this.position = from.position;
    this.nextPosition = from.position;
    this.nextOffset = from.offset;
  }

  next(): BatchHeader | undefined {
    const { sizeBytes, endOffset, gapsUpTo } = this.#bounds;
    this.position = this.nextPosition;
    if (this.position >= sizeBytes) return undefined;
    const start = this.#load(BATCH_HEADER_BYTES);
    const header = readBatchHeader(this.#window, start);
    if (header.magic !== BATCH_MAGIC || header.sizeBytes < BATCH_HEADER_BYTES || header.lastOffsetDelta < 0) {
      throw this.#damage('has no valid header');
    }
    if (this.position + header.sizeBytes > sizeBytes) throw this.#damage('runs past the end');
    const follows =
      header.baseOffset === this.nextOffset || (header.baseOffset > this.nextOffset && header.baseOffset <= gapsUpTo);
    if (!follows || lastOffsetOf(header) >= endOffset) {
      throw this.#damage(`holds offsets ${header.baseOffset} to ${lastOffsetOf(header)} out of order`);
    }
    this.nextOffset = lastOffsetOf(header) + 1;
    this.nextPosition += header.sizeBytes;
    return header;
  }

  /** The current batch, with its checksum verified. The cursor never reuses the memory. */
  batch(): Buffer {
    const sizeBytes = this.nextPosition - this.position;
    const start = this.#load(sizeBytes);
    if (!hasValidChecksum(this.#window, start)) throw this.#damage('fails its checksum');
    return this.#window.subarray(start, start + sizeBytes);
  }

  /** Brings that many bytes from `position` into the window, and returns where they start in it. */
  #load(sizeBytes: number): number {
    const start = this.position - this.#windowPosition;
    if (start + sizeBytes <= this.#window.length) return start;
    const window = allocate(Math.min(Math.max(sizeBytes, this.#windowBytes), this.#bounds.sizeBytes - this.position));
    this.#window = window.subarray(0, this.#file.read(window, this.position));
    this.#windowPosition = this.position;
    if (this.#window.length < sizeBytes) throw this.#damage('is cut short');
    return 0;
  }

  #damage(what: string): StorageError {
    return corruption(this.#file.path, `the batch at byte ${this.position} ${what}`);
  }
}
