import { expect, test } from 'vitest';
import { ErrorCode } from '../../../../core/protocol/error-codes.ts';
import { DescribeCluster, ElectLeaders, Metadata } from '../../../../core/protocol/messages/cluster.ts';
import { InitProducerId } from '../../../../core/protocol/messages/transactions.ts';
import { type Node, TestCluster } from './fixture.ts';
import { ETCD } from './links.ts';

const LONG = { timeoutMs: 60_000 };
const [PREFERRED, UNCLEAN] = [0, 1];

async function elect(node: Node, electionType: number): Promise<number> {
  const request = { electionType, topics: [{ name: 'orders', partitions: [0] }], timeoutMs: 1000 };
  return (await node.send(ElectLeaders, request)).topics[0]!.partitions[0]!.errorCode;
}

test('a broker that stops hands over its partitions and the controller with no wait for its lease', async () => {
  const [cluster, one, two] = await TestCluster.start();
  expect(await two.send(DescribeCluster, {})).toMatchObject({
    controllerId: 1,
    brokers: [{}, {}, { host: 'broker3' }],
  });
  const startMs = cluster.clock.nowMs();
  await one.stop();
  expect((await two.produce(['a'])).errorCode).toBe(0);
  await cluster.until(() => two.parts.members.controllerId > 1);
  expect(cluster.clock.nowMs() - startMs).toBeLessThan(2000);
  expect((await two.send(Metadata, { topics: [{ name: 'orders' }] })).topics[0]!.partitions).toMatchObject([
    { leader: 2, replicas: [1, 2, 3], inSyncReplicas: [2, 3], offlineReplicas: [1] },
  ]);
  expect(two.broker.statistics()).toMatchObject({ brokerCount: 2, recordsIn: 1, offlinePartitions: 0 });
  expect(two.broker.statistics().underReplicatedPartitions).toBeGreaterThan(0);
});

test('the preferred replica leads again when asked, or by itself, but only once it is in sync', async () => {
  const [cluster, one, two] = await TestCluster.start({}, { 'leader.imbalance.check.interval.seconds': 20 });
  expect(await elect(two, PREFERRED)).toBe(ErrorCode.ElectionNotNeeded);
  await one.stop();
  expect(await elect(two, PREFERRED)).toBe(ErrorCode.PreferredLeaderNotAvailable);
  await one.open();
  await cluster.untilInSync([1, 2, 3]);
  expect(await elect(two, PREFERRED)).toBe(0);
  expect(await cluster.leader()).toBe(one);
  await one.stop();
  await one.open();
  expect(await cluster.leader()).toBe(two);
  await cluster.until(async () => (await cluster.state()).leader === 1);
});

test('a leader that restarts before its lease ends does not go on in its old epoch', async () => {
  const [cluster, one] = await TestCluster.start();
  await cluster.createTopic('lone', [[1]]);
  one.crash();
  await one.open();
  expect(await cluster.leader('lone')).toBe(one);
  expect((await cluster.state('lone')).leaderEpoch).toBeGreaterThan(0);
  expect((await cluster.state()).leader).toBe(2);
});

test('a replica that is behind leads only by an unclean election', async () => {
  const [cluster, one, two, three] = await TestCluster.start({ 'min.insync.replicas': 1 });
  await one.produce(['a']);
  await three.stop();
  await one.produce(['b']);
  one.crash();
  two.crash();
  await three.open();
  await cluster.pass(10_000);
  expect(await cluster.state()).toMatchObject({ leader: -1, inSync: expect.not.arrayContaining([3]) });
  expect(three.broker.statistics().offlinePartitions).toBeGreaterThan(0);
  expect(await elect(three, UNCLEAN)).toBe(0);
  expect(await (await cluster.leader()).values()).toEqual(['a']);
  await one.open();
  await two.open();
  await cluster.expectEqualReplicas();
});

test.each([
  ['an empty disk', {}, (node: Node) => node.wipe()],
  ['unsynced data lost', { 'log.sync': 'none' }, () => {}],
])('the last in-sync replica does not lead when it returns with %s', async (_, properties, damage) => {
  const [cluster, one, two, three] = await TestCluster.start({}, properties);
  await three.stop();
  expect((await one.produce(['acknowledged'])).errorCode).toBe(0);
  await two.stop();
  expect(await cluster.state()).toMatchObject({ inSync: [1], eligible: [2] });
  one.crash();
  damage(one);
  await one.open();
  await three.open();
  await cluster.pass(2000);
  expect((await cluster.state()).leader).toBe(-1);
  await two.open();
  expect(await cluster.leader()).toBe(two);
  await cluster.expectEqualReplicas();
  expect(await two.values()).toEqual(['acknowledged']);
});

test('an unsynced broker whose last sync fails is not taken for complete', async () => {
  const [cluster, one, two, three] = await TestCluster.start({}, { 'log.sync': 'none' });
  await three.stop();
  expect((await one.produce(['acknowledged'])).errorCode).toBe(0);
  await two.stop();
  one.disk.failNext('sync', /\.log$/);
  await one.stop();
  await one.open();
  await two.open();
  await cluster.untilInSync([1, 2]);
  expect(await (await cluster.leader()).values()).toEqual(['acknowledged']);
});

test('a broker whose lease runs out registers again, and a controller that was cut off changes nothing', async () => {
  const [cluster, one, two] = await TestCluster.start();
  cluster.links.cut(one.host, ETCD);
  await cluster.untilInSync([2, 3]);
  expect((await two.createTopic('later')).errorCode).toBe(0);
  cluster.etcd.compact();
  const { leaderEpoch } = await cluster.state();
  cluster.links.mend();
  await cluster.untilInSync([1, 2, 3]);
  expect(await cluster.state()).toMatchObject({ leader: 2, leaderEpoch });
  expect(one.parts.topics.get('later')).toBeDefined();
  expect(one.parts.members.controllerId).toBe(two.parts.members.controllerId);
  expect(one.warnings.join()).toContain('lease in etcd ran out');
});

test('a watch that goes quiet is noticed, and the metadata is loaded again', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  one.run.isDeaf = true;
  three.crash();
  await cluster.until(() => !two.parts.members.get(3));
  one.run.isDeaf = false;
  await cluster.untilInSync([1, 2]);
  expect(one.parts.members.get(3)).toBeUndefined();
});

test('while etcd is out of reach, leaders and coordinators serve, and topics cannot be made', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  const coordinator = cluster.node(one.parts.groups.brokerOf('readers'));
  cluster.links.cut(ETCD, one.host, two.host, three.host);
  await cluster.pass(20_000);
  for (const acks of [-1, 1]) expect((await one.produce([`${acks}`], { acks })).errorCode).toBe(0);
  expect(await coordinator.commit(1)).toBe(0);
  expect(await coordinator.committed()).toMatchObject({ errorCode: 0, offset: 1 });
  expect((await two.createTopic('refused')).errorCode).toBe(ErrorCode.RequestTimedOut);
  cluster.links.mend();
  await cluster.until(() => one.parts.members.ready().length === 3 && one.parts.members.isLeaseValid());
  await cluster.expectEqualReplicas();
  const leader = await cluster.leader();
  expect((await leader.produce(['after'], LONG)).errorCode).toBe(0);
  expect(await leader.values()).toEqual(['-1', '1', 'after']);
});

test.for([9000, 15_000])('followers that offer to wait %i ms for records are not taken for silent', async (waitMs) => {
  const [cluster, ...nodes] = await TestCluster.start({}, { 'replica.fetch.wait.max.ms': waitMs });
  const state = await cluster.state();
  await cluster.pass(15_000);
  expect(await cluster.state()).toEqual(state);
  cluster.links.cut(ETCD, ...nodes.map(({ host }) => host));
  for (let second = 0; second < 20; second++) {
    await cluster.pass(1000);
    expect((await nodes[0].fetch(0)).errorCode).toBe(0);
  }
});

test('a leader that reaches etcd and none of its followers lets one of them lead', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  await one.produce(['a']);
  cluster.links.cut(one.host, two.host, three.host);
  const heir = await cluster.successorOf(one, 'orders', 0);
  await cluster.untilInSync([2, 3]);
  expect((await heir.produce(['b'])).errorCode).toBe(0);
  expect(await heir.values()).toEqual(['a', 'b']);
});

test('a leader that is probably replaced sends clients away at once, and serves again when its followers return', async () => {
  const [cluster, ...nodes] = await TestCluster.start();
  const coordinator = cluster.node(nodes[0].parts.groups.brokerOf('readers'));
  const transactor = cluster.node(nodes[0].parts.transactions.brokerOf('writer'));
  const codes = () =>
    Promise.all([
      nodes[0].produce(['a']).then(({ errorCode }) => errorCode),
      nodes[0].fetch(0).then(({ errorCode }) => errorCode),
      coordinator.commit(1),
      transactor
        .send(InitProducerId, { transactionalId: 'writer', timeoutMs: 60_000 })
        .then(({ errorCode }) => errorCode),
    ]);
  // With etcd away from all, no successor is elected, and the same brokers lead afterwards.
  for (const node of nodes) cluster.isolate(node);
  await cluster.pass(7000);
  const startMs = cluster.clock.nowMs();
  const { NotLeaderOrFollower, NotCoordinator } = ErrorCode;
  expect(await codes()).toEqual([NotLeaderOrFollower, NotLeaderOrFollower, NotCoordinator, NotCoordinator]);
  expect(cluster.clock.nowMs() - startMs).toBeLessThan(1000);
  await expect(nodes[0].send(Metadata, { topics: [] })).rejects.toThrow('reaches neither etcd nor any other broker');

  cluster.links.mend(ETCD);
  await cluster.pass(15_000);
  expect(await codes()).toEqual([0, 0, 0, 0]);
});

test('a broker that reaches neither etcd nor another broker stops sending clients to itself', async () => {
  const [cluster, one] = await TestCluster.start();
  const ask = () => cluster.settle(one.send(Metadata, { topics: [{ name: 'orders' }] }));
  cluster.links.cut(ETCD, ...[1, 2, 3].map((id) => cluster.node(id).host));
  await cluster.pass(20_000);
  expect((await ask()).brokers).not.toEqual([]);
  cluster.links.mend();
  await cluster.untilWhole();

  cluster.isolate(one);
  await cluster.pass(20_000);
  await expect(ask()).rejects.toThrow('reaches neither etcd nor any other broker');
  cluster.links.mend();
  await cluster.until(() => one.parts.members.isLeaseValid());
});
