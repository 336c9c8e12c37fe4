// Which topics of the other cluster are meant, and what their copies are to be like.
import type { Admin, TopicDescription } from '../../../core/client/admin-api.ts';
import { suggestName } from '../../../core/common/nearest.ts';
import { ConfigError, type ConnectorSetup, type SourceTable } from '../../connector.ts';
import { matchesPattern } from '../keys.ts';
import type { KafkaConfig } from './config.ts';

const LONGEST_TOPIC_NAME = 249;

/** Those that decide which records a reader finds. Replication and storage are the target cluster's own business. */
const CARRIED_SETTINGS: readonly string[] = [
  'cleanup.policy',
  'retention.ms',
  'retention.bytes',
  'delete.retention.ms',
  'min.compaction.lag.ms',
  'max.compaction.lag.ms',
  'min.cleanable.dirty.ratio',
];

export type Settings = Readonly<Record<string, string>>;

/** A name that starts with `_` is a cluster's own by custom, so only a pattern that starts likewise takes it. */
function takes(pattern: string, topic: string): boolean {
  return matchesPattern(pattern, topic) && (!topic.startsWith('_') || pattern.startsWith('_'));
}

export function chooseTopics(all: readonly string[], { topics, exclude }: KafkaConfig): string[] {
  return all.filter(
    (topic) => topics.some((each) => takes(each, topic)) && !exclude.some((each) => matchesPattern(each, topic)),
  );
}

/** A pattern may wait for its first topic. */
export function checkNames(all: readonly string[], { topics }: KafkaConfig): void {
  for (const [index, name] of topics.entries()) {
    if (name.includes('*') || all.includes(name)) continue;
    throw new ConfigError(['topics', index], `The other cluster has no topic "${name}".`, suggestName(name, all));
  }
}

export async function carriedSettings(admin: Admin, topic: string): Promise<Settings> {
  const entries = Object.entries(await admin.describeConfigs({ topic }));
  return Object.fromEntries(
    entries.flatMap(([name, { value }]) => (CARRIED_SETTINGS.includes(name) && value !== null ? [[name, value]] : [])),
  );
}

export function tableOf(
  { name, config: { prefix = '' } }: ConnectorSetup<KafkaConfig>,
  { topic, partitions }: TopicDescription,
  config: Settings,
): SourceTable {
  if (prefix.length + topic.length > LONGEST_TOPIC_NAME) {
    const message = `With its prefix, the name of ${topic} has over ${LONGEST_TOPIC_NAME} characters.`;
    throw new ConfigError(['prefix'], message, 'Shorten the prefix, or exclude the topic.');
  }
  const layout = { partitions: partitions.length, config };
  return { name: `${name}_${topic}`, topic: prefix + topic, kind: 'stream', columns: [], key: [], layout };
}
