import { BATCH_HEADER_BYTES, type BatchHeader, readBatchHeader } from '../../protocol/record-batch.ts';
import { MAX_NAME_LENGTH } from '../metadata/topic-rules.ts';
import type { Connection } from './handler.ts';

/** For each connection. The oldest go first. */
const MAX_MISSED_STARTS = 1000;

/**
 * A partition takes any sequence from a producer that it does not know. So when a producer's first batch is refused, as
 * by a leader that is not ready yet, those behind it on the connection must be refused too, or they would overtake it.
 */
const missedStarts: WeakMap<Connection, Set<string>> = new WeakMap();

function keyOf(topic: string, partition: number, { producerId, producerEpoch }: BatchHeader): string {
  return `${producerId}/${producerEpoch}/${partition}/${topic}`;
}

/** `batch` need not have been checked. */
export function noteRefusal(connection: Connection, topic: string, partition: number, batch: Buffer): void {
  const header = batch.length >= BATCH_HEADER_BYTES ? readBatchHeader(batch) : undefined;
  if (!header || header.producerId < 0 || header.baseSequence !== 0 || topic.length > MAX_NAME_LENGTH) return;
  const missed = (missedStarts.get(connection) ?? new Set<string>()).add(keyOf(topic, partition, header));
  const [oldest = ''] = missed;
  if (missed.size > MAX_MISSED_STARTS) missed.delete(oldest);
  missedStarts.set(connection, missed);
}

/** Whether only the producer's first batch may be appended. Its return settles the debt, until it is refused again. */
export function awaitsStart(connection: Connection, topic: string, partition: number, header: BatchHeader): boolean {
  const missed = missedStarts.get(connection);
  if (!missed?.size) return false;
  const key = keyOf(topic, partition, header);
  return header.baseSequence === 0 ? missed.delete(key) : missed.has(key);
}
