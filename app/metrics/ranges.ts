// Reads and counts the committed records between two offsets.
import type { RecordCursor, TopicPartition } from '../../core/client/batch-api.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import { barePartition, partitionName } from '../../core/client/partitions.ts';
import { present } from '../../core/common/errors.ts';
import { latestOffsets } from '../../core/steps/topics.ts';

const POLL_MS = 250;
const FETCH_BYTES = { maxPartitionFetchBytes: 256 * 1024, maxFetchBytes: 4 * 1024 * 1024 };
const COUNTING_MS = 2000;
/** A longer range is not read: its length stands for its count. */
const MAX_COUNTED_OFFSETS = 10_000;
const MAX_COUNTED_BYTES = 8 * 1024 * 1024;

export interface OffsetRange extends TopicPartition {
  from: number;
  /** Exclusive. */
  to: number;
}

/** All that can be read of each partition now. */
export async function readableRanges(log: LogClient, partitions: readonly TopicPartition[]): Promise<OffsetRange[]> {
  if (partitions.length === 0) return [];
  const bare = partitions.map(barePartition);
  const starts = await log.admin.listOffsets(bare, 'earliest');
  const ends = await latestOffsets(log, bare, 'read_committed');
  return ends.map(({ topic, partition, offset: to }, index) => {
    return { topic, partition, from: Math.min(starts[index]?.offset ?? 0, to), to };
  });
}

/**
 * Gives cursors until the ranges are empty or the time is up, and moves each range's `from` past the cursor that was
 * given. A cursor may run on past `to`. Lowering `to` ends a range early.
 */
export async function* cursorsIn<Range extends OffsetRange>(
  log: LogClient,
  ranges: readonly Range[],
  timeoutMs: number,
): AsyncGenerator<[Range, RecordCursor]> {
  const open = new Map(ranges.filter(({ from, to }) => from < to).map((range) => [partitionName(range), range]));
  if (open.size === 0) return;
  const deadlineMs = log.clock.monotonicMs() + timeoutMs;
  const consumer = log.batchConsumer({ onOutOfRange: 'reset', ...FETCH_BYTES });
  try {
    consumer.assign([...open.values()].map(barePartition));
    for (const range of open.values()) consumer.seek({ ...barePartition(range), offset: range.from });
    while (open.size > 0 && log.clock.monotonicMs() < deadlineMs) {
      for (const cursor of await consumer.poll(POLL_MS)) {
        const range = open.get(partitionName(cursor));
        if (!range) continue;
        yield [range, cursor];
        range.from = Math.min(cursor.nextOffset, range.to);
      }
      for (const [name, range] of open) {
        // Retention may have overtaken the range, which moves the position and gives no cursor.
        range.from = Math.min(consumer.position(range) ?? range.from, range.to);
        if (range.from < range.to) continue;
        consumer.pause([barePartition(range)]);
        open.delete(name);
      }
    }
  } finally {
    await consumer.close();
  }
}

/**
 * Markers, aborted records and compacted ones take offsets too, so short ranges are read. What is not read counts by
 * its offsets, so a count is never too low.
 */
export async function countRecords(log: LogClient, ranges: readonly OffsetRange[]): Promise<number[]> {
  const tallies = ranges.map((range) => ({ ...range, records: 0 }));
  const short = tallies.filter(({ from, to }) => to - from <= MAX_COUNTED_OFFSETS);
  let sizeBytes = 0;
  for await (const [tally, cursor] of cursorsIn(log, short, COUNTING_MS)) {
    sizeBytes += cursor.sizeBytes;
    if (sizeBytes > MAX_COUNTED_BYTES) break;
    while (cursor.next() && cursor.offset < tally.to) tally.records++;
  }
  return tallies.map(({ records, from, to }) => records + Math.max(0, to - from));
}

export async function countOne(log: LogClient, range: OffsetRange): Promise<number> {
  return present((await countRecords(log, [range]))[0], 'a count');
}
