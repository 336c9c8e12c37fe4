import type { LogClient } from '../../core/client/log-client.ts';
import { partitionName } from '../../core/client/partitions.ts';
import { groupIdOf, isInternalTopicOf } from '../../core/steps/names.ts';
import type { PartitionLag } from '../console/model.ts';
import { countRecords, readableRanges } from './ranges.ts';
import type { WatchedStep } from './steps.ts';

interface Reader {
  /** What it has to read, until its first commit says more exactly. */
  readonly topics: readonly string[];
  /** A group keeps the offsets of topics that it no longer reads. */
  stillReads(topic: string): boolean;
}

/** The committed records that a group has yet to read. A partition with no leader is left out. */
export async function groupLag(log: LogClient, groupId: string, reader?: Reader): Promise<PartitionLag[]> {
  const commits = (await log.admin.listGroupOffsets(groupId)).filter(({ topic }) => reader?.stillReads(topic) ?? true);
  const offsets = new Map(commits.map((commit) => [partitionName(commit), commit.offset]));
  const topics = commits.length > 0 ? [...new Set(commits.map(({ topic }) => topic))] : (reader?.topics ?? []);
  if (topics.length === 0) return [];
  const partitions = (await log.admin.describeTopics(topics, { ifExists: true }))
    .flatMap(({ topic, partitions }) => partitions.map(({ partition, leader }) => ({ topic, partition, leader })))
    // An outside group may have been given only some of a topic's partitions.
    .filter((each) => each.leader >= 0 && (reader || offsets.has(partitionName(each))));
  const unread = (await readableRanges(log, partitions)).map((range) => {
    return { ...range, from: Math.max(range.from, offsets.get(partitionName(range)) ?? 0) };
  });
  const counts = await countRecords(log, unread);
  return unread.map(({ topic, partition, to: endOffset }, index) => {
    const offset = offsets.get(partitionName({ topic, partition }));
    return { topic, partition, offset, endOffset, lag: counts[index] ?? 0 };
  });
}

export function stepLag(log: LogClient, { pipeline, name, reads }: WatchedStep): Promise<PartitionLag[]> {
  const stillReads = (topic: string): boolean => reads.includes(topic) || isInternalTopicOf(pipeline, name, topic);
  return groupLag(log, groupIdOf(pipeline, name), { topics: reads, stillReads });
}

export function sumOf<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + amountOf(item), 0);
}
