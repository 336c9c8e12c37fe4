import { present } from '../../common/errors.ts';
import { DescribeProducers, DescribeTransactions, ListTransactions } from '../../protocol/messages/transactions.ts';
import type { Admin, ClusterDescription, TransactionDescription } from '../admin-api.ts';
import type { Connection } from '../cluster/connection.ts';
import type { Router } from '../cluster/router.ts';
import { check, checkPartitions } from '../errors.ts';
import { byTopic, flatten, flattenNumbers } from '../partitions.ts';
import { type ReplicaAdmin, replicaAdmin } from './replicas.ts';

export function askEveryBroker<Item>(
  router: Router,
  ask: (connection: Connection) => Promise<readonly Item[]>,
): Promise<Item[]> {
  return router.retry(async () => {
    const { brokers } = await router.metadata([]);
    return (await Promise.all(brokers.map(({ nodeId }) => ask(router.broker(nodeId))))).flat();
  });
}

export function clusterAdmin(
  router: Router,
): Pick<Admin, 'describeCluster' | 'listTransactions' | 'describeTransactions' | 'describeProducers'> & ReplicaAdmin {
  function describeTransaction(transactionalId: string): Promise<TransactionDescription> {
    return router.toCoordinator('transaction', transactionalId, async (connection) => {
      const { transactions } = await connection.send(DescribeTransactions, { transactionalIds: [transactionalId] });
      const answer = check(
        present(transactions[0], 'a transaction'),
        `Describing the transaction of ${transactionalId}`,
      );
      const { errorCode: _, topics, ...description } = answer;
      return { ...description, partitions: flattenNumbers(topics) };
    });
  }

  return {
    ...replicaAdmin(router),

    async describeCluster(): Promise<ClusterDescription> {
      const { clusterId, controllerId, brokers } = await router.retry(() => router.metadata([]));
      const described = brokers.map(({ rack, ...address }) => ({ ...address, ...(rack !== null && { rack }) }));
      return { clusterId, controllerId, brokers: described };
    },

    listTransactions: ({ states } = {}) =>
      askEveryBroker(
        router,
        async (connection) =>
          check(await connection.send(ListTransactions, { states }), 'Listing transactions').transactions,
      ),

    describeTransactions: (transactionalIds) => Promise.all(transactionalIds.map(describeTransaction)),

    describeProducers: (partitions) =>
      router.toLeaders(partitions, async (connection, share) => {
        const { topics } = await connection.send(DescribeProducers, {
          topics: byTopic(share, (each) => each.partition),
        });
        checkPartitions(topics, 'Describing the producers of');
        return flatten(topics).flatMap(({ topic, partition, producers }) =>
          producers.map(({ coordinatorEpoch: _, ...producer }) => ({ topic, partition, ...producer })),
        );
      }),
  };
}
