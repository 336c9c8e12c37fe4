import type { BatchProducer, RecordCursor } from '../../core/client/batch-api.ts';
import { BadRecordError, present, UsageError } from '../../core/common/errors.ts';
import { delay } from '../../core/platform/clock.ts';
import { schemasOf } from '../../core/schema/registry/cache.ts';
import type { Relation } from '../../core/schema/types.ts';
import { COMMIT_INTERVAL_MS } from '../../core/steps/commit-pace.ts';
import { cannotReplay, type DeadLetter, Replay } from '../../core/steps/dead-letters.ts';
import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import { ProgressLog, type WrittenTopic } from '../../core/steps/progress-log.ts';
import { type RejectedRecord, Rejects } from '../../core/steps/rejects.ts';
import { newCounters, type Step, type StepContext, type StepCounters } from '../../core/steps/step.ts';
import { ensureTopics, latestOffsets, type TopicRequest } from '../../core/steps/topics.ts';
import type {
  ConnectorSetup,
  PollResult,
  RecordOutput,
  SourceConnector,
  SourceSetup,
  SourceTable,
  SourceTask,
  TableOutput,
} from '../connector.ts';
import { CUTS_KEY, type Cuts, Stamper, TALLY_KEY } from './cuts.ts';
import { claim, explained, proveClaim } from './ownership.ts';
import { readBack } from './read-back.ts';
import { recordOutput } from './record-output.ts';
import { refuseNewKey, registerRowType, relationOf, rowTypeHeaders } from './row-types.ts';
import { type SourceTally, TopicOutput, type TopicTally } from './table-output.ts';
import { connectorState, stepProducer, taskContext } from './task-context.ts';

export { ConfigError } from '../connector.ts';

const STAGE = 'source';

interface StoredTally {
  readonly highestTimestampMs: number;
  readonly rows: Readonly<Record<string, number>>;
}

/** What the source offers to SQL and sinks. Writes nothing, and throws ConfigError. */
export async function describeSource<Config>(
  connector: SourceConnector<Config>,
  setup: SourceSetup<Config>,
): Promise<Relation[]> {
  return (await connector.describe(setup)).map(relationOf);
}

export function createSourceStep<Config>(
  connector: SourceConnector<Config>,
  setup: ConnectorSetup<Config>,
  context: StepContext,
): Step {
  return new SourceStep(connector, setup, context);
}

/** Has a source that is not running read some tables again when it next runs. */
export async function snapshotSource(step: Step, tables: readonly string[]): Promise<void> {
  try {
    if (!(step instanceof SourceStep)) throw noSnapshots();
    await step.start();
    await step.snapshot(tables);
  } finally {
    await step.close();
  }
}

/** Makes a source's topics on an instance that does not own it, so that the steps after it can start. */
export async function makeSourceTopics(step: Step): Promise<void> {
  try {
    if (step instanceof SourceStep) await step.makeTopics();
  } finally {
    await step.close();
  }
}

function topicRequestOf({ topic, kind, layout }: SourceTable): TopicRequest {
  return { topic, role: kind, ...layout };
}

function noSnapshots(): UsageError {
  const hint = 'To read everything again, use `millrace reset`.';
  return new UsageError('NO_SNAPSHOTS', { message: 'This kind of connector takes no snapshots.', hint });
}

/** Commits a source's records, dead letters and position in one transaction. */
class SourceStep<Config> implements Step {
  readonly counters: StepCounters = newCounters();
  readonly #connector: SourceConnector<Config>;
  readonly #setup: ConnectorSetup<Config>;
  readonly #context: StepContext;
  readonly #producer: BatchProducer;
  readonly #tally: SourceTally = { counters: this.counters, nowMs: 0, highestTimestampMs: NO_WATERMARK };
  readonly #topics: Map<string, TopicTally> = new Map();
  #progress!: ProgressLog;
  #task: SourceTask | undefined;
  #watermarkMs: number = NO_WATERMARK;
  #loaded: boolean = false;
  /** Something other than records waits to be committed. */
  #changed: boolean = true;
  #readAtCommit: number = 0;

  constructor(connector: SourceConnector<Config>, setup: ConnectorSetup<Config>, context: StepContext) {
    this.#connector = connector;
    this.#setup = setup;
    this.#context = context;
    this.#producer = stepProducer(context);
  }

  async start(): Promise<void> {
    const context = this.#context;
    const tables = await this.#connector.describe(this.#setup);
    await claim(this.#producer, context);
    this.#progress = await ProgressLog.open(context, this.#producer);
    const rejects = await Rejects.open(context, this.#producer, this.counters);
    this.#tally.highestTimestampMs = this.#storedTally()?.highestTimestampMs ?? NO_WATERMARK;
    this.#tally.nowMs = context.log.clock.nowMs();
    if (this.#connector.transactions) {
      this.#tally.stamper = new Stamper(this.#progress.entries.get(CUTS_KEY) as Cuts | undefined);
    }
    for (const table of tables) await this.#openTopic(table);
    this.#producer.begin();
    for (const table of tables) registerRowType(this.#progress, relationOf(table));
    const state = connectorState(this.#progress.entries, (key, value) => {
      this.#progress.put(key, value);
      this.#changed = true;
    });
    this.#task = await this.#connector.open({
      ...taskContext(this.#setup, context, state),
      tables,
      admin: context.log.admin,
      confirmOwnership: (): Promise<void> => proveClaim(this.#producer, this.#progress, context),
      records: (table, options): Promise<RecordOutput> => this.#records(table, options?.internal ?? false),
      output: (table: SourceTable): Promise<TableOutput> => this.#output(table),
      reject: (error: BadRecordError, record: RejectedRecord): void => {
        rejects.reject(error, record);
        this.counters.read++;
      },
      passOver: (): void => void this.counters.read++,
    });
    await this.#commit('more');
    if (context.replays) await this.#replay(this.#task, rejects);
  }

  async makeTopics(): Promise<void> {
    await ensureTopics(this.#context, (await this.#connector.describe(this.#setup)).map(topicRequestOf));
  }

  async snapshot(tables: readonly string[]): Promise<void> {
    if (!this.#task?.snapshot) throw noSnapshots();
    this.#task.snapshot(tables);
    await this.#commit('more');
  }

  async #replay(task: SourceTask, rejects: Rejects): Promise<void> {
    const take = (letter: DeadLetter): void => {
      try {
        if (letter.bytesOmitted) throw cannotReplay('its bytes were too large to keep');
        if (!task.replay) throw cannotReplay('this kind of source cannot read it again');
        task.replay(letter);
      } catch (error) {
        if (!(error instanceof BadRecordError)) throw error;
        rejects.reject(error, letter);
        this.counters.read++;
      }
    };
    const replay = await Replay.open(this.#context, this.#producer);
    await replay.run(take, async () => (this.#producer.congested ? this.#commit('more') : undefined));
    this.#changed = true;
    await this.#commit('more');
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#pump(signal).catch(async (error: unknown) => Promise.reject(await explained(error, this.#producer)));
  }

  async #pump(signal: AbortSignal): Promise<void> {
    const task = present(this.#task, 'started source');
    const { clock } = this.#context.log;
    let commitDueMs = clock.monotonicMs() + COMMIT_INTERVAL_MS;
    let result: PollResult = 'more';
    while (!signal.aborted) {
      result = await this.#poll(task, result);
      if (result === 'caughtUp') this.#catchUp();
      if (result === 'caughtUp' || this.#producer.congested || clock.monotonicMs() >= commitDueMs) {
        await this.#commit(result);
        if (result === 'caughtUp' && this.#context.mode !== 'follow') return;
        if (result === 'caughtUp') await task.wait(signal);
        // A source that never waits for anything would otherwise starve timers and signals.
        await delay(clock, 0);
        commitDueMs = clock.monotonicMs() + COMMIT_INTERVAL_MS;
      }
    }
    await this.#commit(result);
  }

  async close(): Promise<void> {
    try {
      await this.#task?.close();
    } finally {
      // If this fails, the next start aborts the transaction instead.
      await this.#producer.abort().catch(() => {});
      await this.#producer.close();
    }
  }

  async #poll(task: SourceTask, previous: PollResult): Promise<PollResult> {
    this.#tally.nowMs = this.#context.log.clock.nowMs();
    const { read } = this.counters;
    try {
      const result = await task.poll();
      if (this.counters.read > read) this.#context.meter?.took();
      return result;
    } catch (error) {
      // The records before the bad one are kept, so that the next run starts at it.
      if (error instanceof BadRecordError) await this.#commit(previous);
      throw error;
    }
  }

  /** A backlog can hold any time at any place, so only its end says how far time has come. */
  #catchUp(): void {
    if (!this.#loaded || this.#watermarkMs !== this.#tally.highestTimestampMs) this.#changed = true;
    this.#loaded = true;
    this.#watermarkMs = this.#tally.highestTimestampMs;
  }

  async #commit(at: PollResult): Promise<void> {
    this.#task?.checkpoint();
    if (!this.#changed && this.counters.read === this.#readAtCommit) return;
    const beganMs = this.#context.log.clock.monotonicMs();
    const topics = [...this.#topics];
    const rows = {
      ...this.#storedTally()?.rows,
      ...Object.fromEntries(topics.map(([name, { rows }]) => [name, rows])),
    };
    this.#progress.put(TALLY_KEY, { highestTimestampMs: this.#tally.highestTimestampMs, rows } satisfies StoredTally);
    await this.#putCut(rows);
    if (at !== 'partial') {
      await this.#producer.flush();
      const loaded = this.#loaded;
      const finished = loaded && this.#context.mode !== 'follow';
      this.#progress.putManifest(
        { stage: STAGE, task: 0, taskCount: 1, watermarkMs: this.#watermarkMs, loaded, finished },
        topics.map(([, tally]) => endsOf(tally)),
      );
    }
    await this.#producer.commit();
    this.#context.meter?.committed(beganMs);
    this.#producer.begin();
    // A manifest is still owed after a commit that had none.
    this.#changed = at === 'partial';
    this.#readAtCommit = this.counters.read;
    await this.#task?.committed?.();
  }

  async #putCut(rows: Readonly<Record<string, number>>): Promise<void> {
    const { stamper } = this.#tally;
    if (!stamper) return;
    await this.#producer.flush();
    const ends = Array.from(this.#topics, ([topic, tally]): [string, number[]] => [
      topic,
      endsOf(tally).partitions.map(({ endOffset }) => endOffset),
    ]);
    this.#progress.put(CUTS_KEY, stamper.cut({ ends: Object.fromEntries(ends), rows }, this.#task?.isPartial ?? false));
  }

  async *#readBack(topic: string, from: readonly number[]): AsyncIterable<RecordCursor> {
    await this.#commit('partial');
    yield* readBack(this.#context.log, topic, from);
  }

  #storedTally(): StoredTally | undefined {
    return this.#progress.entries.get(TALLY_KEY) as StoredTally | undefined;
  }

  async #output(table: SourceTable): Promise<TableOutput> {
    const topic = await this.#openTopic(table);
    const version = registerRowType(this.#progress, relationOf(table));
    this.#changed = true;
    const output = new TopicOutput(table, this.#tally, topic, rowTypeHeaders(this.#context.name, version));
    if (table.formats) await output.registerSchemas(schemasOf(this.#context));
    return output;
  }

  async #records(table: SourceTable, isInternal: boolean): Promise<RecordOutput> {
    const { topic } = table;
    if (isInternal) await ensureTopics(this.#context, [{ topic, role: 'changelog' }]);
    const tally = isInternal ? undefined : await this.#openTopic(table);
    // The topic may have gained partitions.
    const writer = await this.#producer.topic(topic);
    if (tally) tally.writer = writer;
    this.#changed = true;
    return recordOutput(this.#producer, writer, tally && this.#tally, (from) => this.#readBack(topic, from));
  }

  async #openTopic(table: SourceTable): Promise<TopicTally> {
    refuseNewKey(this.#progress, this.#context.name, table);
    const { topic } = table;
    let tally = this.#topics.get(topic);
    if (tally) return tally;
    await ensureTopics(this.#context, [topicRequestOf(table)]);
    const rows = new Map(Object.entries(this.#storedTally()?.rows ?? {})).get(topic) ?? 0;
    const writer = await this.#producer.topic(topic);
    const partitions = writer.partitions.map(({ partition }) => ({ topic, partition }));
    const latest = await latestOffsets(this.#context.log, partitions, 'read_uncommitted');
    const endsAtStart = latest.map(({ offset }) => offset);
    tally = { writer, rows, endsAtStart, readBack: (from) => this.#readBack(topic, from) };
    this.#topics.set(topic, tally);
    return tally;
  }
}

/** An earlier run may have committed records after its last manifest. */
function endsOf({ writer, endsAtStart }: TopicTally): WrittenTopic {
  const partitions = writer.partitions.map(({ partition, endOffset }) => ({
    partition,
    endOffset: Math.max(endOffset, endsAtStart[partition] ?? 0),
  }));
  return { topic: writer.topic, partitions };
}
