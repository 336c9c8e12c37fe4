import type { RecordCursor } from '../../../core/client/batch-api.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { timestampFromMillis } from '../../../core/schema/temporal.ts';
import { timePattern } from '../../../core/schema/time-pattern.ts';
import type { TimeZone } from '../../../core/schema/time-zone.ts';
import { writeLines } from '../output.ts';
import { stopSignal } from '../signals.ts';
import { terminalLogger } from '../terminal.ts';
import { clientProperties } from './client-properties.ts';
import { unlessStopped, withClient } from './connect.ts';
import { Committer, POLL_MS, type ReadingFlags, type ReadingPlan, readingPlan, startingOptions } from './reading.ts';

export interface ConsumerPerformanceFlags extends ReadingFlags {
  readonly numRecords: number;
  readonly fetchSize?: string;
  readonly fromLatest?: boolean;
  readonly timeout: number;
  readonly showDetailedStats?: boolean;
  readonly reportingInterval: number;
  readonly dateFormat: string;
  readonly hideHeader?: boolean;
}

/** What had been read by a moment. */
interface Tally {
  timeMs: number;
  count: number;
  sizeBytes: number;
  rebalanceMs: number;
}

const COLUMNS =
  'data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, ' +
  'rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec';
const MIB: number = 2 ** 20;
const LOCAL_ZONE: TimeZone = { name: 'local', offsetAt: (timeMs) => -60 * new Date(timeMs).getTimezoneOffset() };

/** Amounts are totals so far, and rates are those since `earlier`. */
function figures(earlier: Tally, now: Tally): string {
  const elapsedMs = now.timeMs - earlier.timeMs;
  const rebalanceMs = now.rebalanceMs - earlier.rebalanceMs;
  const fetchMs = Math.max(elapsedMs - rebalanceMs, 0);
  const [megabytes, count] = [(now.sizeBytes - earlier.sizeBytes) / MIB, now.count - earlier.count];
  const rate = (amount: number, spanMs: number): string => ((amount * 1000) / Math.max(spanMs, 1)).toFixed(4);
  const overall = [(now.sizeBytes / MIB).toFixed(4), rate(megabytes, elapsedMs), now.count, rate(count, elapsedMs)];
  return [...overall, rebalanceMs, fetchMs, rate(megabytes, fetchMs), rate(count, fetchMs)].join(', ');
}

function countRecords(cursor: RecordCursor, tally: Tally): void {
  while (cursor.next()) {
    const { key, value } = cursor;
    tally.count++;
    tally.sizeBytes += (key ? key.end - key.start : 0) + (value ? value.end - value.start : 0);
  }
}

async function measure(client: LogClient, plan: ReadingPlan, flags: ConsumerPerformanceFlags): Promise<void> {
  const signal = stopSignal();
  const pattern = timePattern(flags.dateFormat);
  const dateOf = ({ timeMs }: Tally): string => pattern.format(timestampFromMillis(timeMs), LOCAL_ZONE);
  const options = await unlessStopped(signal, startingOptions(client, plan));
  if (!options) return;
  const heading = `${flags.showDetailedStats ? 'time, threadId' : 'start.time, end.time'}, ${COLUMNS}`;
  let hasReader = await writeLines(flags.hideHeader ? [] : [heading]);
  const consumer = client.batchConsumer(options);
  const committer = new Committer(consumer, plan.commitIntervalMs);
  const tally: Tally = { timeMs: Date.now(), count: 0, sizeBytes: 0, rebalanceMs: 0 };
  let reported = { ...tally };
  let [joinStartMs, lastRecordMs] = [tally.timeMs, tally.timeMs];
  consumer.subscribe(plan.topics, {
    onAssigned: (): void => {
      tally.rebalanceMs += Date.now() - joinStartMs;
    },
    onRevoked: (): Promise<void> => {
      joinStartMs = Date.now();
      return committer.commit();
    },
  });
  const report = async (): Promise<void> => {
    const start = flags.showDetailedStats ? `${dateOf(tally)}, 0` : `${dateOf(reported)}, ${dateOf(tally)}`;
    hasReader = await writeLines([`${start}, ${figures(reported, tally)}`]);
    reported = { ...tally };
  };
  while (
    tally.count < flags.numRecords &&
    tally.timeMs - lastRecordMs < flags.timeout &&
    hasReader &&
    !signal.aborted
  ) {
    const cursors = await consumer.poll(POLL_MS);
    for (const cursor of cursors) countRecords(cursor, tally);
    tally.timeMs = Date.now();
    if (cursors.length > 0) lastRecordMs = tally.timeMs;
    if (flags.showDetailedStats && tally.timeMs - reported.timeMs >= flags.reportingInterval) await report();
    await committer.commitIfDue();
  }
  if (!flags.showDetailedStats || tally.count > reported.count) await report();
  if (tally.count < flags.numRecords && tally.timeMs - lastRecordMs >= flags.timeout) {
    terminalLogger.warn(
      `Read ${tally.count} of ${flags.numRecords} records, then none for ${flags.timeout} ms. --timeout sets the wait.`,
    );
  }
}

export async function consumerPerformance(flags: ConsumerPerformanceFlags): Promise<void> {
  const madeUpGroup = `perf-consumer-${Math.floor(Math.random() * 100_000)}`;
  const properties = await clientProperties(
    flags,
    { 'client.id': 'perf-consumer-client', 'group.id': flags.group ?? madeUpGroup, 'auto.offset.reset': 'earliest' },
    { 'max.partition.fetch.bytes': flags.fetchSize, 'auto.offset.reset': flags.fromLatest ? 'latest' : undefined },
  );
  const plan = readingPlan(flags, properties);
  await withClient(properties, (client) => measure(client, plan, flags));
}
