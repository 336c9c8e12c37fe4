import { describe, expect, test } from 'vitest';
import type { TransactionState } from '../../../core/broker/transactions/state.ts';
import * as steps from '../../../core/broker/transactions/steps.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import { DeleteTopics } from '../../../core/protocol/messages/topics.ts';
import {
  AddPartitionsToTxn,
  DescribeProducers,
  DescribeTransactions,
  EndTxn,
  InitProducerId,
  ListTransactions,
  WriteTxnMarkers,
} from '../../../core/protocol/messages/transactions.ts';
import { BatchFlag } from '../../../core/protocol/record-batch.ts';
import { DAY_MS, Fixture, isWaiting, MINUTE_MS, RESTARTS } from './fixture.ts';
import { batchOf, textsIn } from './records.ts';
import { PROTOCOLS, type Protocol, Transactor } from './transactor.ts';

const { ProducerFenced, InvalidProducerEpoch, InvalidTxnState } = ErrorCode;

async function start(protocol: Protocol): Promise<[Fixture, Transactor]> {
  const fixture = await Fixture.start();
  return [fixture, await Transactor.start(fixture, protocol)];
}

describe.each(PROTOCOLS)('transactions %s', (protocol) => {
  test('interleave, and each follows its own marker of one offset', async () => {
    const [fixture, first] = await start(protocol);
    const second = await Transactor.start(fixture, protocol, 'other');
    for (const [index, verdict] of (['commit', 'abort', 'commit'] as const).entries()) {
      await first.write([`first ${index}`]);
      await second.write([`second ${index}`]);
      expect([await second.end(verdict === 'commit' ? 'abort' : 'commit'), await first.end(verdict)]).toEqual([0, 0]);
    }
    expect(first.producerEpoch).toBe(protocol === 'v1' ? 0 : 3);
    await fixture.losePower();
    expect(await fixture.consume()).toEqual(['0:first 0', '5:second 1', '8:first 2']);
  });

  test('of an old instance are aborted before a new one is answered, and it can do nothing more', async () => {
    const [fixture, zombie] = await start(protocol);
    await zombie.write(['a']);
    await zombie.commit(5);
    const successor = await Transactor.start(fixture, protocol);
    expect(await fixture.fetch(0)).toMatchObject({ lastStableOffset: 2, abortedTransactions: [{ firstOffset: 0 }] });
    expect(await zombie.produce(['b'])).toBe(InvalidProducerEpoch);
    expect(await zombie.produce(['b'], 1)).toBe(InvalidProducerEpoch);
    expect(await zombie.sendOffset(6)).toBe(InvalidProducerEpoch);
    const fenced = [await zombie.add([1]), await zombie.end('commit'), await zombie.end('abort'), await zombie.init()];
    expect(new Set(fenced)).toEqual(new Set([ProducerFenced]));
    const inOldVersions = [await zombie.add([1], 1), await zombie.end('commit', 1), await zombie.init(MINUTE_MS, 3)];
    expect(new Set(inOldVersions)).toEqual(new Set([InvalidProducerEpoch]));
    await successor.write(['c']);
    await successor.end('commit');
    expect([await fixture.consume(), (await fixture.committed()).offset]).toEqual([['2:c'], -1]);
  });

  test('turn a producer away while a marker cannot be written, and mark each partition once', async () => {
    const [fixture, writer] = await start(protocol);
    await writer.write(['a'], 0);
    await writer.write(['b'], 1);
    fixture.disk.onOperation = (operation, path) => {
      if (operation === 'write' && path.includes('orders-1'))
        throw Object.assign(new Error('full'), { code: 'ENOSPC' });
    };
    const retry = writer.copy();
    expect(await writer.end('commit')).toBe(0);
    const successor = new Transactor(fixture, protocol);
    for (let attempt = 0; attempt < 3; attempt++) {
      fixture.clock.advance(500);
      expect(await successor.init()).toBe(ErrorCode.ConcurrentTransactions);
    }
    expect(await retry.end('commit')).toBe(ErrorCode.ConcurrentTransactions);
    fixture.disk.onOperation = () => {};
    fixture.clock.advance(500);
    expect(await successor.init()).toBe(0);
    expect([await fixture.consume({ partition: 1 }), (await fixture.fetch(0)).highWatermark]).toEqual([['0:b'], 2]);
    expect(fixture.warnings).toHaveLength(1);
  });

  test.each(['running', ...RESTARTS] as const)('are aborted at their timeout, and cannot commit: %s', async (event) => {
    const [fixture, writer] = await start(protocol);
    await writer.write(['a']);
    fixture.clock.advance(MINUTE_MS - 1);
    await writer.write(['b'], 1);
    if (event !== 'running') await fixture[event]();
    const fetching = fixture.fetch(0, { maxWaitMs: 500 });
    expect(await isWaiting(fetching)).toBe(true);
    fixture.clock.advance(1);
    expect(await fetching).toMatchObject({ lastStableOffset: 2, abortedTransactions: [{ firstOffset: 0 }] });
    expect(await writer.produce(['c'])).toBe(InvalidProducerEpoch);
    expect(await writer.end('commit')).toBe(protocol === 'v1' ? ProducerFenced : InvalidTxnState);
    expect([await writer.init(), await writer.write(['d']), await writer.end('commit')]).toEqual([0, 0, 0]);
    expect(await fixture.consume()).toEqual(['2:d']);
  });

  test.each(RESTARTS)('stay open across %s, with all their partitions and offsets', async (event) => {
    const [fixture, writer] = await start(protocol);
    await writer.write(['a'], 0);
    await writer.commit(5);
    await writer.add([1]);
    await fixture[event]();
    expect([await writer.produce(['b'], 1), await writer.end('commit')]).toEqual([0, 0]);
    expect([await fixture.consume(), await fixture.consume({ partition: 1 })]).toEqual([['0:a'], ['0:b']]);
    expect((await fixture.committed()).offset).toBe(5);
  });

  test('are whole or absent wherever the power fails, and whole once acknowledged', async () => {
    const outcomes = new Set<string>();
    for (let step = 0, wasCut = true; wasCut; step++) {
      const [fixture, writer] = await start(protocol);
      let isAcknowledged = false;
      wasCut = await fixture.losePowerDuring(step, async () => {
        const failure = (await writer.write(['a'], 0)) || (await writer.write(['b'], 1)) || (await writer.commit(5));
        isAcknowledged = !failure && (await writer.end('commit')) === 0;
      });
      await Transactor.start(fixture, protocol);
      const seen = [...(await fixture.consume()), ...(await fixture.consume({ partition: 1 }))];
      const outcome = `${seen} at ${(await fixture.committed()).offset}`;
      expect(isAcknowledged ? ['0:a,0:b at 5'] : ['0:a,0:b at 5', ' at -1']).toContain(outcome);
      for (const partition of [0, 1]) {
        const { lastStableOffset, highWatermark } = await fixture.fetch(0, { partition });
        expect(lastStableOffset).toBe(highWatermark);
      }
      outcomes.add(outcome);
    }
    expect(outcomes.size).toBe(2);
  });

  test.each(['commit', 'abort'] as const)('take a repeated %s, and refuse the opposite', async (verdict) => {
    const [fixture, writer] = await start(protocol);
    expect(await writer.end('commit')).toBe(InvalidTxnState);
    await writer.write(['a']);
    const [retry, contrary] = [writer.copy(), writer.copy()];
    await writer.end(verdict);
    await fixture.losePower();
    expect([await retry.end(verdict), retry.producerEpoch]).toEqual([0, writer.producerEpoch]);
    expect(await contrary.end(verdict === 'commit' ? 'abort' : 'commit')).toBe(InvalidTxnState);
  });

  test('refuse a batch that comes late, or is plain', async () => {
    const [fixture, writer] = await start(protocol);
    await writer.write(['a']);
    expect((await fixture.produce(batchOf(['plain'], { ...writer, baseSequence: 1 }))).errorCode).toBe(InvalidTxnState);
    const late = writer.copy();
    await writer.end('abort');
    expect(await late.produce(['late'])).toBe(protocol === 'v1' ? InvalidTxnState : InvalidProducerEpoch);
    expect(await fixture.fetch(0)).toMatchObject({ lastStableOffset: 2, highWatermark: 2 });
  });

  test('never hang when a batch races with their end', async () => {
    for (let turns = 0; turns < 12; turns++) {
      const [fixture, writer] = await start(protocol);
      await writer.write(['a']);
      const racing = writer.copy().write(['b'], 1);
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
      await Promise.all([racing, writer.end('abort')]);
      // In v1, adding a partition after the end opens another transaction, which the timeout ends.
      if (protocol === 'v1') await writer.end('abort');
      const fetched = await fixture.fetch(0, { partition: 1 });
      expect([fetched.lastStableOffset, textsIn(fetched)]).toEqual([fetched.highWatermark, []]);
    }
  });

  test('end although one of their topics was deleted', async () => {
    const [fixture, writer] = await start(protocol);
    await writer.write(['a']);
    await fixture.send(DeleteTopics, { topics: [{ name: 'orders' }], timeoutMs: 0 });
    expect([await writer.end('commit'), await writer.init()]).toEqual([0, 0]);
  });

  test('end although a partition has seen a later epoch', async () => {
    const [fixture, writer] = await start(protocol);
    await fixture.produce(batchOf(['plain'], { ...writer, producerEpoch: 9 }));
    await writer.add([0]);
    expect([await writer.end('abort'), await writer.init()]).toEqual([0, 0]);
  });
});

describe('only in v1', () => {
  test('a partition or a group must be added before it is written to', async () => {
    const [fixture, writer] = await start('v1');
    expect(await writer.end('abort')).toBe(InvalidTxnState);
    await writer.add([1]);
    expect([await writer.produce(['a'], 0), await writer.sendOffset(1)]).toEqual([InvalidTxnState, InvalidTxnState]);
    const request = { ...writer, topics: [{ name: 'orders', partitions: [0, 7] }] };
    expect((await fixture.send(AddPartitionsToTxn, request, 3)).topics[0]!.partitions).toEqual([
      { partition: 0, errorCode: ErrorCode.OperationNotAttempted },
      { partition: 7, errorCode: ErrorCode.UnknownTopicOrPartition },
    ]);
  });

  test('a late commit on a connection that the producer has left ends nothing', async () => {
    const [fixture, writer] = await start('v1');
    const abandoned = fixture.connect();
    await writer.write(['a']);
    await writer.end('commit');
    await writer.write(['b']);
    const late = abandoned.send({ api: EndTxn, version: 3, request: { ...writer, commit: true } });
    await expect(late).rejects.toMatchObject({ code: 'DISCONNECTED' });
    expect([await writer.end('abort'), await fixture.consume()]).toEqual([0, ['0:a']]);
  });
});

describe('only in v2', () => {
  test('a late commit is known by its epoch', async () => {
    const [fixture, writer] = await start('v2');
    await writer.write(['a']);
    const late = writer.copy();
    await writer.end('commit');
    await writer.write(['b']);
    expect([await late.end('commit'), await writer.end('abort')]).toEqual([ProducerFenced, 0]);
    expect(await fixture.consume()).toEqual(['0:a']);
  });

  test('an empty transaction can be aborted, and a first batch must have sequence 0', async () => {
    const [fixture, writer] = await start('v2');
    expect([await writer.end('abort'), writer.producerEpoch]).toEqual([0, 1]);
    const batch = batchOf(['a'], { ...writer, baseSequence: 1, attributes: BatchFlag.transactional });
    expect((await fixture.produce(batch, { ...writer })).errorCode).toBe(ErrorCode.OutOfOrderSequenceNumber);
    expect(await new Transactor(fixture, 'v2').end('abort')).toBe(ErrorCode.InvalidProducerIdMapping);
  });
});

describe('a transactional id', () => {
  test('has its epoch bumped by its holder once, however often that asks', async () => {
    const [fixture, writer] = await start('v1');
    const [retry, stale] = [writer.copy(), writer.copy()];
    await writer.write(['a']);
    await writer.init();
    await fixture.losePower();
    expect([await retry.init(), retry.producerEpoch, writer.producerEpoch]).toEqual([0, 1, 1]);
    await writer.init();
    expect(await stale.init()).toBe(ProducerFenced);
    expect(await writer.init(15 * MINUTE_MS + 1)).toBe(ErrorCode.InvalidTransactionTimeout);
    expect(await new Transactor(fixture, 'v1', '').init()).toBe(ErrorCode.InvalidRequest);
  });

  test('goes to one of several instances that start together', async () => {
    const fixture = await Fixture.start();
    const rivals = await Promise.all([1, 2, 3].map(() => Transactor.start(fixture, 'v1')));
    const codes = await Promise.all(rivals.map((rival) => rival.add([0])));
    expect(codes.toSorted()).toEqual([0, ProducerFenced, ProducerFenced]);
  });

  test('moves to a new producer id when the epochs run out', async () => {
    const fixture = await Fixture.start({}, { 'log.sync': 'none' });
    const writer = await Transactor.start(fixture, 'v2');
    const { producerId } = writer;
    const channel = fixture.connect();
    const newcomer = { transactionalId: 'writer', timeoutMs: MINUTE_MS };
    while (writer.producerEpoch < 32_766) {
      writer.producerEpoch = (await channel.send({ api: InitProducerId, version: 4, request: newcomer })).producerEpoch;
    }
    await writer.write(['a']);
    const retry = writer.copy();
    expect([await writer.end('commit'), await retry.end('commit')]).toEqual([0, 0]);
    expect([writer.producerEpoch, writer.producerId === producerId, { ...retry }]).toEqual([0, false, { ...writer }]);
    expect([await writer.write(['b']), await writer.end('commit')]).toEqual([0, 0]);
    expect(await fixture.consume()).toEqual(['0:a', '2:b']);
  });

  test('at its last epoch gives a new instance a new producer id', () => {
    const newcomer = { producerId: -1, producerEpoch: -1, timeoutMs: 1 };
    const first = steps.initProducer(undefined, newcomer, { nowMs: 0, freshProducerId: 1 });
    const worn: TransactionState = { ...first, producerEpoch: 32_766 };
    const next = steps.initProducer(worn, newcomer, { nowMs: 0, freshProducerId: 2 });
    expect(next).toMatchObject({ producerId: 2, producerEpoch: 0 });
  });

  test('is forgotten after a week of no use, for good', async () => {
    const [fixture, idle] = await start('v1');
    fixture.clock.advance(7 * DAY_MS - 1);
    await Transactor.start(fixture, 'v1', 'recent');
    fixture.clock.advance(1);
    await fixture.broker.maintain();
    await fixture.restart();
    expect((await fixture.send(ListTransactions, {})).transactions).toMatchObject([{ transactionalId: 'recent' }]);
    expect(await idle.add([0])).toBe(ErrorCode.InvalidProducerIdMapping);
  });
});

describe("Kafka's transactions tool", () => {
  const topics = [{ name: 'orders', partitions: [0] }];

  test('sees an open transaction and its producer', async () => {
    const [fixture, writer] = await start('v1');
    await writer.write(['a']);
    const described = await fixture.send(DescribeTransactions, { transactionalIds: ['writer', 'absent'] });
    expect(described.transactions).toMatchObject([
      { state: 'Ongoing', topics, timeoutMs: MINUTE_MS },
      { errorCode: ErrorCode.TransactionalIdNotFound },
    ]);
    const listed = await fixture.send(ListTransactions, { states: ['Empty', 'Odd'] });
    expect(listed).toMatchObject({ transactions: [], unknownStates: ['Odd'] });
    const { producers } = (await fixture.send(DescribeProducers, { topics })).topics[0]!.partitions[0]!;
    expect(producers).toMatchObject([{ producerId: writer.producerId, transactionStartOffset: 0 }]);
  });

  test('cannot tear a live transaction, flip a finished one, or write for an older coordinator', async () => {
    const [fixture, writer] = await start('v1');
    const abort = async (coordinatorEpoch: number): Promise<number> => {
      const markers = [{ ...writer, commit: false, topics, coordinatorEpoch }];
      return (await fixture.send(WriteTxnMarkers, { markers })).markers[0]!.topics[0]!.partitions[0]!.errorCode;
    };
    await writer.write(['a']);
    expect(await abort(0)).toBe(InvalidTxnState);
    await writer.end('commit');
    expect([await abort(0), await abort(-1)]).toEqual([0, ErrorCode.TransactionCoordinatorFenced]);
    expect(await fixture.consume()).toEqual(['0:a']);
  });
});
