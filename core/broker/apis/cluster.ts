// Requests that describe the cluster.
import { byTopic } from '../../client/partitions.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { CoordinatorType, DescribeCluster, DescribeLogDirs, FindCoordinator } from '../../protocol/messages/cluster.ts';
import { describeBroker, describeBrokers, refuseWhileCutOff } from './brokers.ts';
import { distinctPartitions } from './distinct.ts';
import { type Handler, handler } from './handler.ts';

const NOBODY = { errorCode: ErrorCode.CoordinatorNotAvailable, nodeId: -1, host: '', port: -1 } as const;

export const findCoordinator: Handler = handler(FindCoordinator, (request, context) => {
  refuseWhileCutOff(context);
  const { groups, transactions } = context.broker;
  const coordinators = request.keyType === CoordinatorType.transaction ? transactions : groups;
  const find = (key: string): { nodeId: number; host: string; port: number } =>
    describeBroker(context, coordinators.brokerOf(key)) ?? NOBODY;
  return { ...find(request.key), coordinators: request.keys.map((key) => ({ key, ...find(key) })) };
});

export const describeCluster: Handler = handler(DescribeCluster, (_, context) => ({
  clusterId: context.broker.clusterId,
  controllerId: context.broker.members.controllerId,
  brokers: describeBrokers(context),
}));

export const describeLogDirs: Handler = handler(DescribeLogDirs, (request, { broker: { replicas, folder } }) => {
  const held = request.topics
    ? distinctPartitions(request.topics).flatMap(({ name, partitions }) =>
        partitions.flatMap((each) => replicas.find(name, each) ?? []),
      )
    : replicas.all();
  const sizes = held.map(({ log }) => ({ topic: log.topic, partition: log.index, sizeBytes: log.sizeBytes }));
  return { folders: [{ path: folder, topics: byTopic(sizes, (each) => each) }] };
});
