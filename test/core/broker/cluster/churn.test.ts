import { expect, test } from 'vitest';
import { ElectLeaders } from '../../../../core/protocol/messages/cluster.ts';
import { Produce } from '../../../../core/protocol/messages/records.ts';
import { seededRandom } from '../../../support/seeded.ts';
import { produceRequest } from '../fixture.ts';
import { batchOf } from '../records.ts';
import { type Node, TestCluster } from './fixture.ts';
import { ETCD } from './links.ts';

const STEPS = 60;
const QUICK = {
  'broker.session.timeout.ms': 1000,
  'replica.lag.time.max.ms': 1000,
  'offsets.topic.num.partitions': 1,
  'transaction.state.log.num.partitions': 1,
  'min.insync.replicas': 2,
};

test.for([1, 2, 3])(
  'reassignments amid crashes, cuts and wiped disks keep every acknowledged record, seed %i',
  async (seed) => {
    const [cluster] = await TestCluster.start({ 'segment.bytes': 300 }, QUICK);
    await cluster.add().open();
    const random = seededRandom(seed);
    const pick = <Item>(items: readonly Item[]) => items[Math.floor(random.fraction() * items.length)]!;
    const running = () => cluster.nodes.filter(({ run }) => run.isAlive);
    const acknowledged: string[] = [];
    let written = 0;
    const write = async (node: Node) => {
      const value = `${written++}`;
      const request = produceRequest(batchOf([value]), { timeoutMs: 5000 });
      const { topics } = await node.connect().send({ api: Produce, version: 12, request });
      const { errorCode, baseOffset } = topics[0]!.partitions[0]!;
      if (errorCode === 0) acknowledged.push(`${baseOffset}:${value}`);
    };
    const heal = async () => {
      cluster.links.mend();
      for (const node of cluster.nodes) if (!node.run.isAlive) await node.open();
    };
    const cut = (node: Node) => cluster.links.cut(node.host, pick([ETCD, ...cluster.nodes.map(({ host }) => host)]));
    const steps: ((node: Node) => unknown)[] = [
      heal,
      heal,
      cut,
      cut,
      (node) => cluster.isolate(node),
      (node) => running().length > 1 && node.crash(),
      (node) => running().length > 1 && node.stop(),
      (node) => node.send(ElectLeaders, { timeoutMs: 1000 }),
      () => cluster.reassign(pick([[1, 2], [3, 4], [4, 1, 2], [2, 3, 4], [4, 3, 2, 1], null])),
      async (node) => {
        await heal();
        await cluster.pass(1500);
        await cluster.untilWhole();
        node.crash();
        node.wipe();
      },
    ];
    for (let step = 0; step < STEPS; step++) {
      for (const node of running()) write(node).catch(() => {});
      await pick(steps)(pick(running()));
      await cluster.pass(pick([0, 50, 300, 1200]));
    }
    await heal();
    await cluster.pass(1500);
    await cluster.untilWhole();
    await cluster.expectEqualReplicas();
    expect(acknowledged.length).toBeGreaterThan(5);
    expect(await (await cluster.leader()).consume()).toEqual(expect.arrayContaining(acknowledged));
  },
);
