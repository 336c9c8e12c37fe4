import { type Manifest, NO_WATERMARK, type Run } from './manifest.ts';
import { manifestKey } from './progress-entries.ts';

/** Past this, every second manifest is dropped. A reader that is far behind then learns of progress a bit later. */
const KEPT_MANIFESTS = 128;

export interface Reached {
  readonly watermarkMs: number;
  readonly loaded: boolean;
  readonly finished: boolean;
}

export const NOTHING_REACHED: Reached = { watermarkMs: NO_WATERMARK, loaded: false, finished: false };

/** What holds for a reader of several writers at once. */
export function leastOf(all: readonly Reached[]): Reached {
  return {
    watermarkMs: Math.min(...all.map(({ watermarkMs }) => watermarkMs)),
    loaded: all.every(({ loaded }) => loaded),
    finished: all.every(({ finished }) => finished),
  };
}

function withoutClaims(manifest: Manifest): Manifest {
  return { ...manifest, loaded: false, finished: false };
}

/** The manifests of one step's tasks, oldest first. */
export class ManifestHistory {
  readonly #byTask: Map<string, Manifest[]> = new Map();
  #run: Run | undefined;
  /** The keys of the run's tasks that write a topic. */
  readonly #writers: Map<string, readonly string[]> = new Map();

  begin(run: Run): void {
    this.#run = run;
    this.#writers.clear();
    for (const [key, history] of this.#byTask) this.#byTask.set(key, history.map(withoutClaims));
  }

  record(key: string, manifest: Manifest | null): void {
    if (manifest === null) {
      this.#byTask.delete(key);
      return;
    }
    let history = this.#byTask.get(key) ?? [];
    const last = history.at(-1);
    // A new run has begun. The watermarks of earlier runs still hold, but their claims to be complete do not.
    if ((last?.loaded && !manifest.loaded) || (last?.finished && !manifest.finished)) {
      history = history.map(withoutClaims);
    }
    if (history.length >= KEPT_MANIFESTS) {
      const firstLoaded = history.findIndex(({ loaded }) => loaded);
      history = history.filter((_manifest, index) => index % 2 === 1 || index === firstLoaded);
    }
    history.push(manifest);
    this.#byTask.set(key, history);
  }

  /** What every task that writes the topic has promised to a reader at this position. */
  reached(topic: string, partition: number, position: number): Reached {
    const tasks = this.#run ? this.#plannedWriters(this.#run, topic) : this.#reportedWriters(topic);
    if (tasks.length === 0) return NOTHING_REACHED;
    const isReached = ({ ends }: Manifest): boolean => (ends[topic]?.[partition] ?? 0) <= position;
    return leastOf(tasks.map((history) => history.findLast(isReached) ?? NOTHING_REACHED));
  }

  #plannedWriters({ stages }: Run, topic: string): Manifest[][] {
    let keys = this.#writers.get(topic);
    if (!keys) {
      const writing = stages.filter(({ topics }) => topics.includes(topic));
      keys = (writing.length > 0 ? writing : stages).flatMap(({ name, taskCount }) =>
        Array.from({ length: taskCount }, (_, task) => manifestKey(name, task)),
      );
      this.#writers.set(topic, keys);
    }
    return keys.map((key) => this.#byTask.get(key) ?? []);
  }

  /** None until all have reported. */
  #reportedWriters(topic: string): Manifest[][] {
    const all = [...this.#byTask.values()];
    const writing = all.filter((history) => Object.hasOwn(history.at(-1)?.ends ?? {}, topic));
    // No task has named the topic yet, so any of them still may.
    const tasks = writing.length > 0 ? writing : all;
    const newest = tasks.flatMap((history) => history.slice(-1));
    const reported = new Map<string, number>();
    for (const { stage } of newest) reported.set(stage, (reported.get(stage) ?? 0) + 1);
    return newest.some(({ stage, taskCount }) => (reported.get(stage) ?? 0) < taskCount) ? [] : tasks;
  }
}
