import fc from 'fast-check';
import { expect, test } from 'vitest';
import { placeReplicas } from '../../../../core/broker/metadata/placement.ts';
import { ErrorCode } from '../../../../core/protocol/error-codes.ts';
import { ListPartitionReassignments, Metadata } from '../../../../core/protocol/messages/cluster.ts';
import { IncrementalAlterConfigs, ResourceType } from '../../../../core/protocol/messages/configs.ts';
import { CreatePartitions, CreateTopics, DeleteTopics } from '../../../../core/protocol/messages/topics.ts';
import { type Node, TestCluster } from './fixture.ts';

async function replicasOf(node: Node, name: string) {
  return (await node.send(Metadata, { topics: [{ name }] })).topics[0]!.partitions.map(({ replicas }) => replicas);
}

async function moving(node: Node) {
  return (await node.send(ListPartitionReassignments, { timeoutMs: 1000 })).topics.flatMap((each) => each.partitions);
}

function throttle(node: Node, nodeId: number, bytesPerSecond: number) {
  const configs = [{ name: 'follower.replication.throttled.rate', operation: 0, value: String(bytesPerSecond) }];
  const resources = [{ resourceType: ResourceType.broker, resourceName: String(nodeId), configs }];
  return node.send(IncrementalAlterConfigs, { resources, validateOnly: false });
}

test('leaders go round the brokers, and replicas are on as many racks as there are', () => {
  const racks = fc.array(fc.constantFrom('a', 'b', 'c', null), { minLength: 1, maxLength: 9 });
  const property = fc.property(racks, fc.nat(50), fc.nat(8), (names, start, extra) => {
    const brokers = names.map((rack, nodeId) => ({ nodeId, rack }));
    const factor = 1 + (extra % brokers.length);
    const placed = brokers.map((_, index) => placeReplicas(brokers, start + index, factor));
    expect(new Set(placed.map(([leader]) => leader)).size).toBe(brokers.length);
    for (const replicas of placed) {
      expect(new Set(replicas).size).toBe(factor);
      expect(new Set(replicas.map((nodeId) => names[nodeId])).size).toBe(Math.min(factor, new Set(names).size));
    }
  });
  fc.assert(property, { seed: 1 });
});

test('a topic is placed across racks, is known everywhere at once, and has no more replicas than brokers', async () => {
  const cluster = new TestCluster();
  const nodes = ['east', 'east', 'west', 'west'].map((rack) => cluster.add({ 'broker.rack': rack }));
  await Promise.all(nodes.map((node) => node.open()));
  const [one, two] = nodes as [Node, Node];
  const create = async (node: Node, replicationFactor: number) => {
    const topics = [{ name: 'wide', partitionCount: 2, replicationFactor, configs: [] }];
    return (await node.send(CreateTopics, { topics, timeoutMs: 1000 })).topics[0]!.errorCode;
  };
  expect(await create(one, 5)).toBe(ErrorCode.InvalidReplicationFactor);
  expect((await Promise.all([create(one, 2), create(two, 2)])).sort()).toEqual([0, ErrorCode.TopicAlreadyExists]);
  await two.send(CreatePartitions, { topics: [{ name: 'wide', count: 4 }], timeoutMs: 1000, validateOnly: false });
  const placed = await replicasOf(two, 'wide');
  expect(placed.map(([leader]) => leader).sort()).toEqual([1, 2, 3, 4]);
  expect(placed.map((replicas) => replicas.filter((id) => id <= 2).length)).toEqual([1, 1, 1, 1]);
  expect(await one.createTopic('usual')).toMatchObject({ replicationFactor: 3 });
});

test('more partitions than one etcd transaction can name all get new leaders', async () => {
  const [cluster, one, two] = await TestCluster.start();
  expect((await two.createTopic('many', 200)).errorCode).toBe(0);
  one.crash();
  await cluster.until(() => two.parts.topics.require('many').partitions.every(({ inSync }) => !inSync.includes(1)));
  expect(new Set(two.parts.topics.require('many').partitions.map(({ leader }) => leader))).toEqual(new Set([2, 3]));
});

test('a topic that is deleted and made again while a broker is away leaves nothing of the old one', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  await one.produce(['old']);
  await cluster.node(one.parts.groups.brokerOf('readers')).commit(1);
  await three.stop();
  await two.send(DeleteTopics, { topics: [{ name: 'orders' }], timeoutMs: 1000 });
  await cluster.until(() => !one.log() && !two.log());
  const assignments = [{ partition: 0, replicas: [1, 2, 3] }];
  const topics = [{ name: 'orders', partitionCount: -1, replicationFactor: -1, assignments, configs: [] }];
  await two.send(CreateTopics, { topics, timeoutMs: 1000 });
  await (await cluster.leader()).produce(['new']);
  await three.open();
  await cluster.expectEqualReplicas();
  expect(await one.values()).toEqual(['new']);
  expect((await cluster.node(one.parts.groups.brokerOf('readers')).committed()).offset).toBe(-1);
  expect((await cluster.etcd.list('deleted/')).entries).toEqual([]);
});

test('a reassignment keeps the old replicas until the new ones are in sync, and can be cancelled', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  await cluster.createTopic('small', [[1]]);
  await one.produce(['a'], { topic: 'small' });
  expect(await cluster.reassign([2, 9], 'small')).toBe(ErrorCode.InvalidReplicaAssignment);
  expect(await cluster.reassign(null, 'small')).toBe(ErrorCode.NoReassignmentInProgress);
  await three.stop();
  expect(await cluster.reassign([2, 3], 'small')).toBe(0);
  await cluster.untilInSync([1, 2], 'small');
  expect(await moving(one)).toEqual([{ partition: 0, replicas: [2, 3, 1], adding: [2, 3], removing: [1] }]);
  expect(await cluster.reassign(null, 'small')).toBe(0);
  await cluster.until(() => !two.log('small'));
  expect(await replicasOf(one, 'small')).toEqual([[1]]);

  await cluster.reassign([2, 3], 'small');
  await three.open();
  await cluster.until(() => !one.log('small'));
  expect(await moving(one)).toEqual([]);
  expect(await (await cluster.leader('small')).values({ topic: 'small' })).toEqual(['a']);
  await cluster.expectEqualReplicas('small');
});

test('a throttled reassignment copies at the rate that is set', async () => {
  const [cluster, one] = await TestCluster.start();
  await cluster.createTopic('slow', [[1]], { 'follower.replication.throttled.replicas': '0:2' });
  for (let count = 0; count < 6; count++) await one.produce(['x'.repeat(900)], { topic: 'slow' });
  await throttle(one, 2, 1000);
  const startMs = cluster.clock.nowMs();
  await cluster.reassign([1, 2], 'slow');
  await cluster.untilInSync([1, 2], 'slow');
  expect(cluster.clock.nowMs() - startMs).toBeGreaterThan(5000);
  expect(cluster.clock.nowMs() - startMs).toBeLessThan(8000);
});

test('a throttle that is raised applies at once', async () => {
  const [cluster, one, two] = await TestCluster.start();
  await cluster.createTopic('slow', [[1]], { 'follower.replication.throttled.replicas': '0:2' });
  for (let count = 0; count < 3; count++) await one.produce(['x'.repeat(900)], { topic: 'slow' });
  await throttle(one, 2, 1);
  await cluster.reassign([1, 2], 'slow');
  await cluster.pass(1000);
  expect(two.log('slow')!.logEndOffset).toBe(1);
  await throttle(one, 2, 1_000_000);
  await cluster.until(() => two.log('slow')!.logEndOffset === 3, 1000);
});

test('an unclean election takes a replica that is behind before one that is only being added', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  await cluster.createTopic('small', [[1, 2]], { 'unclean.leader.election.enable': 'true' });
  await one.produce(['a'], { topic: 'small' });
  cluster.links.cut(one.host, two.host, three.host);
  await cluster.untilInSync([1], 'small');
  await cluster.reassign([3, 2], 'small');
  one.crash();
  expect(await (await cluster.successorOf(one, 'small', 0)).values({ topic: 'small' })).toEqual(['a']);
});

test('a broker that could not store the deletion of a topic can still start', async () => {
  const [cluster, one, two] = await TestCluster.start();
  await one.produce(['old']);
  two.disk.capacityBytes = 0;
  await one.send(DeleteTopics, { topics: [{ name: 'orders' }], timeoutMs: 1000 });
  await cluster.pass(1500);
  two.crash();
  two.freeDisk();
  await two.open();
  await cluster.until(async () => (await cluster.etcd.list('deleted/')).entries.length === 0);
});
