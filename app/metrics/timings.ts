// A meter cannot cross to another thread, so a thread has its own and hands over what it has measured.
import type { Durations, StepMeter } from '../../core/steps/meter.ts';

const NAMES = ['commitTime', 'latency'] as const;

export type Timings = Readonly<Record<(typeof NAMES)[number], Omit<Durations, 'add'>>>;

function takeOut(durations: Durations): Omit<Durations, 'add'> {
  const taken = { ...durations, buckets: [...durations.buckets] };
  durations.buckets.fill(0);
  [durations.count, durations.sumMs] = [0, 0];
  return taken;
}

/** What has been measured since the last call. */
export function takeTimings({ commitTime, latency }: StepMeter): Timings {
  return { commitTime: takeOut(commitTime), latency: takeOut(latency) };
}

export function addTimings(meter: StepMeter | undefined, timings: Timings): void {
  if (!meter) return;
  for (const name of NAMES) {
    const [total, { buckets, count, sumMs }] = [meter[name], timings[name]];
    for (const [index, inBucket] of buckets.entries()) total.buckets[index] = (total.buckets[index] ?? 0) + inBucket;
    total.count += count;
    total.sumMs += sumMs;
  }
}
