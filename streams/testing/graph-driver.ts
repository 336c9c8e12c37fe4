// Runs graphs on the runtime's own tasks and operators, with no log and with a clock that the test moves. Every topic
// has one partition, and each call returns once all that it has set off is done.
//
//   const driver = new GraphDriver([graph]);
//   driver.send('orders', { key: '1', value: '{"amount":9}', timestampMs: 0 });
//   driver.read('large');
import { copyOf, spanOf } from '../../core/common/bytes.ts';
import { type BadRecordError, UsageError } from '../../core/common/errors.ts';
import { suggestName } from '../../core/common/nearest.ts';
import { type Clock, systemClock } from '../../core/platform/clock.ts';
import type { Header } from '../../core/protocol/header.ts';
import { MemoryStore } from '../../core/state/memory-store.ts';
import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import { isInternalHeader } from '../../core/steps/names.ts';
import type { RecordOrigin, RejectedRecord } from '../../core/steps/rejects.ts';
import { type ErrorPolicy, newCounters, type StepCounters } from '../../core/steps/step.ts';
import type { PartitionProgress } from '../../core/steps/upstream.ts';
import type { Graph } from '../graph.ts';
import { CurrentRecord } from '../operators/current-record.ts';
import { Effects } from '../operators/effects.ts';
import { Input } from '../runtime/input.ts';
import { InputTimes, markFinish } from '../runtime/input-times.ts';
import { nodesOf, outputsOf, type StagePlan, storeOf } from '../runtime/plan.ts';
import { planStages } from '../runtime/planner.ts';
import { Task } from '../runtime/task.ts';
import { Wiring } from '../runtime/wiring.ts';
import { type CommittedStore, LoggedStore } from '../stores/logged-store.ts';
import { type DriverRecord, MemoryTopic } from './memory-topic.ts';

export type { DriverRecord } from './memory-topic.ts';

export interface DriverOptions {
  /** Default: `stop`, under which the call that meets a bad record throws. */
  readonly onError?: ErrorPolicy | undefined;
  /** Where the wall clock starts. Default: 0. */
  readonly nowMs?: number | undefined;
}

export interface SentRecord {
  readonly key?: Uint8Array | string | null | undefined;
  readonly value: Uint8Array | string | null;
  /** Default: the wall clock. */
  readonly timestampMs?: number | undefined;
  readonly headers?: readonly Header[] | undefined;
}

export interface Rejection {
  readonly error: BadRecordError;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
  readonly origin: RecordOrigin;
}

interface DrivenGraph {
  readonly tasks: readonly Task[];
  readonly stores: ReadonlyMap<string, LoggedStore>;
  readonly times: InputTimes;
}

export class GraphDriver {
  /** Of all the graphs together. */
  readonly counters: StepCounters = newCounters();
  /** What `onError` has passed over. */
  readonly rejected: Rejection[] = [];
  readonly #onError: ErrorPolicy;
  readonly #effects: Effects;
  readonly #topics: Map<string, MemoryTopic> = new Map();
  readonly #writers: Map<string, Task[]> = new Map();
  readonly #graphs: DrivenGraph[] = [];
  /** Calls wait and time out by the real clock, since no test could move a fake one while it awaits them. */
  readonly #clock: Clock = { ...systemClock, nowMs: (): number => this.#nowMs };
  #nowMs: number;
  #failure: { readonly error: unknown } | undefined;
  #waiting: (() => void)[] = [];

  /** A graph can read what those before it write. */
  constructor(graphs: readonly Graph[], { onError = 'stop', nowMs = 0 }: DriverOptions = {}) {
    this.#onError = onError;
    this.#nowMs = nowMs;
    this.#effects = new Effects(this.counters, { reject: (error, record) => this.#reject(error, record) });
    for (const graph of graphs) this.add(graph);
  }

  get nowMs(): number {
    return this.#nowMs;
  }

  /** Asynchronous calls are under way. */
  get pending(): boolean {
    return this.#tasks().some(({ pending }) => pending);
  }

  /** Starts a graph, which reads what is written from now on. */
  add(graph: Graph): void {
    const sources = graph.nodes.flatMap((node) => (node.kind === 'source' ? node.topic : []));
    const stages = planStages(graph.nodes, {
      partitionCounts: new Map(sources.map((topic) => [topic, 1])),
      repartitionTopic: (name) => `repartition.${this.#graphs.length}.${name}`,
    });
    const stores = new Map<string, LoggedStore>();
    const tasks = stages.map((stage) => this.#openTask(graph, stage, stores));
    const times = new InputTimes(
      tasks.flatMap(({ inputs }) => inputs),
      undefined,
    );
    this.#graphs.push({ tasks, stores, times });
    this.#run(false);
  }

  send(topic: string, { key = null, value, timestampMs = this.#nowMs, headers }: SentRecord): void {
    this.#topicOf(topic).append(
      timestampMs,
      key === null ? null : spanOf(key),
      value === null ? null : spanOf(value),
      headers,
    );
    this.#run(false);
  }

  /** Takes the records that the topic has gained since it was last read, without Millrace's own headers. */
  read(topic: string): DriverRecord[] {
    return this.#topicOf(topic)
      .records.splice(0)
      .map((record) => ({ ...record, headers: record.headers.filter(({ key }) => !isInternalHeader(key)) }));
  }

  /** Moves the wall clock, and event time by as much, as if every input had later records. */
  advanceTime(byMs: number): void {
    this.#nowMs += byMs;
    for (const { time, keepsOwnTime } of this.#tasks().flatMap(({ inputs }) => inputs)) {
      if (keepsOwnTime && time.watermarkMs !== NO_WATERMARK) time.watermarkMs += byMs;
    }
    this.#run(false);
  }

  /** Closes every open window, as `--once --finish` does. */
  finish(): void {
    this.#run(true);
  }

  /** Resolves once no asynchronous call is under way. */
  async settle(): Promise<void> {
    while (this.pending) {
      if (this.#failure) throw this.#failure.error;
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
      this.#run(false);
    }
  }

  committedStores(name: string): readonly CommittedStore[] {
    return this.#graphs.flatMap(({ stores }) => stores.get(name) ?? []);
  }

  #tasks(): Task[] {
    return this.#graphs.flatMap(({ tasks }) => tasks);
  }

  #run(finishing: boolean): void {
    if (this.#failure) throw this.#failure.error;
    let mayFinish = finishing;
    try {
      for (const graph of this.#graphs) {
        for (const task of graph.tasks) {
          this.#runTask(graph, task, mayFinish);
          // Later tasks have not seen all their input yet.
          if (task.pending) mayFinish = false;
        }
      }
    } catch (error) {
      this.#failure = { error };
      for (const task of this.#tasks()) task.stop();
      this.#wake();
      throw error;
    }
  }

  #runTask({ times, stores }: DrivenGraph, task: Task, finishing: boolean): void {
    for (let busy = true; busy; ) {
      busy = task.work();
      if (!busy) times.move(this.#nowMs);
      if (!busy && finishing) for (const input of task.inputs) markFinish([input]);
      if (!busy) busy = !task.advance() || this.#effects.full || task.work();
      for (const store of stores.values()) store.markCommitted();
      this.#effects.startTransaction();
    }
  }

  #openTask({ settings }: Graph, stage: StagePlan, stores: Map<string, LoggedStore>): Task {
    const effects = this.#effects;
    for (const { name } of nodesOf(stage).flatMap((node) => storeOf(node) ?? [])) {
      stores.set(name, new LoggedStore(new MemoryStore(), new MemoryTopic(`changelog.${name}`), '', effects.journal));
    }
    const writers = new Map(outputsOf(stage).map((topic) => [topic, this.#makeTopic(topic)]));
    const surroundings = { record: new CurrentRecord(0), effects, settings, clock: this.#clock };
    const wiring = new Wiring(stage, { ...surroundings, stores, writers, merges: false, wake: () => this.#wake() });
    const inputs = stage.inputs.map((plan) => {
      const topic = this.#makeTopic(plan.topic);
      const consumer = { endOffset: (): number => topic.endOffset, pause(): void {}, resume(): void {} };
      const parts = { ...surroundings, plan, consumer, progress: this.#progressOf(topic), ends: false };
      const input = new Input({ ...parts, ...wiring.input(plan) }, topic.endOffset, NO_WATERMARK);
      topic.readers.push((cursor) => input.add(cursor));
      return input;
    });
    const task = new Task(0, inputs, wiring, effects, true);
    for (const topic of writers.keys()) this.#writers.set(topic, [...(this.#writers.get(topic) ?? []), task]);
    return task;
  }

  #progressOf(topic: MemoryTopic): PartitionProgress {
    const writers = (): readonly Task[] => this.#writers.get(topic.topic) ?? [];
    let position = 0;
    return {
      writtenBy: writers().length === 0 ? 'outside' : 'stage',
      bound: 0,
      loaded: true,
      finished: false,
      advance(next: number): void {
        position = next;
      },
      get watermarkMs(): number {
        if (position < topic.endOffset || writers().length === 0) return NO_WATERMARK;
        return Math.min(...writers().map(({ watermarkMs }) => watermarkMs));
      },
    };
  }

  #wake(): void {
    for (const resume of this.#waiting.splice(0)) resume();
  }

  #makeTopic(name: string): MemoryTopic {
    const topic = this.#topics.get(name) ?? new MemoryTopic(name);
    this.#topics.set(name, topic);
    return topic;
  }

  #topicOf(name: string): MemoryTopic {
    const topic = this.#topics.get(name);
    if (topic) return topic;
    throw new UsageError('UNKNOWN_TOPIC', {
      message: `Nothing under test reads or writes the topic ${name}.`,
      hint: suggestName(name, [...this.#topics.keys()]),
    });
  }

  #reject(error: BadRecordError, { key, value, origin }: RejectedRecord): void {
    if (this.#onError === 'stop') throw error;
    this.counters[this.#onError === 'skip' ? 'skipped' : 'deadLettered']++;
    this.rejected.push({ error, key: key && copyOf(key), value: value && copyOf(value), origin });
  }
}
