import { join } from 'node:path';
import { messageOf, present } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import type { Clock } from '../platform/clock.ts';
import { type MarkerContent, readMarker } from '../protocol/control-batch.ts';
import { BatchFlag, type BatchHeader } from '../protocol/record-batch.ts';
import type { PartitionId, Removals } from './api.ts';
import { encodeDocument } from './document.ts';
import type { FilePool } from './files.ts';
import { type EpochStart, LeaderEpochs } from './leader-epochs.ts';
import { NO_PRODUCERS, type ProducerSnapshot, ProducerState } from './producer-state.ts';
import { countLeading } from './search.ts';
import { emptySegmentRecord, Segment, type SegmentRecord } from './segment.ts';

/** What all partitions of a data folder share. */
export interface Surroundings {
  readonly folder: string;
  readonly pool: FilePool;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** What a checkpoint holds of a partition. */
export interface PartitionRecord extends PartitionId {
  /** Its name in the journal, never given twice. */
  readonly serial: number;
  readonly logStartOffset: number;
  /** How far it is known to have been synced, if recovery has found less than that. Otherwise 0. */
  readonly promisedOffset: number;
  readonly highWatermarkLimit: number | null;
  /** Compaction has been through everything below it. */
  readonly cleanOffset: number;
  /** When the next tombstone or marker may go. */
  readonly nextDeleteHorizonMs: number | null;
  /** Tombstones and markers have been dropped only below it. Absent for 0. */
  readonly removedOffset?: number;
  readonly segments: readonly SegmentRecord[];
  readonly epochs: readonly EpochStart[];
  readonly producers: ProducerSnapshot;
}

export function emptyPartitionRecord({ topic, topicId, index }: PartitionId, serial: number): PartitionRecord {
  return {
    topic,
    topicId,
    index,
    serial,
    logStartOffset: 0,
    promisedOffset: 0,
    highWatermarkLimit: null,
    cleanOffset: 0,
    nextDeleteHorizonMs: null,
    segments: [emptySegmentRecord(0)],
    epochs: [{ leaderEpoch: 0, startOffset: 0 }],
    producers: NO_PRODUCERS,
  };
}

export function folderNameOf(id: PartitionId): string {
  return `${id.topic}-${id.index}`;
}

export function markerIn(batch: Buffer, header: BatchHeader): MarkerContent | undefined {
  return header.attributes & BatchFlag.control ? readMarker(batch) : undefined;
}

/** A partition's segments and all that follows from their batches. It knows nothing of syncs or readers. */
export class SegmentedLog {
  readonly surroundings: Surroundings;
  readonly id: PartitionId;
  readonly serial: number;
  readonly folder: string;
  readonly epochs: LeaderEpochs;
  /** Never empty. Each begins where the one before it ends, and the last takes the appends. */
  readonly segments: Segment[];
  /** Segments that have left the log. Their files stay until a checkpoint no longer lists them. */
  retired: Segment[] = [];
  producers: ProducerState;
  startOffset: number;
  promisedOffset: number;
  highWatermarkLimit: number;
  cleanOffset: number;
  nextDeleteHorizonMs: number;
  removals: Removals;

  constructor(surroundings: Surroundings, record: PartitionRecord) {
    this.surroundings = surroundings;
    this.id = { topic: record.topic, topicId: record.topicId, index: record.index };
    this.serial = record.serial;
    this.folder = join(surroundings.folder, folderNameOf(record));
    this.epochs = new LeaderEpochs(record.epochs);
    this.segments = record.segments.map((segment) => new Segment(surroundings.pool, this.folder, segment));
    this.producers = new ProducerState(record.producers);
    this.startOffset = record.logStartOffset;
    this.promisedOffset = record.promisedOffset;
    this.highWatermarkLimit = record.highWatermarkLimit ?? Number.POSITIVE_INFINITY;
    this.cleanOffset = record.cleanOffset;
    this.nextDeleteHorizonMs = record.nextDeleteHorizonMs ?? Number.POSITIVE_INFINITY;
    this.removals = { endOffset: record.removedOffset ?? 0, count: 0 };
  }

  get active(): Segment {
    return present(this.segments.at(-1), 'the active segment');
  }

  get endOffset(): number {
    return this.active.endOffset;
  }

  get sizeBytes(): number {
    return this.segments.reduce((total, segment) => total + segment.sizeBytes, 0);
  }

  /** The index of the segment whose range has the offset, or of the nearest one. */
  indexOf(offset: number): number {
    const startsInTime = (index: number): boolean => (this.segments[index] as Segment).baseOffset <= offset;
    return Math.max(0, countLeading(this.segments.length, startsInTime) - 1);
  }

  segmentAt(offset: number): Segment {
    return present(this.segments[this.indexOf(offset)], 'a segment');
  }

  newSegment(baseOffset: number, generation: number = 0): Segment {
    return new Segment(this.surroundings.pool, this.folder, emptySegmentRecord(baseOffset, generation));
  }

  /** Starts a new active segment, unless the present one covers no offset. It works on a full disk too. */
  roll(): void {
    if (this.active.baseOffset === this.endOffset) return;
    const segment = this.newSegment(this.endOffset);
    this.segments.push(segment);
    this.writeOptional(() => {
      const snapshot = encodeDocument('producers', this.producers.snapshot());
      segment.snapshot.truncate(0);
      segment.snapshot.write(snapshot, 0);
    });
  }

  /** Stores a batch that has its offsets. If it throws, the log is as it was, but for a fragment in the file. */
  write(batch: Buffer, header: BatchHeader, nowMs: number): void {
    const segment = this.active;
    const marker = markerIn(batch, header);
    const aborted = this.producers.abortedBy(header, marker);
    const abortedCount = segment.aborted.count;
    try {
      // The entry goes first, because a whole batch in the file would count as appended after a crash.
      if (aborted) {
        segment.aborted.add(aborted);
        segment.aborted.flush();
      }
      segment.log.write(batch, segment.sizeBytes);
    } catch (error) {
      segment.aborted.keepFirst(abortedCount);
      throw error;
    }
    // An epoch may have begun anywhere in a gap that compaction left. Too early a start only makes a replica copy more.
    this.epochs.begin(header.leaderEpoch, segment.endOffset);
    segment.extend(header, nowMs);
    this.producers.apply(header, marker, nowMs);
  }

  /** Moves the log start up, and retires the segments that lie wholly below it. */
  advanceStart(offset: number): void {
    this.startOffset = Math.max(this.startOffset, offset);
    if (this.startOffset >= this.endOffset) this.roll();
    this.retired = this.retired.concat(this.segments.splice(0, this.indexOf(this.startOffset)));
    this.epochs.dropBefore(this.startOffset);
  }

  noteRemovals(endOffset: number): void {
    this.removals = { endOffset: Math.max(this.removals.endOffset, endOffset), count: this.removals.count + 1 };
  }

  /** For what can be rebuilt from the batches, and so must not stand in the way when the disk is full. */
  writeOptional(write: () => void): void {
    try {
      write();
    } catch (error) {
      this.surroundings.logger.warn('Cannot write an index', { folder: this.folder, reason: messageOf(error) });
    }
  }

  /** Writes out the indexes and describes the log. The record holds once the files are synced. */
  checkpoint(): PartitionRecord {
    this.writeOptional(() => {
      for (const segment of this.segments) {
        segment.aborted.flush();
        segment.index.flush();
      }
    });
    const finite = (value: number): number | null => (Number.isFinite(value) ? value : null);
    return {
      ...this.id,
      serial: this.serial,
      logStartOffset: this.startOffset,
      promisedOffset: this.promisedOffset,
      highWatermarkLimit: finite(this.highWatermarkLimit),
      cleanOffset: this.cleanOffset,
      nextDeleteHorizonMs: finite(this.nextDeleteHorizonMs),
      ...(this.removals.endOffset > 0 && { removedOffset: this.removals.endOffset }),
      segments: this.segments.map((segment) => segment.toRecord()),
      epochs: this.epochs.starts,
      producers: this.producers.snapshot(),
    };
  }

  /** Undoes a failed write, so that nothing is ever appended behind part of a batch. */
  cutFragment(): void {
    const segment = this.active;
    try {
      if ((segment.log.sizeOnDisk() ?? 0) > segment.sizeBytes) segment.log.truncate(segment.sizeBytes);
    } catch (error) {
      this.surroundings.pool.fail(`undo a failed write to ${segment.log.path}`, error);
    }
  }
}
