import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import type { PartitionProgress } from '../../core/steps/upstream.ts';
import type { GraphSettings } from '../graph-options.ts';
import type { EventTime } from '../operators/receiver.ts';
import { keepsOwnTime } from './input.ts';
import type { TimedInput } from './input-times.ts';
import type { TaskPlan } from './outline.ts';
import type { InputPlan } from './plan.ts';
import type { InputEntry } from './task-entry.ts';

/** A partition whose task does not run here, as that task's last commit shows it. It holds time back until then. */
export class RemoteInput implements TimedInput {
  readonly task: TaskPlan;
  readonly plan: InputPlan;
  readonly topic: string;
  readonly partition: number;
  readonly keepsOwnTime: boolean;
  readonly isOrigin: boolean;
  readonly time: EventTime = { watermarkMs: NO_WATERMARK, finishAtMs: undefined };
  readonly watermarkMs: number = NO_WATERMARK;
  position: number = 0;
  highestMs: number = NO_WATERMARK;
  /** Its task has read all that this run will. */
  hasEnded: boolean = false;
  /** In a run that follows: the partition's end, read after `position`. */
  endOffset: number = Number.POSITIVE_INFINITY;
  readonly #progress: PartitionProgress;

  constructor(task: TaskPlan, plan: InputPlan, progress: PartitionProgress, settings: GraphSettings) {
    this.task = task;
    this.plan = plan;
    this.topic = plan.topic;
    this.partition = task.partition;
    this.#progress = progress;
    this.keepsOwnTime = keepsOwnTime(plan, progress, settings);
    this.isOrigin = this.keepsOwnTime || progress.writtenBy === 'source';
  }

  get drained(): boolean {
    return this.hasEnded || (this.position >= this.endOffset && this.#progress.loaded);
  }

  take(entry: InputEntry | undefined): void {
    this.position = entry?.offset ?? 0;
    this.highestMs = entry?.highestMs ?? NO_WATERMARK;
    this.#progress.advance(this.position);
  }
}
