import type { BatchConsumer, BatchProducer, RecordCursor } from '../../core/client/batch-api.ts';
import { outsiderOf } from '../../core/client/offsets.ts';
import { barePartition, partitionName } from '../../core/client/partitions.ts';
import type { ByteSpan } from '../../core/common/bytes.ts';
import { BadRecordError, present } from '../../core/common/errors.ts';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import { COMMIT_BYTES, COMMIT_INTERVAL_MS } from '../../core/steps/commit-pace.ts';
import { cannotReplay, cursorOf, type DeadLetter, Replay } from '../../core/steps/dead-letters.ts';
import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import { groupIdOf, isInternalHeader } from '../../core/steps/names.ts';
import { POLL_TIMEOUT_MS } from '../../core/steps/progress-entries.ts';
import { ProgressLog, readProgress } from '../../core/steps/progress-log.ts';
import { Rejects } from '../../core/steps/rejects.ts';
import { newCounters, type Step, type StepContext, type StepCounters } from '../../core/steps/step.ts';
import { type PartitionProgress, Upstream } from '../../core/steps/upstream.ts';
import {
  ConfigError,
  type ConnectorSetup,
  type SinkCommit,
  type SinkConnector,
  type SinkSetup,
  type SinkTask,
  type TakenRecord,
} from '../connector.ts';
import { CursorRecord } from './cursor-record.ts';
import { OrderedFeed, orderedSourceOf, refuseUnstartedSources } from './ordered-feed.ts';
import { claim, explained, proveClaim } from './ownership.ts';
import { StoredReplayMark } from './replay-mark.ts';
import { InputShapes, shapeOf } from './row-shapes.ts';
import {
  loadPositions,
  offsetsOf,
  type PartitionPosition,
  storePositions,
  takeRequestedOffsets,
} from './sink-positions.ts';
import { connectorState, readableState, stepProducer, taskContext } from './task-context.ts';

const WORK_AHEAD_RECORDS = 256;
/** A commit inside a source's transaction shows nothing, so it may come this much later. */
const PARTIAL_DELAY_MS = 400;

/** Changes nothing, and throws ConfigError. */
export function checkSink<Config>(connector: SinkConnector<Config>, setup: SinkSetup<Config>): void {
  const topics = setup.inputs.map(({ topic }) => topic);
  const repeated = topics.find((topic, index) => topics.indexOf(topic) < index);
  if (repeated !== undefined) {
    throw new ConfigError(['from'], `The sink would read the topic ${repeated} twice.`, 'Name it once.');
  }
  const shapes = setup.inputs.map((input) => shapeOf(input, input.relation?.schema, false));
  connector.check?.(setup, shapes);
}

export function createSinkStep<Config>(
  connector: SinkConnector<Config>,
  setup: SinkSetup<Config>,
  context: StepContext,
): Step {
  return new SinkStep(connector, setup, context);
}

/** Undoes what the sink did outside the log. Call it before its progress topic is deleted. */
export async function resetSink<Config>(
  connector: SinkConnector<Config>,
  setup: ConnectorSetup<Config>,
  context: StepContext,
): Promise<void> {
  const producer = stepProducer(context);
  try {
    // A killed run's open transaction would hold up the reading of its progress.
    await producer.init();
  } finally {
    await producer.close();
  }
  await connector.reset?.(
    { ...setup, pipeline: context.pipeline },
    readableState(await readProgress(context.log, context.pipeline, context.name)),
  );
}

interface InputPartition {
  readonly position: PartitionPosition;
  readonly upstream: PartitionProgress;
  readonly shapes: InputShapes;
  /** Where reading ends: a run that ends takes no more of an outside topic than it held at the start. */
  readonly limit: number;
}

/** Feeds a sink's task, and commits its state, offsets and dead letters in one transaction. */
class SinkStep<Config> implements Step {
  readonly counters: StepCounters = newCounters();
  readonly #connector: SinkConnector<Config>;
  readonly #setup: SinkSetup<Config>;
  readonly #context: StepContext;
  readonly #producer: BatchProducer;
  readonly #consumer: BatchConsumer;
  readonly #partitions: Map<string, InputPartition> = new Map();
  #progress!: ProgressLog;
  #rejects!: Rejects;
  #upstream: Upstream | undefined;
  #task: SinkTask | undefined;
  #ordered: OrderedFeed | undefined;
  #replayMark: StoredReplayMark | undefined;
  #uncommittedBytes: number = 0;
  #moved: boolean = false;
  #isReplaying: boolean = false;
  #committedAsLoaded: boolean = false;
  /** The transaction's end can arrive with no record, and must still be committed. */
  #committedAsPartial: boolean = false;

  constructor(connector: SinkConnector<Config>, setup: SinkSetup<Config>, context: StepContext) {
    this.#connector = connector;
    this.#setup = setup;
    this.#context = context;
    this.#producer = stepProducer(context);
    this.#consumer = context.log.batchConsumer({});
  }

  async start(): Promise<void> {
    const context = this.#context;
    const { inputs } = this.#setup;
    const topics = inputs.map(({ topic }) => topic);
    checkSink(this.#connector, this.#setup);
    await claim(this.#producer, context);
    const progress = await ProgressLog.open(context, this.#producer);
    this.#progress = progress;
    this.#rejects = await Rejects.open(context, this.#producer, this.counters);
    const positions = await loadPositions(context, progress, topics);
    this.#upstream = await Upstream.open(context, topics, { onChange: (): void => this.#consumer.wake() });
    if (this.#connector.transactions) refuseUnstartedSources(context, this.#upstream, topics);
    const shapes = await Promise.all(inputs.map((input) => InputShapes.open(context, input)));
    this.#producer.begin();
    const state = connectorState(progress.entries, (key, value) => progress.put(key, value));
    this.#task = await this.#connector.open({
      ...taskContext(this.#setup, context, state),
      confirmOwnership: (): Promise<void> => proveClaim(this.#producer, progress, context),
      shapes: shapes.map(({ declared }) => declared),
      orderedTopics: topics.filter((topic) => orderedSourceOf(context, present(this.#upstream, 'upstream'), topic)),
      reject: (error: BadRecordError, record: TakenRecord): void => this.#rejectTaken(error, record),
      passOver: (): void => void this.counters.written--,
    });
    const own = this.#task.offsets && new Map(this.#task.offsets.map((each) => [partitionName(each), each.offset]));
    const requested = takeRequestedOffsets(progress);
    for (const position of positions) {
      if (own) position.offset = own.get(partitionName(position));
      Object.assign(position, requested.get(partitionName(position)));
      const upstream = this.#upstream.reader(position.topic, position.partition);
      const bounded = context.mode !== 'follow' && upstream.writtenBy === 'outside';
      upstream.advance(position.offset ?? 0);
      this.#partitions.set(partitionName(position), {
        position,
        upstream,
        shapes: present(shapes[topics.indexOf(position.topic)], `shapes of ${position.topic}`),
        limit: bounded ? upstream.bound : Number.POSITIVE_INFINITY,
      });
    }
    if (this.#connector.transactions) {
      this.#ordered = OrderedFeed.open(context, this.#consumer, this.#upstream, progress, positions);
    }
    this.#consumer.assign(positions.map(barePartition));
    for (const offset of offsetsOf(positions)) this.#consumer.seek(offset);
    await this.#commit({ loaded: false, last: false });
    if (context.replays) await this.#replay(this.#task);
  }

  async #replay(task: SinkTask): Promise<void> {
    const commit = (): Promise<void> => this.#commit({ loaded: false, last: false });
    const stored = this.#connector.transactions ? task.offsets : undefined;
    const mark = stored && new StoredReplayMark(this.#context, this.#progress, stored);
    const take = async (letter: DeadLetter): Promise<void> => {
      if (mark && !mark.moveTo(letter.offset + 1)) return;
      const cursor = cursorOf(letter);
      const input = this.#partitions.get(partitionName(cursor));
      // The sink is rebuilding or was rewound, and will come to the record by itself.
      if (input && cursor.offset >= (input.position.offset ?? 0)) return;
      this.counters.read++;
      this.#uncommittedBytes += sizeOf(cursor.key) + sizeOf(cursor.value);
      try {
        if (letter.bytesOmitted) throw cannotReplay('its bytes were too large to keep');
        if (!input) throw cannotReplay('the sink no longer reads its topic');
        const shape = await input.shapes.ofLetter(cursor);
        await shape.learn?.(schemasOf(this.#context), cursor.key, cursor.value);
        task.write(new CursorRecord(cursor, shape));
        this.counters.written++;
      } catch (error) {
        if (!(error instanceof BadRecordError)) throw error;
        this.#rejects.reject(error, letter);
      }
    };
    this.#isReplaying = true;
    this.#replayMark = mark;
    await mark?.restoreUnwritten(this.#rejects);
    await commit();
    const replay = await Replay.open(this.#context, this.#producer);
    await replay.run(take, async () => (this.#uncommittedBytes >= COMMIT_BYTES ? commit() : undefined));
    await commit();
    mark?.settle();
    await commit();
    this.#replayMark = undefined;
    this.#isReplaying = false;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#pump(signal).catch(async (error: unknown) => Promise.reject(await explained(error, this.#producer)));
  }

  async #pump(signal: AbortSignal): Promise<void> {
    const wake = (): void => this.#consumer.wake();
    signal.addEventListener('abort', wake);
    try {
      await this.#feed(signal);
    } catch (error) {
      // The records before the bad one are kept, so that the next run starts at it.
      if (error instanceof BadRecordError) await this.#commit({ loaded: false, last: true });
      throw error;
    } finally {
      signal.removeEventListener('abort', wake);
    }
    await this.#commit({ loaded: this.#all('loaded'), last: true });
  }

  async close(): Promise<void> {
    try {
      await this.#task?.close();
    } finally {
      // If this fails, the next start aborts the transaction instead.
      await this.#producer.abort().catch(() => {});
      await Promise.all([this.#upstream?.close(), this.#consumer.close(), this.#producer.close()]);
    }
  }

  async #feed(signal: AbortSignal): Promise<void> {
    const task = present(this.#task, 'started sink');
    const { clock } = this.#context.log;
    let commitDueMs = clock.monotonicMs() + COMMIT_INTERVAL_MS;
    while (!signal.aborted && !this.#hasFinished()) {
      const ownDueMs = (): number => commitDueMs + (this.#ordered?.isPartial ? PARTIAL_DELAY_MS : 0);
      const dueMs = (): number => Math.min(this.#moved ? ownDueMs() : Infinity, task.commitDueMs ?? Infinity);
      const timeoutMs = Math.max(0, Math.min(POLL_TIMEOUT_MS, dueMs() - clock.monotonicMs()));
      if (this.#ordered) await this.#ordered.turn(timeoutMs, (cursor) => this.#take(task, cursor));
      else for (const cursor of await this.#consumer.poll(timeoutMs)) await this.#take(task, cursor);
      this.#upstream?.check();
      this.#followConsumer();
      if (this.#hasFinished()) return;
      const loaded = this.#all('loaded');
      const isDue = clock.monotonicMs() >= dueMs() || this.#uncommittedBytes >= COMMIT_BYTES;
      if (
        isDue ||
        loaded !== this.#committedAsLoaded ||
        ((this.#moved || this.#committedAsPartial) && this.#isDrained())
      ) {
        await this.#commit({ loaded, last: false });
        commitDueMs = clock.monotonicMs() + COMMIT_INTERVAL_MS;
      }
    }
  }

  async #take(task: SinkTask, cursor: RecordCursor): Promise<void> {
    const input = present(this.#partitions.get(partitionName(cursor)), `partition of ${cursor.topic}`);
    const record = new CursorRecord(cursor, input.shapes.declared);
    const schemas = schemasOf(this.#context);
    const { read } = this.counters;
    while (cursor.next() && cursor.offset < input.limit) {
      this.#uncommittedBytes += sizeOf(cursor.key) + sizeOf(cursor.value);
      try {
        record.shape =
          input.shapes.of(cursor) ?? (await input.shapes.learn(cursor, present(this.#upstream, 'upstream')));
        const fetching = record.shape.learn?.(schemas, cursor.key, cursor.value);
        if (fetching) await fetching;
        task.write(record);
        this.counters.written++;
      } catch (error) {
        if (!(error instanceof BadRecordError)) throw error;
        this.#reject(error, cursor, input);
      }
      if (++this.counters.read % WORK_AHEAD_RECORDS === 0 && task.workAhead) await task.workAhead();
    }
    if (this.counters.read > read) this.#context.meter?.took();
    this.#moveTo(input, cursor.nextOffset);
  }

  #reject(error: BadRecordError, cursor: RecordCursor, input: InputPartition): void {
    const { topic, partition, offset, key, value, timestampMs } = cursor;
    if (offset < input.position.passed && this.#context.onError !== 'stop') return;
    this.#moveTo(input, offset);
    const headers = cursor.headers().filter((header) => !isInternalHeader(header.key));
    this.#rejects.reject(error, { key, value, timestampMs, headers, origin: { topic, partition, offset } });
  }

  #rejectTaken(error: BadRecordError, { topic, partition, offset, key, value, timestampMs }: TakenRecord): void {
    const input = present(this.#partitions.get(partitionName({ topic, partition })), `partition of ${topic}`);
    this.counters.written--;
    if (offset < input.position.passed && !this.#isReplaying && this.#context.onError !== 'stop') return;
    this.#rejects.reject(error, { key, value, timestampMs, origin: { topic, partition, offset } });
  }

  /** A partition whose records have all expired starts above 0 and gives no cursor. */
  #followConsumer(): void {
    for (const input of this.#partitions.values()) {
      const offset = (this.#ordered ?? this.#consumer).position(input.position);
      if (offset !== undefined) this.#moveTo(input, offset);
    }
  }

  #moveTo(input: InputPartition, next: number): void {
    const { position, upstream, limit } = input;
    const offset = Math.min(next, limit);
    if (offset <= (position.offset ?? -1)) return;
    position.offset = offset;
    upstream.advance(offset);
    this.#moved = true;
    if (offset === limit) this.#consumer.pause([barePartition(position)]);
  }

  #all(claim: 'loaded' | 'finished'): boolean {
    return [...this.#partitions.values()].every(({ upstream }) => upstream[claim]);
  }

  #hasFinished(): boolean {
    return this.#context.mode !== 'follow' && this.#all('finished') && !this.#ordered?.isPartial;
  }

  #isDrained(): boolean {
    if (this.#ordered) return !this.#ordered.isPartial;
    return [...this.#partitions.values()].every(
      ({ position }) => (position.offset ?? 0) >= (this.#consumer.endOffset(position) ?? 0),
    );
  }

  async #commit({ loaded, last }: Omit<SinkCommit, 'offsets'>): Promise<void> {
    const task = present(this.#task, 'started sink');
    const positions = Array.from(this.#partitions.values(), ({ position }) => position);
    const offsets = offsetsOf(positions);
    // A replay comes before the first record, so nothing of a source's transaction has been written.
    const partial = this.#isReplaying ? false : this.#ordered?.isPartial;
    const commit: SinkCommit = { offsets: [...offsets, ...(this.#replayMark?.offsets ?? [])], loaded, last, partial };
    const beganMs = this.#context.log.clock.monotonicMs();
    await task.prepare(commit);
    storePositions(this.#progress, positions);
    this.#ordered?.store();
    const finished = last && this.#hasFinished();
    this.#progress.putManifest(
      { stage: 'sink', task: 0, taskCount: 1, watermarkMs: NO_WATERMARK, loaded, finished },
      [],
    );
    await this.#producer.sendOffsets(offsets, outsiderOf(groupIdOf(this.#context.pipeline, this.#context.name)));
    await this.#producer.commit();
    this.#context.meter?.committed(beganMs);
    this.#producer.begin();
    this.#uncommittedBytes = 0;
    this.#moved = false;
    this.#committedAsPartial = commit.partial ?? false;
    this.#committedAsLoaded = loaded;
    await task.committed?.(commit);
  }
}

function sizeOf(span: ByteSpan | null): number {
  return span ? span.end - span.start : 0;
}
