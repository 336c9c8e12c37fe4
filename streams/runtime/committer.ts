import type { PartitionOffset } from '../../core/client/batch-api.ts';
import { messageOf } from '../../core/common/errors.ts';
import { RUN_KEY, type Run } from '../../core/steps/manifest.ts';
import { manifestKey } from '../../core/steps/progress-entries.ts';
import type { StepCounters } from '../../core/steps/step.ts';
import type { OwnedTask } from './owned-task.ts';
import { partitionKey, type Resources } from './resources.ts';
import type { Session } from './session.ts';
import { type TaskEntry, taskKey } from './task-entry.ts';

const TRIM_INTERVAL_MS = 10_000;

interface ChangedTask {
  readonly owned: OwnedTask;
  readonly entry: TaskEntry;
  readonly summary: string;
}

/** Commits all that this instance's tasks have done as one transaction. */
export class Committer {
  readonly #resources: Resources;
  /** Each task as of its last commit, as text to compare. */
  readonly #summaries: WeakMap<OwnedTask, string> = new WeakMap();
  /** The committed offsets of repartition topics that have moved since they were trimmed. */
  readonly #trimmable: Map<string, PartitionOffset> = new Map();
  #counters: StepCounters;
  #trimmedAtMs: number;

  constructor(resources: Resources) {
    this.#resources = resources;
    this.#counters = { ...resources.counters };
    this.#trimmedAtMs = resources.context.log.clock.monotonicMs();
  }

  hasChanges({ effects }: Session, tasks: readonly OwnedTask[]): boolean {
    if (tasks.length === 0) return false;
    return effects.full || effects.journal.sizeBytes > 0 || this.#changedTasks(tasks).length > 0;
  }

  async commit(session: Session, tasks: readonly OwnedTask[]): Promise<void> {
    if (!this.hasChanges(session, tasks)) return;
    const { context, group, progress, stores, layout, run, counters } = this.#resources;
    const beganMs = context.log.clock.monotonicMs();
    for (const { task } of tasks) task.release();
    const changed = this.#changedTasks(tasks);
    // Offsets are what the group fences, and what a task's next owner waits for. A task can write without moving
    // them, as at a timer, so those of every task go with every commit.
    const inputs = tasks.flatMap(({ task }) => task.inputs);
    const offsets = inputs.map(({ topic, partition, position }) => ({ topic, partition, offset: position }));
    stores.writeChangelogs();
    await session.flush();
    // An instance that started at the same moment with another plan has written it, and was then refused.
    if ((progress.entries.get(RUN_KEY) as Run | undefined)?.shape !== run.shape) session.announceRun();
    for (const { owned, entry } of changed) {
      const { stage, partition } = owned.plan;
      session.putProgress(taskKey(stage.name, partition), entry);
      session.putProgress(manifestKey(stage.name, partition), owned.manifest());
    }
    await session.producer.sendOffsets(offsets, group.consumer.groupMetadata());
    await session.commit();
    stores.markCommitted();
    for (const { owned, summary } of changed) this.#summaries.set(owned, summary);
    for (const offset of offsets) {
      if (Object.hasOwn(layout.internal, offset.topic)) this.#trimmable.set(partitionKey(offset), offset);
    }
    this.#counters = { ...counters };
    context.meter?.committed(beganMs);
  }

  /** Takes the counters back to the last commit. */
  forgetUncommitted(): void {
    Object.assign(this.#resources.counters, this.#counters);
  }

  async trimIfDue(): Promise<void> {
    if (this.#resources.context.log.clock.monotonicMs() - this.#trimmedAtMs >= TRIM_INTERVAL_MS) await this.trim();
  }

  /** Deletes what has been read from the repartition topics. A failure costs only space, and is tried again. */
  async trim(): Promise<void> {
    const { log, name } = this.#resources.context;
    this.#trimmedAtMs = log.clock.monotonicMs();
    if (this.#trimmable.size === 0) return;
    try {
      await log.admin.deleteRecords([...this.#trimmable.values()]);
      this.#trimmable.clear();
    } catch (error) {
      log.logger.warn(`${name} could not trim its repartition topics: ${messageOf(error)}`, { step: name });
    }
  }

  #changedTasks(tasks: readonly OwnedTask[]): ChangedTask[] {
    const { layout, progress } = this.#resources;
    return tasks.flatMap((owned) => {
      const entry = owned.task.entry(layout.topicIds);
      const summary = JSON.stringify([entry, owned.promises, progress.runCount]);
      return summary === this.#summaries.get(owned) ? [] : { owned, entry, summary };
    });
  }
}
