// Shows and changes a connector's position, in the shape that Kafka Connect's API gives it.
import { UsageError } from '../../core/common/errors.ts';
import { ProgressLog, readProgress } from '../../core/steps/progress-log.ts';
import type { StepContext } from '../../core/steps/step.ts';
import { latestOffsets } from '../../core/steps/topics.ts';
import { claim } from './ownership.ts';
import { loadPositions, requestOffsets, storedOffsets } from './sink-positions.ts';
import { connectorState, readableState, stepProducer } from './task-context.ts';

/** For a source, `partition` is `{key}`: one key of its state. An `offset` of null forgets the position. */
export interface ConnectorOffset {
  readonly partition: Readonly<Record<string, unknown>>;
  readonly offset: unknown;
}

export async function readOffsets({ log, pipeline, name, kind }: StepContext): Promise<ConnectorOffset[]> {
  const entries = await readProgress(log, pipeline, name);
  if (kind === 'source') {
    return readableState(entries)
      .entries()
      .map(([key, offset]) => ({ partition: { key }, offset }));
  }
  return storedOffsets(entries).map(({ topic, partition, offset }) => ({
    partition: { kafka_topic: topic, kafka_partition: partition },
    offset: { kafka_offset: offset },
  }));
}

function invalid(message: string): UsageError {
  return new UsageError('INVALID_OFFSETS', { message, hint: 'Write each one as the list of offsets shows it.' });
}

function alterSource(progress: ProgressLog, changes: readonly ConnectorOffset[] | 'reset'): void {
  const state = connectorState(progress.entries, (key, value) => progress.put(key, value));
  const all = changes === 'reset' ? state.entries().map(([key]) => ({ partition: { key }, offset: null })) : changes;
  for (const { partition, offset } of all) {
    if (typeof partition.key !== 'string') throw invalid("A source's partition is an object with a key.");
    state.put(partition.key, offset ?? null);
  }
}

async function alterSink(
  context: StepContext,
  progress: ProgressLog,
  topics: readonly string[],
  changes: readonly ConnectorOffset[] | 'reset',
): Promise<void> {
  const positions = await loadPositions(context, progress, topics);
  const partitions = positions.map(({ topic, partition }) => ({ topic, partition }));
  const starts = await context.log.admin.listOffsets(partitions, 'earliest');
  const ends = await latestOffsets(context.log, partitions, 'read_committed');
  if (changes === 'reset') return requestOffsets(progress, starts);
  const wanted = changes.map(({ partition: { kafka_topic: topic, kafka_partition: partition }, offset: given }) => {
    const index = partitions.findIndex((each) => each.topic === topic && String(each.partition) === String(partition));
    const [start, end] = [starts[index], ends[index]];
    if (!start || !end) throw invalid(`The sink reads no partition ${partition} of a topic ${topic}.`);
    const text = String(
      given === null ? start.offset : (given as { kafka_offset?: unknown } | undefined)?.kafka_offset,
    );
    const offset = /^\d+$/.test(text) ? Number(text) : -1;
    if (offset >= start.offset && offset <= end.offset)
      return { topic: start.topic, partition: start.partition, offset };
    throw invalid(
      `The kafka_offset of ${topic}-${partition} must lie from ${start.offset} to ${end.offset}, and is ${text}.`,
    );
  });
  requestOffsets(progress, wanted);
}

/** The connector must not be running. `topics` are those that it reads. */
export async function alterOffsets(
  context: StepContext,
  topics: readonly string[],
  changes: readonly ConnectorOffset[] | 'reset',
): Promise<void> {
  const producer = stepProducer(context);
  try {
    await claim(producer, context);
    const progress = await ProgressLog.open(context, producer);
    producer.begin();
    if (context.kind === 'source') alterSource(progress, changes);
    else await alterSink(context, progress, topics, changes);
    await producer.commit();
  } finally {
    await producer.abort().catch((): void => {});
    await producer.close();
  }
}
