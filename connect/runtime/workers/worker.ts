// One instance's part in the group that shares out a pipeline's connectors.
import type { LogClient } from '../../../core/client/log-client.ts';
import { within } from '../../../core/client/signal.ts';
import { UsageError } from '../../../core/common/errors.ts';
import { DEFAULT_SESSION_TIMEOUT_MS, type StepContext } from '../../../core/steps/step.ts';
import { Board } from './board.ts';
import { WorkerGroup, workerGroupId } from './group.ts';
import { type SharedOptions, SharedSupervisor } from './shared-supervisor.ts';

/** A connector that has not committed by then is left to be fenced by its next owner. */
const HAND_OVER_MS = 5000;

export interface WorkerOptions
  extends Pick<StepContext, 'log' | 'pipeline' | 'instanceId' | 'sessionTimeoutMs' | 'advertisedUrl'> {
  /** The paths of file connectors lead to the same files here as on the other instances. */
  readonly sharesFiles?: boolean | undefined;
}

/** It reaches the log only once a connector starts or its board is opened. */
export class Worker {
  readonly board: Board;
  readonly group: WorkerGroup;
  readonly sharesFiles: boolean;
  readonly #options: WorkerOptions;
  readonly #supervisors: Set<SharedSupervisor> = new Set();
  #closing: Promise<void> | undefined;

  constructor(options: WorkerOptions) {
    const { log, pipeline, instanceId, sessionTimeoutMs = DEFAULT_SESSION_TIMEOUT_MS } = options;
    const board = new Board(log, pipeline);
    const onChange = (topics: readonly string[]): Promise<void> => this.#onTenures(topics);
    this.#options = options;
    this.sharesFiles = options.sharesFiles ?? false;
    this.board = board;
    this.group = new WorkerGroup({ log, pipeline, instanceId, sessionTimeoutMs, board, onChange });
    board.onChange(() => this.#follow());
  }

  /** How people are told of this instance. */
  get label(): string {
    return this.#options.advertisedUrl?.()?.replace(/^\w+:\/\//, '') ?? this.#options.instanceId;
  }

  supervise(options: SharedOptions): SharedSupervisor {
    return new SharedSupervisor(this, options);
  }

  seat(supervisor: SharedSupervisor): void {
    this.#supervisors.add(supervisor);
    this.#follow();
  }

  forget(supervisor: SharedSupervisor): void {
    this.#supervisors.delete(supervisor);
    this.#follow();
  }

  /** Has its connectors commit, and hands them over. It may be called again. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    await Promise.all(Array.from(this.#supervisors, (supervisor) => supervisor.end()));
    await this.group.close();
    await this.board.close();
  }

  #follow(): void {
    const eligible = [...this.#supervisors].filter(({ isEligible }) => isEligible);
    this.group.offer(eligible.map(({ topic }) => topic).sort());
    for (const supervisor of this.#supervisors) supervisor.follow();
  }

  async #onTenures(topics: readonly string[]): Promise<void> {
    const moved = [...this.#supervisors].filter(({ topic }) => topics.includes(topic));
    const turns = Promise.all(moved.map((supervisor) => supervisor.reopen()));
    this.#follow();
    await within(this.#options.log.clock, HAND_OVER_MS, turns);
  }
}

/**
 * For commands that take a pipeline's connectors for themselves. An owner that they fenced would only start again.
 * The instance's own earlier self does not count: its folder's lock proves that it is dead.
 */
export async function refuseRunningWorkers(log: LogClient, pipeline: string, instanceId: string): Promise<void> {
  const [group] = await log.admin.describeGroups([workerGroupId(pipeline)]);
  const others = group?.members.filter(({ groupInstanceId }) => groupInstanceId !== instanceId) ?? [];
  if (others.length === 0) return;
  throw new UsageError('PIPELINE_RUNNING', {
    message: `The pipeline ${pipeline} is running on ${[...new Set(others.map(({ clientHost }) => clientHost))].join(', ')}.`,
    hint: 'Stop every instance first. One that was killed counts until its session has timed out.',
  });
}
