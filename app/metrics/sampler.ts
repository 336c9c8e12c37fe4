// The last minutes of every step. It reads only counters in memory, so it can run before anyone has asked.
import type { Clock, Timer } from '../../core/platform/clock.ts';
import type { Point } from '../console/model.ts';
import type { WatchedStep } from './steps.ts';

export const SAMPLE_INTERVAL_MS: number = 2000;
export const HISTORY_MS: number = 10 * 60_000;

type Sampled = Pick<WatchedStep, 'name' | 'counters' | 'meter'>;
type Totals = Readonly<
  Record<'atMs' | 'read' | 'written' | 'rejected' | 'late' | 'commits' | 'commitMs' | 'waits' | 'waitMs', number>
>;

interface Track {
  readonly totals: Totals;
  readonly points: Point[];
}

function totalsOf({ counters, meter }: Sampled, atMs: number): Totals {
  const { read, written, late, skipped, deadLettered } = counters;
  const { count: commits = 0, sumMs: commitMs = 0 } = meter?.commitTime ?? {};
  const { count: waits = 0, sumMs: waitMs = 0 } = meter?.latency ?? {};
  return { atMs, read, written, late, rejected: skipped + deadLettered, commits, commitMs, waits, waitMs };
}

function pointBetween(before: Totals, after: Totals, atMs: number): Point {
  // Counters fall when a transaction is aborted, and when a step is made anew.
  const growth = (name: keyof Totals): number => Math.max(0, after[name] - before[name]);
  const rate = (name: keyof Totals): number => (growth(name) * 1000) / Math.max(growth('atMs'), 1);
  const mean = (sum: keyof Totals, count: keyof Totals): number | undefined =>
    growth(count) > 0 ? growth(sum) / growth(count) : undefined;
  return {
    atMs,
    readPerSecond: rate('read'),
    writtenPerSecond: rate('written'),
    rejectedPerSecond: rate('rejected'),
    latePerSecond: rate('late'),
    latencyMs: mean('waitMs', 'waits'),
    commitMs: mean('commitMs', 'commits'),
  };
}

export class Sampler {
  readonly #clock: Clock;
  readonly #steps: () => readonly Sampled[];
  #tracks: Map<string, Track> = new Map();
  #timer: Timer;

  constructor(clock: Clock, steps: () => readonly Sampled[]) {
    this.#clock = clock;
    this.#steps = steps;
    this.#timer = this.#schedule();
  }

  /** Oldest first. */
  pointsOf(step: string): readonly Point[] {
    return this.#tracks.get(step)?.points ?? [];
  }

  /** Lag costs requests to the log, so it is kept only when something else has measured it. */
  noteLag(step: string, lag: number | undefined): void {
    const latest = this.pointsOf(step).at(-1);
    if (latest) latest.lag = lag;
  }

  close(): void {
    this.#timer.cancel();
  }

  #schedule(): Timer {
    return this.#clock.setTimer(SAMPLE_INTERVAL_MS, () => this.#sample(), { background: true });
  }

  #sample(): void {
    this.#timer = this.#schedule();
    const tracks = new Map<string, Track>();
    for (const step of this.#steps()) {
      const totals = totalsOf(step, this.#clock.monotonicMs());
      const { totals: before, points = [] } = this.#tracks.get(step.name) ?? {};
      if (before) points.push(pointBetween(before, totals, this.#clock.nowMs()));
      if (points.length > HISTORY_MS / SAMPLE_INTERVAL_MS) points.shift();
      tracks.set(step.name, { totals, points });
    }
    this.#tracks = tracks;
  }
}
