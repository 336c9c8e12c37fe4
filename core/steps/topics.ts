import type { NewTopic } from '../client/admin-api.ts';
import type { IsolationLevel } from '../client/api.ts';
import type { PartitionOffset, TopicPartition } from '../client/batch-api.ts';
import type { LogClient } from '../client/log-client.ts';
import { codeOf, UsageError } from '../common/errors.ts';
import type { StepContext, TopicSettings } from './step.ts';

export const MAX_RECORD_BYTES: number = 32 * 1024 * 1024;

export type TopicRole = 'stream' | 'table' | 'changelog' | 'repartition' | 'progress' | 'deadLetter';

export interface TopicRequest {
  readonly topic: string;
  readonly role: TopicRole;
  readonly partitions?: number | undefined;
  readonly config?: Readonly<Record<string, string>>;
}

const MEBIBYTE = 1024 * 1024;
const SEVEN_DAYS_MS = 7 * 24 * 3600 * 1000;
/** Millrace's own setting, by which back-dated records are not swept at once. */
const WAITS_FOR_APPEND = 'retention.waits.for.append';

/**
 * Apache Kafka lacks that setting, and ages a segment by its newest timestamp. A commit marker has the broker's time,
 * so it keeps its segment young. But Kafka would start a new segment for the marker, as it lies more than `segment.ms`
 * after the records. So segments end by size only, and are small, since retention removes whole ones.
 */
const KEEPS_MARKERS_WITH_RECORDS = { 'segment.ms': '9223372036854775807', 'segment.bytes': 128 * MEBIBYTE };

/** Only closed segments are compacted or trimmed, so the topics that a restart reads have small ones. */
const ROLE_CONFIG: Readonly<Record<TopicRole, Readonly<Record<string, string | number>>>> = {
  stream: { 'cleanup.policy': 'delete', 'retention.ms': SEVEN_DAYS_MS, [WAITS_FOR_APPEND]: 'true' },
  table: { 'cleanup.policy': 'compact' },
  changelog: { 'cleanup.policy': 'compact', 'segment.bytes': 64 * MEBIBYTE },
  repartition: {
    'cleanup.policy': 'delete',
    'retention.ms': -1,
    'retention.bytes': -1,
    'segment.bytes': 64 * MEBIBYTE,
  },
  progress: { 'cleanup.policy': 'compact', 'segment.bytes': MEBIBYTE },
  deadLetter: { 'cleanup.policy': 'delete', 'retention.ms': -1 },
};

/** The record's timestamp is its event time, so no broker default may replace it, or refuse it for lying far off. */
const SHARED_CONFIG = {
  'max.message.bytes': MAX_RECORD_BYTES + MEBIBYTE,
  'message.timestamp.type': 'CreateTime',
  'message.timestamp.before.max.ms': '9223372036854775807',
  'message.timestamp.after.max.ms': '9223372036854775807',
};

/** Makes the topics that are missing, applies what the user asked of them, and gives each one's partition count. */
export async function ensureTopics(
  context: Pick<StepContext, 'log' | 'topicSettings'>,
  requests: readonly TopicRequest[],
): Promise<Map<string, number>> {
  const { log } = context;
  const names = requests.map(({ topic }) => topic);
  const existing = await partitionCounts(log, names);
  const missing = new Map<string, NewTopic>();
  for (const { topic, role, partitions, config } of requests) {
    const settings = context.topicSettings(topic);
    const count = existing.get(topic);
    if (count === undefined) {
      const merged = { ...SHARED_CONFIG, ...ROLE_CONFIG[role], ...config, ...settings?.config };
      missing.set(topic, { topic, partitions: settings?.partitions ?? partitions ?? 1, config: merged });
    } else {
      refuseOtherCount(topic, count, settings);
      if (settings?.config) await log.admin.alterConfigs({ topic }, { set: settings.config });
    }
  }
  if (missing.size === 0) return existing;
  await createTopics(log, [...missing.values()]);
  // Another instance may have made a topic first, and in its own way.
  const made = await log.admin.describeTopics([...missing.keys()]);
  for (const { topic, partitions } of made) {
    refuseOtherCount(topic, partitions.length, context.topicSettings(topic));
    existing.set(topic, partitions.length);
  }
  return existing;
}

function refuseOtherCount(topic: string, count: number, settings: TopicSettings | undefined): void {
  if (settings?.partitions === undefined || settings.partitions === count) return;
  throw new UsageError('PARTITIONS_CHANGED', {
    message: `The topic ${topic} has a partition count of ${count}, but the pipeline asks for ${settings.partitions}.`,
    hint: 'Keys would move between partitions. Put the count back, or run `millrace reset` on the step that writes it.',
  });
}

/** They get the broker's default replication factor. */
async function createTopics(log: LogClient, topics: readonly NewTopic[]): Promise<void> {
  try {
    await log.admin.createTopics(topics, { ifNotExists: true });
  } catch (error) {
    if (codeOf(error) !== 'INVALID_CONFIG') throw error;
    const plain = topics.map(({ config: { [WAITS_FOR_APPEND]: waits, ...config } = {}, ...rest }) => ({
      ...rest,
      config: waits === 'true' ? { ...KEEPS_MARKERS_WITH_RECORDS, ...config } : config,
    }));
    await log.admin.createTopics(plain, { ifNotExists: true });
  }
}

/** Topics that do not exist are left out. */
export async function partitionCounts(log: LogClient, topics: readonly string[]): Promise<Map<string, number>> {
  if (topics.length === 0) return new Map();
  const described = await log.admin.describeTopics([...new Set(topics)], { ifExists: true });
  return new Map(described.map(({ topic, partitions }) => [topic, partitions.length]));
}

export function partitionsOf(counts: ReadonlyMap<string, number>): TopicPartition[] {
  return [...counts].flatMap(([topic, length]) => Array.from({ length }, (_, partition) => ({ topic, partition })));
}

export async function latestOffsets(
  log: LogClient,
  partitions: readonly TopicPartition[],
  isolationLevel: IsolationLevel,
): Promise<PartitionOffset[]> {
  return partitions.length === 0 ? [] : log.admin.listOffsets(partitions, 'latest', { isolationLevel });
}
