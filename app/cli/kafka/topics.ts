import type { Admin, ConfigEntry, PartitionDescription, TopicDescription } from '../../../core/client/admin-api.ts';
import { MillraceError } from '../../../core/common/errors.ts';
import { isInternalTopic } from '../../../core/protocol/messages/internal-topics.ts';
import { writeLines } from '../output.ts';
import { parsePairs } from '../properties.ts';
import type { ClientFlags } from './client-properties.ts';
import { withAdmin } from './connect.ts';
import { tryEach } from './each.ts';
import { noSuchTopic, topicPattern } from './topic-names.ts';
import { atMostOne, exactlyOne, itemsIn, naturalNumber, refuseStrayFlags, wrongCall } from './usage.ts';

type Action = 'create' | 'list' | 'describe' | 'alter' | 'delete';
type PartitionTest = (partition: PartitionDescription, leastInSync: number) => boolean;

const PARTITION_FILTERS = {
  underReplicatedPartitions: ({ replicas, inSyncReplicas }) => inSyncReplicas.length < replicas.length,
  unavailablePartitions: ({ leader }) => leader < 0,
  underMinIsrPartitions: ({ leader, inSyncReplicas }, least) => leader < 0 || inSyncReplicas.length < least,
  atMinIsrPartitions: ({ inSyncReplicas }, least) => inSyncReplicas.length === least,
} satisfies Record<string, PartitionTest>;

type Filter = keyof typeof PARTITION_FILTERS;
type Switch = Action | Filter | 'ifExists' | 'ifNotExists' | 'excludeInternal' | 'topicsWithOverrides';

export interface TopicsFlags extends ClientFlags, Partial<Readonly<Record<Switch, boolean>>> {
  readonly topic?: string;
  readonly topicId?: string;
  readonly partitions?: number;
  readonly replicationFactor?: number;
  readonly replicaAssignment?: string;
  readonly config?: readonly string[];
  readonly deleteConfig?: readonly string[];
}

/** A topic's exact name means only that topic, or deleting `orders.eu` would take `orders-eu` with it. */
async function matchingTopics(admin: Admin, flags: TopicsFlags, mustExist: boolean): Promise<string[]> {
  const all = await admin.listTopics({ internal: !flags.excludeInternal });
  if (flags.topic === undefined) return all;
  const pattern = topicPattern(flags.topic);
  const names = all.includes(flags.topic) ? [flags.topic] : all.filter((name) => pattern.test(name));
  if (names.length === 0 && mustExist && !flags.ifExists) throw noSuchTopic(flags.topic, all);
  return names;
}

async function create(admin: Admin, flags: TopicsFlags): Promise<void> {
  const { topic = '', partitions, replicationFactor, ifNotExists } = flags;
  const replicaAssignment = flags.replicaAssignment
    ?.split(',')
    .map((brokers) => brokers.split(':').map((broker) => naturalNumber(broker, '--replica-assignment')));
  const wanted = { topic, partitions, replicationFactor, replicaAssignment, config: parsePairs(flags.config) };
  const made = await admin.createTopics([wanted], { ifNotExists });
  await writeLines(made.map((name) => `Created topic ${name}.`));
}

async function alter(admin: Admin, flags: TopicsFlags): Promise<void> {
  const { partitions, config, deleteConfig } = flags;
  const changes = { set: parsePairs(config), delete: deleteConfig?.flatMap(itemsIn) };
  await tryEach(await matchingTopics(admin, flags, true), async (topic) => {
    // Settings go first: a refused one then leaves the partitions, which cannot be taken back, as they were.
    if (config || deleteConfig) {
      await admin.alterConfigs({ topic }, changes);
      await writeLines([`Updated config for topic ${topic}.`]);
    }
    if (partitions !== undefined) await admin.createPartitions([{ topic, partitions }]);
  });
}

function descriptionLines(
  { topic, topicId, partitions }: TopicDescription,
  settings: Readonly<Record<string, ConfigEntry>>,
  flags: TopicsFlags,
): string[] {
  const partitionLine = ({ partition, leader, replicas, inSyncReplicas }: PartitionDescription): string =>
    `\tTopic: ${topic}\tPartition: ${partition}\tLeader: ${leader < 0 ? 'none' : leader}` +
    `\tReplicas: ${replicas}\tIsr: ${inSyncReplicas}\tElr: N/A\tLastKnownElr: N/A`;
  const filters = (Object.keys(PARTITION_FILTERS) as Filter[]).filter((name) => flags[name]);
  if (filters.length > 0) {
    const least = Number(settings['min.insync.replicas']?.value ?? 1);
    return partitions.filter((each) => filters.some((name) => PARTITION_FILTERS[name](each, least))).map(partitionLine);
  }
  const overrides = Object.entries(settings)
    .filter(([, { source }]) => source !== 'default')
    .map(([name, { value }]) => `${name}=${value}`);
  const heading =
    `Topic: ${topic}\tTopicId: ${topicId}\tPartitionCount: ${partitions.length}` +
    `\tReplicationFactor: ${partitions[0]?.replicas.length ?? 0}\tConfigs: ${overrides}`;
  if (flags.topicsWithOverrides) return overrides.length > 0 ? [heading] : [];
  return [heading, ...partitions.map(partitionLine)];
}

async function describe(admin: Admin, flags: TopicsFlags): Promise<void> {
  const { topicId } = flags;
  const names = await matchingTopics(admin, topicId === undefined ? flags : { ...flags, topic: undefined }, true);
  const all = await admin.describeTopics(names, { ifExists: true });
  const chosen = all.filter((each) => topicId === undefined || each.topicId === topicId);
  if (topicId !== undefined && chosen.length === 0 && !flags.ifExists) {
    throw new MillraceError('UNKNOWN_TOPIC_ID', { message: `No topic has the id ${topicId}.` });
  }
  await tryEach(chosen, async (each) =>
    writeLines(descriptionLines(each, await admin.describeConfigs({ topic: each.topic }), flags)),
  );
}

async function remove(admin: Admin, flags: TopicsFlags): Promise<void> {
  const names = await matchingTopics(admin, flags, true);
  // A pattern such as .* is not meant to take every group's offsets.
  const chosen = names.filter((name) => !isInternalTopic(name) || name === flags.topic);
  await admin.deleteTopics(chosen, { ifExists: flags.ifExists });
}

async function list(admin: Admin, flags: TopicsFlags): Promise<void> {
  await writeLines(await matchingTopics(admin, flags, false));
}

export async function topics(flags: TopicsFlags): Promise<void> {
  const action = exactlyOne<Action>(flags, ['create', 'list', 'describe', 'alter', 'delete']);
  refuseStrayFlags(flags, action, {
    partitions: ['create', 'alter'],
    config: ['create', 'alter'],
    deleteConfig: ['alter'],
    replicationFactor: ['create'],
    replicaAssignment: ['create'],
    ifNotExists: ['create'],
    ifExists: ['alter', 'delete', 'describe'],
    topicId: ['describe'],
    topicsWithOverrides: ['describe'],
    underReplicatedPartitions: ['describe'],
    unavailablePartitions: ['describe'],
    underMinIsrPartitions: ['describe'],
    atMinIsrPartitions: ['describe'],
  });
  atMostOne(flags, ['replicaAssignment', 'partitions']);
  atMostOne(flags, ['replicaAssignment', 'replicationFactor']);
  if (action !== 'list' && action !== 'describe' && !flags.topic) throw wrongCall(`--${action} needs --topic.`);
  if (action === 'alter' && !(flags.partitions ?? flags.config ?? flags.deleteConfig)) {
    throw wrongCall('--alter has nothing to change.', 'Add --partitions, --config or --delete-config.');
  }
  await withAdmin(flags, (admin) => ({ create, list, describe, alter, delete: remove })[action](admin, flags));
}
