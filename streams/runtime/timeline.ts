import { delay } from '../../core/platform/clock.ts';
import { COMMIT_INTERVAL_MS } from '../../core/steps/commit-pace.ts';
import { latestOffsets } from '../../core/steps/topics.ts';
import type { Input } from './input.ts';
import { InputTimes, markFinish } from './input-times.ts';
import type { OwnedTask } from './owned-task.ts';
import type { StagePlan } from './plan.ts';
import { RemoteInput } from './remote-input.ts';
import { partitionKey, type Resources } from './resources.ts';
import { type InputEntry, savedInput, type TaskEntry, taskKey } from './task-entry.ts';

interface StageTimes {
  readonly plan: StagePlan;
  readonly tasks: readonly OwnedTask[];
  readonly local: readonly Input[];
  readonly remote: readonly RemoteInput[];
}

/** Moves time for one set of running tasks, by all of the step's partitions, as a lone instance would. */
export class Timeline {
  readonly tasks: readonly OwnedTask[];
  readonly #resources: Resources;
  readonly #stages: readonly StageTimes[];
  readonly #local: readonly Input[];
  readonly #remote: readonly RemoteInput[];
  readonly #times: InputTimes;
  readonly #stopping: AbortController = new AbortController();
  /** Whether any partition here ever follows others. */
  readonly #followsOthers: boolean;
  #seenRevision: number = -1;
  #isLooking: boolean = false;

  constructor(resources: Resources, tasks: readonly OwnedTask[]) {
    const { context, settings, upstream } = resources;
    this.#resources = resources;
    this.tasks = tasks;
    const running = new Set(tasks.map(({ plan }) => plan));
    const elsewhere = tasks.length === 0 ? [] : resources.tasks.filter((plan) => !running.has(plan));
    this.#local = tasks.flatMap(({ task }) => task.inputs);
    this.#remote = elsewhere.flatMap((task) =>
      task.stage.inputs.map(
        (plan) => new RemoteInput(task, plan, upstream.reader(plan.topic, task.partition), settings),
      ),
    );
    this.#stages = resources.stages.map((plan) => ({
      plan,
      tasks: tasks.filter((each) => each.plan.stage === plan),
      local: this.#local.filter((input) => plan.inputs.includes(input.plan)),
      remote: this.#remote.filter(({ task }) => task.stage === plan),
    }));
    const idleTimeoutMs = context.mode === 'follow' ? settings.idleTimeoutMs : undefined;
    this.#times = new InputTimes([...this.#local, ...this.#remote], idleTimeoutMs);
    this.#followsOthers = this.#local.some((input) =>
      idleTimeoutMs === undefined ? input.keepsOwnTime : input.isOrigin,
    );
  }

  /** How soon `advance` must be called again, even if nothing is read. */
  get idleStepMs(): number {
    return this.#times.idleStepMs;
  }

  /** Closes windows and fires timers. Returns false if the transaction filled up on the way. */
  advance(): boolean {
    const { log, mode } = this.#resources.context;
    this.#learnOfOthers();
    this.#times.move(log.clock.monotonicMs());
    return this.#stages.every(({ plan, tasks, local, remote }) => {
      // How far time comes in the end depends on every partition, so the tasks of a stage finish together.
      const hasEnded = local.every(({ progress }) => progress.finished) && remote.every((input) => input.hasEnded);
      if (hasEnded && mode === 'finish') {
        for (const input of plan.inputs) markFinish([...local, ...remote].filter((each) => each.plan === input));
      }
      return tasks.every((task) => task.advanceTime(mode, hasEnded));
    });
  }

  stop(): void {
    this.#stopping.abort();
  }

  #learnOfOthers(): void {
    const { progress, context } = this.#resources;
    if (this.#remote.length === 0 || this.#isLooking || this.#seenRevision === progress.revision) return;
    this.#seenRevision = progress.revision;
    const ends = context.mode !== 'follow';
    for (const input of this.#remote) {
      input.hasEnded = this.#entryOf(input, (key) => progress.ofThisRun(key))?.hasEnded ?? false;
      if (input.hasEnded || ends) input.take(this.#entryOf(input, (key) => progress.entries.get(key)));
    }
    if (!ends && this.#followsOthers) void this.#look();
  }

  #entryOf({ task, topic }: RemoteInput, find: (key: string) => unknown): InputEntry | undefined {
    const entry = find(taskKey(task.stage.name, task.partition)) as TaskEntry | undefined;
    return savedInput(entry, topic, this.#resources.layout.topicIds);
  }

  /**
   * The ends are read after the entries. So a partition follows the others only if it had nothing unread once they
   * had come so far, however long this instance was paused, and a dead instance's backlog holds time back.
   */
  async #look(): Promise<void> {
    const { progress, context, group } = this.#resources;
    const { log } = context;
    this.#isLooking = true;
    const entries = this.#remote.map((input) => this.#entryOf(input, (key) => progress.entries.get(key)));
    const origins = [...this.#local, ...this.#remote].filter(({ isOrigin }) => isOrigin);
    try {
      const latest = await latestOffsets(log, origins, 'read_committed');
      const ends = new Map(latest.map((end) => [partitionKey(end), end.offset]));
      for (const input of this.#local) input.noteEnd(ends.get(partitionKey(input)) ?? 0);
      for (const [index, input] of this.#remote.entries()) {
        input.take(entries[index]);
        input.endOffset = ends.get(partitionKey(input)) ?? Number.POSITIVE_INFINITY;
      }
      group.consumer.wake();
    } catch {
      // Time only waits meanwhile. The fetches meet the same trouble, and report it.
      this.#seenRevision = -1;
    }
    await delay(log.clock, COMMIT_INTERVAL_MS, this.#stopping.signal);
    this.#isLooking = false;
    if (this.#seenRevision !== progress.revision) group.consumer.wake();
  }
}
