import { expect, onTestFinished, test } from 'vitest';
import { spanOf } from '../../core/common/bytes.ts';
import { openLogClient } from '../../core/open-log.ts';
import { ensureTopics } from '../../core/steps/topics.ts';
import { startKafka } from './support/brokers.ts';

const SWEEP_MS = 5000;

test("Apache Kafka sweeps back-dated records from a plain topic at once, but not from a pipeline's", async () => {
  const properties = { 'log.retention.check.interval.ms': SWEEP_MS, 'log.initial.task.delay.ms': 0 };
  const kafka = await startKafka({ properties });
  onTestFinished(kafka.remove);
  const log = await openLogClient({ bootstrap: kafka.bootstrap });
  onTestFinished(() => log.close());
  const context = { log, topicSettings: () => undefined };
  // As instances do that start together.
  const counts = await Promise.all([1, 2, 3].map(() => ensureTopics(context, [{ topic: 'kept', role: 'stream' }])));
  expect(counts.map((each) => each.get('kept'))).toEqual([1, 1, 1]);
  await log.admin.createTopics(['plain', 'later', 'last'].map((topic) => ({ topic, partitions: 1 })));
  const producer = log.batchProducer({ transactionalId: 'import' });
  await producer.init();
  const write = async (topic: string) => {
    const writer = await producer.topic(topic);
    producer.begin();
    writer.partitions[0]!.append(Date.UTC(2019, 0, 1), null, spanOf('old'));
    await producer.commit();
  };
  const startOf = async (topic: string) =>
    (await log.admin.listOffsets([{ topic, partition: 0 }], 'earliest'))[0]!.offset;

  // A sweep has just passed then, so none falls inside the next transaction.
  await write('plain');
  await expect.poll(() => startOf('plain')).toBeGreaterThan(0);
  await write('kept');
  // Two more, so that a whole one lies between.
  for (const topic of ['later', 'last']) {
    await write(topic);
    await expect.poll(() => startOf(topic)).toBeGreaterThan(0);
  }
  expect(await startOf('kept')).toBe(0);
  expect((await log.admin.describeConfigs({ topic: 'kept' }))['retention.ms']?.value).toBe('604800000');
}, 240_000);
