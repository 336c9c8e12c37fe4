import type { Mirror } from '../cluster/mirror.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { Overrides } from '../config/check.ts';
import { type TopicConfig, topicConfigOf } from '../config/topic-config.ts';
import type { MetadataEntry, MetadataStore } from './metadata-store.ts';
import { initialState, type PartitionState } from './partition-state.ts';
import { unknownTopic } from './topic-rules.ts';

export const TOPIC_PREFIX = 'topics/';
export const PARTITION_PREFIX = 'partitions/';
/** Marks a topic id whose partitions are to be removed, with the brokers that have yet to do so. */
export const DELETED_PREFIX = 'deleted/';

export interface TopicRecord {
  readonly id: string;
  /** The brokers on which each partition began. */
  readonly replicas: readonly (readonly number[])[];
  readonly overrides: Overrides;
}

export interface Topic extends TopicRecord {
  readonly name: string;
  readonly revision: number;
  readonly config: TopicConfig;
  /** Kept up to date in place. */
  readonly partitions: PartitionState[];
}

export interface TopicListener {
  /** With no index, any of the topic's partitions or settings may have changed. */
  onChanged(topic: Topic, index?: number): void;
  onRemoved(topic: Topic): void;
}

export function partitionKey(topicId: string, index: number): string {
  return `${PARTITION_PREFIX}${topicId}/${index}`;
}

export function topicIdIn(partitionKey: string): string {
  return partitionKey.slice(PARTITION_PREFIX.length, partitionKey.lastIndexOf('/'));
}

/** The topics and the states of their partitions, as this broker last heard of them. */
export class TopicView {
  readonly listeners: TopicListener[] = [];
  readonly #config: BrokerConfig;
  readonly #mirror: Mirror | undefined;
  readonly #topics: Map<string, Topic> = new Map();
  readonly #idsToNames: Map<string, string> = new Map();

  /** A single broker has no mirror, and its partitions never leave their first state. */
  constructor(config: BrokerConfig, mirror: Mirror | undefined) {
    this.#config = config;
    this.#mirror = mirror;
  }

  async follow(metadata: MetadataStore): Promise<void> {
    metadata.watch(TOPIC_PREFIX, (entry) => this.#apply(entry));
    metadata.watch(PARTITION_PREFIX, (entry) => this.#applyState(entry));
    for (const entry of this.#mirror?.entriesUnder(TOPIC_PREFIX) ?? (await metadata.list(TOPIC_PREFIX))) {
      this.#apply(entry);
    }
  }

  get(name: string): Topic | undefined {
    return this.#topics.get(name);
  }

  require(name: string): Topic {
    const topic = this.#topics.get(name);
    if (!topic) throw unknownTopic(name);
    return topic;
  }

  withId(id: string): Topic | undefined {
    return this.#topics.get(this.#idsToNames.get(id) ?? '');
  }

  all(): Topic[] {
    return [...this.#topics.values()];
  }

  partition(name: string, index: number): PartitionState | undefined {
    return this.#topics.get(name)?.partitions[index];
  }

  requirePartition(name: string, index: number): PartitionState {
    const state = this.partition(name, index);
    if (!state) throw unknownTopic(name, index);
    return state;
  }

  /** Applies the broker's defaults after they changed. */
  reconfigure(): void {
    for (const topic of this.all()) {
      this.#apply({ key: TOPIC_PREFIX + topic.name, value: topic, revision: topic.revision });
    }
  }

  #apply({ key, value, revision }: MetadataEntry): void {
    const name = key.slice(TOPIC_PREFIX.length);
    const [before, record] = [this.get(name), value as TopicRecord | undefined];
    if (before && before.id !== record?.id) {
      this.#idsToNames.delete(before.id);
      this.#topics.delete(name);
      for (const listener of this.listeners) listener.onRemoved(before);
    }
    if (!record) return;
    const { id, replicas, overrides } = record;
    const alone = initialState([this.#config.nodeId]);
    const partitions = replicas.map((first, index) =>
      this.#mirror
        ? ((this.#mirror.get(partitionKey(id, index))?.value as PartitionState) ?? initialState(first))
        : alone,
    );
    const topic = {
      name,
      id,
      replicas,
      overrides,
      revision,
      config: topicConfigOf(this.#config, overrides),
      partitions,
    };
    this.#idsToNames.set(id, name);
    this.#topics.set(name, topic);
    for (const listener of this.listeners) listener.onChanged(topic);
  }

  #applyState({ key }: MetadataEntry): void {
    const topic = this.withId(topicIdIn(key));
    const index = Number(key.slice(key.lastIndexOf('/') + 1));
    // The mirror may be further than this entry, and a state must never go back.
    const state = this.#mirror?.get(key)?.value as PartitionState | undefined;
    if (!state || !topic?.partitions[index]) return;
    topic.partitions[index] = state;
    for (const listener of this.listeners) listener.onChanged(topic, index);
  }
}
