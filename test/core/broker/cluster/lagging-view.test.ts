// Brokers that act on a copy of the metadata which is behind, or which catches up in one leap or in many small steps.
import { expect, test } from 'vitest';
import { ErrorCode } from '../../../../core/protocol/error-codes.ts';
import { OFFSETS_TOPIC } from '../../../../core/protocol/messages/internal-topics.ts';
import { Produce } from '../../../../core/protocol/messages/records.ts';
import { CreateTopics, DeleteTopics } from '../../../../core/protocol/messages/topics.ts';
import { isWaiting, produceRequest } from '../fixture.ts';
import { batchOf } from '../records.ts';
import { type Node, TestCluster } from './fixture.ts';
import { ETCD } from './links.ts';
import { startTransactor } from './transactor.ts';

/** Leases and watches are given up on only after many seconds. */
const PATIENT = { 'broker.session.timeout.ms': 60_000 };

async function create(node: Node, name: string, replicas: number[]): Promise<number> {
  const assignments = [{ partition: 0, replicas }];
  const topics = [{ name, partitionCount: -1, replicationFactor: -1, assignments, configs: [] }];
  return (await node.send(CreateTopics, { topics, timeoutMs: 1000 })).topics[0]!.errorCode;
}

async function remove(node: Node): Promise<void> {
  expect((await node.send(DeleteTopics, { topics: [{ name: 'orders' }], timeoutMs: 1000 })).topics[0]!.errorCode).toBe(
    0,
  );
}

/** Keeps back what etcd's watch tells the broker. Each call of the result lets one notice through. */
function holdNotices(node: Node): () => boolean {
  const held: (() => void)[] = [];
  node.run.heldNotices = held;
  return () => {
    held.shift()?.();
    if (held.length === 0) node.run.heldNotices = undefined;
    return held.length > 0;
  };
}

test('a topic that is made again while its readers have no coordinator does not inherit their offsets', async () => {
  const [cluster, one] = await TestCluster.start();
  const first = cluster.node(one.parts.groups.brokerOf('readers'));
  const other = cluster.nodes.find((node) => node !== first)!;
  await cluster.createTopic('kept', [[1, 2, 3]]);
  expect([await first.commit(7), await first.commit(3, { topic: 'kept' })]).toEqual([0, 0]);
  first.crash();
  await remove(other);
  expect(await create(other, 'orders', [other.id])).toBe(0);
  const second = await cluster.successorOf(first, OFFSETS_TOPIC, one.parts.groups.partitionOf('readers'));
  expect(await second.committed()).toMatchObject({ errorCode: 0, offset: -1 });
  expect(await second.committed({ topic: 'kept' })).toMatchObject({ errorCode: 0, offset: 3 });
});

test('nor does it when the coordinator could store nothing at the time', async () => {
  const [cluster, one] = await TestCluster.start({}, { 'min.insync.replicas': 3 });
  const coordinator = cluster.node(one.parts.groups.brokerOf('readers'));
  const other = cluster.nodes.find((node) => node !== coordinator)!;
  expect(await coordinator.commit(7)).toBe(0);
  await other.stop();
  await remove(coordinator);
  expect(await create(coordinator, 'orders', [coordinator.id])).toBe(0);
  await other.open();
  await cluster.untilWhole();
  expect(await coordinator.committed()).toMatchObject({ errorCode: 0, offset: -1 });
});

test('nor does it when the coordinator has yet to hear of it', async () => {
  const [cluster, one] = await TestCluster.start({}, PATIENT);
  const coordinator = cluster.node(one.parts.groups.brokerOf('readers'));
  const other = cluster.nodes.find((node) => node !== coordinator)!;
  expect(await coordinator.commit(7)).toBe(0);
  const deliver = holdNotices(coordinator);
  await remove(other);
  expect(await create(other, 'orders', [other.id])).toBe(0);
  cluster.clock.setTimer(2000, () => {
    while (deliver());
  });
  expect(await coordinator.committed()).toMatchObject({ errorCode: 0, offset: -1 });
});

test('a replica that is taken away and given back does not drop its log after it has been counted in sync', async () => {
  const [cluster, one, , three] = await TestCluster.start({}, PATIENT);
  await one.produce(['a']);
  const deliver = holdNotices(three);
  const reassign = async (replicas: number[]) => {
    expect(await cluster.reassign(replicas, 'orders', 0, one)).toBe(0);
    await cluster.pass(2000);
  };
  await reassign([1, 2]);
  await reassign([3]);
  while (deliver()) await cluster.pass(200);
  await cluster.untilWhole();
  expect(await cluster.leader()).toBe(three);
  expect(await three.values()).toEqual(['a']);
});

test('a leader that learns in one leap that its newcomer led and died acknowledges nothing', async () => {
  const [cluster, one, two, three] = await TestCluster.start({}, PATIENT);
  await cluster.createTopic('pair', [[2, 3]]);
  await three.stop();
  cluster.links.cut(two.host, three.host);
  await three.open();
  await cluster.pass(200);
  two.run.isDeaf = true;
  cluster.links.mend();
  await cluster.untilInSync([2, 3], 'pair');
  await cluster.reassign([3], 'pair', 0, one);
  expect(await cluster.successorOf(two, 'pair', 0)).toBe(three);
  await three.stop();
  const request = produceRequest(batchOf(['lost']), { topic: 'pair', timeoutMs: 60_000 });
  const write = two.connect().send({ api: Produce, version: 12, request });
  await cluster.pass(200);
  expect(await isWaiting(write)).toBe(true);
  two.run.isDeaf = false;
  expect((await cluster.settle(write)).topics[0]!.partitions[0]!.errorCode).toBe(ErrorCode.NotLeaderOrFollower);
});

test('a leader that has not heard of its successor cannot change the in-sync set', async () => {
  const [cluster, one, two, three] = await TestCluster.start({}, PATIENT);
  await cluster.createTopic('pair', [[2, 3]]);
  holdNotices(two);
  await cluster.reassign([3], 'pair', 0, one);
  expect(await cluster.successorOf(two, 'pair', 0)).toBe(three);
  await cluster.until(() => two.parts.replicas.leadership('pair', 0).inSync?.proposed);
  await cluster.pass(1000);
  expect(await cluster.state('pair')).toMatchObject({ leader: 3, inSync: [3] });
});

test('a late request to add a follower fails once that follower has gone', async () => {
  const [cluster, one, two, three] = await TestCluster.start({}, PATIENT);
  await cluster.createTopic('pair', [[2, 3]]);
  await three.stop();
  cluster.links.cut(two.host, three.host);
  await three.open();
  await cluster.pass(200);
  cluster.links.mend();
  cluster.links.cut(two.host, ETCD);
  await cluster.until(() => two.parts.replicas.leadership('pair', 0).inSync?.proposed);
  await cluster.pass(200);
  await three.stop();
  const before = one.parts.topics.partition('pair', 0);
  cluster.links.mend();
  await cluster.pass(2000);
  expect(one.parts.topics.partition('pair', 0)).toBe(before);
});

test('a coordinator that has heard of a deletion, and not of the topic that followed, still marks that one', async () => {
  const [cluster, one, two] = await TestCluster.start({}, PATIENT);
  const writer = await startTransactor(cluster, 'v1', two);
  await writer.add([0]);
  const deliver = holdNotices(two);
  await remove(one);
  await cluster.pass(200);
  expect(await create(one, 'orders', [1])).toBe(0);
  expect(await writer.produce(['a'])).toBe(0);
  deliver();
  expect(two.parts.topics.get('orders')).toBeUndefined();
  cluster.clock.setTimer(2000, () => {
    while (deliver());
  });
  expect(await writer.end('commit')).toBe(0);
  await cluster.pass(3000);
  expect(await one.values()).toEqual(['a']);
});

test("a producer's second batch does not overtake a first that came before the leader was ready", async () => {
  const [cluster, one, two] = await TestCluster.start({}, PATIENT);
  const deliver = holdNotices(two);
  expect(await create(one, 'fresh', [2])).toBe(0);
  const connection = two.connect();
  const send = async (baseSequence: number) => {
    const request = produceRequest(batchOf([`${baseSequence}`], { producerId: 5, baseSequence }), { topic: 'fresh' });
    const answer = await cluster.settle(connection.send({ api: Produce, version: 9, request }));
    return answer.topics[0]!.partitions[0]!.errorCode;
  };
  expect(await send(0)).toBe(ErrorCode.UnknownTopicOrPartition);
  while (deliver());
  await cluster.leader('fresh');
  expect([await send(1), await send(0), await send(1)]).toEqual([ErrorCode.OutOfOrderSequenceNumber, 0, 0]);
  expect(await two.values({ topic: 'fresh' })).toEqual(['0', '1']);
});

test('brokers do not follow an older snapshot of etcd, even once its revision has passed theirs', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  const restore = cluster.etcd.snapshot();
  await cluster.createTopic('later', [[1, 2, 3]]);
  await one.produce(['a'], { topic: 'later' });
  restore();
  expect(await create(two, 'refused', [1])).toBe(ErrorCode.RequestTimedOut);
  for (let count = 0; count < 100; count++) await cluster.etcd.transact([], []);
  await cluster.pass(10_000);
  expect([one, two, three].map((node) => node.parts.topics.get('later')?.name)).toEqual(['later', 'later', 'later']);
  expect(await one.values({ topic: 'later' })).toEqual(['a']);
});
