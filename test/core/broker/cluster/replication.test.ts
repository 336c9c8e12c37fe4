import { expect, test } from 'vitest';
import { ErrorCode } from '../../../../core/protocol/error-codes.ts';
import { DeleteRecords, Fetch, ListOffsets, Produce } from '../../../../core/protocol/messages/records.ts';
import { BatchFlag } from '../../../../core/protocol/record-batch.ts';
import type { Partition } from '../../../../core/storage/partition.ts';
import { isWaiting, produceRequest } from '../fixture.ts';
import { batchOf } from '../records.ts';
import { type Node, PATIENT, TestCluster } from './fixture.ts';
import { ETCD } from './links.ts';

const LONG = { timeoutMs: 60_000 };

/** Sends a write without letting time pass. */
async function startWrite(node: Node, records: string[]) {
  const request = produceRequest(batchOf(records), LONG);
  return (await node.connect().send({ api: Produce, version: 12, request })).topics[0]!.partitions[0]!;
}

test('a write is acknowledged and shown only once every in-sync replica has synced it', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  const release = three.holdSyncs();
  const write = startWrite(one, ['a']);
  await cluster.until(() => two.log()?.syncedOffset === 1 && three.log()?.logEndOffset === 1);
  await cluster.pass(1000);
  expect(await isWaiting(write)).toBe(true);
  expect(await one.values()).toEqual([]);
  release();
  expect(await cluster.settle(write)).toMatchObject({ errorCode: 0, baseOffset: 0 });
  expect(await one.values()).toEqual(['a']);
  expect((await two.produce(['b'])).errorCode).toBe(ErrorCode.NotLeaderOrFollower);
  expect((await two.fetch(0)).errorCode).toBe(ErrorCode.NotLeaderOrFollower);
});

test("writes resume within ten seconds of a leader's death, and a retry is still known as one", async () => {
  const [cluster, one] = await TestCluster.start();
  const batch = () => batchOf(['a'], { producerId: 7, producerEpoch: 0, baseSequence: 0 });
  await one.produce(batch());
  const diedAtMs = cluster.clock.nowMs();
  one.crash();
  const heir = await cluster.leader();
  expect(await heir.produce(batch())).toMatchObject({ errorCode: 0, baseOffset: 0 });
  expect(await heir.produce(['b'])).toMatchObject({ errorCode: 0, baseOffset: 1 });
  expect(cluster.clock.nowMs() - diedAtMs).toBeLessThan(10_000);
  await one.open();
  await cluster.expectEqualReplicas();
  expect(await heir.values()).toEqual(['a', 'b']);
});

test('a follower that restarts keeps what lies above its high watermark, and can lead with it', async () => {
  const [cluster, one, two, three] = await TestCluster.start({ 'min.insync.replicas': 1 });
  expect((await one.produce(['a'])).errorCode).toBe(0);
  for (const node of [one, two, three]) node.crash();
  await cluster.pass(7000);
  await two.open();
  expect(await (await cluster.leader()).values()).toEqual(['a']);
});

test('replicas that led in turn, each with writes of its own, truncate epoch by epoch until they agree', async () => {
  const [cluster, one, two] = await TestCluster.start();
  await cluster.createTopic('pair', [[1, 2]], { 'unclean.leader.election.enable': 'true' });
  const place = { topic: 'pair', acks: 1 };
  await one.produce(['shared'], { topic: 'pair' });
  two.crash();
  for (const [round, node] of [one, two, one, two].entries()) {
    if (round > 0) await node.open();
    expect(await cluster.leader('pair')).toBe(node);
    // The second leader writes as far as the first ever does, so that offsets alone show no difference.
    for (const text of round === 1 ? 'wxyz' : 'xy')
      expect((await node.produce([`${text}${round}`], place)).errorCode).toBe(0);
    if (round < 3) node.crash();
  }
  await one.open();
  await cluster.expectEqualReplicas('pair');
  expect(await two.values(place)).toEqual(['shared', 'w1', 'x1', 'y1', 'z1', 'x3', 'y3']);
});

test('a replaced leader does not call the offsets of its successor out of range', async () => {
  const [cluster, one, two] = await TestCluster.start({}, PATIENT);
  await one.produce(['a']);
  expect((await one.fetch(3)).errorCode).toBe(ErrorCode.OffsetOutOfRange);
  cluster.isolate(one);
  await cluster.pass(10_000);
  expect((await two.produce(['b', 'c'])).errorCode).toBe(ErrorCode.None);
  expect((await one.fetch(3)).errorCode).toBe(ErrorCode.NotLeaderOrFollower);
});

test('a leader that is cut off acknowledges nothing once its lease may have ended, and drops those writes', async () => {
  const [cluster, one, two] = await TestCluster.start({}, PATIENT);
  await one.produce(['a']);
  cluster.isolate(one);
  const pending = startWrite(one, ['lost']);
  await cluster.until(async () => (await cluster.state()).leader === 2);
  expect((await one.produce(['lost too'], { acks: 1 })).errorCode).toBe(ErrorCode.RequestTimedOut);
  expect((await two.produce(['b'])).errorCode).toBe(0);
  cluster.links.mend();
  expect(await cluster.settle(pending)).toMatchObject({ errorCode: ErrorCode.NotLeaderOrFollower, baseOffset: -1 });
  await cluster.expectEqualReplicas();
  expect(await two.values()).toEqual(['a', 'b']);
});

test('an older leader epoch is fenced, a newer one is unknown, and -1 is not checked', async () => {
  const [cluster, one] = await TestCluster.start();
  await one.stop();
  const leader = await cluster.leader();
  const { leaderEpoch } = await cluster.state();
  const codes = [];
  for (const currentLeaderEpoch of [leaderEpoch - 1, leaderEpoch + 1, leaderEpoch, -1]) {
    const topics = [{ name: 'orders', partitions: [{ partition: 0, offset: 0, maxBytes: 100, currentLeaderEpoch }] }];
    codes.push((await leader.fetch(0, { topics })).errorCode);
  }
  expect(codes).toEqual([ErrorCode.FencedLeaderEpoch, ErrorCode.UnknownLeaderEpoch, 0, 0]);
});

test('while a follower is being dropped, the high watermark still waits for it', async () => {
  const [cluster, one, , three] = await TestCluster.start({}, { 'broker.session.timeout.ms': 60_000 });
  cluster.links.cut(one.host, three.host, ETCD);
  const write = startWrite(one, ['a']);
  await cluster.until(() => one.parts.replicas.leadership('orders', 0).inSync?.proposed);
  await cluster.pass(1000);
  expect(await isWaiting(write)).toBe(true);
  cluster.links.mend();
  cluster.links.cut(one.host, three.host);
  expect((await cluster.settle(write)).errorCode).toBe(0);
});

test('while a follower is being added, the high watermark already waits for it', async () => {
  const [cluster, one, , three] = await TestCluster.start({}, { 'broker.session.timeout.ms': 60_000 });
  cluster.links.cut(one.host, three.host);
  await one.produce(['a'], LONG);
  expect((await cluster.state()).inSync).toEqual([1, 2]);
  cluster.links.mend();
  cluster.links.cut(one.host, ETCD);
  await cluster.until(() => one.parts.replicas.leadership('orders', 0).inSync?.proposed);
  cluster.links.cut(one.host, three.host);
  expect((await one.produce(['b'])).errorCode).toBe(ErrorCode.RequestTimedOut);
});

test('a follower joins only once it has reached the high watermark', async () => {
  const [cluster, one, , three] = await TestCluster.start();
  await three.stop();
  await one.produce(['a']);
  cluster.links.cut(one.host, three.host);
  await three.open();
  const release = three.holdSyncs();
  cluster.links.mend();
  await cluster.until(() => three.log()!.logEndOffset === 1);
  await cluster.pass(1000);
  expect((await cluster.state()).inSync).toEqual([1, 2]);
  release();
  await cluster.untilInSync([1, 2, 3]);
});

test("a follower joins only at the start of the leader's epoch, and only from the run that is registered", async () => {
  const [cluster, one, two, three] = await TestCluster.start({ 'min.insync.replicas': 3 });
  cluster.links.cut(three.host, one.host, two.host);
  await one.produce(['a', 'b'], { acks: 1 });
  await cluster.untilInSync([1, 2]);
  await one.stop();
  expect(await cluster.leader()).toBe(two);
  const { leaderEpoch } = await cluster.state();
  const claim = async (offset: number, incarnation: string) => {
    const partitions = [{ partition: 0, offset, maxBytes: 100, currentLeaderEpoch: leaderEpoch }];
    const topics = [{ name: 'orders', topicId: two.log()!.topicId, partitions }];
    await two.send(Fetch, {
      replicaId: 3,
      incarnation,
      maxWaitMs: 0,
      minBytes: 1,
      maxBytes: 100,
      isolationLevel: 0,
      topics,
    });
    await cluster.pass(200);
    return (await cluster.state()).inSync;
  };
  expect(two.log()!.highWatermark).toBe(0);
  expect(await claim(0, three.parts.cluster!.incarnation)).toEqual([2]);
  expect(await claim(2, one.parts.cluster!.incarnation)).toEqual([2]);
  expect(await claim(2, three.parts.cluster!.incarnation)).toEqual([2, 3]);
});

test('below min.insync.replicas, writes are refused before or after the append, and nothing more is shown', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  two.crash();
  three.crash();
  expect((await one.produce(['a'], LONG)).errorCode).toBe(ErrorCode.NotEnoughReplicasAfterAppend);
  expect((await one.produce(['b'])).errorCode).toBe(ErrorCode.NotEnoughReplicas);
  expect((await one.produce(['c'], { acks: 1 })).errorCode).toBe(0);
  expect(await one.values()).toEqual([]);
  expect(one.broker.statistics().underMinInSyncPartitions).toBe(1);
  await two.open();
  await cluster.untilInSync([1, 2]);
  expect(await one.values()).toEqual(['a', 'c']);
});

test('a new leader tells no latest offset until its high watermark has reached its epoch', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  await one.produce(['a']);
  cluster.links.cut(two.host, three.host);
  await one.stop();
  const topics = [{ name: 'orders', partitions: [{ partition: 0, timestampMs: -1 }] }];
  const latest = async (version: number) =>
    (await two.send(ListOffsets, { topics }, version)).topics[0]!.partitions[0]!;
  expect((await latest(5)).errorCode).toBe(ErrorCode.OffsetNotAvailable);
  expect((await latest(4)).errorCode).toBe(ErrorCode.LeaderNotAvailable);
  expect(await two.offsetAt(-2)).toMatchObject({ errorCode: 0, offset: 0 });
  cluster.links.mend();
  await cluster.leader();
  expect(await latest(5)).toMatchObject({ errorCode: 0, offset: 1 });
});

test('deleted records are gone from the followers before the answer, and an absent one starts after them', async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  await three.stop();
  await one.produce(['a', 'b', 'c']);
  const topics = [{ name: 'orders', partitions: [{ partition: 0, offset: 2 }] }];
  const deleted = await one.send(DeleteRecords, { topics, timeoutMs: 5000 });
  expect(deleted.topics[0]!.partitions).toMatchObject([{ errorCode: 0, logStartOffset: 2 }]);
  two.crash();
  await two.open();
  expect(two.log()!.logStartOffset).toBe(2);
  await three.open();
  await cluster.expectEqualReplicas();
  expect(three.log()).toMatchObject({ logStartOffset: 2, logEndOffset: 3 });
});

test('a returning replica keeps nothing that differs below the start of its leader', async () => {
  const [cluster, one, two, three] = await TestCluster.start({}, PATIENT);
  await one.produce(['a']);
  cluster.links.cut(one.host, two.host, three.host);
  const open = batchOf(['never committed'], { producerId: 7, attributes: BatchFlag.transactional });
  await cluster.settle(one.log()!.whenSynced(one.log()!.append(open).lastOffset + 1));
  one.crash();
  cluster.links.mend();
  await cluster.successorOf(one, 'orders', 0);
  await two.produce(['b']);
  await two.send(DeleteRecords, { topics: [{ name: 'orders', partitions: [{ partition: 0, offset: 2 }] }], ...LONG });
  await one.open();
  await cluster.untilInSync([1, 2, 3]);
  await two.stop();
  expect(await cluster.leader()).toBe(one);
  await one.produce(['c']);
  expect(await one.consume()).toEqual(['2:c']);
});

test('a replica whose disk fails hands over the lead, and copies its partition again after a restart', async () => {
  const [cluster, one, two] = await TestCluster.start();
  await one.produce(['a']);
  one.disk.syncGate = () => Promise.reject(Object.assign(new Error('I/O error'), { code: 'EIO' }));
  expect((await one.produce(['b'])).errorCode).toBe(ErrorCode.KafkaStorageError);
  await cluster.untilInSync([2, 3]);
  expect(await cluster.leader()).toBe(two);
  expect((await two.produce(['c'])).errorCode).toBe(0);
  one.crash();
  await one.open();
  await cluster.expectEqualReplicas();
});

test("a follower promises its next leader nothing while the last one's truncation is under way", async () => {
  const [cluster, one, two, three] = await TestCluster.start();
  await one.produce(['a']);
  const log = three.log()!;
  let finish = () => {};
  const busy = (log as Partition).rewrites.run(
    () =>
      new Promise<void>((resolve) => {
        finish = resolve;
      }),
  );
  cluster.links.cut(one.host, three.host);
  const truncation = log.truncateTo(0);
  await one.stop();
  const write = startWrite(two, ['b']);
  await cluster.pass(500);
  expect(two.parts.replicas.leadership('orders', 0).inSync?.progressOf(3).offset).toBe(-1);
  finish();
  await cluster.settle(Promise.all([busy, truncation, write]));
  expect(three.bytes()).toBe(two.bytes());
});
