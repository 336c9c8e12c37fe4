import { MillraceError } from '../../common/errors.ts';
import type { Address } from '../../protocol/transport.ts';
import type { RequestContext } from './handler.ts';

export interface BrokerDescription extends Address {
  readonly nodeId: number;
  readonly rack: string | null;
}

/** Where this client finds a broker: on the listener of the same name as the one that it came by. */
export function describeBroker({ broker, connection }: RequestContext, nodeId: number): BrokerDescription | undefined {
  const { config, members, cluster } = broker;
  if (nodeId === config.nodeId) return { nodeId, ...connection.advertised, rack: config.text('broker.rack') };
  const member = members.get(nodeId);
  const address = member?.endpoints[connection.listener ?? cluster?.listener ?? ''];
  return member && address && { nodeId, ...address, rack: member.rack };
}

export function describeBrokers(context: RequestContext): BrokerDescription[] {
  const { members, config } = context.broker;
  const nodeIds = new Set([config.nodeId, ...members.knownIds()]);
  return [...nodeIds].sort((left, right) => left - right).flatMap((nodeId) => describeBroker(context, nodeId) ?? []);
}

/**
 * A broker that reaches neither etcd nor any other broker has probably been replaced, and would go on sending clients to
 * itself. Only a closed connection makes every client ask another.
 */
export function refuseWhileCutOff({ broker: { members, cluster, config, replicas } }: RequestContext): void {
  if (!cluster || members.isLeaseValid()) return;
  const missesFollowers = replicas.leaderships().some(({ inSync }) => inSync?.isProbablyReplaced);
  if (!cluster.peers.areSilent(config.number('broker.session.timeout.ms'), missesFollowers)) return;
  throw new MillraceError('CUT_OFF', { message: 'this broker reaches neither etcd nor any other broker.' });
}
