import { expect, test } from 'vitest';
import { SimulatedNetwork } from './network.ts';
import { World } from './world.ts';

test('a partition counts once, when it first holds something up, and for the phase of that moment', () => {
  const world = new World(1);
  const network = new SimulatedNetwork(world);
  network.partition([['a', '*']], 1000);
  expect(network.latencyMs('b', 'a')).toBeLessThan(1000);
  expect(world.counts).toEqual({});
  world.isIn = (phase) => phase === 'compaction';
  for (const host of ['b', 'c']) expect(network.latencyMs('a', host)).toBeGreaterThan(1000);
  expect(world.counts).toEqual({ 'network partition': 1, 'network partition during compaction': 1 });
});
