import type { PartitionOffset, RecordCursor } from '../../../core/client/batch-api.ts';
import type { LogClient } from '../../../core/client/log-client.ts';
import { present } from '../../../core/common/errors.ts';
import { ConfigError, type PollResult, type SourceContext, type SourceTask } from '../../connector.ts';
import { otherCluster } from './cluster.ts';
import type { KafkaConfig } from './config.ts';
import { GroupTranslator, type Translation } from './groups.ts';
import type { MirroredPartition } from './mirrored-partition.ts';
import { type StoredTopic, TOPIC_PREFIX } from './mirrored-topic.ts';
import { OffsetMap } from './offset-map.ts';
import { TopicSet } from './topic-set.ts';

/** The longest that a poll waits, so that the run can be stopped. */
const WAIT_MS = 50;

/** Copies records, and at an interval looks for new topics and translates groups' offsets. */
export class MirrorTask implements SourceTask {
  readonly #context: SourceContext<KafkaConfig>;
  readonly #other: LogClient;
  readonly #topics: TopicSet;
  readonly #groups: GroupTranslator;
  #map: OffsetMap | undefined;
  /** What `wait` has fetched. */
  #fetched: RecordCursor[] | undefined;
  #dueMs: number = 0;

  private constructor(context: SourceContext<KafkaConfig>, other: LogClient) {
    this.#context = context;
    this.#other = other;
    this.#topics = new TopicSet(context, this.#other);
    this.#groups = new GroupTranslator(context, this.#other.admin);
  }

  static async open(context: SourceContext<KafkaConfig>): Promise<MirrorTask> {
    const task = new MirrorTask(context, await otherCluster(context));
    try {
      const [own, other] = await Promise.all([context.admin.describeCluster(), task.#other.admin.describeCluster()]);
      if (own.clusterId !== null && own.clusterId === other.clusterId) {
        throw new ConfigError(['bootstrap'], "This is the pipeline's own cluster.", 'Name the one to mirror from.');
      }
      task.#map = await OffsetMap.open(context);
      await task.#topics.refresh();
      task.#dueMs = context.clock.monotonicMs() + context.config.interval;
      return task;
    } catch (error) {
      await task.close();
      throw error;
    }
  }

  async poll(): Promise<PollResult> {
    const { clock, config, follows } = this.#context;
    const cursors = this.#fetched ?? (await this.#topics.poll(WAIT_MS));
    this.#fetched = undefined;
    await this.#copy(cursors);
    const isDue = clock.monotonicMs() >= this.#dueMs;
    if (isDue) await this.#topics.refresh();
    const hasCaughtUp = this.#topics.reachGoals();
    if (isDue || (hasCaughtUp && !follows)) {
      await this.#translate();
      this.#dueMs = clock.monotonicMs() + config.interval;
    }
    return hasCaughtUp ? 'caughtUp' : 'more';
  }

  checkpoint(): void {
    for (const partition of this.#topics.partitions) partition.checkpoint();
  }

  async committed(): Promise<void> {
    for (const partition of this.#topics.partitions) partition.committed();
  }

  async wait(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const wake = (): void => this.#topics.wake();
    signal.addEventListener('abort', wake);
    try {
      this.#fetched = await this.#topics.poll(Math.max(this.#dueMs - this.#context.clock.monotonicMs(), 0));
    } finally {
      signal.removeEventListener('abort', wake);
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#other.close(), this.#map?.close()]);
  }

  async #copy(cursors: readonly RecordCursor[]): Promise<void> {
    const taken = new Set<MirroredPartition>();
    try {
      for (const cursor of cursors) {
        const partition = present(this.#topics.find(cursor), 'mirrored partition');
        taken.add(partition);
        partition.take(cursor);
      }
    } finally {
      // The records before a bad one are committed too.
      for (const each of taken) {
        if (!each.hasLooseRecords) continue;
        const ends = await each.copy.output.ends();
        each.settle(present(ends[each.partition], "copy's end"), present(this.#map, 'offset map'));
      }
    }
  }

  async #translate(): Promise<void> {
    const { admin, state } = this.#context;
    const map = present(this.#map, 'offset map');
    const { partitions } = this.#topics;
    await map.catchUp();
    const copies = partitions.map(({ copy, partition }) => ({ topic: copy.copyTopic, partition }));
    const starts = await admin.listOffsets(copies, 'earliest');
    const firstOffsets = new Map(partitions.map(({ place }, index) => [place, starts[index]?.offset ?? 0]));
    const translate = (original: PartitionOffset): Translation | undefined => {
      const mirrored = this.#topics.find(original);
      if (!mirrored) return undefined;
      const { place, copy, position } = mirrored;
      const found = map.find(place, original.offset) ?? position.copyOffset;
      // A consumer whose offset lies before the log's start may jump to its end.
      return { ...original, place, topic: copy.copyTopic, offset: Math.max(found, firstOffsets.get(place) ?? 0) };
    };
    await this.#groups.translateAll(translate, () => map.commit());
    // A topic that is left out for now keeps its stretches. A copy that was deleted has no use for them.
    const stored = state.entries().filter(([key]) => key.startsWith(TOPIC_PREFIX));
    const isKept = (place: string): boolean =>
      stored.some(([, each]) => place.startsWith((each as StoredTopic).copyId));
    map.trim((place) => firstOffsets.get(place) ?? (isKept(place) ? 0 : Number.POSITIVE_INFINITY));
  }
}
