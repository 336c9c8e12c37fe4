/** Earlier than any event, and unlike -Infinity it survives JSON. */
export const NO_WATERMARK: number = Number.MIN_SAFE_INTEGER;

/** How far one task has come. It commits with the task's records, so it is never ahead of them. */
export interface Manifest {
  /** The part of the step that the task belongs to. A source has one stage; a query has one per repartition. */
  readonly stage: string;
  readonly task: number;
  readonly taskCount: number;
  /** For every topic that the stage writes, by partition, an offset below which all of the task's records lie. */
  readonly ends: Readonly<Record<string, readonly number[]>>;
  /** Event time has reached this, for a reader that has reached `ends`. It never goes back. */
  readonly watermarkMs: number;
  /** The task has passed on all that its inputs held when this run started. */
  readonly loaded: boolean;
  /** The task writes nothing more in this run. */
  readonly finished: boolean;
}

export const RUN_KEY: string = 'run';

/**
 * The entry with which a step whose tasks are shared begins a run. It takes back `loaded` and `finished` from every
 * manifest before it, so no instance ever writes the manifest of a task that it does not own.
 */
export interface Run {
  /** Equal for instances that can work together. */
  readonly shape: string;
  /** With the topics that each writes. */
  readonly stages: readonly { readonly name: string; readonly taskCount: number; readonly topics: readonly string[] }[];
}
