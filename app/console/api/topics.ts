import { z } from 'zod';
import type { TopicDescription } from '../../../core/client/admin-api.ts';
import { partitionName } from '../../../core/client/partitions.ts';
import { sumOf } from '../../metrics/lag.ts';
import { readableRanges } from '../../metrics/ranges.ts';
import { isUnderReplicated } from '../../metrics/survey.ts';
import type { Observed } from '../host.ts';
import type { Listing, PartitionView, TopicDetail, TopicSummary } from '../model.ts';
import { type Call, inputOf, internalAmong, topicOf } from './call.ts';

const MAX_TOPICS = 200;

const filter = z.object({ match: z.string().default(''), internal: z.stringbool().default(false) });

async function partitionViews(
  { log, broker }: Observed,
  topics: readonly TopicDescription[],
): Promise<(topic: TopicDescription) => PartitionView[]> {
  const led = topics.flatMap(({ topic, partitions }) =>
    partitions.flatMap(({ partition, leader }) => (leader < 0 ? [] : { topic, partition })),
  );
  const ranges = new Map((await readableRanges(log, led)).map((range) => [partitionName(range), range]));
  const sizes = new Map(broker?.statistics().partitions.map((each) => [partitionName(each), each.sizeBytes]));
  return ({ topic, partitions }) =>
    partitions.map((each) => {
      const name = partitionName({ topic, partition: each.partition });
      const { from: startOffset, to: endOffset } = ranges.get(name) ?? {};
      return { ...each, startOffset, endOffset, sizeBytes: sizes.get(name) };
    });
}

export async function listTopics(call: Call): Promise<Listing<TopicSummary>> {
  const { match, internal } = inputOf(filter, call);
  const { log, broker } = call.observed;
  const all = await log.admin.listTopics({ internal });
  const isInternal = internalAmong(all);
  const names = all.filter(
    (topic) => topic.toLowerCase().includes(match.toLowerCase()) && (internal || !isInternal(topic)),
  );
  if (names.length === 0) return { items: [], total: 0 };
  const topics = await log.admin.describeTopics(names.slice(0, MAX_TOPICS), { ifExists: true });
  const viewsOf = await partitionViews(call.observed, topics);
  const items = topics.map((described): TopicSummary => {
    const partitions = viewsOf(described);
    const offline = partitions.filter(({ leader }) => leader < 0).length;
    return {
      topic: described.topic,
      internal: isInternal(described.topic),
      partitions: partitions.length,
      replicas: partitions[0]?.replicas.length ?? 0,
      underReplicated: partitions.filter(isUnderReplicated).length,
      offline,
      offsets:
        offline > 0 ? undefined : sumOf(partitions, ({ startOffset = 0, endOffset = 0 }) => endOffset - startOffset),
      sizeBytes: broker && sumOf(partitions, ({ sizeBytes = 0 }) => sizeBytes),
    };
  });
  return { items, total: names.length };
}

export async function describeTopic(call: Call): Promise<TopicDetail> {
  const { observed, name: topic } = call;
  const described = await topicOf(call);
  const settings = Object.entries(await observed.log.admin.describeConfigs({ topic }));
  return {
    topic,
    partitions: (await partitionViews(observed, [described]))(described),
    settings: settings.map(([name, { value, source, sensitive }]) => ({
      name,
      value: sensitive ? null : value,
      source,
    })),
  };
}
