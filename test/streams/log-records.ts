import type { Log } from 'millrace';
import { PARTITIONS, TABLES, type Written } from './every-operator.ts';

/** The committed records of a topic, with keys and values read as JSON. */
export async function readTopic(log: Log, topic: string) {
  const [described] = await log.admin.describeTopics([topic]);
  const partitions = described!.partitions.map(({ partition }) => ({ topic, partition }));
  const ends = await log.admin.listOffsets(partitions, 'latest', { isolationLevel: 'read_committed' });
  const parse = (bytes: Buffer): unknown => JSON.parse(bytes.toString());
  const consumer = log.consumer({ partitions, keyDeserializer: parse, valueDeserializer: parse });
  const records = [];
  while (ends.some((end) => (consumer.position(end) ?? 0) < end.offset)) records.push(...(await consumer.poll(20)));
  await consumer.close();
  return records;
}

export async function writeInput(log: Log, input: readonly Written[]) {
  // The records are dated 1970.
  const config = { 'retention.ms': -1 };
  await log.admin.createTopics(
    Object.entries(PARTITIONS).map(([topic, partitions]) => ({ topic, partitions, config })),
  );
  const producer = log.producer({ keySerializer: String, valueSerializer: String });
  await producer.sendBatch(input);
  await producer.close();
}

/** As sorted `key=value`: every record of a stream, and the current rows of a table. */
export async function readResults(log: Log, topics: readonly string[]) {
  const results: Record<string, string[]> = {};
  for (const topic of topics) {
    const pairs = (await readTopic(log, topic)).map(({ key, value }) => [key, value] as const);
    const rows = TABLES.includes(topic) ? [...new Map(pairs)].filter(([, value]) => value !== null) : pairs;
    results[topic] = rows.map(([key, value]) => `${key}=${value}`).sort();
  }
  return results;
}
