// A pass maps the keys of the part that is not clean yet, then rewrites the log from its start, a group of segments at
// a time. Groups are swapped in from the oldest on, so a tombstone or marker never goes before the data it stands for.
import { ByteWriter, spanOf } from '../common/bytes.ts';
import { present } from '../common/errors.ts';
import type { Random } from '../platform/random.ts';
import { loadCodec } from '../protocol/compression.ts';
import { BatchFlag, type BatchHeader, readBatchHeader } from '../protocol/record-batch.ts';
import { RecordReader } from '../protocol/record-reader.ts';
import type { AbortedTransaction } from './api.ts';
import { BatchCleaner } from './batch-cleaner.ts';
import { readWhole } from './document.ts';
import { KeyMap } from './key-map.ts';
import { abortedBetween, batchesOf } from './log-reader.ts';
import type { Partition } from './partition.ts';
import type { Segment } from './segment.ts';
import { Pace } from './tasks.ts';

const CHUNK_BYTES = 256 * 1024;
/** Commits wait for the disk behind a sync, so a new segment is synced in parts of this size. */
const SYNC_BYTES = 8 * 2 ** 20;
/** How many offsets one look at the aborted index covers. */
const ABORTED_WINDOW = 10_000;
/** Work for each record, in bytes' worth, since compressed batches are more work than their size says. */
const RECORD_COST_BYTES = 64;

export interface CompactionOptions {
  readonly memoryBytes: number;
  readonly random: Random;
  checkpoint(): Promise<void>;
  isStopping(): boolean;
}

/** The partition has changed under the pass, or the store is closing. */
class Interrupted extends Error {}

/** Runs one pass if one is due. */
export async function compact(partition: Partition, options: CompactionOptions): Promise<void> {
  if (!partition.config.compacts) return;
  await partition.rewrites.run(async () => {
    const nowMs = partition.log.surroundings.clock.nowMs();
    const segments = cleanableSegments(partition, nowMs);
    if (!partition.isMaintainable || !isDue(partition, segments, nowMs)) return;
    try {
      await new CompactionPass(partition, options, nowMs).run(segments);
    } catch (error) {
      if (!(error instanceof Interrupted)) throw error;
    }
  });
}

function cleanableSegments({ log, config, lastStableOffset }: Partition, nowMs: number): Segment[] {
  const isTooNew = (segment: Segment): boolean =>
    config.minCompactionLagMs > 0 && segment.newestTimeMs > nowMs - config.minCompactionLagMs;
  const count = log.segments.findIndex(
    (segment) => segment === log.active || segment.endOffset > lastStableOffset || isTooNew(segment),
  );
  return log.segments.slice(0, count);
}

function sizeOf(segments: readonly Segment[]): number {
  return segments.reduce((total, segment) => total + segment.sizeBytes, 0);
}

function isDue({ log, config, holdsRemovals }: Partition, segments: readonly Segment[], nowMs: number): boolean {
  if (segments.length > 0 && log.nextDeleteHorizonMs <= nowMs && !holdsRemovals()) return true;
  const dirty = segments.filter((segment) => segment.endOffset > log.cleanOffset);
  const [oldest] = dirty;
  if (!oldest) return false;
  const isOverdue = nowMs - oldest.firstAppendMs >= config.maxCompactionLagMs;
  return isOverdue || sizeOf(dirty) >= sizeOf(segments) * config.minCleanableDirtyRatio;
}

/** Neighbours that together fit one segment, so that a compacted log does not end up as many small files. */
function groupsOf(segments: readonly Segment[], segmentBytes: number): Segment[][] {
  const groups: Segment[][] = [];
  let sizeBytes = Number.POSITIVE_INFINITY;
  for (const segment of segments) {
    sizeBytes += segment.sizeBytes;
    if (groups.length > 0 && sizeBytes <= segmentBytes) {
      groups.at(-1)?.push(segment);
    } else {
      groups.push([segment]);
      sizeBytes = segment.sizeBytes;
    }
  }
  return groups;
}

/** Sees a batch, and tells whether to go on. */
type Visitor = (batch: Buffer, header: BatchHeader, isAborted: boolean) => boolean;

class CompactionPass {
  readonly #partition: Partition;
  readonly #options: CompactionOptions;
  readonly #nowMs: number;
  readonly #pace: Pace;

  constructor(partition: Partition, options: CompactionOptions, nowMs: number) {
    this.#partition = partition;
    this.#options = options;
    this.#nowMs = nowMs;
    this.#pace = new Pace(partition.log.surroundings.clock);
  }

  async run(cleanable: readonly Segment[]): Promise<void> {
    const { log, config } = this.#partition;
    const { memoryBytes, random } = this.#options;
    const dirtyOffsets = Math.max(0, present(cleanable.at(-1), 'a segment to clean').endOffset - log.cleanOffset);
    const keys = new KeyMap(dirtyOffsets, memoryBytes, random.bytes(4).readInt32BE());
    const mappedOffset = await this.#mapKeys(cleanable, keys);
    const segments = cleanable.filter((segment) => segment.baseOffset < mappedOffset);
    const cleaner = new BatchCleaner({
      keys,
      mappedOffset,
      endOffset: segments.at(-1)?.endOffset ?? mappedOffset,
      producers: log.producers,
      nowMs: this.#nowMs,
      deleteRetentionMs: config.deleteRetentionMs,
      holdsRemovals: this.#partition.holdsRemovals(),
    });
    for (const group of groupsOf(segments, config.segmentBytes)) {
      // This frees the last group's space before the next one needs as much again.
      if (log.retired.length > 0) await this.#options.checkpoint();
      await this.#replace(group, cleaner);
    }
    log.cleanOffset = Math.max(log.cleanOffset, mappedOffset);
    log.nextDeleteHorizonMs = cleaner.nextDeleteHorizonMs;
    await this.#options.checkpoint();
  }

  /** Returns the first offset that the map does not cover. */
  async #mapKeys(segments: readonly Segment[], keys: KeyMap): Promise<number> {
    const { cleanOffset } = this.#partition.log;
    const reader = new RecordReader();
    let fullAtOffset: number | undefined;
    for (const segment of segments) {
      if (segment.endOffset <= cleanOffset) continue;
      await this.#visit(segment, cleanOffset, (batch, header, isAborted) => {
        if (isAborted || header.attributes & BatchFlag.control) return true;
        reader.open(batch, 0, header);
        while (fullAtOffset === undefined && reader.next()) {
          if (reader.offset < cleanOffset || !reader.key) continue;
          if (!keys.put(reader.key, reader.offset)) fullAtOffset = reader.offset;
        }
        return fullAtOffset === undefined;
      });
      if (fullAtOffset !== undefined) return fullAtOffset;
    }
    return present(segments.at(-1), 'a segment to clean').endOffset;
  }

  async #replace(group: readonly Segment[], cleaner: BatchCleaner): Promise<void> {
    const { log } = this.#partition;
    const first = present(group[0], 'a segment to clean');
    this.#checkUnchanged(first);
    const cleaned = log.newSegment(first.baseOffset, first.generation + 1);
    try {
      await this.#fill(cleaned, group, cleaner);
      for (const file of cleaned.files) await file.sync();
      this.#checkUnchanged(first);
    } catch (error) {
      await cleaned.remove();
      throw error;
    }
    // No aborted record is left in the new segment, so its empty aborted index agrees with it from this moment on.
    log.retired = log.retired.concat(log.segments.splice(log.segments.indexOf(first), group.length, cleaned));
    if (cleaner.removedOffset > first.baseOffset) log.noteRemovals(cleaner.removedOffset);
  }

  async #fill(cleaned: Segment, group: readonly Segment[], cleaner: BatchCleaner): Promise<void> {
    const snapshot = group[0] && readWhole(group[0].snapshot);
    if (snapshot) cleaned.snapshot.write(snapshot, 0);
    cleaned.log.truncate(0);
    const chunk = new ByteWriter();
    const flush = (): void => {
      cleaned.log.write(chunk.bytes.subarray(0, chunk.end), cleaned.sizeBytes - chunk.end);
      cleaned.index.flush();
      chunk.reset();
    };
    const keep: Visitor = (batch, header, isAborted) => {
      const kept = cleaner.clean(batch, header, isAborted);
      if (!kept) return true;
      chunk.writeSpan(spanOf(kept));
      cleaned.extend(kept === batch ? header : readBatchHeader(kept), this.#nowMs);
      if (chunk.end >= CHUNK_BYTES) flush();
      return true;
    };
    let syncedBytes = 0;
    const rest = (): Promise<void> => {
      if (cleaned.sizeBytes - syncedBytes < SYNC_BYTES) return this.#pace.rest();
      syncedBytes = cleaned.sizeBytes;
      return cleaned.log.sync();
    };
    for (const segment of group) await this.#visit(segment, segment.baseOffset, keep, rest);
    flush();
    const last = present(group.at(-1), 'a segment to clean');
    cleaned.hasGaps ||= cleaned.endOffset < last.endOffset;
    cleaned.endOffset = last.endOffset;
    cleaned.firstAppendMs = group[0]?.firstAppendMs ?? last.firstAppendMs;
    cleaned.lastAppendMs = last.lastAppendMs;
  }

  async #visit(
    segment: Segment,
    offset: number,
    visitor: Visitor,
    rest: () => Promise<void> = () => this.#pace.rest(),
  ): Promise<void> {
    this.#checkUnchanged(segment);
    let aborted = new Map<number, AbortedTransaction[]>();
    let abortedEndOffset = 0;
    for (const [batch, header] of batchesOf(segment, segment.seek(offset), CHUNK_BYTES)) {
      const { baseOffset, attributes, producerId } = header;
      const isTransactional = (attributes & BatchFlag.transactional) !== 0;
      if (isTransactional && baseOffset >= abortedEndOffset) {
        abortedEndOffset = baseOffset + ABORTED_WINDOW;
        aborted = byProducer(abortedBetween(this.#partition.log, baseOffset, abortedEndOffset));
      }
      const covers = (span: AbortedTransaction): boolean =>
        span.firstOffset <= baseOffset && baseOffset < span.lastOffset;
      const isAborted = isTransactional && (aborted.get(producerId)?.some(covers) ?? false);
      const loading = loadCodec(attributes & BatchFlag.codecMask);
      if (loading !== undefined) await loading;
      if (!visitor(batch, header, isAborted)) return;
      const isTired = this.#pace.spend(batch.length + header.recordCount * RECORD_COST_BYTES);
      if (isTired) await rest();
      if (isTired || loading !== undefined) this.#checkUnchanged(segment);
    }
  }

  /** Segments leave only from the start while a pass runs, so the later ones are there if this one is. */
  #checkUnchanged(segment: Segment): void {
    const { log, isMaintainable, config } = this.#partition;
    const isInLog = log.segmentAt(segment.baseOffset) === segment;
    if (!isInLog || !isMaintainable || !config.compacts || this.#options.isStopping()) throw new Interrupted();
  }
}

function byProducer(transactions: readonly AbortedTransaction[]): Map<number, AbortedTransaction[]> {
  const groups = new Map<number, AbortedTransaction[]>();
  for (const transaction of transactions) {
    const group = groups.get(transaction.producerId);
    if (group) group.push(transaction);
    else groups.set(transaction.producerId, [transaction]);
  }
  return groups;
}
