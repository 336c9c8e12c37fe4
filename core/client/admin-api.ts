import type { MillraceError } from '../common/errors.ts';
import type { IsolationLevel } from './api.ts';
import type { PartitionOffset, TopicPartition } from './batch-api.ts';

export type ConfigValues = Readonly<Record<string, string | number | boolean>>;

export interface NewTopic {
  readonly topic: string;
  /** Default: the broker's `num.partitions`. */
  readonly partitions?: number;
  readonly replicationFactor?: number;
  /** The brokers of each partition, in place of the two counts. */
  readonly replicaAssignment?: readonly (readonly number[])[];
  readonly config?: ConfigValues;
}

export interface PartitionDescription {
  readonly partition: number;
  /** -1 while there is none. */
  readonly leader: number;
  readonly replicas: readonly number[];
  readonly inSyncReplicas: readonly number[];
}

export interface TopicDescription {
  readonly topic: string;
  /** In Kafka's spelling. It is new when a topic is deleted and made again. */
  readonly topicId: string;
  readonly internal: boolean;
  readonly partitions: readonly PartitionDescription[];
}

/** The broker `'default'` stands for the settings that all brokers share. */
export type ConfigResource = { readonly topic: string } | { readonly broker: number | 'default' };

export type ConfigSource = 'topic' | 'broker' | 'cluster' | 'static' | 'default' | 'unknown';

export interface ConfigEntry {
  readonly value: string | null;
  readonly source: ConfigSource;
  readonly readOnly: boolean;
  readonly sensitive: boolean;
  /** Every place that sets it, the one in force first. */
  readonly synonyms: readonly { readonly name: string; readonly value: string | null; readonly source: ConfigSource }[];
}

/** Settings that are not named stay as they are. `append` and `subtract` edit lists. */
export interface ConfigChanges {
  readonly set?: ConfigValues;
  readonly delete?: readonly string[];
  readonly append?: ConfigValues;
  readonly subtract?: ConfigValues;
}

/** A number is a time: the first record at or after it. */
export type OffsetQuery = 'earliest' | 'latest' | 'max-timestamp' | number;

export interface ListedOffset extends TopicPartition {
  /** -1 if no record matches the time. */
  readonly offset: number;
  readonly timestampMs: number;
}

export interface GroupListing {
  readonly groupId: string;
  readonly protocolType: string;
  readonly state: string;
}

export interface MemberDescription {
  readonly memberId: string;
  readonly groupInstanceId: string | null;
  readonly clientId: string;
  readonly clientHost: string;
  /** Empty unless the group is one of consumers. */
  readonly assignment: readonly TopicPartition[];
}

/** A group that does not exist has the state `Dead`. */
export interface GroupDescription extends GroupListing {
  readonly assignor: string;
  readonly coordinator: BrokerDescription;
  readonly members: readonly MemberDescription[];
}

export interface BrokerDescription {
  readonly nodeId: number;
  readonly host: string;
  readonly port: number;
  readonly rack?: string;
}

export interface ClusterDescription {
  readonly clusterId: string | null;
  readonly controllerId: number;
  readonly brokers: readonly BrokerDescription[];
}

export interface TransactionListing {
  readonly transactionalId: string;
  readonly producerId: number;
  readonly state: string;
}

export interface TransactionDescription extends TransactionListing {
  readonly producerEpoch: number;
  readonly timeoutMs: number;
  /** -1 with no transaction open. */
  readonly startTimeMs: number;
  readonly partitions: readonly TopicPartition[];
}

export interface ProducerDescription extends TopicPartition {
  readonly producerId: number;
  readonly producerEpoch: number;
  readonly lastSequence: number;
  readonly lastTimestampMs: number;
  /** -1 with no transaction open. */
  readonly transactionStartOffset: number;
}

export type Election = TopicPartition &
  ({ readonly outcome: 'elected' | 'not-needed' } | { readonly outcome: 'failed'; readonly error: MillraceError });

export interface ReassignmentTarget extends TopicPartition {
  /** The first is the preferred leader. `null` cancels the reassignment that is under way. */
  readonly replicas: readonly number[] | null;
}

export interface Reassignment extends TopicPartition {
  /** The old and the new together. */
  readonly replicas: readonly number[];
  readonly adding: readonly number[];
  readonly removing: readonly number[];
}

/** A refusal is an error whose `code` is Kafka's name for it, such as `TOPIC_ALREADY_EXISTS`. */
export interface Admin {
  /** Resolves, with the names of those it made, once every partition of every topic has a leader that answers. */
  createTopics(
    topics: readonly NewTopic[],
    options?: { readonly ifNotExists?: boolean; readonly validateOnly?: boolean },
  ): Promise<string[]>;
  deleteTopics(topics: readonly string[], options?: { readonly ifExists?: boolean }): Promise<void>;
  /** Sorted by name. */
  listTopics(options?: { readonly internal?: boolean }): Promise<string[]>;
  /** In the order asked. With `ifExists`, missing topics are left out. */
  describeTopics(topics: readonly string[], options?: { readonly ifExists?: boolean }): Promise<TopicDescription[]>;
  /** `partitions` is the new total. */
  createPartitions(topics: readonly { readonly topic: string; readonly partitions: number }[]): Promise<void>;
  describeConfigs(resource: ConfigResource): Promise<Record<string, ConfigEntry>>;
  alterConfigs(resource: ConfigResource, changes: ConfigChanges): Promise<void>;
  /** In the order asked. The isolation level defaults to `read_committed`. */
  listOffsets(
    partitions: readonly TopicPartition[],
    at: OffsetQuery,
    options?: { readonly isolationLevel?: IsolationLevel },
  ): Promise<ListedOffset[]>;
  /** Deletes what lies before each offset (-1: everything), and gives each partition's new first offset. */
  deleteRecords(before: readonly PartitionOffset[]): Promise<PartitionOffset[]>;
  listGroups(): Promise<GroupListing[]>;
  describeGroups(groupIds: readonly string[]): Promise<GroupDescription[]>;
  deleteGroups(groupIds: readonly string[], options?: { readonly ifExists?: boolean }): Promise<void>;
  /** Puts members out of their group, static ones too. Default: all of them. */
  removeGroupMembers(groupId: string, memberIds?: readonly string[]): Promise<void>;
  /** Default: every partition with a commit. Waits out pending transactional commits. */
  listGroupOffsets(groupId: string, partitions?: readonly TopicPartition[]): Promise<PartitionOffset[]>;
  /** The group must have no members. */
  alterGroupOffsets(groupId: string, offsets: readonly PartitionOffset[]): Promise<void>;
  deleteGroupOffsets(groupId: string, partitions: readonly TopicPartition[]): Promise<void>;
  describeCluster(): Promise<ClusterDescription>;
  /** Default: every partition that needs it. An `unclean` election can lose acknowledged records. */
  electLeaders(type: 'preferred' | 'unclean', partitions?: readonly TopicPartition[]): Promise<Election[]>;
  /** Resolves once the moves have begun. */
  alterPartitionReassignments(targets: readonly ReassignmentTarget[]): Promise<void>;
  /** Those under way. Default: of every partition. */
  listPartitionReassignments(partitions?: readonly TopicPartition[]): Promise<Reassignment[]>;
  /** `states` are Kafka's, such as `Ongoing`. Default: all. */
  listTransactions(options?: { readonly states?: readonly string[] }): Promise<TransactionListing[]>;
  describeTransactions(transactionalIds: readonly string[]): Promise<TransactionDescription[]>;
  describeProducers(partitions: readonly TopicPartition[]): Promise<ProducerDescription[]>;
}
