import { setMaxListeners } from 'node:events';
import { type StepStatus, Supervisor } from '../../connect/runtime/supervisor.ts';
import { refuseRunningWorkers, type Worker } from '../../connect/runtime/workers/worker.ts';
import { MillraceError, messageOf, UsageError } from '../../core/common/errors.ts';
import {
  LONE_INSTANCE_ID,
  type RunMode,
  type Step,
  type StepContext,
  type StepCounters,
  type StepKind,
  type TopicSettings,
} from '../../core/steps/step.ts';
import { ensureTopics } from '../../core/steps/topics.ts';
import { connectorWorkerOf } from './connector-worker.ts';
import { followNewTables } from './new-tables.ts';
import type { Pipeline, PlannedStep } from './pipeline.ts';
import { refuseUnfinishedReset } from './reset.ts';
import { refuseSoleRun } from './sole-run.ts';
import type { Thread } from './threads/thread.ts';
import { contextOf, dismissEarlierSelves, type Workspace } from './workspace.ts';

export interface StepReport {
  readonly name: string;
  readonly kind: StepKind;
  readonly counters: Readonly<StepCounters>;
  readonly elapsedMs: number;
}

export interface StartedStep {
  readonly planned: PlannedStep;
  readonly step: Supervisor;
  endedMs?: number;
}

export interface RunOptions {
  /** The steps that first take their dead letters again. */
  readonly replaying?: readonly string[];
  readonly advertisedUrl?: StepContext['advertisedUrl'];
  readonly sharesFiles?: boolean | undefined;
  onStatus?(status: StepStatus): void;
}

/** One run of a pipeline's steps. */
export class PipelineRun {
  /** Only where other instances may share the connectors. */
  readonly worker: Worker | undefined;
  readonly #pipeline: Pipeline;
  readonly #workspace: Workspace;
  readonly #started: StartedStep[];
  #threads: readonly Thread[] | undefined;
  #beganMs: number | undefined;

  constructor(pipeline: Pipeline, workspace: Workspace, mode: RunMode, options: RunOptions = {}) {
    this.#pipeline = pipeline;
    this.#workspace = workspace;
    const { advertisedUrl, sharesFiles, onStatus } = options;
    const { name, sessionTimeoutMs } = pipeline;
    if (mode === 'follow') {
      this.worker = connectorWorkerOf(workspace, { pipeline: name, sessionTimeoutMs, advertisedUrl, sharesFiles });
    }
    this.#started = pipeline.steps.map((planned) => {
      const context = {
        ...contextOf(pipeline, workspace, planned, mode),
        advertisedUrl,
        replays: options.replaying?.includes(planned.name),
      };
      const isThreaded = pipeline.threads > 1 && (planned.kind === 'query' || planned.kind === 'job');
      const create = isThreaded ? (each: StepContext): Promise<Step> => this.#threadedStep(each) : planned.create;
      const { connector, reads } = planned;
      const usesFiles = connector?.type === 'file' || Boolean(connector?.files?.length);
      const shared = connector && this.worker?.supervise({ context, create, onStatus, usesFiles, reads: () => reads });
      return { planned, step: shared ?? new Supervisor({ context, create, onStatus }) };
    });
  }

  get steps(): readonly StartedStep[] {
    return this.#started;
  }

  /** Empty until every step has started. */
  report(): StepReport[] {
    const beganMs = this.#beganMs;
    if (beganMs === undefined) return [];
    const nowMs = this.#workspace.log.clock.monotonicMs();
    return this.#started.map(({ planned: { name, kind }, step: { counters }, endedMs }) => ({
      name,
      kind,
      counters,
      elapsedMs: (endedMs ?? nowMs) - beganMs,
    }));
  }

  /** Ends when all steps have finished, or have committed after the signal or the first failure. */
  async run(signal: AbortSignal, onStarted: () => void): Promise<void> {
    try {
      await this.#start(signal);
      if (signal.aborted) return;
      onStarted();
      await this.#runAll(signal);
    } finally {
      await Promise.allSettled(this.#started.map(({ step }) => step.end()));
      // Threads first: one that is left would keep the process alive.
      await Promise.all(this.#threads?.map((thread) => thread.end()) ?? []);
      await this.worker?.close();
    }
  }

  async #threadedStep(context: StepContext): Promise<Step> {
    const [{ Thread }, { ThreadedStep }] = await Promise.all([
      import('./threads/thread.ts'),
      import('./threads/threaded-step.ts'),
    ]);
    this.#threads ??= Array.from({ length: this.#pipeline.threads }, () => new Thread(this.#pipeline, this.#workspace));
    return new ThreadedStep(context, this.#threads);
  }

  async #start(signal: AbortSignal): Promise<void> {
    const pipeline = this.#pipeline;
    const { log, instanceId } = this.#workspace;
    await refuseUnfinishedReset(pipeline, log);
    if (instanceId !== LONE_INSTANCE_ID) await refuseSoleRun(log, pipeline.name);
    if (!this.worker) await refuseRunningWorkers(log, pipeline.name, instanceId);
    await dismissEarlierSelves(pipeline, this.#workspace);
    const topicSettings = (topic: string): TopicSettings | undefined => pipeline.topics.get(topic);
    await ensureTopics({ log, topicSettings }, pipeline.declaredTopics);
    for (const { planned, step } of this.#started) await blame(planned, () => step.start(signal));
  }

  async #runAll(signal: AbortSignal): Promise<void> {
    const { clock } = this.#workspace.log;
    const failure = new AbortController();
    const stop = AbortSignal.any([signal, failure.signal]);
    // Every step listens to it.
    setMaxListeners(0, stop);
    this.#beganMs = clock.monotonicMs();
    const following = followNewTables(this.#started, stop);
    await Promise.all(
      this.#started.map(async (started) => {
        await blame(started.planned, () => started.step.run(stop)).catch((error: unknown) => failure.abort(error));
        started.endedMs = clock.monotonicMs();
      }),
    );
    await following;
    failure.signal.throwIfAborted();
  }
}

/** Names the step in whatever it throws. */
async function blame(step: PlannedStep, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (cause) {
    const known = cause instanceof MillraceError ? cause : undefined;
    const Kind = cause instanceof UsageError ? UsageError : MillraceError;
    const message = `${messageOf(cause).replace(/\.$/, '')} (${step.kind} ${step.name}).`;
    const at = known?.at ?? (cause instanceof UsageError ? step.at : undefined);
    throw new Kind(known?.code ?? 'STEP_FAILED', { message, hint: known?.hint, at, cause });
  }
}
