import type { PartitionOffset } from '../../core/client/batch-api.ts';
import { latestOffsets, partitionCounts, partitionsOf } from '../../core/steps/topics.ts';
import type { TaskPlan } from './outline.ts';
import { outputsOf } from './plan.ts';
import { partitionKey, type Resources } from './resources.ts';

/** Where the former owners of some tasks left off. The maps go by topic and partition. */
export interface Claim {
  readonly committed: ReadonlyMap<string, number>;
  readonly earliest: ReadonlyMap<string, number>;
  /** Of changelogs and outputs. They are high watermarks, because Kafka answers a commit before its markers land. */
  readonly ends: ReadonlyMap<string, number>;
}

function byPartition(offsets: readonly PartitionOffset[]): Map<string, number> {
  return new Map(offsets.map((each) => [partitionKey(each), each.offset]));
}

/**
 * A former owner can still commit only if its offsets were accepted before the rebalance. Reading the offsets waits
 * for such a transaction to end, so everything else is read after them.
 */
export async function claimTasks(resources: Resources, tasks: readonly TaskPlan[]): Promise<Claim> {
  const { context, group, progress } = resources;
  const { log } = context;
  const inputs = tasks.flatMap((task) => task.inputs);
  const committed = await group.consumer.committed(inputs);
  const outputs = await partitionCounts(log, [...new Set(tasks.map(({ stage }) => stage))].flatMap(outputsOf));
  const written = [...partitionsOf(outputs), ...tasks.flatMap(({ changelogs }) => [...changelogs.values()])];
  const [earliest, ends] = await Promise.all([
    log.admin.listOffsets(inputs, 'earliest'),
    latestOffsets(log, written, 'read_uncommitted'),
    progress.catchUp(),
  ]);
  return { committed: byPartition(committed), earliest: byPartition(earliest), ends: byPartition(ends) };
}
