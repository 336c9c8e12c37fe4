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
/** Compaction changes a count, and so does a topic that is made anew. */
const REMEMBERED_MS = 60_000;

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

/** The records between some offset and `upTo`. */
interface Count {
  readonly upTo: number;
  readonly records: number;
  readonly untilMs: number;
}

/** By partition and first offset. A reader that stands still is asked about every few seconds, by every open page. */
const remembered: WeakMap<LogClient, Map<string, Count>> = new WeakMap();

function countsOf(log: LogClient, nowMs: number): Map<string, Count> {
  const counts = remembered.get(log) ?? new Map<string, Count>();
  remembered.set(log, counts);
  for (const [start, { untilMs }] of counts) if (untilMs <= nowMs) counts.delete(start);
  return counts;
}

/**
 * Markers, aborted records and compacted ones take offsets too, so short ranges are read. What is not read counts by
 * its offsets, so a count is never too low.
 */
export async function countRecords(log: LogClient, ranges: readonly OffsetRange[]): Promise<number[]> {
  const nowMs = log.clock.monotonicMs();
  const counts = countsOf(log, nowMs);
  const tallies = ranges.map((range) => {
    const start = `${partitionName(range)}@${range.from}`;
    const known = counts.get(start);
    const {
      upTo = range.from,
      records = 0,
      untilMs = nowMs + REMEMBERED_MS,
    } = known && known.upTo <= range.to ? known : {};
    return { ...range, from: upTo, start, records, untilMs, isShort: range.to - range.from <= MAX_COUNTED_OFFSETS };
  });
  const open = tallies.filter(({ from, to, isShort }) => isShort && from < to);
  let sizeBytes = 0;
  for await (const [tally, cursor] of cursorsIn(log, open, COUNTING_MS)) {
    while (cursor.next() && cursor.offset < tally.to) tally.records++;
    tally.from = Math.min(cursor.nextOffset, tally.to);
    sizeBytes += cursor.sizeBytes;
    if (sizeBytes > MAX_COUNTED_BYTES) break;
  }
  for (const { start, from: upTo, records, untilMs } of open) counts.set(start, { upTo, records, untilMs });
  return tallies.map(({ records, from, to }) => records + Math.max(0, to - from));
}

export async function countOne(log: LogClient, range: OffsetRange): Promise<number> {
  return present((await countRecords(log, [range]))[0], 'a count');
}
