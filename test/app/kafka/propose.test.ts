import fc from 'fast-check';
import { expect, test } from 'vitest';
import { propose } from '../../../app/cli/cluster/propose.ts';

const onFirst = (count: number) =>
  Array.from({ length: count }, (_, partition) => ({ topic: 't', partition, replicas: [0] }));
const spread = (counts: number[]) => Math.max(...counts) - Math.min(...counts);

test('a plan has distinct replicas in as many racks as it can, and with no racks it is even', () => {
  const sizes = fc.record({
    brokers: fc.integer({ min: 1, max: 9 }),
    racks: fc.nat(4),
    factor: fc.integer({ min: 1, max: 4 }),
    partitions: fc.integer({ min: 1, max: 40 }),
  });
  fc.assert(
    fc.property(sizes, ({ brokers: count, racks, factor, partitions }) => {
      fc.pre(factor <= count);
      const brokers = Array.from({ length: count }, (_, nodeId) => ({
        nodeId,
        rack: racks ? `r${nodeId % racks}` : undefined,
      }));
      const plan = propose(onFirst(partitions), brokers, factor);
      for (const { replicas } of plan) {
        expect(new Set(replicas).size).toBe(factor);
        expect(new Set(replicas.map((id) => brokers[id]?.rack)).size).toBe(Math.min(factor, racks || 1));
      }
      if (racks > 0) return;
      expect(
        spread(brokers.map(({ nodeId }) => plan.filter(({ replicas }) => replicas.includes(nodeId)).length)),
      ).toBeLessThan(2);
      expect(
        spread(brokers.map(({ nodeId }) => plan.filter(({ replicas }) => replicas[0] === nodeId).length)),
      ).toBeLessThan(3);
    }),
    { seed: 9, numRuns: 300 },
  );
});

test('a topic that is spread already is left as it is', () => {
  const current = [
    [1, 2],
    [3, 1],
    [2, 3],
  ].map((replicas, partition) => ({ topic: 't', partition, replicas }));
  expect(
    propose(
      current,
      [1, 2, 3].map((nodeId) => ({ nodeId })),
    ),
  ).toEqual(current);
});
