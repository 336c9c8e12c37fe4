import { TxnOffsetCommit } from '../../../../core/protocol/messages/offsets.ts';
import type { Fixture } from '../fixture.ts';
import { type Protocol, Transactor } from '../transactor.ts';
import type { Node, TestCluster } from './fixture.ts';

/** One whose coordinator is at first the given broker. Each request goes to the broker that serves it by then. */
export function startTransactor(cluster: TestCluster, protocol: Protocol, coordinator: Node): Promise<Transactor> {
  const id = ['a', 'b', 'c'].find((each) => coordinator.parts.transactions.brokerOf(each) === coordinator.id)!;
  const router: Pick<Fixture, 'send' | 'produce'> = {
    send(api, request, version) {
      const { groups, transactions } = cluster.anyNode.parts;
      const nodeId = api.key === TxnOffsetCommit.key ? groups.brokerOf('readers') : transactions.brokerOf(id);
      return cluster.node(nodeId).send(api, request, version);
    },
    produce: async (records, options) => (await cluster.leader()).produce(records, options),
  };
  return Transactor.start(router as Fixture, protocol, id);
}
