// One topic and its copy: whether they still belong together, and whether they are still alike.
import { isDeepStrictEqual } from 'node:util';
import type { Admin, TopicDescription } from '../../../core/client/admin-api.ts';
import { present, UsageError } from '../../../core/common/errors.ts';
import { OutageError, type RecordOutput, type SourceContext, type SourceTable } from '../../connector.ts';
import type { KafkaConfig } from './config.ts';
import { type Copy, historyLost, MirroredPartition, positionsPrefix } from './mirrored-partition.ts';
import { carriedSettings, type Settings, tableOf } from './topics.ts';

export const TOPIC_PREFIX: string = 'topic/';

export interface StoredTopic {
  readonly originalId: string;
  readonly copyId: string;
  /** The original's, as last seen. Only a change is passed on, so what the user set on the copy stays. */
  readonly settings: Settings;
}

async function holdsRecords(output: RecordOutput): Promise<boolean> {
  for await (const cursor of output.readBack([])) if (cursor.next()) return true;
  return false;
}

function unusable(message: string, hint: string): UsageError {
  return new UsageError('UNUSABLE_TOPIC', { message, hint });
}

export class MirroredTopic implements Copy {
  readonly topic: string;
  readonly copyTopic: string;
  readonly partitions: MirroredPartition[] = [];
  output: RecordOutput;
  isCompacted: boolean = false;
  readonly #context: SourceContext<KafkaConfig>;
  readonly #table: SourceTable;
  #stored: StoredTopic;

  private constructor(
    context: SourceContext<KafkaConfig>,
    topic: string,
    table: SourceTable,
    output: RecordOutput,
    stored: StoredTopic,
  ) {
    this.topic = topic;
    this.copyTopic = table.topic;
    this.output = output;
    this.#context = context;
    this.#table = table;
    this.#stored = stored;
  }

  static async open(
    context: SourceContext<KafkaConfig>,
    other: Admin,
    original: TopicDescription,
  ): Promise<MirroredTopic> {
    const { state, admin, logger } = context;
    const { topic } = original;
    const settings = await carriedSettings(other, topic);
    const table = tableOf(context, original, settings);
    const output = await context.records(table);
    const { topicId: copyId } = present((await admin.describeTopics([table.topic]))[0], table.topic);
    let stored = state.get(TOPIC_PREFIX + topic) as StoredTopic | undefined;
    if (stored?.copyId !== copyId) {
      // This also keeps two mirrors from sending the same records back and forth for ever.
      if (await holdsRecords(output)) {
        const message = `The topic ${table.topic} already holds records that this source did not write.`;
        throw unusable(message, `Delete it, exclude ${topic}, or set a prefix.`);
      }
      if (stored) logger.warn(`The copy ${table.topic} is a new topic, so ${topic} is mirrored from its start.`);
      for (const [key] of stored ? state.entries() : [])
        if (key.startsWith(positionsPrefix(topic))) state.put(key, null);
      stored = { originalId: original.topicId, copyId, settings };
      state.put(TOPIC_PREFIX + topic, stored);
    }
    const mirrored = new MirroredTopic(context, topic, table, output, stored);
    mirrored.checkIdentity(original);
    await mirrored.passOn(settings);
    await mirrored.#readCopySettings();
    return mirrored;
  }

  get copyId(): string {
    return this.#stored.copyId;
  }

  get isOriginalCompacted(): boolean {
    return this.#stored.settings['cleanup.policy']?.includes('compact') ?? false;
  }

  checkIdentity({ topicId }: TopicDescription): void {
    if (topicId !== this.#stored.originalId) throw historyLost(this, `${this.topic} was deleted and made again`);
  }

  async passOn(settings: Settings): Promise<void> {
    const { admin, state } = this.#context;
    if (isDeepStrictEqual(settings, this.#stored.settings)) return;
    const changed = Object.entries(settings).filter(([name, value]) => this.#stored.settings[name] !== value);
    await admin.alterConfigs({ topic: this.copyTopic }, { set: Object.fromEntries(changed) });
    this.#stored = { ...this.#stored, settings };
    state.put(TOPIC_PREFIX + this.topic, this.#stored);
    await this.#readCopySettings();
  }

  /** Gives the partitions that are new. */
  async growTo(count: number): Promise<MirroredPartition[]> {
    const context = this.#context;
    const { admin } = context;
    const { copyTopic: topic, partitions } = this;
    if (count <= partitions.length) return [];
    const copy = present((await admin.describeTopics([topic]))[0], topic);
    if (copy.partitions.length < count) await admin.createPartitions([{ topic, partitions: count }]);
    const wanted = Array.from({ length: count }, (_, partition) => ({ topic, partition })).slice(partitions.length);
    const ends = await admin.listOffsets(wanted, 'latest', { isolationLevel: 'read_uncommitted' });
    this.output = await context.records(this.#table);
    if ((await this.output.ends()).length < count) {
      throw new OutageError(`Not every broker knows the new partitions of ${topic} yet.`);
    }
    const added = ends.map(({ partition, offset }) => new MirroredPartition(context, this, partition, offset));
    partitions.push(...added);
    return added;
  }

  async #readCopySettings(): Promise<void> {
    const settings = await this.#context.admin.describeConfigs({ topic: this.copyTopic });
    this.isCompacted = settings['cleanup.policy']?.value?.includes('compact') ?? false;
    if (settings['message.timestamp.type']?.value !== 'LogAppendTime') return;
    const message = `The topic ${this.copyTopic} would replace the timestamps of its records.`;
    throw unusable(message, 'Set its message.timestamp.type to CreateTime.');
  }
}
