import type { BrokerParts } from './apis/handler.ts';
import { NO_LEADER } from './metadata/partition-state.ts';

export interface PartitionStatistics {
  readonly topic: string;
  readonly partition: number;
  readonly sizeBytes: number;
  /** Appended by producers. Markers, retries and replication do not count. */
  readonly recordsIn: number;
  readonly bytesIn: number;
}

/** What clients have written and read since the broker started. */
export interface Traffic {
  recordsIn: number;
  bytesIn: number;
  recordsOut: number;
  bytesOut: number;
}

export interface BrokerStatistics extends Readonly<Traffic> {
  readonly nodeId: number;
  readonly isController: boolean;
  readonly brokerCount: number;
  /** The replicas on this broker. */
  readonly partitions: readonly PartitionStatistics[];
  readonly partitionCount: number;
  readonly diskBytes: number;
  readonly leaderCount: number;
  /** Of those that this broker leads. */
  readonly underReplicatedPartitions: number;
  readonly underMinInSyncPartitions: number;
  /** In the whole cluster. */
  readonly offlinePartitions: number;
}

/** Touches neither the disk nor etcd. */
export function statisticsOf({ config, members, topics, replicas, traffic }: BrokerParts): BrokerStatistics {
  const partitions = replicas
    .all()
    .map(({ log, intake }) => ({ topic: log.topic, partition: log.index, sizeBytes: log.sizeBytes, ...intake }));
  const states = topics.all().flatMap((topic) =>
    topic.partitions.map((state, index) => ({
      ...state,
      minInSync: topic.config.minInSyncReplicas,
      hasFailed: state.leader === config.nodeId && replicas.find(topic.name, index)?.log.failure !== undefined,
    })),
  );
  const led = states.filter(({ leader }) => leader === config.nodeId);
  return {
    ...traffic,
    nodeId: config.nodeId,
    isController: members.controllerId === config.nodeId,
    brokerCount: members.ready().length,
    partitions,
    partitionCount: partitions.length,
    diskBytes: partitions.reduce((total, { sizeBytes }) => total + sizeBytes, 0),
    leaderCount: led.length,
    underReplicatedPartitions: led.filter(
      (each) => each.inSync.length < (each.reassignment?.from ?? each.replicas).length,
    ).length,
    underMinInSyncPartitions: led.filter(({ inSync, minInSync }) => inSync.length < minInSync).length,
    offlinePartitions: states.filter(({ leader, hasFailed }) => leader === NO_LEADER || hasFailed).length,
  };
}
