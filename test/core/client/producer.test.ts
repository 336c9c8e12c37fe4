import { EventEmitter, once } from 'node:events';
import { concat, from, throwError } from 'rxjs';
import { expect, test } from 'vitest';
import { murmur2 } from '../../../core/client/producer/key-hash.ts';
import { spanOf } from '../../../core/common/bytes.ts';
import { CODEC_NAMES } from '../../../core/protocol/compression.ts';
import { Fetch } from '../../../core/protocol/messages/records.ts';
import { readBatchHeader } from '../../../core/protocol/record-batch.ts';
import {
  type Exchange,
  newTopic,
  numbered,
  onEachBackEnd,
  readAll,
  uniqueName,
  valuesOf,
} from '../../support/back-ends.ts';
import { seededRandom } from '../../support/seeded.ts';

type Topics = { name: string; partitions: { partition: number; records: Buffer }[] }[];
const batchOf = ({ request }: Exchange) => readBatchHeader((request.topics as Topics)[0]!.partitions[0]!.records);

test('keys hash as in kafkajs, which follows Java', async () => {
  const { Partitioners } = await import('kafkajs');
  const theirs = Partitioners.DefaultPartitioner();
  const partitionMetadata = Array.from({ length: 997 }, (_, partitionId) => ({ partitionId, leader: 0 }));
  const random = seededRandom(1);
  for (let length = 0; length < 40; length++) {
    const key = random.bytes(length);
    const expected = theirs({ topic: 't', partitionMetadata, message: { key, value: null } } as never);
    expect((murmur2(spanOf(key)) & 0x7fffffff) % 997).toBe(expected);
  }
});

onEachBackEnd((backEnd) => {
  test('a record comes back whole, and null differs from empty', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    const headers = [
      { key: 'a', value: 'é' },
      { key: 'a', value: null },
    ];
    const sent = await log.producer().sendBatch([
      { topic, key: 'ключ', value: Uint8Array.of(0, 255), headers, timestampMs: Date.now() - 5 },
      { topic, key: '', value: '' },
      { topic, value: null, headers: { one: '1' } },
    ]);
    const records = await readAll(log, topic);
    expect(records).toMatchObject(sent);
    expect(records).toMatchObject([
      {
        offset: 0,
        key: Buffer.from('ключ'),
        value: Buffer.of(0, 255),
        headers: [{ key: 'a', value: Buffer.from('é') }, headers[1]],
      },
      { offset: 1, key: Buffer.alloc(0), value: Buffer.alloc(0), headers: [] },
      { offset: 2, key: null, value: null, headers: [{ key: 'one', value: Buffer.from('1') }] },
    ]);
  });

  test.each(CODEC_NAMES)('batches are stored with %s', async (compression) => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    await log.producer({ compression }).sendBatch(numbered(500).map((value) => ({ topic, value })));
    expect(valuesOf(await readAll(log, topic))).toEqual(numbered(500));
    const topics = [{ name: topic, partitions: [{ partition: 0, offset: 0, maxBytes: 1 }] }];
    const request = { maxWaitMs: 0, minBytes: 0, maxBytes: 1, isolationLevel: 0, topics };
    const response = await backEnd.channel().send({ api: Fetch, version: 12, request });
    expect(CODEC_NAMES[readBatchHeader(response.topics[0]!.partitions[0]!.records!).attributes & 7]).toBe(compression);
  });

  test.each(['all', 1, 0] as const)(
    'unawaited sends keep their order through a small buffer, acks %s',
    async (acks) => {
      const log = backEnd.connect();
      const topic = await newTopic(log.admin);
      const producer = log.producer({ acks, batchSizeBytes: 300, bufferMemoryBytes: 2000 });
      const reused = Buffer.alloc(4);
      const sends = numbered(2000, 1000).map((value) => producer.send({ topic, value: reused.fill(value) }));
      await producer.flush();
      expect((await Promise.all(sends)).map(({ offset }) => offset)).toEqual(
        sends.map((_, index) => (acks ? index : -1)),
      );
      await expect
        .poll(async () => valuesOf(await readAll(log, topic)), { timeout: 30_000 })
        .toEqual(numbered(2000, 1000));
    },
  );

  test('a missing topic is created by the first send', async () => {
    const log = backEnd.connect();
    const topic = uniqueName('new');
    await log.producer().send({ topic, value: 'first' });
    expect(valuesOf(await readAll(log, topic))).toEqual(['first']);
  });

  test('partitioners', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin, 3);
    const records = numbered(6).map((value) => ({ topic, value }));
    const place = async (options: Parameters<typeof log.producer>[0], sent = records) =>
      (await log.producer(options).sendBatch(sent)).map(({ partition }) => partition);
    expect(await place({ partitioner: 'round-robin' })).toEqual([0, 1, 2, 0, 1, 2]);
    expect(await place({ partitioner: ({ value }, count) => (5 - Number(value)) % count })).toEqual([2, 1, 0, 2, 1, 0]);
    expect(new Set(await place({})).size).toBe(1);
    const many = numbered(300).map((value) => ({ topic, value }));
    expect(new Set(await place({ batchSizeBytes: 300 }, many)).size).toBe(3);
    const keyed = records.map((record) => ({ ...record, key: record.value }));
    expect(await place({}, keyed)).toEqual(keyed.map(({ key }) => (murmur2(spanOf(key)) & 0x7fffffff) % 3));
  });

  test('a partitioner sees a record as it was sent, though its buffers are reused', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin, 3);
    const seen: unknown[] = [];
    const producer = log.producer<Uint8Array, Buffer>({
      partitioner: ({ key, value, headers }) => {
        seen.push([key?.[0], value?.readUInt8(), JSON.stringify(headers)]);
        return key![0]!;
      },
    });
    const [key, value] = [new Uint8Array(1), Buffer.alloc(1)];
    const headers = { tag: value };
    const expected: unknown[] = [];
    const sends = [0, 1, 2].map((byte) => {
      key[0] = value[0] = byte;
      expected.push([byte, byte, JSON.stringify(headers)]);
      return producer.send({ topic, key, value, headers });
    });
    expect((await Promise.all(sends)).map(({ partition }) => partition)).toEqual([0, 1, 2]);
    expect(seen).toEqual(expected);
  });

  test('a producer follows a topic that is deleted, or made anew with fewer partitions', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin, 3);
    const producer = log.producer({ partitioner: 'round-robin', deliveryTimeoutMs: 3000 });
    const send = async () =>
      (await producer.sendBatch(numbered(3).map((value) => ({ topic, value })))).map(({ partition }) => partition);
    expect(await send()).toEqual([0, 1, 2]);
    await log.admin.deleteTopics([topic]);
    await log.admin.createTopics([{ topic, partitions: 2 }]);
    expect(await send()).toEqual([0, 1, 0]);
    await log.admin.deleteTopics([topic]);
    expect(await send()).toEqual([0, 0, 0]);
  });

  test('headers that would be dropped or altered are refused', async () => {
    const producer = backEnd.connect().producer();
    for (const headers of [new Map([['a', 'b']]), 'ab', { '\ud800': 'a' }, [{ key: 5, value: 'a' }]]) {
      const sent = producer.send({ topic: 'unused', value: 'a', headers: headers as never });
      await expect(sent).rejects.toMatchObject({ code: 'INVALID_RECORD' });
    }
  });

  test('lingering gathers sends into one batch, and flush ends it', async () => {
    const counts: number[] = [];
    const log = backEnd.connect({
      intercept(exchange) {
        if (exchange.name === 'Produce') counts.push(batchOf(exchange).recordCount);
        return exchange.deliver();
      },
    });
    const topic = await newTopic(log.admin);
    const producer = log.producer<string, object>({
      lingerMs: 600_000,
      valueSerializer: (value) => JSON.stringify(value),
    });
    for (const n of [1, 2, 3]) {
      void producer.send({ topic, value: { n } });
      await log.admin.listTopics();
    }
    await producer.flush();
    expect(counts).toEqual([3]);
    expect(valuesOf(await readAll(log, topic))).toEqual(['{"n":1}', '{"n":2}', '{"n":3}']);
  });

  test('lost requests and lost replies neither lose, double nor reorder, and no batch is renumbered', async () => {
    const random = seededRandom(7);
    const countBySequence = new Map<string, number>();
    let [faults, inFlight, mostInFlight, acknowledged] = [0, 0, 0, 0];
    const log = backEnd.connect({
      async intercept(exchange) {
        if (exchange.name !== 'Produce') return exchange.deliver();
        const { producerId, producerEpoch, baseSequence, recordCount } = batchOf(exchange);
        const name = `${producerId}/${producerEpoch}/${baseSequence}`;
        expect(countBySequence.get(name) ?? recordCount).toBe(recordCount);
        countBySequence.set(name, recordCount);
        mostInFlight = Math.max(mostInFlight, ++inFlight);
        if (acknowledged === 0) expect(inFlight).toBe(1);
        const fault = random.below(12);
        try {
          const response = fault === 0 ? undefined : await exchange.deliver();
          if (fault <= 1 && ++faults) exchange.disconnect();
          acknowledged++;
          return response;
        } finally {
          inFlight--;
        }
      },
    });
    const topic = await newTopic(log.admin);
    const sent = await log
      .producer({ batchSizeBytes: 200 })
      .sendBatch(numbered(1500).map((value) => ({ topic, value })));
    expect(valuesOf(await readAll(log, topic))).toEqual(numbered(1500));
    expect(sent.map(({ offset }) => String(offset))).toEqual(numbered(1500));
    expect([...countBySequence.values()].reduce((sum, count) => sum + count)).toBe(1500);
    expect(faults).toBeGreaterThan(10);
    expect(mostInFlight).toBe(5);
  });

  test('a batch that goes unanswered until its timeout is reported as unknown, and later ones go on', async () => {
    let cut = true;
    const log = backEnd.connect({
      async intercept(exchange) {
        const response = await exchange.deliver();
        return exchange.name === 'Produce' && cut ? exchange.disconnect() : response;
      },
    });
    const topic = await newTopic(log.admin);
    const producer = log.producer({ deliveryTimeoutMs: 200 });
    await expect(producer.send({ topic, value: 'unsure' })).rejects.toMatchObject({ code: 'DELIVERY_UNKNOWN' });
    cut = false;
    await producer.send({ topic, value: 'next' });
    expect(valuesOf(await readAll(log, topic))).toEqual(['unsure', 'next']);
  });

  test('a refused batch fails alone', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin, 1, { 'max.message.bytes': 500 });
    const producer = log.producer({ batchSizeBytes: 0 });
    const outcomes = await Promise.allSettled(
      ['a', 'b', 'x'.repeat(600), 'c', 'd'].map((value) => producer.send({ topic, value })),
    );
    expect(outcomes.map((each) => (each.status === 'rejected' ? each.reason.code : each.value.offset))).toEqual([
      0,
      1,
      'MESSAGE_TOO_LARGE',
      2,
      3,
    ]);
    expect(valuesOf(await readAll(log, topic))).toEqual(['a', 'b', 'c', 'd']);
  });

  test('a full buffer refuses a send after maxBlockMs, and that record is never written', async () => {
    const gate = new EventEmitter();
    const opened = once(gate, 'open');
    const log = backEnd.connect({
      async intercept(exchange) {
        if (exchange.name === 'Produce' && gate.emit('held')) await opened;
        return exchange.deliver();
      },
    });
    const topic = await newTopic(log.admin);
    const producer = log.producer({ bufferMemoryBytes: 10, maxBlockMs: 20 });
    const held = producer.send({ topic, value: 'held' });
    await once(gate, 'held');
    await expect(producer.send({ topic, value: 'refused' })).rejects.toMatchObject({ code: 'BUFFER_FULL' });
    gate.emit('open');
    await held;
    await producer.close();
    expect(valuesOf(await readAll(log, topic))).toEqual(['held']);
  });

  test.each([
    [{ value: { not: 'bytes' } }, /of type object/],
    [{ value: undefined }, /of type undefined/],
    [{ value: '\ud800' }, /not valid Unicode/],
    [{ value: 'x'.repeat(2 ** 20) }, /limit is 1048576/],
    [{ value: 'a', timestampMs: 1.5 }, /timestamp 1.5/],
    [{ value: 'a', partition: 1 }, /partitions are 0 to 0/],
  ])('a bad record fails its whole call: %#', async (bad, message) => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    const producer = log.producer();
    await expect(producer.sendBatch([{ topic, value: 'good' }, { topic, ...bad } as never])).rejects.toThrow(message);
    await producer.close();
    expect(await readAll(log, topic)).toEqual([]);
  });

  test('an Observable or an async iterable can feed a topic', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    const producer = log.producer({ bufferMemoryBytes: 500 });
    const records = (start: number) => numbered(100, start).map((value) => ({ topic, value }));
    async function* generate() {
      yield* records(100);
    }
    expect(await producer.sendFrom(from(records(0)))).toBe(100);
    expect(await producer.sendFrom(generate())).toBe(100);
    const failing = concat(
      from(records(200)),
      throwError(() => new Error('source broke')),
    );
    await expect(producer.sendFrom(failing)).rejects.toThrow('source broke');
    expect(valuesOf(await readAll(log, topic))).toEqual(numbered(300));
  });

  test('close delivers what was sent, and refuses more', async () => {
    const log = backEnd.connect();
    const topic = await newTopic(log.admin);
    const producer = log.producer({ lingerMs: 600_000 });
    void producer.send({ topic, value: 'last' });
    await producer.close();
    await expect(producer.send({ topic, value: 'late' })).rejects.toMatchObject({ code: 'CLOSED' });
    expect(valuesOf(await readAll(log, topic))).toEqual(['last']);
  });

  test('a misspelt option is refused', () => {
    expect(() => backEnd.connect().producer({ transactionId: 'a' } as never)).toThrow(
      expect.objectContaining({ hint: expect.stringContaining('"transactionalId"') }),
    );
  });
});
