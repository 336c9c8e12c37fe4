import { expect, test } from 'vitest';
import type { BrokerDispatcher } from '../../../../core/broker/dispatcher.ts';
import { DescribeCluster } from '../../../../core/protocol/messages/cluster.ts';
import { AlterConfigs, ResourceType } from '../../../../core/protocol/messages/configs.ts';
import { InitProducerId } from '../../../../core/protocol/messages/transactions.ts';
import { MemoryEtcd } from '../../../support/memory-etcd.ts';
import { DAY_MS, Fixture } from '../fixture.ts';
import { TestCluster } from './fixture.ts';
import { ETCD } from './links.ts';

const IMPATIENT = { 'initial.broker.registration.timeout.ms': 0 };

test("a single broker's folder founds a cluster with all that it holds, and then cannot be opened alone", async () => {
  const single = await Fixture.start({ 'retention.ms': 123_456_789 });
  for (let index = 0; index < 110; index++) await single.createTopic(`topic-${index}`);
  await single.produce(['a']);
  await single.commit(1);
  const { producerId } = await single.send(InitProducerId, { timeoutMs: 1000 });
  const { clusterId } = await single.send(DescribeCluster, {});
  await single.broker.close();

  const cluster = new TestCluster();
  const [one, two, three] = [cluster.add(), cluster.add(), cluster.add()];
  two.disk = single.disk;
  for (const node of [two, one, three]) await node.open();
  expect(await cluster.reassign([2, 1, 3])).toBe(0);
  await cluster.untilWhole();
  await two.stop();
  expect(await (await cluster.leader()).values()).toEqual(['a']);
  expect((await cluster.node(one.parts.groups.brokerOf('readers')).committed()).offset).toBe(1);
  expect((await one.send(InitProducerId, { timeoutMs: 1000 })).producerId).toBeGreaterThan(producerId);
  expect(await one.send(DescribeCluster, {})).toMatchObject({ clusterId });
  expect(one.parts.topics.require('orders').config.retentionMs).toBe(123_456_789);
  expect(one.parts.topics.all()).toHaveLength(113);
  await expect(single.reopenOn(two.disk)).rejects.toMatchObject({ code: 'FOLDER_IN_CLUSTER' });
});

test("a single broker's run-time settings follow its folder to another id, alone and as a founder", async () => {
  const retain = (fixture: Fixture, resourceName: string, value: string) => {
    const configs = [{ name: 'log.retention.ms', value }];
    return fixture.send(AlterConfigs, { resources: [{ resourceType: ResourceType.broker, resourceName, configs }] });
  };
  const single = await Fixture.start();
  await retain(single, '1', '123456789');
  await single.broker.close();
  const renamed = new Fixture({ 'broker.id': 7 });
  renamed.disk = single.disk;
  await renamed.open();
  const { topics } = (renamed.broker.dispatcher as BrokerDispatcher).broker;
  expect.soft(topics.require('orders').config.retentionMs).toBe(123_456_789);
  await retain(renamed, '7', '987654321');
  await renamed.broker.close();

  const cluster = new TestCluster();
  const [one, two] = [cluster.add(), cluster.add()];
  two.disk = single.disk;
  for (const node of [two, one]) await node.open();
  const retentions = [two, one].map(({ parts }) => parts.topics.require('orders').config.retentionMs);
  expect(retentions).toEqual([987_654_321, 7 * DAY_MS]);
});

test('a folder is refused by another cluster, by an empty etcd, and under another id', async () => {
  const [cluster, one, two] = await TestCluster.start();
  const single = await Fixture.start({}, { 'node.id': 4 });
  await single.broker.close();
  const stranger = cluster.add();
  stranger.disk = single.disk;
  await expect(stranger.open()).rejects.toMatchObject({ code: 'INCONSISTENT_CLUSTER_ID' });
  await one.stop();
  one.properties = { 'broker.id': 7 };
  await expect(one.open()).rejects.toThrow('is that of broker 1');
  await two.stop();
  cluster.etcd = new MemoryEtcd(cluster.clock);
  await expect(two.open()).rejects.toThrow('etcd holds no cluster');
});

test('a folder that failed to found a cluster works alone as before', async () => {
  const single = await Fixture.start();
  await single.produce(['a']);
  await single.broker.close();
  const cluster = new TestCluster(IMPATIENT);
  cluster.etcd.transact = () => Promise.reject(new Error('database space exceeded'));
  const founder = cluster.add();
  founder.disk = single.disk;
  await expect(founder.open()).rejects.toThrow('database space exceeded');
  await single.reopenOn(founder.disk.losePower());
  expect((await single.produce(['b'])).errorCode).toBe(0);
  expect(await single.consume()).toEqual(['0:a', '1:b']);
});

test('a second broker with the same id is refused, and so is a start with no etcd', async () => {
  const [cluster, one] = await TestCluster.start();
  await expect(cluster.add({ 'broker.id': 1, ...IMPATIENT }).open()).rejects.toMatchObject({
    code: 'DUPLICATE_BROKER_REGISTRATION',
  });
  expect((await one.produce(['a'])).errorCode).toBe(0);
  const lonely = cluster.add(IMPATIENT);
  cluster.links.cut(lonely.host, ETCD);
  await expect(lonely.open()).rejects.toThrow('etcd is out of reach');
});

test('brokers keep their topics when their keys are deleted from etcd', async () => {
  const [cluster, one] = await TestCluster.start();
  await one.produce(['a']);
  const { entries } = await cluster.etcd.list('');
  await cluster.etcd.transact(
    [],
    entries.map(({ key }) => ({ key, value: undefined })),
  );
  await cluster.pass(10_000);
  expect((await one.produce(['b'])).errorCode).toBe(0);
  expect(await one.values()).toEqual(['a', 'b']);
});

test.each(['still runs', 'has stopped'])(
  'a broker that returns to find that its replacement %s serves no more',
  async (how) => {
    const [cluster, one, two] = await TestCluster.start();
    const replacement = cluster.add({ 'broker.id': 1 });
    cluster.isolate(one);
    await replacement.open();
    await cluster.untilInSync([1, 2, 3]);
    await two.produce(['a']);
    if (how === 'has stopped') await replacement.stop();
    cluster.links.mend();
    await cluster.pass(5000);
    expect(one.errors).toEqual([expect.stringContaining('Another process has joined as broker 1')]);
    expect(one.parts.replicas.all()).toEqual([]);
    expect(two.parts.members.get(1)?.endpoints.PLAINTEXT?.host).toBe(
      how === 'still runs' ? replacement.host : undefined,
    );
  },
);
