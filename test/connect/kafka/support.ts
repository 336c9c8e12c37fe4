import { expect } from 'vitest';
import type { ConsumerRecord, Log } from '../../../core/index.ts';
import { seededRandom } from '../../support/seeded.ts';

export type Sent = Parameters<ReturnType<Log['producer']>['sendBatch']>[0][number];

/** The committed records of one partition, from an offset. */
export async function readFrom(log: Log, topic: string, partition: number, offset?: number) {
  const partitions = [{ topic, partition }];
  const [end] = await log.admin.listOffsets(partitions, 'latest');
  const consumer = log.consumer({ partitions });
  if (offset !== undefined) consumer.seek({ topic, partition, offset });
  const records: ConsumerRecord[] = [];
  while ((consumer.position(end!) ?? 0) < end!.offset) records.push(...(await consumer.poll(100)));
  await consumer.close();
  return records;
}

const hex = (bytes: Uint8Array | null) => bytes && Buffer.from(bytes).toString('hex');

/** All of a record but its offset. */
export const contentOf = ({ partition, timestampMs, key, value, headers }: ConsumerRecord) =>
  JSON.stringify([partition, timestampMs, hex(key), hex(value), headers.map((each) => [each.key, hex(each.value)])]);

export async function contentsOf(log: Log, topic: string) {
  const [description] = await log.admin.describeTopics([topic]);
  const partitions = [];
  for (const { partition } of description!.partitions) {
    partitions.push((await readFrom(log, topic, partition)).map(contentOf));
  }
  return partitions;
}

export async function send(log: Log, records: Sent[]) {
  const producer = log.producer();
  await producer.sendBatch(records);
  await producer.close();
}

/** Transactions of odd records, of which every third is aborted, so that offsets have gaps. */
export async function writeTransactions(log: Log, topic: string, partitions: number, count: number, seed = 1) {
  const { below } = seededRandom(seed);
  const bytes = () => (below(6) === 0 ? null : Buffer.from(Array.from({ length: below(12) }, () => below(256))));
  const producer = log.producer({ transactionalId: `writer-${topic}`, compression: 'gzip' });
  for (let index = 0; index < count; index++) {
    const records = Array.from({ length: 1 + below(12) }, () => ({
      topic,
      partition: below(partitions),
      timestampMs: Date.now() - below(1_000_000),
      key: bytes(),
      value: bytes(),
      headers: Array.from({ length: below(4) }, () => ({ key: ['a', 'ü', ''][below(3)]!, value: bytes() })),
    }));
    const abort = new Error('Aborted on purpose.');
    await producer
      .transaction(async (transaction) => {
        await transaction.sendBatch(records);
        if (index % 3 === 1) throw abort;
      })
      .catch((error) => expect(error).toBe(abort));
  }
  await producer.close();
}

/** One group for every offset of a partition, up to its end, with markers and aborted records among them. */
export async function placeGroups(log: Log, topic: string, partition: number, step = 1) {
  const [end] = await log.admin.listOffsets([{ topic, partition }], 'latest');
  const offsets = Array.from({ length: Math.floor(end!.offset / step) + 1 }, (_, index) => end!.offset - index * step);
  const groups = offsets.map((offset) => ({ groupId: `at-${topic}-${offset}`, topic, partition, offset }));
  for (const { groupId, ...offset } of groups) await log.admin.alterGroupOffsets(groupId, [offset]);
  return groups;
}

/** Each group has just the same records left to read on both sides. */
export async function expectSameRest(
  original: Log,
  copy: Log,
  groups: Awaited<ReturnType<typeof placeGroups>>,
  prefix = '',
) {
  const { topic, partition } = groups[0]!;
  const [there, here] = [await readFrom(original, topic, partition), await readFrom(copy, prefix + topic, partition)];
  const rest = (records: ConsumerRecord[], from: number) =>
    records.filter(({ offset }) => offset >= from).map(contentOf);
  for (const { groupId, offset } of groups) {
    const translated = await copy.admin.listGroupOffsets(groupId);
    const found = translated.find((each) => each.topic === prefix + topic && each.partition === partition);
    expect(rest(here, found!.offset), groupId).toEqual(rest(there, offset));
  }
}
