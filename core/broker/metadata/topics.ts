import { Serial } from '../../common/serial.ts';
import type { Random } from '../../platform/random.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import type { Store } from '../../storage/api.ts';
import type { Members } from '../cluster/members.ts';
import type { Mirror } from '../cluster/mirror.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { Overrides } from '../config/check.ts';
import { topicConfigOf } from '../config/topic-config.ts';
import { mismatch, missingLogs, refuseStrays, unwantedLogs } from './local-logs.ts';
import { MAX_CHANGES, type MetadataStore } from './metadata-store.ts';
import { without } from './partition-state.ts';
import { placeReplicas } from './placement.ts';
import { checkPartitionCount, checkReplicationFactor, checkTopicName } from './topic-rules.ts';
import { DELETED_PREFIX, TOPIC_PREFIX, type Topic, type TopicRecord, TopicView } from './topic-view.ts';

/** Unless `default.replication.factor` is set, a topic gets this many replicas, or one on each broker. */
const USUAL_REPLICATION_FACTOR = 3;

export type Assignment = readonly (readonly number[])[];

export interface TopicsParts {
  readonly store: Store;
  readonly metadata: MetadataStore;
  /** The metadata, in a cluster. */
  readonly mirror: Mirror | undefined;
  readonly members: Members;
  readonly config: BrokerConfig;
  readonly random: Random;
}

/** Kafka's tools would take an id that starts with a hyphen for a flag. */
export function newId(random: Random): string {
  const id = random.bytes(16).toString('base64url');
  return id.startsWith('-') ? newId(random) : id;
}

/**
 * Changes topics, and keeps this broker's logs in step with them. A single broker makes logs before the metadata
 * names them, and every broker removes them after it stops to, so a crash leaves only logs that are empty or marked.
 */
export class Topics extends TopicView {
  /** Removes what others hold of topics that are gone. It succeeds before any name can be taken again. */
  onDeleted: () => Promise<void> = async (): Promise<void> => {};
  readonly #parts: TopicsParts;
  readonly #changes: Serial = new Serial();
  /** Apart from `#changes`, so that a wait for etcd does not keep logs from being made. */
  readonly #folderChanges: Serial;
  /** A deletion may be unfinished, after a crash or on a full disk. */
  #isUntidy: boolean = true;

  private constructor(parts: TopicsParts) {
    super(parts.config, parts.mirror);
    this.#parts = parts;
    this.#folderChanges = parts.mirror ? new Serial() : this.#changes;
  }

  static async open(parts: TopicsParts): Promise<Topics> {
    const { store, metadata, mirror, config } = parts;
    const topics = new Topics(parts);
    await topics.follow(metadata);
    const [lost] = mirror ? [] : topics.all().flatMap((topic) => missingLogs(store, topic, config.nodeId));
    if (lost) throw mismatch(`The data folder has lost partition ${lost.index} of the topic ${lost.topic}.`);
    refuseStrays(store, topics, await metadata.list(DELETED_PREFIX), mirror !== undefined);
    return topics;
  }

  /** Where further partitions go. -1 asks for the default factor. */
  place(partitionCount: number, replicationFactor: number = -1, firstTurn?: number): Assignment {
    const { members, config } = this.#parts;
    const [brokers, total] = [members.ready(), this.#partitionTotal()];
    const usual = config.text('default.replication.factor') ?? Math.min(USUAL_REPLICATION_FACTOR, brokers.length);
    const factor = replicationFactor === -1 ? Number(usual) : replicationFactor;
    checkReplicationFactor(factor, brokers.length);
    checkPartitionCount(partitionCount, total);
    return Array.from({ length: partitionCount }, (_, index) =>
      placeReplicas(brokers, (firstTurn ?? total) + index, factor),
    );
  }

  /** Throws what `create` would. */
  checkNew(name: string, partitionCount: number): void {
    checkTopicName(name);
    if (this.get(name)) throw new KafkaError(ErrorCode.TopicAlreadyExists, `Topic '${name}' already exists.`);
    checkPartitionCount(partitionCount, this.#partitionTotal());
  }

  async create(name: string, replicas: Assignment, overrides: Overrides): Promise<TopicRecord> {
    const record = { id: newId(this.#parts.random), replicas, overrides };
    await this.#change(async () => {
      this.checkNew(name, replicas.length);
      if (!this.#parts.mirror) await this.#tidy();
      return this.#save(name, record, 0);
    });
    return record;
  }

  /** Throws what `grow` would. */
  checkGrowth(name: string, partitionCount: number): Topic {
    const topic = this.require(name);
    const { length } = topic.partitions;
    if (partitionCount <= length) {
      throw new KafkaError(
        ErrorCode.InvalidPartitions,
        `The topic ${name} has ${length} partitions, and can only be given more, not ${partitionCount}.`,
      );
    }
    checkPartitionCount(partitionCount - length, this.#partitionTotal());
    return topic;
  }

  /** `assign` places the partitions that are added. */
  grow(name: string, partitionCount: number, assign: (topic: Topic) => Assignment): Promise<void> {
    return this.#change(() => {
      const topic = this.checkGrowth(name, partitionCount);
      return this.#save(name, { ...topic, replicas: [...topic.replicas, ...assign(topic)] }, topic.revision);
    });
  }

  configure(name: string, edit: (overrides: Overrides) => Overrides): Promise<void> {
    return this.#change(async () => {
      const topic = this.require(name);
      const overrides = edit(topic.overrides);
      const isSame = JSON.stringify(overrides) === JSON.stringify(topic.overrides);
      return isSame || this.#save(name, { ...topic, overrides }, topic.revision);
    });
  }

  async delete(name: string): Promise<void> {
    const { metadata, members } = this.#parts;
    await this.#change(async () => {
      const topic = this.require(name);
      const revision = await metadata.compareAndSwap([
        { key: TOPIC_PREFIX + name, expectedRevision: topic.revision, value: undefined },
        { key: DELETED_PREFIX + topic.id, expectedRevision: 0, value: members.knownIds() },
      ]);
      this.#isUntidy = true;
      return revision !== undefined;
    });
    if (!this.#parts.mirror) await this.tidy();
  }

  /** Makes and removes logs as the metadata says, and finishes what a crash or a full disk has left. */
  tidy(): Promise<void> {
    return this.#folderChanges.run(() => this.#tidy());
  }

  async idle(): Promise<void> {
    await this.#changes.idle();
    await this.#folderChanges.idle();
  }

  #partitionTotal(): number {
    return this.all().reduce((total, topic) => total + topic.partitions.length, 0);
  }

  /** Tries again for as long as another broker's change comes first. */
  #change(attempt: () => Promise<boolean>): Promise<void> {
    return this.#changes.run(async () => {
      while (!(await attempt()));
    });
  }

  async #save(name: string, { id, replicas, overrides }: TopicRecord, expectedRevision: number): Promise<boolean> {
    const { store, config, metadata, mirror } = this.#parts;
    const value: TopicRecord = { id, replicas, overrides };
    try {
      const ids = replicas.map((_, index) => ({ topic: name, topicId: id, index }));
      if (!mirror) await store.createPartitions(ids, topicConfigOf(config, overrides));
      return (await metadata.compareAndSwap([{ key: TOPIC_PREFIX + name, expectedRevision, value }])) !== undefined;
    } catch (error) {
      this.#isUntidy = true;
      throw error;
    }
  }

  async #tidy(): Promise<void> {
    const { store, metadata, mirror, config } = this.#parts;
    if (!this.#isUntidy && !mirror) return;
    const marks = await metadata.list(DELETED_PREFIX);
    const unwanted = unwantedLogs(store, this, marks, config.nodeId);
    // This goes first, since on a full disk it makes room for the rest. With no log left to remove, it still stores
    // a removal that failed, which must come before its mark goes.
    if (unwanted.length > 0 || marks.length > 0) await store.deletePartitions(unwanted);
    if (mirror) await this.#makeMissing();
    else await this.onDeleted();
    const unmarks = marks.flatMap(({ key, value, revision: expectedRevision }) => {
      const waiting = mirror ? (value as number[]) : [config.nodeId];
      const others = without(waiting, [config.nodeId]);
      return waiting.includes(config.nodeId)
        ? [{ key, expectedRevision, value: others.length > 0 ? others : undefined }]
        : [];
    });
    // In a cluster, marks that a conflict or an outage leaves are taken up by the next round.
    if (unmarks.length > 0 && mirror) mirror.compareAndSwap(unmarks.slice(0, MAX_CHANGES)).catch((): void => {});
    else if (unmarks.length > 0) await metadata.compareAndSwap(unmarks);
    this.#isUntidy = false;
  }

  /** One topic whose folder cannot be made does not hold up the others. */
  async #makeMissing(): Promise<void> {
    const { store, config } = this.#parts;
    const failures: unknown[] = [];
    for (const { name } of this.all()) {
      const topic = this.get(name);
      const missing = topic ? missingLogs(store, topic, config.nodeId) : [];
      if (!topic || missing.length === 0) continue;
      await store.createPartitions(missing, topic.config).catch((error: unknown) => failures.push(error));
    }
    if (failures.length > 0) throw failures[0];
  }
}
