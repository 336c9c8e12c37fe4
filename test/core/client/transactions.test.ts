import { describe, expect, test } from 'vitest';
import { isFenced, isStaleMember } from '../../../core/client/errors.ts';
import type { ConsumerRecord, Log, Producer } from '../../../core/index.ts';
import {
  type ClientOptions,
  type Exchange,
  newTopic,
  numbered,
  onEachBackEnd,
  readAll,
  take,
  uniqueName,
  valuesOf,
} from '../../support/back-ends.ts';
import { seededRandom } from '../../support/seeded.ts';

const LONG = { timeout: 40_000 };
const producerOf = (log: Log, options = {}) => log.producer({ transactionalId: uniqueName('id'), ...options });
const fail = () => Promise.reject(new Error('changed my mind'));

onEachBackEnd((backEnd) => {
  describe.each([1, 2])('transactions v%i', (protocol) => {
    const connect = (options: ClientOptions = {}) => backEnd.connect({ ...options, v1: protocol === 1 });

    test('readers see exactly the committed ones of two interleaved producers', async () => {
      const versions = new Map<string, number>();
      const log = connect({
        intercept(exchange) {
          versions.set(exchange.name, exchange.version);
          return exchange.deliver();
        },
      });
      const topic = await newTopic(log.admin, 2);
      const committed: string[] = [];
      const work = async (seed: number) => {
        const [random, producer] = [seededRandom(seed), producerOf(log)];
        for (const round of numbered(8)) {
          const records = [0, 1, 0].map((partition, index) => ({
            topic,
            partition,
            value: `${seed}.${round}.${index}`,
          }));
          const commits = random.below(2) === 0;
          const outcome = producer.transaction(async (transaction) => {
            for (const record of records) await transaction.send(record);
            return commits ? round : fail();
          });
          await (commits ? expect(outcome).resolves.toBe(round) : expect(outcome).rejects.toThrow('changed my mind'));
          if (commits) committed.push(...records.map(({ value }) => value));
        }
      };
      await Promise.all([work(1), work(2)]);
      expect(valuesOf(await readAll(log, topic)).sort()).toEqual(committed.sort());
      expect(await readAll(log, topic, 'read_uncommitted')).toHaveLength(48);
      expect([versions.get('Produce'), versions.get('EndTxn')]).toEqual(protocol === 1 ? [11, 4] : [12, 5]);
      expect(versions.has('AddPartitionsToTxn')).toBe(protocol === 1);
    });

    test('a send that fails aborts the transaction, even if nobody awaited it', async () => {
      const log = connect();
      const topic = await newTopic(log.admin, 1, { 'max.message.bytes': 500 });
      const producer = producerOf(log);
      const failed = producer.transaction(async (transaction) => {
        await transaction.send({ topic, value: 'doomed' });
        void transaction.send({ topic, value: 'x'.repeat(600) });
      });
      await expect(failed).rejects.toMatchObject({ code: 'MESSAGE_TOO_LARGE' });
      await producer.transaction((transaction) => void transaction.send({ topic, value: 'kept' }));
      expect(valuesOf(await readAll(log, topic))).toEqual(['kept']);
    });

    test('a newer producer fences the older, whose open transaction is aborted', async () => {
      const log = connect();
      const topic = await newTopic(log.admin);
      const transactionalId = uniqueName('id');
      const [zombie, successor] = [log.producer({ transactionalId }), log.producer({ transactionalId })];
      const stale = zombie.transaction(async (transaction) => {
        await transaction.send({ topic, value: 'stale' });
        await successor.transaction((inner) => inner.send({ topic, value: 'fresh' }));
      });
      await expect(stale).rejects.toSatisfy(isFenced);
      await expect(zombie.transaction((transaction) => transaction.send({ topic, value: 'again' }))).rejects.toSatisfy(
        isFenced,
      );
      await successor.transaction((transaction) => transaction.send({ topic, value: 'still fresh' }));
      expect(valuesOf(await readAll(log, topic))).toEqual(['fresh', 'still fresh']);
    });

    test('a transaction that outlives its timeout cannot commit', async () => {
      const log = connect();
      const topic = await newTopic(log.admin);
      const transactionalId = uniqueName('id');
      const slow = log.producer({ transactionalId, transactionTimeoutMs: 1500 }).transaction(async (transaction) => {
        await transaction.send({ topic, value: 'slow' });
        const state = async () => (await log.admin.describeTransactions([transactionalId]))[0]!.state;
        await expect.poll(state, LONG).toBe('CompleteAbort');
      });
      await expect(slow).rejects.toMatchObject({ code: expect.stringMatching(/FENCED|EPOCH|INVALID_TXN_STATE/) });
      expect(await readAll(log, topic)).toEqual([]);
    });

    test('a commit whose reply is lost is sent again, and never turned into an abort', async () => {
      const verdicts: unknown[] = [];
      const log = connect({
        async intercept(exchange) {
          const response = await exchange.deliver();
          return exchange.name === 'EndTxn' && verdicts.push(exchange.request.commit) <= 2
            ? exchange.disconnect()
            : response;
        },
      });
      const topic = await newTopic(log.admin);
      const producer = producerOf(log);
      for (const value of ['a', 'b']) await producer.transaction((transaction) => transaction.send({ topic, value }));
      expect(valuesOf(await readAll(log, topic))).toEqual(['a', 'b']);
      expect(new Set(verdicts)).toEqual(new Set([true]));
    });

    test('a commit that is never answered is reported as unknown', async () => {
      const verdicts: unknown[] = [];
      const reader = connect();
      const topic = await newTopic(reader.admin);
      await producerOf(reader).transaction((transaction) => transaction.send({ topic, value: 'warm' }));
      const log = connect({
        retryTimeoutMs: 2000,
        async intercept(exchange) {
          const response = await exchange.deliver();
          return exchange.name === 'EndTxn' && verdicts.push(exchange.request.commit)
            ? exchange.disconnect()
            : response;
        },
      });
      const producer = producerOf(log);
      const outcome = producer.transaction((transaction) => transaction.send({ topic, value: 'unsure' }));
      await expect(outcome).rejects.toMatchObject({ code: 'COMMIT_UNKNOWN' });
      await expect(producer.transaction(() => {})).rejects.toMatchObject({ code: 'COMMIT_UNKNOWN' });
      await producer.close();
      expect(new Set(verdicts)).toEqual(new Set([true]));
      expect(valuesOf(await readAll(reader, topic))).toEqual(['warm', 'unsure']);
    });

    test('a late copy of a commit does not end the next transaction', async () => {
      let delayed: Exchange | undefined;
      const log = connect({
        async intercept(exchange) {
          if (exchange.name !== 'EndTxn' || delayed) return exchange.deliver();
          delayed = exchange;
          return exchange.disconnect();
        },
      });
      const topic = await newTopic(log.admin);
      const producer = producerOf(log);
      await producer.transaction((transaction) => transaction.send({ topic, value: 'first' }));
      const second = producer.transaction(async (transaction) => {
        await transaction.send({ topic, value: 'second' });
        expect(await delayed!.deliver(backEnd.channel())).not.toMatchObject({ errorCode: 0 });
        await fail();
      });
      await expect(second).rejects.toThrow('changed my mind');
      expect(valuesOf(await readAll(log, topic))).toEqual(['first']);
    });

    test('read, process and write is exactly once through aborts', async () => {
      const log = connect();
      const [input, output] = await Promise.all([newTopic(log.admin), newTopic(log.admin)]);
      await log.producer().sendBatch(numbered(30).map((value) => ({ topic: input, value })));
      const groupId = uniqueName('group');
      const consumer = log.consumer({ groupId, topics: [input], maxPollRecords: 7 });
      const producer = producerOf(log);
      for (let [round, done] = [0, 0]; done < 30; round++) {
        const records = await take(consumer, 1);
        const outcome = producer.transaction(async (transaction) => {
          await transaction.sendOffsets(consumer);
          await transaction.sendBatch(records.map(({ value }) => ({ topic: output, value })));
          return round % 2 === 0 ? fail() : records.length;
        });
        done += await outcome.catch(() => 0);
      }
      await consumer.close();
      expect(valuesOf(await readAll(log, output))).toEqual(numbered(30));
      expect(await log.admin.listGroupOffsets(groupId)).toEqual([{ topic: input, partition: 0, offset: 30 }]);
    });

    test('offsets of an open transaction are waited for, not read past', async () => {
      let refusals = 0;
      const log = connect({
        async intercept(exchange) {
          const response = await exchange.deliver();
          if (exchange.name === 'OffsetFetch' && JSON.stringify(response).includes('"errorCode":88')) refusals++;
          return response;
        },
      });
      const topic = await newTopic(log.admin);
      const [groupId, position] = [uniqueName('group'), { topic, partition: 0, offset: 5 }];
      const consumer = log.consumer({ groupId, partitions: [position] });
      const { reading } = await producerOf(log).transaction(async (transaction) => {
        await transaction.sendOffsets(consumer, [position]);
        const pending = consumer.committed();
        await expect.poll(() => refusals, LONG).toBeGreaterThan(0);
        return { reading: pending };
      });
      expect(await reading).toEqual([position]);
    });

    test('a member that its group has dropped cannot commit output', async () => {
      const log = connect();
      const [input, output] = await Promise.all([newTopic(log.admin), newTopic(log.admin)]);
      await log.producer().send({ topic: input, value: 'a' });
      const groupId = uniqueName('group');
      const consumer = log.consumer({ groupId, topics: [input] });
      await take(consumer, 1);
      await log.admin.removeGroupMembers(groupId);
      const outcome = producerOf(log).transaction(async (transaction) => {
        await transaction.send({ topic: output, value: 'a' });
        await transaction.sendOffsets(consumer);
      });
      await expect(outcome).rejects.toSatisfy(isStaleMember);
      expect(await readAll(log, output)).toEqual([]);
      expect(valuesOf(await take(consumer, 1))).toEqual(['a']);
    });
  });

  async function copying(log: Log) {
    const [input, output] = await Promise.all([newTopic(log.admin), newTopic(log.admin)]);
    await log.producer().sendBatch(numbered(4).map((value) => ({ topic: input, value })));
    const consumer = log.consumer({ groupId: uniqueName('group'), topics: [input], maxPollRecords: 1 });
    const copy = (producer: Producer, records: readonly ConsumerRecord[], last = async () => {}) =>
      producer.transaction(async (transaction) => {
        await transaction.sendOffsets(consumer);
        await transaction.sendBatch(records.map(({ value }) => ({ topic: output, value })));
        await last();
      });
    return { input, output, consumer, copy };
  }

  test.each(['fenced', 'closed'])(
    'a transaction that a %s producer cannot begin sends its consumer back',
    async (how) => {
      const log = backEnd.connect();
      const { consumer, copy } = await copying(log);
      const options = { transactionalId: uniqueName('id') };
      const producer = log.producer(options);
      await copy(producer, await take(consumer, 1));
      await (how === 'closed' ? producer.close() : log.producer(options).transaction(() => {}));
      for (const _ of numbered(3)) {
        const records = await take(consumer, 1);
        expect(valuesOf(records)).toEqual(['1']);
        await expect(copy(producer, records)).rejects.toThrow();
      }
    },
  );

  test('a seek after an abort holds', async () => {
    const log = backEnd.connect();
    const { input, consumer, copy } = await copying(log);
    const producer = producerOf(log);
    await copy(producer, await take(consumer, 1));
    await expect(copy(producer, await take(consumer, 1), fail)).rejects.toThrow('changed my mind');
    consumer.seek({ topic: input, partition: 0, offset: 2 });
    const records = await take(consumer, 1);
    expect(valuesOf(records)).toEqual(['2']);
    await expect(copy(producer, records, fail)).rejects.toThrow('changed my mind');
    expect(valuesOf(await take(consumer, 1))).toEqual(['1']);
  });

  test('a consumer that was closed with records in hand commits neither them nor their output', async () => {
    const log = backEnd.connect();
    const { output, consumer, copy } = await copying(log);
    const records = await take(consumer, 1);
    await consumer.close();
    await expect(copy(producerOf(log), records)).rejects.toMatchObject({ code: 'CLOSED' });
    await expect(consumer.commit()).rejects.toMatchObject({ code: 'CLOSED' });
    expect(await readAll(log, output)).toEqual([]);
  });

  test('records are written only inside a transaction', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    const producer = producerOf(log);
    const misuse = { code: 'INVALID_TRANSACTION_USE' };
    await expect(producer.send({ topic, value: 'outside' })).rejects.toMatchObject(misuse);
    const leaked = await producer.transaction((transaction) => transaction);
    await producer.transaction(() => expect(leaked.send({ topic, value: 'leaked' })).rejects.toMatchObject(misuse));
    await expect(log.producer().transaction(() => {})).rejects.toMatchObject(misuse);
    expect(await readAll(log, topic)).toEqual([]);
  });
});
