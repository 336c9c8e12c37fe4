import { ErrorCode } from '../../protocol/error-codes.ts';
import {
  AlterPartitionReassignments,
  ElectLeaders,
  ListPartitionReassignments,
} from '../../protocol/messages/cluster.ts';
import type { Admin, Election, Reassignment } from '../admin-api.ts';
import type { TopicPartition } from '../batch-api.ts';
import type { Router } from '../cluster/router.ts';
import { check, checkPartitions, refusal } from '../errors.ts';
import { oneOf, wholeNumber } from '../options.ts';
import { byTopic, flatten, partitionName } from '../partitions.ts';

const ELECTION_TYPES = ['preferred', 'unclean'] as const;

export type ReplicaAdmin = Pick<Admin, 'electLeaders' | 'alterPartitionReassignments' | 'listPartitionReassignments'>;

function numbersByTopic(partitions?: readonly TopicPartition[]): { name: string; partitions: number[] }[] | null {
  return partitions ? byTopic(partitions, ({ partition }) => partition) : null;
}

export function replicaAdmin(router: Router): ReplicaAdmin {
  const timeoutMs = router.cluster.settings.requestTimeoutMs;
  return {
    async electLeaders(type, partitions): Promise<Election[]> {
      const electionType = ELECTION_TYPES.indexOf(oneOf('The type of election', type, ELECTION_TYPES));
      const request = { electionType, topics: numbersByTopic(partitions), timeoutMs };
      const { topics } = await router.retry(async () =>
        check(await router.anyBroker().send(ElectLeaders, request, { minVersion: 1 }), 'Electing leaders'),
      );
      return flatten(topics).map((answer): Election => {
        const { topic, partition, errorCode } = answer;
        if (errorCode === ErrorCode.None) return { topic, partition, outcome: 'elected' };
        if (errorCode === ErrorCode.ElectionNotNeeded) return { topic, partition, outcome: 'not-needed' };
        const error = refusal(answer, `Electing a leader of ${partitionName(answer)}`);
        return { topic, partition, outcome: 'failed', error };
      });
    },

    async alterPartitionReassignments(targets): Promise<void> {
      const topics = byTopic(targets, ({ partition, replicas }) => ({
        partition,
        replicas: replicas?.map((broker) => wholeNumber('A broker', broker, 0)) ?? null,
      }));
      const response = await router.retry(async () =>
        check(await router.anyBroker().send(AlterPartitionReassignments, { timeoutMs, topics }), 'Reassigning'),
      );
      checkPartitions(response.topics, 'Reassigning');
    },

    listPartitionReassignments: (partitions): Promise<Reassignment[]> =>
      router.retry(async () => {
        const request = { timeoutMs, topics: numbersByTopic(partitions) };
        const response = await router.anyBroker().send(ListPartitionReassignments, request);
        return flatten(check(response, 'Listing reassignments').topics);
      }),
  };
}
