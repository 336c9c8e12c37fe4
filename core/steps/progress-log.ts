import type { BatchProducer, PartitionWriter } from '../client/batch-api.ts';
import type { LogClient } from '../client/log-client.ts';
import { spanOf } from '../common/bytes.ts';
import { present, UsageError } from '../common/errors.ts';
import type { Manifest } from './manifest.ts';
import { progressTopic } from './names.ts';
import { applyEntry, catchUp, encodeEntry, isManifestKey, manifestKey } from './progress-entries.ts';
import type { StepContext } from './step.ts';
import { ensureTopics, latestOffsets, partitionCounts, partitionsOf } from './topics.ts';

export const KIND_KEY: string = 'kind';

/** What a manifest needs of a TopicWriter. */
export interface WrittenTopic {
  readonly topic: string;
  readonly partitions: readonly Pick<PartitionWriter, 'partition' | 'endOffset'>[];
}

/** A step's committed entries; none if it has never run. */
export async function readProgress(log: LogClient, pipeline: string, step: string): Promise<Map<string, unknown>> {
  const topic = progressTopic(pipeline, step);
  const entries = new Map<string, unknown>();
  if (!(await partitionCounts(log, [topic])).has(topic)) return entries;
  const consumer = log.batchConsumer({});
  try {
    await catchUp(log, consumer, [topic], (_topic, key, value) => applyEntry(entries, key, value));
  } finally {
    await consumer.close();
  }
  return entries;
}

export function refuseOtherKind(context: StepContext, entries: ReadonlyMap<string, unknown>): void {
  const kind = entries.get(KIND_KEY) ?? context.kind;
  if (kind === context.kind) return;
  throw new UsageError('STEP_CHANGED_KIND', {
    message: `An earlier run had a ${kind} named ${context.name}, whose progress is of no use to a ${context.kind}.`,
    hint: `Give one of them another name, or run \`millrace reset\` on ${context.name}.`,
  });
}

/** What a step must remember, written inside its own transactions so that it commits with the records. */
export class ProgressLog {
  readonly #context: StepContext;
  readonly #writer: PartitionWriter;
  #entries: Map<string, unknown> = new Map();

  private constructor(context: StepContext, writer: PartitionWriter) {
    this.#context = context;
    this.#writer = writer;
  }

  /** The producer must have fenced its predecessors, or their open transaction holds this up. */
  static async open(context: StepContext, producer: BatchProducer): Promise<ProgressLog> {
    const topic = progressTopic(context.pipeline, context.name);
    await ensureTopics(context, [{ topic, role: 'progress' }]);
    const writer = await producer.topic(topic);
    const progress = new ProgressLog(context, present(writer.partitions[0], `partition 0 of ${topic}`));
    await progress.reload();
    refuseOtherKind(context, progress.entries);
    return progress;
  }

  /** Includes what the open transaction has put, so `reload` must follow an abort. */
  get entries(): ReadonlyMap<string, unknown> {
    return this.#entries;
  }

  async reload(): Promise<void> {
    const { log, pipeline, name } = this.#context;
    this.#entries = await readProgress(log, pipeline, name);
    await this.#fitEndsToTopics();
  }

  put(key: string, value: unknown): void {
    this.#writer.append(this.#context.log.clock.nowMs(), spanOf(key), encodeEntry(value));
    applyEntry(this.#entries, key, value);
  }

  lastManifest(stage: string, task: number): Manifest | undefined {
    return this.#entries.get(manifestKey(stage, task)) as Manifest | undefined;
  }

  /** The writers must be flushed: only acknowledged records have offsets. */
  putManifest(state: Omit<Manifest, 'ends'>, writers: Iterable<WrittenTopic>): void {
    if (!this.#entries.has(KIND_KEY)) this.put(KIND_KEY, this.#context.kind);
    const last = this.lastManifest(state.stage, state.task);
    const ends = Array.from(writers, ({ topic, partitions }): [string, number[]] => [
      topic,
      partitions.map(({ partition, endOffset }) => Math.max(endOffset, last?.ends[topic]?.[partition] ?? 0)),
    ]);
    const watermarkMs = Math.max(state.watermarkMs, last?.watermarkMs ?? state.watermarkMs);
    this.put(manifestKey(state.stage, state.task), { ...state, watermarkMs, ends: Object.fromEntries(ends) });
  }

  #manifests(): [string, Manifest][] {
    return [...this.#entries].filter(([key]) => isManifestKey(key)) as [string, Manifest][];
  }

  /** A topic that was deleted and made again starts over, and no reader could reach its old ends. */
  async #fitEndsToTopics(): Promise<void> {
    const { log } = this.#context;
    const manifests = this.#manifests();
    const counts = await partitionCounts(log, [...new Set(manifests.flatMap(([, { ends }]) => Object.keys(ends)))]);
    const latest = await latestOffsets(log, partitionsOf(counts), 'read_uncommitted');
    const limits = new Map(latest.map(({ topic, partition, offset }) => [`${topic}:${partition}`, offset]));
    for (const [key, manifest] of manifests) {
      const ends = Object.entries(manifest.ends).map(([topic, offsets]): [string, number[]] => [
        topic,
        offsets.map((offset, partition) => Math.min(offset, limits.get(`${topic}:${partition}`) ?? 0)),
      ]);
      this.#entries.set(key, { ...manifest, ends: Object.fromEntries(ends) });
    }
  }
}
