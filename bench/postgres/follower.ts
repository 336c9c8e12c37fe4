import { setTimeout as sleep } from 'node:timers/promises';
import type { Sample } from '../support/benchmark.ts';
import { startMeter } from '../support/meter.ts';

const POLL_MS = 10;
const PATIENCE_MS = 600_000;

/** Something that reads the orders of one database. */
export interface Follower {
  /** Those whose cost is counted. Postgres's own are not. */
  readonly processIds: readonly number[];
  /** Throws if it has failed. */
  check(): Promise<void>;
  stop(): Promise<void>;
}

/** Asks until the answer is yes. Fails when the follower does, or after ten minutes. */
export async function until(
  what: string,
  follower: Pick<Follower, 'check'>,
  isMet: () => Promise<boolean>,
  pollMs: number = POLL_MS,
): Promise<void> {
  const endMs = performance.now() + PATIENCE_MS;
  for (let polls = 1; !(await isMet()); polls++) {
    if (performance.now() > endMs) throw new Error(`Gave up waiting for ${what}.`);
    if (polls % 200 === 0) await follower.check();
    await sleep(pollMs);
  }
}

/** Waits for so many rows or changes, and gives their rate since `beganMs`. */
export async function sampleRate(
  what: string,
  follower: Follower,
  hasArrived: () => Promise<boolean>,
  count: number,
  beganMs: number = performance.now(),
): Promise<Sample> {
  const spent = startMeter(...follower.processIds);
  await until(what, follower, hasArrived);
  return { value: (count * 1000) / (performance.now() - beganMs), ...(follower.processIds.length > 0 && spent()) };
}
