import { expect, test } from 'vitest';
import { AlterConfigs, ResourceType } from '../../../../core/protocol/messages/configs.ts';
import { DeleteRecords } from '../../../../core/protocol/messages/records.ts';
import { type Node, TestCluster } from './fixture.ts';
import { startTransactor } from './transactor.ts';

const COMPACTED = {
  'cleanup.policy': 'compact',
  'segment.bytes': 14,
  'delete.retention.ms': 100,
  'min.cleanable.dirty.ratio': 0,
};

/** Enough passes to start the clocks of tombstones and markers, and to drop them. */
async function compact(cluster: TestCluster, ...nodes: Node[]): Promise<void> {
  for (let pass = 0; pass < 3; pass++) {
    await (await cluster.leader()).produce([`filler=${pass}`]);
    await cluster.pass(600);
    for (const node of nodes) await cluster.settle(node.broker.maintain());
  }
}

async function valuesWhenLeading(cluster: TestCluster, node: Node): Promise<string[]> {
  await cluster.untilInSync([1, 2, 3]);
  await cluster.reassign([node.id]);
  await cluster.untilWhole();
  expect(await cluster.leader()).toBe(node);
  return (await node.values()).filter((value) => !value.startsWith('filler'));
}

test('a replica that missed a tombstone and a marker which the others have dropped is rebuilt', async () => {
  const [cluster, one, two, three] = await TestCluster.start(COMPACTED, { 'producer.id.expiration.ms': 100 });
  const writer = await startTransactor(cluster, 'v2', two);
  await one.produce(['gone=1', 'kept=1']);
  await writer.write(['aborted=1']);
  await three.stop();
  await one.produce(['gone=']);
  await writer.end('abort');
  await cluster.pass(10_000);
  await compact(cluster, one, two);
  expect(one.log()!.removals.endOffset).toBe(5);
  await one.stop();
  await one.open();
  await three.open();
  expect(await valuesWhenLeading(cluster, three)).toEqual(['kept=1']);
  expect(three.log()!.lastStableOffset).toBe(three.log()!.logEndOffset);
  expect(three.log()!.removals.endOffset).toBe(5);
});

test('a replica that missed a dropped marker forgets the transaction, even if its records are deleted', async () => {
  const settings = { ...COMPACTED, 'cleanup.policy': 'compact,delete' };
  const [cluster, one, two, three] = await TestCluster.start(settings, { 'producer.id.expiration.ms': 100 });
  const writer = await startTransactor(cluster, 'v2', two);
  await writer.write(['aborted=1']);
  const topics = [{ name: 'orders', partitions: [{ partition: 0, offset: 1 }] }];
  await one.send(DeleteRecords, { topics, timeoutMs: 5000 });
  await three.stop();
  await writer.end('abort');
  await one.produce(['kept=1']);
  await cluster.pass(10_000);
  await compact(cluster, one, two);
  expect(one.log()!.removals.endOffset).toBe(2);
  await three.open();
  expect(await valuesWhenLeading(cluster, three)).toEqual(['kept=1']);
});

test('a leader keeps its tombstones while a replica is catching up', async () => {
  const [cluster, one, two, three] = await TestCluster.start(COMPACTED);
  await one.produce(['gone=1', 'kept=1']);
  await three.stop();
  await one.produce(['gone=']);
  await cluster.pass(10_000);
  cluster.links.cut(three.host, one.host);
  await three.open();
  const release = three.holdSyncs();
  cluster.links.mend();
  await compact(cluster, one, two);
  expect([one, two].map((node) => node.log()!.removals.endOffset)).toEqual([0, 3]);
  release();
  await cluster.untilInSync([1, 2, 3]);
  await compact(cluster, one);
  expect(one.log()!.removals.endOffset).toBe(3);
});

test('a leader keeps its tombstones through the pauses of a throttled replica, until that stops', async () => {
  const [cluster, one, two] = await TestCluster.start(
    { ...COMPACTED, 'min.insync.replicas': 1, 'follower.replication.throttled.replicas': '*' },
    { 'replica.lag.time.max.ms': 1000 },
  );
  const configs = [{ name: 'follower.replication.throttled.rate', value: '1' }];
  await one.send(AlterConfigs, { resources: [{ resourceType: ResourceType.broker, resourceName: '2', configs }] });
  await two.stop();
  await one.produce(['kept=1']);
  await one.produce(['gone=1']);
  await one.produce(['gone=']);
  await two.open();
  await cluster.pass(1500);
  expect(two.log()!.logEndOffset).toBe(1);
  await compact(cluster, one);
  // Each removal would make the replica start again.
  expect(one.log()!.removals.endOffset).toBe(0);
  await two.stop();
  await compact(cluster, one);
  expect(one.log()!.removals.endOffset).toBe(3);
});
