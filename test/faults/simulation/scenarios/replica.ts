// Change capture: a source with transactions across tables feeds a sink that must show only whole ones.
import { z } from 'zod';
import { defineSource, type SourceConnector, type SourceTable } from '../../../../connect/connector.ts';
import { relationOf } from '../../../../connect/runtime/row-types.ts';
import { createSinkStep } from '../../../../connect/runtime/sink-step.ts';
import { createSourceStep } from '../../../../connect/runtime/source-step.ts';
import { type Change, checkReplica, type ReplicaHistory } from '../checker/replica.ts';
import type { Dice } from '../world/dice.ts';
import type { Process } from '../world/process.ts';
import type { World } from '../world/world.ts';
import { Database } from './destinations.ts';
import { setupOf, type Workload } from './instance.ts';
import { OutsideSystem } from './outside-system.ts';

const TOPICS = ['parents', 'children'];
const TABLES = TOPICS.map(
  (topic): SourceTable => ({
    name: topic,
    topic,
    kind: 'table',
    key: ['key'],
    columns: ['key', 'number'].map((name) => ({ name, type: { kind: 'INTEGER' } })),
  }),
);

class Primary extends OutsideSystem {
  readonly changes: Change[] = [];

  commit(dice: Dice): void {
    for (let left = dice.between(1, 8); left > 0; left--) {
      const number = this.changes.length;
      this.changes.push({ number, topic: dice.pick(TOPICS), key: dice.between(0, 5), endsTransaction: left === 1 });
    }
    this.announceChange();
  }

  connector(process: Process): SourceConnector {
    const { changes } = this;
    return defineSource({
      config: z.unknown(),
      transactions: true,
      describe: async () => TABLES,
      open: async ({ state, output }) => {
        const outputs = [await output(TABLES[0]!), await output(TABLES[1]!)];
        let position = Number(state.get('position') ?? 0);
        const isPartial = (): boolean => changes[position - 1]?.endsTransaction === false;
        return {
          get isPartial(): boolean {
            return isPartial();
          },
          poll: async () => {
            await this.call(process);
            // A slow transaction outlasts the interval between commits.
            if (isPartial() && process.random.chance(0.3)) await process.sleep(110);
            for (const { topic, key, number } of changes.slice(position, position + process.random.between(1, 4))) {
              outputs[TOPICS.indexOf(topic)]!.write([key, number]);
              position++;
            }
            if (isPartial()) return 'partial';
            return position < changes.length ? 'more' : 'caughtUp';
          },
          checkpoint: () => {
            if (position === (state.get('position') ?? 0)) return;
            state.put('position', position);
            if (isPartial()) process.world.count('source transactions split');
          },
          wait: async (signal) => (position < changes.length ? undefined : this.nextChange(process, signal)),
          close: async () => {},
        };
      },
    });
  }
}

export function replicaWorkload(world: World): Workload {
  const dice = world.dice.fork();
  const [primary, replica, partitions] = [new Primary(), new Database(), dice.between(1, 3)];
  const inputs = TABLES.map((table) => ({ topic: table.topic, relation: relationOf(table) }));
  const history = (): ReplicaHistory => ({
    changes: primary.changes,
    deliveries: replica.deliveries,
    commits: replica.commits,
  });
  return {
    steps: [
      {
        name: 'primary',
        kind: 'source',
        writes: TOPICS,
        create: (context, process) => createSourceStep(primary.connector(process), setupOf(context), context),
      },
      {
        name: 'replica',
        kind: 'sink',
        writes: [],
        create: (context, process) =>
          createSinkStep(replica.connector(process, true), { ...setupOf(context), inputs }, context),
      },
    ],
    systems: [primary, replica],
    topicSettings: (topic) => (TOPICS.includes(topic) ? { partitions } : undefined),
    feed(durationMs) {
      for (let count = dice.between(4, 10); count > 0; count--) {
        world.scheduler.after(dice.fraction() * durationMs, () => primary.commit(dice));
      }
    },
    history,
    check: () => checkReplica(history()),
  };
}
