import type { LogClient } from '../../core/client/log-client.ts';
import { partitionName } from '../../core/client/partitions.ts';
import { groupIdOf, isInternalTopicOf } from '../../core/steps/names.ts';
import type { PartitionLag } from '../console/model.ts';
import { countRecords, readableRanges } from './ranges.ts';
import type { WatchedStep } from './steps.ts';

interface Reader {
  /** What it has to read, until its first commit says more exactly. */
  readonly topics: readonly string[];
  /** A sink reads all of them, also one that was added after its last commit. */
  readonly readsAll: boolean;
  /** A group keeps the offsets of topics that it no longer reads. */
  stillReads(topic: string): boolean;
}

/** The committed records that a group has yet to read. */
export async function groupLag(log: LogClient, groupId: string, reader?: Reader): Promise<PartitionLag[]> {
  const commits = (await log.admin.listGroupOffsets(groupId)).filter(({ topic }) => reader?.stillReads(topic) ?? true);
  const offsets = new Map(commits.map((commit) => [partitionName(commit), commit.offset]));
  const assumed = reader && (reader.readsAll || commits.length === 0) ? reader.topics : [];
  const topics = [...new Set([...commits.map(({ topic }) => topic), ...assumed])];
  if (topics.length === 0) return [];
  const partitions = (await log.admin.describeTopics(topics, { ifExists: true }))
    .flatMap(({ topic, partitions }) => partitions.map(({ partition, leader }) => ({ topic, partition, leader })))
    // An outside group may have been given only some of a topic's partitions.
    .filter((each) => reader || offsets.has(partitionName(each)));
  const led = partitions.filter(({ leader }) => leader >= 0);
  const unread = (await readableRanges(log, led)).map((range) => {
    return { ...range, from: Math.max(range.from, offsets.get(partitionName(range)) ?? 0) };
  });
  const counts = await countRecords(log, unread);
  const known = new Map(
    unread.map((range, index) => [partitionName(range), { endOffset: range.to, lag: counts[index] }]),
  );
  return partitions.map(({ topic, partition }) => {
    const name = partitionName({ topic, partition });
    const { endOffset, lag } = known.get(name) ?? {};
    return { topic, partition, offset: offsets.get(name), endOffset, lag };
  });
}

export function stepLag(log: LogClient, { pipeline, name, kind, reads }: WatchedStep): Promise<PartitionLag[]> {
  const stillReads = (topic: string): boolean => reads.includes(topic) || isInternalTopicOf(pipeline, name, topic);
  return groupLag(log, groupIdOf(pipeline, name), { topics: reads, readsAll: kind === 'sink', stillReads });
}

export function sumOf<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + amountOf(item), 0);
}
