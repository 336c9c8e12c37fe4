import type { TopicPartition } from '../../../core/client/batch-api.ts';

export interface Placement extends TopicPartition {
  readonly replicas: readonly number[];
}

export interface Candidate {
  readonly nodeId: number;
  readonly rack?: string | undefined;
}

/**
 * Spreads replicas, and then preferred leaders, evenly over the brokers, and each partition over as many racks as it
 * can. Of equal choices it keeps a replica where it is, since a move copies the whole partition.
 */
export function propose(current: readonly Placement[], brokers: readonly Candidate[], factor?: number): Placement[] {
  const loads = brokers.map((broker) => ({ ...broker, replicas: 0, leaders: 0 }));
  type Load = (typeof loads)[number];
  const best = (choices: readonly Load[], costs: readonly ((load: Load) => number)[]): Load =>
    choices.reduce((lead, other) =>
      (costs.map((cost) => cost(other) - cost(lead)).find(Boolean) ?? 0) < 0 ? other : lead,
    );
  return current.map(({ topic, partition, replicas }) => {
    const chosen: Load[] = [];
    while (chosen.length < (factor ?? replicas.length)) {
      const next = best(
        loads.filter((load) => !chosen.includes(load)),
        [
          (load) => chosen.filter(({ rack }) => rack === load.rack).length,
          (load) => load.replicas,
          (load) => Number(!replicas.includes(load.nodeId)),
          (load) => load.leaders,
        ],
      );
      next.replicas++;
      chosen.push(next);
    }
    const leader = best(chosen, [(load) => load.leaders, (load) => Number(load.nodeId !== replicas[0])]);
    leader.leaders++;
    const followers = chosen.filter((load) => load !== leader);
    return { topic, partition, replicas: [leader, ...followers].map(({ nodeId }) => nodeId) };
  });
}
