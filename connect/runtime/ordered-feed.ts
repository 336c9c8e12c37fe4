import type { BatchConsumer, RecordCursor, TopicPartition } from '../../core/client/batch-api.ts';
import { barePartition, groupBy, partitionName } from '../../core/client/partitions.ts';
import type { ProgressLog } from '../../core/steps/progress-log.ts';
import type { StepContext } from '../../core/steps/step.ts';
import type { Upstream } from '../../core/steps/upstream.ts';
import { OutageError } from '../connector.ts';
import { CUTS_KEY, type Cuts, TALLY_KEY } from './cuts.ts';
import { MergeLane } from './merge-lane.ts';
import type { PartitionPosition } from './sink-positions.ts';
import { SourceMerge } from './source-merge.ts';

/** A partition with more than this waiting is not fetched from. */
const LANE_BYTES = 1024 * 1024;

/** The pipeline's source that writes the topic, if it has transactions. */
export function orderedSourceOf(context: StepContext, upstream: Upstream, topic: string): string | undefined {
  const [writer, ...others] = context.writersOf(topic);
  return writer && others.length === 0 && upstream.latest(writer.name, CUTS_KEY) ? writer.name : undefined;
}

/** Until a source's first commit, nothing shows whether it has transactions. */
export function refuseUnstartedSources(context: StepContext, upstream: Upstream, topics: readonly string[]): void {
  const writers = topics.flatMap((topic) => context.writersOf(topic));
  const late = writers.find(({ name, kind }) => kind === 'source' && upstream.latest(name, TALLY_KEY) === undefined);
  if (late) throw new OutageError(`The source ${late.name}, which ${context.name} reads, has not started.`);
}

/** Stands between a consumer and a sink, and gives sources' records in commit order. Other topics pass through. */
export class OrderedFeed {
  readonly #consumer: BatchConsumer;
  readonly #upstream: Upstream;
  readonly #progress: ProgressLog;
  readonly #lanes: Map<string, MergeLane> = new Map();
  readonly #merges: SourceMerge[] = [];

  private constructor(consumer: BatchConsumer, upstream: Upstream, progress: ProgressLog) {
    this.#consumer = consumer;
    this.#upstream = upstream;
    this.#progress = progress;
  }

  /** Undefined where no input comes straight from a source with transactions. */
  static open(
    context: StepContext,
    consumer: BatchConsumer,
    upstream: Upstream,
    progress: ProgressLog,
    positions: readonly PartitionPosition[],
  ): OrderedFeed | undefined {
    const feed = new OrderedFeed(consumer, upstream, progress);
    for (const [source, own] of groupBy(positions, ({ topic }) => orderedSourceOf(context, upstream, topic))) {
      if (source === undefined) continue;
      const lanes = own.map((position) => new MergeLane(position));
      for (const lane of lanes) feed.#lanes.set(partitionName(lane), lane);
      const resumes = own.some(({ offset }) => (offset ?? 0) > 0);
      feed.#merges.push(new SourceMerge(source, lanes, context, progress, resumes));
    }
    return feed.#merges.length > 0 ? feed : undefined;
  }

  get isPartial(): boolean {
    return this.#merges.some((merge) => merge.isPartial);
  }

  /** The first offset that was not given out. */
  position(partition: TopicPartition): number | undefined {
    const fetched = this.#consumer.position(partition);
    return fetched === undefined ? undefined : (this.#lanes.get(partitionName(partition))?.nextOffset ?? fetched);
  }

  /** `take` must read each cursor to its end. */
  async turn(timeoutMs: number, take: (cursor: RecordCursor) => Promise<void>): Promise<void> {
    // A source that is between transactions waits for the others, or all might never be so at once.
    const isPartial = this.isPartial;
    const moving = this.#merges.filter((merge) => !isPartial || merge.isPartial);
    this.#aim(moving);
    for (const cursor of await this.#consumer.poll(moving.some((merge) => merge.canGoOn) ? 0 : timeoutMs)) {
      const lane = this.#lanes.get(partitionName(cursor));
      if (lane) lane.add(cursor);
      else await take(cursor);
    }
    for (const lane of this.#lanes.values()) lane.follow(this.#consumer.position(lane));
    this.#aim(moving);
    for (const merge of moving) {
      for (const cursor of merge.turn()) await take(cursor);
      await merge.settle();
    }
    for (const lane of this.#lanes.values()) this.#pushBack(lane);
  }

  /** Call it in each of the sink's log transactions. */
  store(): void {
    if (!this.isPartial) for (const merge of this.#merges) merge.store(this.#progress);
  }

  #aim(merges: readonly SourceMerge[]): void {
    for (const merge of merges) merge.aim((this.#upstream.latest(merge.source, CUTS_KEY) ?? {}) as Cuts);
  }

  #pushBack(lane: MergeLane): void {
    const isFull = lane.sizeBytes > LANE_BYTES;
    if (isFull === lane.paused) return;
    lane.paused = isFull;
    if (isFull) this.#consumer.pause([barePartition(lane)]);
    else this.#consumer.resume([barePartition(lane)]);
  }
}
