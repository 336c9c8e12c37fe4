import { allocate, release } from '../platform/memory.ts';
import { BATCH_HEADER_BYTES, type BatchHeader } from '../protocol/record-batch.ts';
import type { AbortedTransaction } from './api.ts';
import type { Place } from './batch-cursor.ts';
import { corruption, isCorruption } from './errors.ts';
import { replayProducers } from './producer-replay.ts';
import type { ReadAhead, Stretch } from './read-ahead.ts';
import { countLeading } from './search.ts';
import type { Segment } from './segment.ts';
import type { SegmentedLog } from './segmented-log.ts';

/** However much a reader asks for. Only a single batch can be larger. */
const MAX_READ_BYTES = 16 * 2 ** 20;
/** From here on, reading a batch in vain costs much more than reading its header first. */
const LARGE_BATCH_BYTES = 128 * 1024;
/** Batches are copied out of a window that is this much larger than three times their size. */
const MAX_SLACK_BYTES = 64 * 1024;

export interface ReadRange {
  readonly offset: number;
  /** Only batches that end at or before it are read. */
  readonly endOffset: number;
  readonly maxBytes: number;
  readonly atLeastOneBatch: boolean;
  readonly readsAhead?: boolean | undefined;
}

export interface Batches {
  readonly records: Buffer;
  readonly nextOffset: number;
}

/** Whole, verified batches from one segment, starting with the first that reaches the offset. */
export function readBatches(log: SegmentedLog, range: ReadRange, ahead: ReadAhead): Batches {
  let { offset } = range;
  while (offset < range.endOffset) {
    const segment = log.segmentAt(offset);
    const from = segment.lastReadEnd?.offset === offset ? segment.lastReadEnd : segment.seek(offset);
    if (from.position < segment.sizeBytes) return readFrom(segment, from, { ...range, offset }, ahead);
    if (!segment.hasGaps) throw corruption(segment.log.path, `it ends before offset ${offset}`);
    offset = Math.min(segment.endOffset, range.endOffset);
  }
  return { records: Buffer.alloc(0), nextOffset: offset };
}

function readFrom(segment: Segment, from: Place, range: ReadRange, ahead: ReadAhead): Batches {
  const { maxBytes, endOffset } = range;
  const kept = ahead.find(segment, from);
  const fits = kept && kept.records.length <= maxBytes && kept.end.offset <= endOffset;
  const stretch = fits ? kept : readStretch(segment, from, range);
  if (!stretch) return { records: Buffer.alloc(0), nextOffset: range.offset };
  const { records, end } = stretch;
  ahead.forget(segment);
  // Readers that take turns at different places would only undo each other's work.
  const isOnlyReader = from === (segment.lastReadEnd ?? from);
  if (range.readsAhead && isOnlyReader && end.offset < Math.min(endOffset, segment.endOffset)) {
    const read = (): Stretch | undefined => readStretch(segment, end, { ...range, atLeastOneBatch: false });
    ahead.plan(segment, { from: end, maxBytes, read });
  }
  segment.lastReadEnd = end;
  return { records, nextOffset: end.offset };
}

/** Cuts a limit back to the end of the last batch within it, if a few headers tell where that is. */
function fittingBytes(segment: Segment, from: Place, maxBytes: number): number {
  if (segment.sizeBytes - from.position <= maxBytes) return maxBytes;
  const cursor = segment.cursor(from, BATCH_HEADER_BYTES);
  try {
    for (let header = cursor.next(); header; header = cursor.next()) {
      if (cursor.nextPosition - from.position > maxBytes) return cursor.position - from.position;
      if (header.sizeBytes < LARGE_BATCH_BYTES) break;
    }
  } catch (error) {
    if (!isCorruption(error)) throw error;
  }
  return maxBytes;
}

function readStretch(segment: Segment, from: Place, range: ReadRange): Stretch | undefined {
  const maxBytes = fittingBytes(segment, from, Math.min(range.maxBytes, MAX_READ_BYTES));
  // With room for one more header, every batch that fits lies in the cursor's first window, and so they adjoin.
  const cursor = segment.cursor(from, maxBytes + BATCH_HEADER_BYTES);
  let first: Buffer | undefined;
  let end = from;
  try {
    while (cursor.next() && cursor.nextOffset <= range.endOffset) {
      const fits = cursor.nextPosition - from.position <= maxBytes;
      if (!fits && (first || !range.atLeastOneBatch)) break;
      const batch = cursor.batch();
      first ??= batch;
      end = { offset: cursor.nextOffset, position: cursor.nextPosition };
      if (!fits) break;
    }
  } catch (error) {
    // The batches before the damage are good. The next read reports it.
    if (!first || !isCorruption(error)) throw error;
  }
  if (!first) return undefined;
  return { records: trimmed(Buffer.from(first.buffer, first.byteOffset, end.position - from.position)), end };
}

/** Readers bound their memory by the batches' size, but most of a window can lie beyond what they may read. */
function trimmed(records: Buffer): Buffer {
  if (records.buffer.byteLength <= 3 * records.length + MAX_SLACK_BYTES) return records;
  const copy = allocate(records.length);
  records.copy(copy);
  release(records);
  return copy;
}

/** The verified batches of a segment, from a place on. */
export function* batchesOf(segment: Segment, from: Place, windowBytes: number): Generator<[Buffer, BatchHeader]> {
  const cursor = segment.cursor(from, windowBytes);
  for (let header = cursor.next(); header; header = cursor.next()) yield [cursor.batch(), header];
}

/** The aborted transactions that overlap a range of offsets, by first offset. */
export function abortedBetween(log: SegmentedLog, offset: number, endOffset: number): AbortedTransaction[] {
  const found: AbortedTransaction[] = [];
  for (let index = log.indexOf(offset); index < log.segments.length; index++) {
    const segment = log.segments[index] as Segment;
    if (segment.aborted.count === 0) continue;
    const countBefore = found.length;
    try {
      if (collectAborted(segment, offset, endOffset, found)) break;
    } catch (error) {
      if (!isCorruption(error)) throw error;
      found.length = countBefore;
      rebuildAborted(log, segment);
      if (collectAborted(segment, offset, endOffset, found)) break;
    }
  }
  return found.sort((a, b) => a.firstOffset - b.firstOffset);
}

/** Tells whether the search is complete, so that later segments need no look. */
function collectAborted(segment: Segment, offset: number, endOffset: number, found: AbortedTransaction[]): boolean {
  const { aborted } = segment;
  const start = countLeading(aborted.count, (index) => aborted.at(index).lastOffset < offset);
  for (let index = start; index < aborted.count; index++) {
    const { producerId, firstOffset, lastOffset, lastStableOffset } = aborted.at(index);
    if (firstOffset < endOffset) found.push({ producerId, firstOffset, lastOffset });
    if (lastStableOffset >= endOffset) return true;
  }
  return false;
}

function rebuildAborted(log: SegmentedLog, segment: Segment): void {
  log.surroundings.logger.warn('Rebuilding a damaged index', { path: segment.aborted.file.path });
  const replay = replayProducers(log, segment, segment.sizeBytes);
  let step = replay.next();
  while (!step.done) step = replay.next();
  segment.aborted.keepFirst(0);
  for (const entry of step.value.aborted) segment.aborted.add(entry);
}
