// What a step measures of itself. A meter outlives the restarts of its step, so its histograms only grow.
import type { Clock } from '../platform/clock.ts';

export const BUCKET_BOUNDS_MS: readonly number[] = [1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000, 60_000];

export class Durations {
  /** For each bound, how many lay above the one before and at or below it. The last is for those above all. */
  readonly buckets: number[] = [...BUCKET_BOUNDS_MS, Number.POSITIVE_INFINITY].map(() => 0);
  count: number = 0;
  sumMs: number = 0;

  add(durationMs: number): void {
    const index = BUCKET_BOUNDS_MS.findLastIndex((boundMs) => boundMs < durationMs) + 1;
    this.buckets[index] = (this.buckets[index] ?? 0) + 1;
    this.count++;
    this.sumMs += durationMs;
  }
}

export interface SnapshotProgress {
  readonly table: string;
  readonly state: 'waiting' | 'copying' | 'done';
  /** Copied in this run. */
  readonly rows: number;
  readonly estimatedRows?: number | undefined;
}

/** What only a connector can know. A field that is left out keeps its last value. */
export interface TaskReport {
  /** How much of its own log the source system keeps for this connector, such as the WAL behind a slot. */
  readonly retainedLogBytes?: number;
  readonly snapshots?: readonly SnapshotProgress[];
}

export class StepMeter {
  readonly commitTime: Durations = new Durations();
  /** From taking the first input of a transaction to the end of its commit. */
  readonly latency: Durations = new Durations();
  readonly report: TaskReport = {};
  readonly #clock: Clock;
  #tookAtMs: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Call it for each batch of input that holds a record. */
  took(): void {
    this.#tookAtMs ??= this.#clock.monotonicMs();
  }

  /** `beganMs` is the monotonic time at which the commit began. */
  committed(beganMs: number): void {
    const nowMs = this.#clock.monotonicMs();
    this.commitTime.add(nowMs - beganMs);
    if (this.#tookAtMs !== undefined) this.latency.add(nowMs - this.#tookAtMs);
    this.#tookAtMs = undefined;
  }

  note(report: TaskReport): void {
    Object.assign(this.report, report);
  }
}
