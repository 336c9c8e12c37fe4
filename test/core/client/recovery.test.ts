import { expect, test } from 'vitest';
import { isStaleMember } from '../../../core/client/errors.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import { newTopic, numbered, onEachBackEnd, readAll, take, uniqueName, valuesOf } from '../../support/back-ends.ts';

const LONG = { timeout: 30_000, interval: 10 };

onEachBackEnd((backEnd) => {
  test('records that wait behind refused offsets fail with them', async () => {
    const log = backEnd.connect({ v1: true });
    const [input, output] = await Promise.all([newTopic(log.admin), newTopic(log.admin)]);
    await log.producer().send({ topic: input, value: 'a' });
    const groupId = uniqueName('group');
    const consumer = log.consumer({ groupId, topics: [input] });
    await take(consumer, 1);
    await log.admin.removeGroupMembers(groupId);
    const outcome = log.producer({ transactionalId: uniqueName('id') }).transaction((transaction) => {
      void transaction.sendOffsets(consumer);
      void transaction.send({ topic: output, value: 'a' });
    });
    await expect(outcome).rejects.toSatisfy(isStaleMember);
    expect(await readAll(log, output)).toEqual([]);
  });

  test('after a commit of unknown outcome, the consumer goes on from what was really committed', async () => {
    const log = backEnd.connect();
    const flaky = backEnd.connect({
      retryTimeoutMs: 1500,
      intercept: async (exchange) => (exchange.name === 'EndTxn' ? exchange.disconnect() : exchange.deliver()),
    });
    const topic = await newTopic(log.admin);
    await log.producer().sendBatch(numbered(2).map((value) => ({ topic, value })));
    const consumer = log.consumer({ groupId: uniqueName('group'), topics: [topic], maxPollRecords: 1 });
    await take(consumer, 1);
    const options = { transactionalId: uniqueName('id') };
    await log.producer(options).transaction(() => {});
    const outcome = flaky.producer(options).transaction((transaction) => transaction.sendOffsets(consumer));
    await expect(outcome).rejects.toMatchObject({ code: 'COMMIT_UNKNOWN' });
    await log.producer(options).transaction(() => {});
    expect(valuesOf(await take(consumer, 1))).toEqual(['0']);
  });

  test('an auto-commit that is being retried does not undo the offsets of a transaction', async () => {
    let [attempts, refusals] = [0, Number.POSITIVE_INFINITY];
    const log = backEnd.connect({
      intercept: async (exchange) =>
        exchange.name === 'OffsetCommit' && ++attempts < refusals ? exchange.disconnect() : exchange.deliver(),
    });
    const source = { topic: await newTopic(log.admin), partition: 0 };
    await log.producer().send({ ...source, value: 'a' });
    const groupId = uniqueName('group');
    const consumer = log.consumer({ groupId, topics: [source.topic], autoCommitIntervalMs: 5 });
    await take(consumer, 1);
    await expect.poll(() => attempts, LONG).toBeGreaterThan(2);
    await log.producer({ transactionalId: uniqueName('id') }).transaction((transaction) => {
      refusals = attempts + 3;
      return transaction.sendOffsets(consumer);
    });
    await expect.poll(() => attempts, LONG).toBe(refusals);
    await consumer.close();
    expect(await log.admin.listGroupOffsets(groupId)).toEqual([{ ...source, offset: 1 }]);
  });

  test('sends that wait for the same outage fail together, not one timeout after another', async () => {
    let requests = 0;
    const log = backEnd.connect({
      retryTimeoutMs: 20,
      async intercept(exchange) {
        requests++;
        return exchange.disconnect();
      },
    });
    const producer = log.producer();
    const sends = numbered(100).map((value) => producer.send({ topic: `t${value}`, value }).catch(({ code }) => code));
    expect(new Set(await Promise.all(sends))).toEqual(new Set(['UNAVAILABLE']));
    expect(requests).toBeLessThan(20);
  });

  test('batches past their delivery timeout fail together', async () => {
    let attempts = 0;
    const log = backEnd.connect({
      intercept: async (exchange) =>
        exchange.name === 'Produce' && ++attempts ? exchange.disconnect() : exchange.deliver(),
    });
    const topic = await newTopic(log.admin);
    const producer = log.producer({ acks: 1, batchSizeBytes: 0, deliveryTimeoutMs: 100 });
    await expect(producer.sendBatch(numbered(100).map((value) => ({ topic, value })))).rejects.toThrow('Gave up');
    await producer.close();
    expect(attempts).toBeLessThan(20);
  });

  test('a group that starts at the latest offset keeps that start, though it has read nothing', async () => {
    const log = backEnd.connect();
    const source = { topic: await newTopic(log.admin), partition: 0 };
    const producer = log.producer();
    await producer.send({ ...source, value: 'before' });
    const options = { groupId: uniqueName('group'), topics: [source.topic], autoOffsetReset: 'latest' as const };
    const first = log.consumer(options);
    while (first.lag(source) !== 0) await first.poll(20);
    await first.close();
    expect(await log.admin.listGroupOffsets(options.groupId)).toEqual([{ ...source, offset: 1 }]);
    await producer.send({ ...source, value: 'between' });
    expect(valuesOf(await take(log.consumer(options), 1))).toEqual(['between']);
  });

  test('the position follows a jump past deleted records', async () => {
    const log = backEnd.connect();
    const source = { topic: await newTopic(log.admin), partition: 0 };
    await log.producer().sendBatch(numbered(5).map((value) => ({ ...source, value })));
    await log.admin.deleteRecords([{ ...source, offset: 5 }]);
    const consumer = log.consumer({ partitions: [source], onOutOfRange: 'reset' });
    consumer.seek({ ...source, offset: 2 });
    while (consumer.lag(source) === undefined) await consumer.poll(20);
    expect(consumer.lag(source)).toBe(0);
  });

  test('lag is 0 at the last record of a loop, though a marker follows it', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    const records = numbered(2).map((value) => ({ topic, value }));
    await log.producer({ transactionalId: uniqueName('id') }).transaction((each) => each.sendBatch(records));
    const consumer = log.consumer({ topics: [topic] });
    const lags: unknown[] = [];
    for await (const record of consumer) if (lags.push(consumer.lag(record)) === 2) break;
    expect(lags).toEqual([2, 0]);
  });

  test('a new topic is assigned although the leader does not subscribe to it', async () => {
    const log = backEnd.connect();
    const [known, later] = [await newTopic(log.admin), uniqueName('later')];
    const options = { groupId: uniqueName('group'), heartbeatIntervalMs: 30 };
    const leader = log.consumer({ ...options, topics: [known] });
    leader.observe().subscribe();
    await expect.poll(() => leader.assignment(), LONG).toHaveLength(1);
    let rebalances = 0;
    const follower = log.consumer({ ...options, topics: [later], onAssigned: () => void rebalances++ });
    follower.observe().subscribe();
    await expect.poll(() => rebalances, LONG).toBeGreaterThan(0);
    await log.admin.createTopics([{ topic: later, partitions: 1 }]);
    await expect.poll(() => follower.assignment(), LONG).toHaveLength(1);
  });

  test('heartbeats go on after an unexpected error', async () => {
    let beats = 0;
    const log = backEnd.connect({
      intercept: async (exchange) =>
        exchange.name === 'Heartbeat' && ++beats === 1
          ? { errorCode: ErrorCode.UnknownServerError }
          : exchange.deliver(),
    });
    const topics = [await newTopic(log.admin)];
    log
      .consumer({ groupId: uniqueName('group'), topics, heartbeatIntervalMs: 10 })
      .observe()
      .subscribe();
    await expect.poll(() => beats, LONG).toBeGreaterThan(1);
  });

  test('a changed subscription gives no more of the old topic', async () => {
    const log = backEnd.connect();
    const topics = await Promise.all([newTopic(log.admin), newTopic(log.admin)]);
    await log.producer().sendBatch([...topics, ...topics].map((topic) => ({ topic, value: topic })));
    const consumer = log.consumer({ topics: [topics[0]], maxPollRecords: 1 });
    await take(consumer, 1);
    consumer.subscribe([topics[1]]);
    expect(valuesOf(await take(consumer, 1))).toEqual([topics[1]]);
  });

  test('a reset goes back only if the log refuses the position again', async () => {
    let refusals = 1;
    const log = backEnd.connect({
      async intercept(exchange) {
        if (exchange.name !== 'Fetch' || refusals-- <= 0) return exchange.deliver();
        const response = (await exchange.deliver()) as { topics: { partitions: object[] }[] };
        Object.assign(response.topics[0]!.partitions[0]!, { errorCode: ErrorCode.OffsetOutOfRange });
        return response;
      },
    });
    const source = { topic: await newTopic(log.admin), partition: 0 };
    await log.producer().sendBatch(numbered(3).map((value) => ({ ...source, value })));
    const consumer = log.consumer({ partitions: [source], onOutOfRange: 'reset', maxPollRecords: 1 });
    consumer.seek({ ...source, offset: 2 });
    expect(valuesOf(await take(consumer, 1))).toEqual(['2']);
    consumer.seek({ ...source, offset: 9 });
    expect(valuesOf(await take(consumer, 1))).toEqual(['0']);
  });

  test('a poll with no timeout is refused', async () => {
    const consumer = backEnd.connect().consumer();
    await expect(consumer.poll(undefined as never)).rejects.toThrow('timeout');
  });
});
