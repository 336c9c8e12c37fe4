import { describe, expect, test } from 'vitest';
import { ErrorCode } from '../../../../core/protocol/error-codes.ts';
import { FindCoordinator } from '../../../../core/protocol/messages/cluster.ts';
import { EndTxn, WriteTxnMarkers } from '../../../../core/protocol/messages/transactions.ts';
import { PROTOCOLS } from '../transactor.ts';
import { type Node, PATIENT, TestCluster } from './fixture.ts';
import { startTransactor } from './transactor.ts';

test('coordinators are spread over the brokers, and offsets fail over with theirs', async () => {
  const [cluster, one] = await TestCluster.start({}, PATIENT);
  const { coordinators } = await one.send(FindCoordinator, { keys: ['a', 'b', 'c', 'readers'] });
  expect(new Set(coordinators.map(({ nodeId }) => nodeId)).size).toBe(3);
  const first = cluster.node(coordinators[3]!.nodeId);
  const other = cluster.nodes.find((node) => node !== first)!;
  expect(await other.commit(5)).toBe(ErrorCode.NotCoordinator);
  expect((await other.committed()).errorCode).toBe(ErrorCode.NotCoordinator);
  expect(await first.commit(5)).toBe(0);
  cluster.isolate(first);
  const second = await cluster.successorOf(first, '__consumer_offsets', one.parts.groups.partitionOf('readers'));
  expect((await second.committed()).offset).toBe(5);
  expect(await second.commit(6)).toBe(0);
  expect(await first.committed()).toMatchObject({ errorCode: ErrorCode.CoordinatorNotAvailable, offset: -1 });
});

test('a coordinator says so while it reads a long log', async () => {
  const [cluster, one] = await TestCluster.start({}, { 'offset.metadata.max.bytes': 30_000 });
  const first = cluster.node(one.parts.groups.brokerOf('readers'));
  const topics = [{ name: 'orders', partitions: [{ partition: 0, offset: 3, metadata: 'x'.repeat(30_000) }] }];
  await Promise.all(Array.from({ length: 40 }, () => first.commit(3, { topics })));
  const answers: Promise<{ errorCode: number }>[] = [];
  for (const node of cluster.nodes) {
    node.parts.replicas.listeners.push((topic, index, leadership) => {
      const isHeir = leadership && topic === '__consumer_offsets' && index === node.parts.groups.partitionOf('readers');
      if (isHeir) answers.push(node.committed());
    });
  }
  await first.stop();
  expect(await Promise.all(answers)).toMatchObject([{ errorCode: ErrorCode.CoordinatorLoadInProgress }]);
  expect((await cluster.node(cluster.anyNode.parts.groups.brokerOf('readers')).committed()).offset).toBe(3);
});

describe.each(PROTOCOLS)('in transactions %s, with the coordinator on another broker', (protocol) => {
  test('records and offsets commit together across the death of the coordinator', async () => {
    const [cluster, one, two] = await TestCluster.start();
    const writer = await startTransactor(cluster, protocol, two);
    expect([await writer.write(['dropped']), await writer.end('abort')]).toEqual([0, 0]);
    expect([await writer.write(['kept']), await writer.commit(9)]).toEqual([0, 0]);
    two.crash();
    await cluster.successorOf(two, '__transaction_state', one.parts.transactions.partitionOf(writer.transactionalId));
    expect(await one.values()).toEqual([]);
    expect(await writer.end('commit')).toBe(0);
    expect(await one.values()).toEqual(['kept']);
    expect((await cluster.node(one.parts.groups.brokerOf('readers')).committed()).offset).toBe(9);
  });

  test('a decision whose markers were not written is finished by the next coordinator', async () => {
    const [cluster, one, two, three] = await TestCluster.start();
    await cluster.reassign([1, 3]);
    await cluster.untilWhole();
    const writer = await startTransactor(cluster, protocol, two);
    await writer.write(['kept']);
    cluster.links.cut(two.host, one.host);
    const ending = writer.end('commit').catch(() => {});
    const state = () => two.parts.transactions.of(writer.transactionalId).stateOf(writer.transactionalId);
    await cluster.until(() => state()?.status === 'PrepareCommit');
    await cluster.pass(500);
    two.crash();
    await ending;
    await cluster.until(async () => (await one.values()).length > 0);
    await one.stop();
    await one.open();
    await cluster.expectEqualReplicas();
    expect(await three.values()).toEqual(['kept']);
  });

  test('a write that comes after the end, or from a fenced producer, is refused', async () => {
    const [cluster, one, two] = await TestCluster.start();
    const writer = await startTransactor(cluster, protocol, two);
    await writer.write(['a']);
    const late = writer.copy();
    await writer.end('abort');
    const refusal = protocol === 'v1' ? ErrorCode.InvalidTxnState : ErrorCode.InvalidProducerEpoch;
    expect(await late.produce(['late'])).toBe(refusal);
    await startTransactor(cluster, protocol, two);
    expect(await writer.produce(['zombie'])).toBe(ErrorCode.InvalidProducerEpoch);
    expect(one.log()).toMatchObject({ lastStableOffset: 2, logEndOffset: 2 });
  });
});

test('a marker that comes between the check of a write and its append voids the check', async () => {
  const [cluster, one, two] = await TestCluster.start();
  const writer = await startTransactor(cluster, 'v1', two);
  await writer.add([0]);
  cluster.links.cut(one.host, two.host);
  const write = writer.produce(['late']);
  await cluster.pass(100);
  const marker = { ...writer, commit: false, coordinatorEpoch: 0, topics: [{ name: 'orders', partitions: [0] }] };
  const marking = one.send(WriteTxnMarkers, { markers: [marker] });
  await cluster.until(() => one.log()!.logEndOffset === 1);
  cluster.links.mend();
  await marking;
  expect(await write).toBe(ErrorCode.NotEnoughReplicas);
  expect(one.log()).toMatchObject({ lastStableOffset: 1, logEndOffset: 1 });
});

test("a late copy of a marker does not end the producer's next transaction", async () => {
  const [cluster, one, two] = await TestCluster.start();
  const writer = await startTransactor(cluster, 'v1', two);
  await writer.write(['a']);
  await writer.end('commit');
  const first = one.parts.replicas.leadership('orders', 0).lastMarkerOf(writer.producerId)!;
  const copy = { markers: [{ ...first, leaderEpoch: 0, topics: [{ name: 'orders', partitions: [0] }] }] };
  await writer.write(['b']);
  const resend = async (node: Node) => (await node.send(WriteTxnMarkers, copy)).markers[0]!.topics[0]!.partitions[0]!;
  expect((await resend(one)).errorCode).toBe(0);
  await one.stop();
  const heir = await cluster.leader();
  expect((await resend(heir)).errorCode).toBe(ErrorCode.FencedLeaderEpoch);
  expect(await writer.end('abort')).toBe(0);
  expect(await heir.values()).toEqual(['a']);
});

test('a late commit that reaches a coordinator in its next term does not end the next transaction', async () => {
  const [cluster, one, two] = await TestCluster.start({}, { 'leader.imbalance.check.interval.seconds': 20 });
  const writer = await startTransactor(cluster, 'v1', two);
  const place = ['__transaction_state', one.parts.transactions.partitionOf(writer.transactionalId)] as const;
  await writer.write(['a']);
  const abandoned = two.connect();
  cluster.isolate(two);
  const heir = await cluster.successorOf(two, ...place);
  expect([await writer.end('commit'), await writer.write(['half'])]).toEqual([0, 0]);
  cluster.links.mend();
  expect(await cluster.successorOf(heir, ...place)).toBe(two);
  const late = abandoned.send({ api: EndTxn, version: 3, request: { ...writer, commit: true } });
  await expect(cluster.settle(late)).rejects.toMatchObject({ code: 'DISCONNECTED' });
  expect(await writer.end('abort')).toBe(0);
  expect(await one.values()).toEqual(['a']);
});
