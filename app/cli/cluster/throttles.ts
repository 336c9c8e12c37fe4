// A throttle is a rate on each broker of a move, and on each topic a list of the replicas that it limits.
import type { Admin, Reassignment } from '../../../core/client/admin-api.ts';
import { groupBy } from '../../../core/client/partitions.ts';

const RATES: readonly string[] = ['leader.replication.throttled.rate', 'follower.replication.throttled.rate'];
const SENDERS = 'leader.replication.throttled.replicas';
const RECEIVERS = 'follower.replication.throttled.replicas';

async function liveBrokers(admin: Admin): Promise<number[]> {
  return (await admin.describeCluster()).brokers.map(({ nodeId }) => nodeId);
}

export async function setThrottles(
  admin: Admin,
  moves: readonly Reassignment[],
  bytesPerSecond: number,
): Promise<void> {
  for (const [topic, ofTopic] of groupBy(moves, (move) => move.topic)) {
    const listOf = (brokersOf: (move: Reassignment) => readonly number[]): string =>
      ofTopic.flatMap((move) => brokersOf(move).map((broker) => `${move.partition}:${broker}`)).join(',');
    const senders = listOf(({ replicas, adding }) => replicas.filter((broker) => !adding.includes(broker)));
    await admin.alterConfigs({ topic }, { set: { [SENDERS]: senders, [RECEIVERS]: listOf(({ adding }) => adding) } });
  }
  const set = Object.fromEntries(RATES.map((name) => [name, bytesPerSecond]));
  for (const broker of await liveBrokers(admin)) {
    if (moves.some(({ replicas }) => replicas.includes(broker))) await admin.alterConfigs({ broker }, { set });
  }
}

/** Gives the brokers that were cleared. */
export async function clearThrottles(admin: Admin, topics: readonly string[]): Promise<number[]> {
  const brokers = (await liveBrokers(admin)).sort((left, right) => left - right);
  for (const broker of brokers) await admin.alterConfigs({ broker }, { delete: RATES });
  for (const topic of topics) await admin.alterConfigs({ topic }, { delete: [SENDERS, RECEIVERS] });
  return brokers;
}
