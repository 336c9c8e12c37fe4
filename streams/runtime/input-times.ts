import { NO_WATERMARK } from '../../core/steps/manifest.ts';
import type { Input } from './input.ts';

export type TimedInput = Readonly<
  Pick<Input, 'plan' | 'time' | 'keepsOwnTime' | 'isOrigin' | 'position' | 'highestMs' | 'watermarkMs' | 'drained'>
>;

/** Each move of a watermark costs a commit, so idle time passes in steps. */
const LONGEST_IDLE_STEP_MS = 1000;

interface Activity {
  readonly position: number;
  readonly atMs: number;
}

/** Moves the watermarks of a step's inputs. */
export class InputTimes {
  readonly #groups: Map<string, TimedInput[]> = new Map();
  readonly #activities: Map<TimedInput, Activity> = new Map();
  readonly #idleTimeoutMs: number | undefined;

  constructor(inputs: readonly TimedInput[], idleTimeoutMs: number | undefined) {
    this.#idleTimeoutMs = idleTimeoutMs;
    for (const input of inputs) {
      const { timeGroup } = input.plan;
      this.#groups.set(timeGroup, [...(this.#groups.get(timeGroup) ?? []), input]);
    }
  }

  /** How soon `move` must be called again, even if nothing is read. */
  get idleStepMs(): number {
    return this.#idleTimeoutMs === undefined
      ? Number.POSITIVE_INFINITY
      : Math.min(this.#idleTimeoutMs, LONGEST_IDLE_STEP_MS);
  }

  /** `nowMs` is read from a clock that never goes back. */
  move(nowMs: number): void {
    for (const group of this.#groups.values()) this.#moveGroup(group, nowMs);
  }

  /** With no manifest to go by, a drained partition follows the slowest that is not, or the highest if all are. */
  #moveGroup(group: readonly TimedInput[], nowMs: number): void {
    const idleMs = group.map((input) => this.#idleFor(input, nowMs));
    const leading = new Set(
      group.filter((input, index) => idleMs[index] === 0 && !(input.keepsOwnTime && input.drained)),
    );
    const timesOf = (inputs: Iterable<TimedInput>): number[] => Array.from(inputs, ({ highestMs }) => highestMs);
    let followedMs = leading.size > 0 ? Math.min(...timesOf(leading)) : Math.max(...timesOf(group));
    if (followedMs !== NO_WATERMARK) followedMs += Math.min(...idleMs);
    for (const input of group) {
      const { time, watermarkMs } = input;
      time.watermarkMs = Math.max(time.watermarkMs, watermarkMs, leading.has(input) ? NO_WATERMARK : followedMs);
    }
  }

  /** 0 until the timeout. An input that a query or job writes is never idle: its writer knows better. */
  #idleFor(input: TimedInput, nowMs: number): number {
    if (this.#idleTimeoutMs === undefined || !input.isOrigin) return 0;
    const last = this.#activities.get(input);
    if (last?.position !== input.position || !input.drained) {
      this.#activities.set(input, { position: input.position, atMs: nowMs });
      return 0;
    }
    const quietMs = Math.floor((nowMs - last.atMs) / this.idleStepMs) * this.idleStepMs;
    return quietMs < this.#idleTimeoutMs ? 0 : quietMs;
  }
}

/** Every task closes the same windows, whichever keys it has seen. */
export function markFinish(partitions: readonly TimedInput[]): void {
  // A watermark can be the start of a window that nothing has reached yet, so it counts as the moment before.
  const highestMs = Math.max(...partitions.map(({ highestMs, time }) => Math.max(highestMs, time.watermarkMs - 1)));
  for (const { time } of partitions) time.finishAtMs = highestMs;
}
