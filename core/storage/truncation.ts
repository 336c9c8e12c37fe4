import { diskFailure } from './errors.ts';
import type { Partition } from './partition.ts';
import { replayProducers } from './producer-replay.ts';
import { NO_PRODUCERS, ProducerState } from './producer-state.ts';
import type { Segment } from './segment.ts';
import type { SegmentedLog } from './segmented-log.ts';
import { Pace } from './tasks.ts';

/** Drops the tail of a partition that is wholly synced and takes no appends meanwhile. Past its end, drops all. */
export async function truncateLog(
  partition: Partition,
  offset: number,
  checkpoint: () => Promise<void>,
): Promise<void> {
  const { log, progress } = partition;
  try {
    // The files of retired segments must be gone before their names can come up again.
    if (log.retired.length > 0) await checkpoint();
    const isOutside = offset < log.segmentAt(offset).baseOffset || offset > log.endOffset;
    const dropped = isOutside ? startOver(log, offset) : await shorten(log, offset);
    log.startOffset = isOutside ? offset : Math.min(log.startOffset, log.endOffset);
    log.cleanOffset = Math.min(log.cleanOffset, log.endOffset);
    log.highWatermarkLimit = Number.isFinite(log.highWatermarkLimit)
      ? Math.min(log.highWatermarkLimit, log.endOffset)
      : log.highWatermarkLimit;
    log.epochs.dropFrom(isOutside ? 0 : log.endOffset);
    progress.markSynced(log.endOffset);
    // Once the checkpoint has ended the journal's promise, the batches are a mere tail, and can go in any order.
    await checkpoint();
    if (partition.failure) throw partition.failure;
    log.active.log.truncate(log.active.sizeBytes);
    await log.active.log.sync();
    for (const segment of dropped) await segment.remove();
    await log.surroundings.pool.syncFolder(log.folder);
  } catch (error) {
    const failure = diskFailure(`truncate ${log.folder}`, error);
    progress.fail(failure);
    throw failure;
  }
}

function startOver(log: SegmentedLog, offset: number): Segment[] {
  log.producers = new ProducerState(NO_PRODUCERS);
  return log.segments.splice(0, log.segments.length, log.newSegment(offset));
}

async function shorten(log: SegmentedLog, offset: number): Promise<Segment[]> {
  const segment = log.segmentAt(offset);
  const end = segment.seek(offset);
  const firstDropped = segment.cursor(end).next();
  const pace = new Pace(log.surroundings.clock);
  const replay = replayProducers(log, segment, end.position);
  let step = replay.next();
  for (; !step.done; step = replay.next()) if (pace.spend(step.value)) await pace.rest();
  // Within a gap, the log ends at the offset itself and not at the batch before it.
  segment.shorten({ ...end, offset: Math.min(offset, firstDropped?.baseOffset ?? offset) });
  for (const entry of step.value.aborted) segment.aborted.add(entry);
  log.producers = step.value.producers;
  return log.segments.splice(log.segments.indexOf(segment) + 1);
}
