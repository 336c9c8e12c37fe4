// The topics of one run, kept in step with the other cluster, and the consumer that reads them.
import type { BatchConsumer, RecordCursor, TopicPartition } from '../../../core/client/batch-api.ts';
import { hasCode } from '../../../core/client/errors.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { barePartition } from '../../../core/client/partitions.ts';
import { present } from '../../../core/common/errors.ts';
import { ErrorCode } from '../../../core/protocol/error-codes.ts';
import { OutageError, type SourceContext } from '../../connector.ts';
import type { KafkaConfig } from './config.ts';
import type { MirroredPartition } from './mirrored-partition.ts';
import { MirroredTopic, TOPIC_PREFIX } from './mirrored-topic.ts';
import { carriedSettings, chooseTopics } from './topics.ts';

const FETCH_BYTES = 8 * 1024 * 1024;
/** Settings take a request for each topic, so they are read only at every so many looks. */
const LOOKS_PER_SETTINGS = 12;

export class TopicSet {
  readonly #context: SourceContext<KafkaConfig>;
  readonly #other: LogClient;
  readonly #consumer: BatchConsumer;
  readonly #topics: Map<string, MirroredTopic> = new Map();
  #looks: number = 0;

  constructor(context: SourceContext<KafkaConfig>, other: LogClient) {
    this.#context = context;
    this.#other = other;
    this.#consumer = other.batchConsumer({ maxFetchBytes: FETCH_BYTES });
  }

  get partitions(): MirroredPartition[] {
    return [...this.#topics.values()].flatMap(({ partitions }) => partitions);
  }

  find({ topic, partition }: TopicPartition): MirroredPartition | undefined {
    return this.#topics.get(topic)?.partitions[partition];
  }

  /** A run that ends keeps to the topics and partitions that it began with. */
  async refresh(): Promise<void> {
    const context = this.#context;
    const { admin } = this.#other;
    const grows = context.follows || this.#looks === 0;
    const readsSettings = ++this.#looks % LOOKS_PER_SETTINGS === 0;
    const known = this.#looks === 1 ? this.#earlierTopics() : [...this.#topics.keys()];
    const names = grows ? chooseTopics(await admin.listTopics(), context.config) : [];
    const originals = await admin.describeTopics([...new Set([...known, ...names])], { ifExists: true });
    const existing = new Set(originals.map(({ topic }) => topic));
    for (const topic of known.filter((each) => !existing.has(each))) {
      context.logger.warn(`The topic ${topic} was deleted. Its copy keeps what was mirrored until then.`);
      // A broker that lags can make a topic seem gone, and it then goes on from the stored positions.
      for (const partition of this.#topics.get(topic)?.partitions ?? []) partition.checkpoint();
      this.#topics.delete(topic);
    }
    await this.#checkCopies();
    const added: MirroredPartition[][] = [];
    for (const original of originals) {
      const topic = this.#topics.get(original.topic) ?? (await MirroredTopic.open(context, admin, original));
      this.#topics.set(original.topic, topic);
      topic.checkIdentity(original);
      if (grows) added.push(await topic.growTo(original.partitions.length));
    }
    await this.#resume(added.flat());
    if (!readsSettings) return;
    await Promise.all(
      Array.from(this.#topics, async ([name, topic]) => topic.passOn(await carriedSettings(admin, name))),
    );
  }

  /** Records of the topics that were being mirrored, and of no later ones of the same names. */
  async poll(timeoutMs: number): Promise<RecordCursor[]> {
    let cursors: RecordCursor[];
    try {
      cursors = await this.#consumer.poll(timeoutMs);
    } catch (error) {
      if (!hasCode(error, ErrorCode.OffsetOutOfRange)) throw error;
      await this.refresh();
      this.#consumer.assign([]);
      await this.#resume(this.partitions);
      return [];
    }
    const names = [...new Set(cursors.map(({ topic }) => topic))];
    if (names.length === 0) return [];
    // A fetch names its topic, so it would just as well read on in a new one.
    const originals = await this.#other.admin.describeTopics(names, { ifExists: true });
    for (const original of originals) this.#topics.get(original.topic)?.checkIdentity(original);
    const gone = names.filter((name) => !originals.some(({ topic }) => topic === name));
    if (gone.length === 0) return cursors;
    throw new OutageError(`The topic ${gone.join(', ')} was deleted while it was read.`);
  }

  wake(): void {
    this.#consumer.wake();
  }

  /** Says whether every partition has reached its goal, and then gives each the next. */
  reachGoals(): boolean {
    const { partitions } = this;
    if (partitions.some((each) => (this.#consumer.position(each) ?? 0) < each.goal)) return false;
    for (const each of partitions) each.goal = this.#consumer.endOffset(each) ?? each.goal;
    return true;
  }

  /** Records are sent by the topic's name, so they would go on into a new one that lacks the earlier ones. */
  async #checkCopies(): Promise<void> {
    const topics = [...this.#topics.values()];
    if (topics.length === 0) return;
    const names = topics.map(({ copyTopic }) => copyTopic);
    const copies = await this.#context.admin.describeTopics(names, { ifExists: true });
    const ids = new Set(copies.map(({ topicId }) => topicId));
    const lost = topics.find(({ copyId }) => !ids.has(copyId));
    if (lost) throw new OutageError(`The copy ${lost.copyTopic} was deleted.`);
  }

  #earlierTopics(): string[] {
    const { state, config } = this.#context;
    const keys = state.entries().map(([key]) => key);
    return chooseTopics(
      keys.filter((key) => key.startsWith(TOPIC_PREFIX)).map((key) => key.slice(TOPIC_PREFIX.length)),
      config,
    );
  }

  async #resume(partitions: readonly MirroredPartition[]): Promise<void> {
    const { admin } = this.#other;
    const bare = partitions.map(barePartition);
    const [starts, ends, stableEnds] = await Promise.all([
      admin.listOffsets(bare, 'earliest'),
      admin.listOffsets(bare, 'latest', { isolationLevel: 'read_uncommitted' }),
      admin.listOffsets(bare, 'latest'),
    ]);
    this.#consumer.assign(this.partitions.map(barePartition));
    for (const [index, each] of partitions.entries()) {
      const offset = each.resume(present(starts[index], 'start').offset, present(ends[index], 'end').offset);
      each.goal = present(stableEnds[index], 'stable end').offset;
      this.#consumer.seek({ ...barePartition(each), offset });
    }
  }
}
