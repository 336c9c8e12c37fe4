import { BatchBuilder } from '../protocol/batch-builder.ts';
import { BatchFlag, type BatchHeader, lastOffsetOf } from '../protocol/record-batch.ts';
import { RecordReader } from '../protocol/record-reader.ts';
import type { KeyMap } from './key-map.ts';
import type { ProducerState } from './producer-state.ts';

export interface CleaningRules {
  readonly keys: KeyMap;
  /** `keys` covers the log up to here. From here on only aborted records go. */
  readonly mappedOffset: number;
  /** Where the segments of this pass end. */
  readonly endOffset: number;
  readonly producers: ProducerState;
  readonly nowMs: number;
  readonly deleteRetentionMs: number;
  /** A replica that is catching up has yet to see the tombstones and markers. */
  readonly holdsRemovals: boolean;
}

/** Decides what stays of each batch. It must see them in order, from the first segment on. */
export class BatchCleaner {
  /** The earliest time at which something that it kept only for readers to see may go. */
  nextDeleteHorizonMs: number = Number.POSITIVE_INFINITY;
  /** The offset after the last tombstone or marker that it dropped for its age, or 0. */
  removedOffset: number = 0;
  readonly #rules: CleaningRules;
  readonly #reader: RecordReader = new RecordReader();
  /** Producers whose current transaction still has a batch in the log, and so needs its marker. */
  readonly #withData: Set<number> = new Set();

  constructor(rules: CleaningRules) {
    this.#rules = rules;
  }

  /** The batch itself if nothing changes, a new one if something does, or undefined if it goes. */
  clean(batch: Buffer, header: BatchHeader, isAborted: boolean): Buffer | undefined {
    const { endOffset, producers } = this.#rules;
    // The last batch tells readers where the pass ends, and a producer's last one tells replicas its sequence.
    const mustStay = lastOffsetOf(header) + 1 === endOffset || producers.isLastOfProducer(header);
    if (header.attributes & BatchFlag.control) return this.#cleanMarker(batch, header, mustStay);
    const cleaned = this.#cleanData(batch, header, isAborted, mustStay);
    if (cleaned && header.attributes & BatchFlag.transactional) this.#withData.add(header.producerId);
    return cleaned;
  }

  #cleanMarker(batch: Buffer, header: BatchHeader, mustStay: boolean): Buffer | undefined {
    if (this.#withData.delete(header.producerId) || header.baseOffset >= this.#rules.mappedOffset) return batch;
    if (this.#isPastHorizon(header)) {
      if (mustStay) return batch;
      this.removedOffset = header.baseOffset + 1;
      return undefined;
    }
    const horizonMs = this.#keepUntilHorizon(header);
    return horizonOf(header) === undefined ? this.#rewrite(batch, header, horizonMs, () => true) : batch;
  }

  #cleanData(batch: Buffer, header: BatchHeader, isAborted: boolean, mustStay: boolean): Buffer | undefined {
    const { keys, mappedOffset } = this.#rules;
    // A horizon holds for the whole batch, so none is set or heeded until the keys of all its records are mapped.
    const isMapped = lastOffsetOf(header) < mappedOffset;
    const dropsTombstones = isMapped && this.#isPastHorizon(header);
    const kept: number[] = [];
    let hasTombstone = false;
    if (!isAborted) {
      const reader = this.#reader.open(batch, 0, header);
      while (reader.next()) {
        const { key, value, offset } = reader;
        const isObsolete = key === null || keys.get(key) > offset || (value === null && dropsTombstones);
        if (value === null && dropsTombstones) this.removedOffset = offset + 1;
        if (isObsolete && offset < mappedOffset) continue;
        kept.push(offset);
        hasTombstone ||= value === null;
      }
    }
    if (kept.length === 0 && !mustStay) return undefined;
    const horizonMs = hasTombstone && isMapped ? this.#keepUntilHorizon(header) : horizonOf(header);
    if (kept.length === header.recordCount && horizonMs === horizonOf(header)) return batch;
    let next = 0;
    return this.#rewrite(batch, header, horizonMs, (offset) => kept[next] === offset && ++next > 0);
  }

  #isPastHorizon(header: BatchHeader): boolean {
    return !this.#rules.holdsRemovals && (horizonOf(header) ?? Number.POSITIVE_INFINITY) <= this.#rules.nowMs;
  }

  #keepUntilHorizon(header: BatchHeader): number {
    const { nowMs, deleteRetentionMs } = this.#rules;
    const horizonMs = horizonOf(header) ?? Math.min(nowMs + deleteRetentionMs, Number.MAX_SAFE_INTEGER);
    this.nextDeleteHorizonMs = Math.min(this.nextDeleteHorizonMs, horizonMs);
    return horizonMs;
  }

  /** Keeps the batch's offsets, producer, sequence and codec, whichever records it loses. */
  #rewrite(
    batch: Buffer,
    header: BatchHeader,
    horizonMs: number | undefined,
    keeps: (offset: number) => boolean,
  ): Buffer {
    const builder = new BatchBuilder(batch.length, horizonMs);
    const reader = this.#reader.open(batch, 0, header);
    while (reader.next()) {
      if (!keeps(reader.offset)) continue;
      builder.append(reader.timestampMs, reader.key, reader.value, reader.headers(), reader.offset - header.baseOffset);
    }
    return builder.build({
      ...header,
      attributes: header.attributes | (horizonMs === undefined ? 0 : BatchFlag.deleteHorizon),
      maxTimestampMs: builder.recordCount === 0 ? header.maxTimestampMs : undefined,
    });
  }
}

function horizonOf(header: BatchHeader): number | undefined {
  return header.attributes & BatchFlag.deleteHorizon ? header.baseTimestampMs : undefined;
}
