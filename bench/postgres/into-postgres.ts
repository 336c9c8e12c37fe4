import type { Sample } from '../support/benchmark.ts';
import { idleSender, measureBacklogs, type Rates } from './backlog.ts';
import { type Follower, sampleRate, until } from './follower.ts';
import { type Latency, measureLatency } from './latency.ts';
import { startPipeline } from './millrace.ts';
import { type Orders, requireSame } from './orders.ts';

async function requireEqual(source: Orders, target: Orders): Promise<void> {
  requireSame(`The target ${target.name}`, ...(await Promise.all([target.digest(), source.digest()])));
}

/** Both sides apply in commit order, so the newest row is the last to appear. */
export async function measureIntoPostgres(
  folder: string,
  source: Orders,
  target: Orders,
  start: () => Promise<Follower>,
): Promise<Rates & Latency> {
  const hasArrived = (): Promise<boolean> => target.has(source.lastId);
  const beganMs = performance.now();
  const follower = await start();
  try {
    const snapshot = await sampleRate('the snapshot', follower, hasArrived, source.lastId, beganMs);
    const isHandedOver = async (): Promise<boolean> =>
      !(await target.finds("SELECT FROM pg_subscription_rel WHERE srsubstate <> 'r'"));
    await until('a subscription to end its copy', follower, isHandedOver);
    await target.query('VACUUM ANALYZE orders');
    const changes = await measureBacklogs(source, follower, hasArrived);
    const latency = await measureLatency(folder, source, target, follower);
    await requireEqual(source, target);
    return { snapshot, changes, ...latency };
  } finally {
    await follower.stop();
  }
}

/** The peak memory of a process that holds the source, the log and the sink. */
export async function measureLargeTransaction(
  folder: string,
  source: Orders,
  target: Orders,
  rows: number,
): Promise<Sample> {
  await source.insert(1);
  const pipeline = await startPipeline(folder, source, { target });
  try {
    await until('the snapshot', pipeline, () => target.has(1));
    await idleSender(source, pipeline);
    await source.insert(rows);
    // Its first row: by the time that shows, all must.
    const sample = await sampleRate('the large transaction', pipeline, () => target.has(2), rows);
    await requireEqual(source, target);
    return sample;
  } finally {
    await pipeline.stop();
  }
}
