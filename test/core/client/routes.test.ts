import { expect, test } from 'vitest';
import { Cluster } from '../../../core/client/cluster/cluster.ts';

test('metadata never takes a partition back to an older leader epoch, unless the topic is another', () => {
  const cluster = new Cluster({} as never);
  const learn = (topicId: string, ...routes: [leader: number, leaderEpoch: number][]) => {
    const partitions = routes.map(([leader, leaderEpoch], partition) => ({ partition, leader, leaderEpoch }));
    cluster.learn({ brokers: [], topics: [{ name: 'orders', errorCode: 0, topicId, partitions }] } as never);
    return cluster.topics.get('orders')!.leaders;
  };
  expect(learn('first', [2, 5], [2, 5])).toEqual([2, 2]);
  expect(learn('first', [1, 4], [3, 6], [1, 0])).toEqual([2, 3, 1]);
  expect(learn('first', [-1, 5], [1, -1], [1, 0])).toEqual([-1, 1, 1]);
  expect(learn('second', [1, 0])).toEqual([1]);
});
