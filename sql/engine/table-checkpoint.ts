// What a materialized table stores beside its rows, and when that still fits its topic.
import type { PartitionOffset } from '../../core/client/batch-api.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import type { Relation } from '../../core/schema/types.ts';
import { type Extent, missingTopic } from './topic-reader.ts';

const FORMAT_VERSION = 2;

export interface Checkpoint {
  /** All that the stored keys depend on. */
  readonly source: string;
  /** By partition: how far it has been read, or null if it is not held. */
  readonly offsets: readonly (number | null)[];
  /** Whether rows of a partition that is not held may be left. */
  readonly sweeping: boolean;
  /** When the store last held all of its partitions' records, or began to be built. */
  readonly currentAtMs: number;
}

export async function describeSource(
  log: LogClient,
  { topic, schema }: Relation,
): Promise<{ source: string; partitionCount: number }> {
  const [described] = await log.admin.describeTopics([topic], { ifExists: true });
  if (!described) throw missingTopic(topic);
  const partitionCount = described.partitions.length;
  const facts = [FORMAT_VERSION, topic, described.topicId, partitionCount, schema.key, schema.window];
  return { source: JSON.stringify(facts), partitionCount };
}

/** Whether reading on from the checkpoint misses nothing. */
export async function canResume(
  log: LogClient,
  topic: string,
  { offsets, currentAtMs }: Checkpoint,
  { starts, ends }: Extent,
): Promise<boolean> {
  const tombstoneMs = Number((await log.admin.describeConfigs({ topic }))['delete.retention.ms']?.value ?? 0);
  // Compaction may have dropped deletions from a tail that is old.
  const isRecent = log.clock.nowMs() - currentAtMs < tombstoneMs / 2;
  return ends.every(({ partition, offset: end }: PartitionOffset) => {
    const offset = offsets[partition] ?? null;
    if (offset === null) return true;
    return offset >= (starts[partition]?.offset ?? 0) && (offset === end || (offset < end && isRecent));
  });
}
