import type { BatchProducer, PartitionWriter, TopicPartition, TopicWriter } from '../../core/client/batch-api.ts';
import { spanOf } from '../../core/common/bytes.ts';
import { present } from '../../core/common/errors.ts';
import { PIPELINE_PRODUCER } from '../../core/steps/commit-pace.ts';
import { RUN_KEY } from '../../core/steps/manifest.ts';
import { progressTopic, transactionalIdOf } from '../../core/steps/names.ts';
import { encodeEntry } from '../../core/steps/progress-entries.ts';
import { KIND_KEY } from '../../core/steps/progress-log.ts';
import { Rejects } from '../../core/steps/rejects.ts';
import { Effects } from '../operators/effects.ts';
import { LAYOUT_KEY } from './layout.ts';
import { outputsOf, type StagePlan } from './plan.ts';
import type { Resources } from './resources.ts';

type Parts = Pick<Resources, 'context' | 'settings' | 'counters' | 'stages' | 'layout' | 'run'>;

/** An instance's means of writing. After any failed transaction it makes new ones, which settles what was in doubt. */
export class Session {
  readonly producer: BatchProducer;
  /** Its tasks merge the updates of a row. */
  readonly merges: boolean;
  /** Writes the output outside the transaction, where at least once is enough. */
  readonly #eagerProducer: BatchProducer | undefined;
  readonly #parts: Parts;
  readonly #topics: Map<string, TopicWriter> = new Map();
  readonly #progressTopic: string;
  #effects: Effects | undefined;

  private constructor(parts: Parts, mayMerge: boolean) {
    const { log, pipeline, name, instanceId, onError, replays } = parts.context;
    this.merges = mayMerge && parts.settings.mergesUpdates === true && onError === 'stop' && !replays;
    this.#parts = parts;
    this.#progressTopic = progressTopic(pipeline, name);
    const transactionalId = transactionalIdOf(pipeline, name, instanceId);
    this.producer = log.batchProducer({ ...PIPELINE_PRODUCER, transactionalId });
    const isEager = parts.settings.guarantee === 'atLeastOnce';
    this.#eagerProducer = isEager ? log.batchProducer({ ...PIPELINE_PRODUCER, lingerMs: 0 }) : undefined;
  }

  /** Its first transaction has begun. */
  static async open(parts: Parts, mayMerge: boolean = true): Promise<Session> {
    const session = new Session(parts, mayMerge);
    try {
      await session.#prepare();
      return session;
    } catch (error) {
      await session.close();
      throw error;
    }
  }

  get effects(): Effects {
    return present(this.#effects, 'effects');
  }

  /** By topic. */
  writersOf(stage: StagePlan): Map<string, TopicWriter> {
    return new Map(outputsOf(stage).map((topic) => [topic, present(this.#topics.get(topic), `writer of ${topic}`)]));
  }

  writerOf({ topic, partition }: TopicPartition): PartitionWriter {
    return present(this.#topics.get(topic)?.partitions[partition], `partition ${partition} of ${topic}`);
  }

  putProgress(key: string, value: unknown): void {
    const writer = this.writerOf({ topic: this.#progressTopic, partition: 0 });
    writer.append(this.#parts.context.log.clock.nowMs(), spanOf(key), encodeEntry(value));
  }

  /** Takes back what any task has said of being loaded or finished. A task that is running says it again. */
  announceRun(): void {
    const { context, layout, run } = this.#parts;
    this.putProgress(KIND_KEY, context.kind);
    this.putProgress(LAYOUT_KEY, layout);
    this.putProgress(RUN_KEY, run);
  }

  async flush(): Promise<void> {
    await Promise.all([this.producer.flush(), this.#eagerProducer?.flush()]);
  }

  /** Commits, and begins the next transaction. */
  async commit(): Promise<void> {
    await this.producer.commit();
    this.effects.startTransaction();
    this.producer.begin();
  }

  /** Aborts what is open. */
  async close(): Promise<void> {
    await Promise.all([this.producer.close(), this.#eagerProducer?.close()]);
  }

  async #prepare(): Promise<void> {
    const { context, counters, stages, layout } = this.#parts;
    const { producer } = this;
    await Promise.all([producer.init(), this.#eagerProducer?.init()]);
    const own = new Set([this.#progressTopic, ...Object.keys(layout.internal)]);
    const writers = await Promise.all(
      Array.from(new Set([...own, ...stages.flatMap(outputsOf)]), (topic) =>
        (own.has(topic) ? producer : (this.#eagerProducer ?? producer)).topic(topic),
      ),
    );
    for (const writer of writers) this.#topics.set(writer.topic, writer);
    this.#effects = new Effects(counters, await Rejects.open(context, producer, counters));
    producer.begin();
  }
}
