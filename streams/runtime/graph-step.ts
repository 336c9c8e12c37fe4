import type { ByteSpan } from '../../core/common/bytes.ts';
import { present, UsageError } from '../../core/common/errors.ts';
import { type Manifest, RUN_KEY } from '../../core/steps/manifest.ts';
import { progressTopic, transactionalIdOf } from '../../core/steps/names.ts';
import { isManifestKey } from '../../core/steps/progress-entries.ts';
import { refuseOtherKind } from '../../core/steps/progress-log.ts';
import { newCounters, type Step, type StepContext, type StepCounters } from '../../core/steps/step.ts';
import { ensureTopics } from '../../core/steps/topics.ts';
import { Upstream } from '../../core/steps/upstream.ts';
import type { Graph } from '../graph.ts';
import type { StoreQuery, StoreRow } from '../stores/queries.ts';
import { StoreSet } from '../stores/store-set.ts';
import { Fencer, fence } from './group/fencer.ts';
import { StepGroup } from './group/step-group.ts';
import { LAYOUT_KEY } from './layout.ts';
import { type AskPeer, answer, lookUp, ownerOf, ownersOf, type TaskOwner } from './look-up-routes.ts';
import { outlineOf, stageOutlineOf } from './outline.ts';
import { OwnProgress } from './own-progress.ts';
import { planGraph, prepareGraph } from './prepare.ts';
import type { Resources } from './resources.ts';
import { Runner } from './runner.ts';
import { Session } from './session.ts';
import { isSetback } from './setbacks.ts';

const ANNOUNCE_ATTEMPTS = 3;

export interface StoredStep extends Step {
  /** As of the last rebalance. A task that is changing hands is left out. */
  owners(): TaskOwner[];
  /** The owner of the part of the store to which Millrace's hash sends the key. */
  ownerOf(store: string, key: ByteSpan): TaskOwner | undefined;
  /** Reads every task's part of a store, as of its last commit. Undefined while a task is not running anywhere. */
  lookUp(store: string, query: StoreQuery, askPeer?: AskPeer): Promise<StoreRow[] | undefined>;
  /** Answers what another instance's `askPeer` was given. */
  answer(request: unknown): StoreRow[] | null;
}

/** Runs a graph as a step of a pipeline, exactly once, and shares its tasks with the other instances that do. */
export function createGraphStep(context: StepContext, graph: Graph): StoredStep {
  if (graph.nodes.length === 0) {
    throw new UsageError('EMPTY_GRAPH', {
      message: `${context.name} reads no topic.`,
      hint: 'Give it a stream or a table.',
    });
  }
  return new GraphStep(context, graph);
}

class GraphStep implements StoredStep {
  readonly counters: StepCounters = newCounters();
  readonly #context: StepContext;
  readonly #graph: Graph;
  /** In the order in which they were opened. */
  readonly #closers: (() => Promise<void>)[] = [];
  #resources: Resources | undefined;
  #session: Session | undefined;

  constructor(context: StepContext, graph: Graph) {
    this.#context = context;
    this.#graph = graph;
  }

  async start(): Promise<void> {
    const context = this.#context;
    const { log, pipeline, name, instanceId, mode } = context;
    await ensureTopics(context, [{ topic: progressTopic(pipeline, name), role: 'progress' }]);
    const outline = outlineOf(context, await planGraph(context, this.#graph));
    const wake = (): void => group.consumer.wake();
    const stores = await StoreSet.open(context, outline.tasks, wake);
    const group = new StepGroup(context, outline.stages.map(stageOutlineOf), outline.run.shape, () => stores.holdings);
    const fencer = new Fencer(context);
    this.#closers.push(
      () => group.close(),
      () => stores.close(),
      async () => fencer.close(),
    );
    const hadOthers = await group.hasOthers();
    group.join();
    // The first instance need not wait for the group, which Apache Kafka keeps open for others for some seconds.
    if (hadOthers) await group.admitted();
    await fence(log, transactionalIdOf(pipeline, name, instanceId));
    const progress = new OwnProgress(context, wake);
    this.#closers.push(() => progress.close());
    await fencer.during(progress.catchUp());
    refuseOtherKind(context, progress.entries);
    const prepared = await prepareGraph(context, this.#graph, outline, progress.entries, () => group.admitted());
    const parts = { ...prepared, context, settings: this.#graph.settings, counters: this.counters };

    // A run lasts for as long as any instance is in it, so one that joins others has nothing to take back.
    const isKnown = ([key, value]: [string, unknown]): boolean =>
      JSON.stringify(progress.entries.get(key)) === JSON.stringify(value);
    const isStored = Object.entries({ [RUN_KEY]: prepared.run, [LAYOUT_KEY]: prepared.layout }).every(isKnown);
    const joinsRun = mode === 'follow' && isStored && hadOthers && group.placement?.shares.length !== 1;
    await this.#openSession(parts, joinsRun ? undefined : progress.entries);
    await fencer.during(progress.catchUp());

    const inputs = outline.stages.flatMap((stage) => stage.inputs);
    const ownTopics = inputs.filter(({ repartition }) => repartition).map(({ topic }) => topic);
    const topics = inputs.map(({ topic }) => topic);
    const upstream = await fencer.during(Upstream.open(context, topics, { ownTopics, onChange: wake }));
    this.#closers.push(() => upstream.close());
    this.#resources = { ...parts, group, fencer, progress, upstream, stores };
  }

  /** With the stored entries, it also announces a new run. */
  async #openSession(
    parts: Parameters<typeof Session.open>[0],
    entries: ReadonlyMap<string, unknown> | undefined,
  ): Promise<void> {
    const taskCounts = new Map(parts.stages.map(({ name, taskCount }) => [name, taskCount]));
    for (let attempt = 1; ; attempt++) {
      const session = await Session.open(parts);
      this.#session = session;
      this.#closers.push(() => session.close());
      if (!entries) return;
      try {
        for (const [key, value] of entries) {
          const manifest = isManifestKey(key) ? (value as Manifest) : undefined;
          if (manifest && manifest.task >= (taskCounts.get(manifest.stage) ?? 0)) session.putProgress(key, null);
        }
        session.announceRun();
        return await session.commit();
      } catch (error) {
        // Until the group lists this instance, another may take it for one that has gone, and fence it.
        if (!isSetback(error) || attempt === ANNOUNCE_ATTEMPTS) throw error;
        await session.close();
      }
    }
  }

  owners(): TaskOwner[] {
    return this.#resources ? ownersOf(this.#resources) : [];
  }

  ownerOf(store: string, key: ByteSpan): TaskOwner | undefined {
    return this.#resources && ownerOf(this.#resources, store, key);
  }

  async lookUp(store: string, query: StoreQuery, askPeer?: AskPeer): Promise<StoreRow[] | undefined> {
    return this.#resources && lookUp(this.#resources, store, query, askPeer);
  }

  answer(request: unknown): StoreRow[] | null {
    return this.#resources ? answer(this.#resources, request) : null;
  }

  async run(signal: AbortSignal): Promise<void> {
    const resources = present(this.#resources, `start of ${this.#context.name}`);
    const wake = (): void => resources.group.consumer.wake();
    signal.addEventListener('abort', wake);
    try {
      await new Runner(resources, present(this.#session, 'a session'), signal).run();
    } finally {
      signal.removeEventListener('abort', wake);
    }
  }

  async close(): Promise<void> {
    const failures: unknown[] = [];
    for (const close of this.#closers.splice(0).reverse())
      await close().catch((error: unknown) => failures.push(error));
    if (failures.length > 0) throw failures[0];
  }
}
