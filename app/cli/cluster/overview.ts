import type { PartitionDescription } from '../../../core/client/admin-api.ts';
import type { ClientFlags } from '../kafka/client-properties.ts';
import { withAdmin } from '../kafka/connect.ts';
import { type Cell, tableLines } from '../kafka/table.ts';
import { writeLines } from '../output.ts';

const COLUMNS = { ID: 4, HOST: 10, PORT: 5, RACK: 6, ROLE: 10, LEADERS: 7, REPLICAS: 8, 'IN-SYNC': 7 };

export async function showCluster(flags: ClientFlags): Promise<void> {
  await withAdmin(flags, async (admin) => {
    const { clusterId, controllerId, brokers } = await admin.describeCluster();
    const topics = await admin.describeTopics(await admin.listTopics({ internal: true }), { ifExists: true });
    const partitions = topics.flatMap((topic) => topic.partitions);
    const count = (test: (partition: PartitionDescription) => boolean): number => partitions.filter(test).length;
    // A broker that is down is known only by the replicas that it should hold.
    const ids = new Set([...brokers.map(({ nodeId }) => nodeId), ...partitions.flatMap(({ replicas }) => replicas)]);
    const rowOf = (id: number): Cell[] => {
      const broker = brokers.find(({ nodeId }) => nodeId === id);
      return [
        ...[id, broker?.host, broker?.port, broker?.rack],
        broker ? (id === controllerId ? 'controller' : 'broker') : 'down',
        count(({ leader }) => leader === id),
        count(({ replicas }) => replicas.includes(id)),
        count(({ inSyncReplicas }) => inSyncReplicas.includes(id)),
      ];
    };
    const underReplicated = count(({ replicas, inSyncReplicas }) => inSyncReplicas.length < replicas.length);
    await writeLines([
      `Cluster ID: ${clusterId}`,
      `Partitions: ${partitions.length}, under-replicated: ${underReplicated}, with no leader: ${count(({ leader }) => leader < 0)}`,
      ...tableLines(COLUMNS, [...ids].sort((left, right) => left - right).map(rowOf)),
    ]);
  });
}
