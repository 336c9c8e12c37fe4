// What a task remembers beside its stores. It is kept in the progress topic, and commits with the task's offsets.
const KEY_PREFIX = 'graph/task/';

export interface InputEntry {
  readonly topic: string;
  /** The rest holds only while the topic has this id. */
  readonly topicId: string;
  /** As in the consumer group, whose offsets expire while a pipeline is stopped. */
  readonly offset: number;
  readonly highestMs: number;
  /** The task reads no more of it in the run in which this was written. */
  readonly hasEnded: boolean;
}

export interface TaskEntry {
  readonly inputs: readonly InputEntry[];
  readonly windows: readonly { readonly store: string; readonly closedBeforeMs: number }[];
  /** The tables of the task's joins have been loaded. */
  readonly pastBarrier: boolean;
}

export function taskKey(stage: string, partition: number): string {
  return `${KEY_PREFIX}${stage}/${partition}`;
}

export function savedInput(
  entry: TaskEntry | undefined,
  topic: string,
  topicIds: Readonly<Record<string, string>>,
): InputEntry | undefined {
  return entry?.inputs.find((input) => input.topic === topic && input.topicId === topicIds[topic]);
}

export function hasReadAnything(entries: ReadonlyMap<string, unknown>): boolean {
  return [...entries].some(
    ([key, entry]) => key.startsWith(KEY_PREFIX) && (entry as TaskEntry).inputs.some(({ offset }) => offset > 0),
  );
}
