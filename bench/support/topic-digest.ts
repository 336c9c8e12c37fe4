import { hash } from 'node:crypto';
import type { Log } from '../../core/index.ts';

/** Of the JSON values of a topic's committed records, whatever their order and spelling. */
export async function topicDigest(log: Log, topic: string, kind: 'stream' | 'table'): Promise<string> {
  const partitions = (await log.admin.describeTopics([topic])).flatMap((each) =>
    each.partitions.map(({ partition }) => ({ topic, partition })),
  );
  const ends = await log.admin.listOffsets(partitions, 'latest');
  const consumer = log.consumer({ partitions, maxPollRecords: 10_000 });
  const rows = new Map<string, number>();
  let [count, sum] = [0, 0];
  while (ends.some((end) => (consumer.position(end) ?? 0) < end.offset)) {
    for (const { key, value } of await consumer.poll(100)) {
      const entries = value && Object.entries(JSON.parse(value.toString())).sort();
      const digest = Number.parseInt(hash('md5', JSON.stringify(entries)).slice(0, 6), 16);
      const name = key?.toString('latin1') ?? '';
      if (kind === 'stream') [count, sum] = [count + 1, sum + digest];
      else if (value) rows.set(name, digest);
      else rows.delete(name);
    }
  }
  await consumer.close();
  for (const digest of rows.values()) [count, sum] = [count + 1, sum + digest];
  return `${count} rows with the sum ${sum}`;
}
