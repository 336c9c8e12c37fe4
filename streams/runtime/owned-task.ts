import type { TopicWriter } from '../../core/client/batch-api.ts';
import type { Manifest } from '../../core/steps/manifest.ts';
import type { RunMode } from '../../core/steps/step.ts';
import type { TaskPlan } from './outline.ts';
import { partitionKey } from './resources.ts';
import type { Task } from './task.ts';

/** What the task's former owners have done and promised, which its manifests must not fall behind. */
interface Inheritance extends Pick<Manifest, 'watermarkMs' | 'loaded'> {
  /** By topic and partition. */
  readonly ends: ReadonlyMap<string, number>;
}

/** A task while this instance runs it, with what it tells the readers of its output. */
export class OwnedTask {
  readonly plan: TaskPlan;
  readonly task: Task;
  readonly #writers: readonly TopicWriter[];
  readonly #inherited: Inheritance;
  #loaded: boolean;
  #finished: boolean = false;

  constructor(plan: TaskPlan, task: Task, writers: readonly TopicWriter[], inherited: Inheritance) {
    this.plan = plan;
    this.task = task;
    this.#writers = writers;
    this.#inherited = inherited;
    this.#loaded = inherited.loaded;
  }

  get finished(): boolean {
    return this.#finished;
  }

  /** Does what the inputs' watermarks have made due. Returns false if the transaction filled up on the way. */
  advanceTime(mode: RunMode, hasStageEnded: boolean): boolean {
    const { task } = this;
    if (this.#finished) return true;
    if (!task.advance()) return false;
    this.#finished = hasStageEnded && !task.pending;
    // A run that ends may close windows to the last, so its output is whole only then.
    this.#loaded ||=
      mode === 'follow'
        ? task.inputs.every(({ progress }) => progress.loaded) && task.hasPassedOnLoad()
        : this.#finished;
    return true;
  }

  get promises(): Omit<Manifest, 'ends'> {
    const { stage, partition } = this.plan;
    return {
      stage: stage.name,
      task: partition,
      taskCount: stage.taskCount,
      watermarkMs: Math.max(this.task.watermarkMs, this.#inherited.watermarkMs),
      loaded: this.#loaded,
      finished: this.#finished,
    };
  }

  /** The writers must be flushed: only acknowledged records have offsets. */
  manifest(): Manifest {
    const ends = this.#writers.map(({ topic, partitions }): [string, number[]] => [
      topic,
      partitions.map((writer) => Math.max(writer.endOffset, this.#inherited.ends.get(partitionKey(writer)) ?? 0)),
    ]);
    return { ...this.promises, ends: Object.fromEntries(ends) };
  }
}
