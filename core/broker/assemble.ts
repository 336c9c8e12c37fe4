import { describeError } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import type { Network } from '../platform/network.ts';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../protocol/messages/internal-topics.ts';
import type { BrokerParts } from './apis/handler.ts';
import { soleMember } from './cluster/members.ts';
import { Coordinators } from './coordinators.ts';
import type { Basics, Foundation } from './foundation.ts';
import { GroupCoordinator } from './groups/coordinator.ts';
import { DynamicConfig } from './metadata/dynamic-config.ts';
import { createInternalTopics } from './metadata/internal-topics.ts';
import { ProducerIds } from './metadata/producer-ids.ts';
import { Topics } from './metadata/topics.ts';
import { Replicas } from './replication/replicas.ts';
import { openSecurity } from './security/security.ts';
import { TransactionCoordinator } from './transactions/coordinator.ts';
import { deliverMarker } from './transactions/markers.ts';

/** A disk that is still full must not keep the broker from starting, or from serving what it has. */
export function tidy(topics: Topics, logger: Logger): Promise<void> {
  return topics.tidy().catch((error: unknown) => {
    logger.warn(`What is left of deleted topics cannot be removed yet: ${describeError(error)}`);
  });
}

/** Nothing leads or follows until the replicas are started. */
export async function assemble(
  basics: Basics,
  { store, own, mirror, code }: Foundation,
  network: Network,
): Promise<BrokerParts> {
  const { config } = basics;
  const metadata = mirror ?? own;
  const session = code && mirror && new code.Session({ ...basics, mirror });
  const members = session ?? soleMember(config.nodeId, config.text('broker.rack'));
  const dynamicConfig = await DynamicConfig.open(metadata, config, !mirror);
  const topics = await Topics.open({ ...basics, store, metadata, mirror, members });
  dynamicConfig.onChanged = (): void => topics.reconfigure();
  const cluster = code && mirror && session && new code.Cluster({ ...basics, mirror, session, store, topics, network });
  const replicas = new Replicas({ ...basics, store, topics });
  const producerIds = new ProducerIds(metadata);
  const topicIdOf = (topic: string): string | undefined => topics.get(topic)?.id;
  const groups = new Coordinators(OFFSETS_TOPIC, { ...basics, topics, replicas }, (log) => {
    return new GroupCoordinator({ ...basics, log, isAlone: !cluster, topicIdOf });
  });
  const route = { topics, replicas, groups, cluster, config };
  const connections = { lastId: 0 };
  const transactions = new Coordinators(TRANSACTIONS_TOPIC, { ...basics, topics, replicas }, (log) => {
    return new TransactionCoordinator({
      ...basics,
      log,
      producerIds,
      connections,
      writeMarker: deliverMarker.bind(null, route),
    });
  });
  topics.onDeleted = async (): Promise<void> => {
    await Promise.all(groups.loaded().map((each) => each.forgetDeletedTopics()));
  };
  // Another broker may make the topic again at once, so its offsets go in this turn.
  if (cluster)
    topics.listeners.push({ onChanged(): void {}, onRemoved: () => void topics.onDeleted().catch((): void => {}) });
  return {
    ...basics,
    ...route,
    metadata,
    members,
    security: await openSecurity({ ...basics, metadata }),
    clusterId: store.clusterId,
    dynamicConfig,
    producerIds,
    transactions,
    connections,
    outbox: { unsentBytes: 0 },
    traffic: { recordsIn: 0, bytesIn: 0, recordsOut: 0, bytesOut: 0 },
  };
}

/** A single broker leads everything from the start, and finishes what was decided before a crash. */
export async function startAlone({
  topics,
  replicas,
  groups,
  transactions,
  config,
  logger,
}: BrokerParts): Promise<void> {
  await createInternalTopics(topics, config);
  replicas.start();
  await Promise.all([groups.whenLoaded(), transactions.whenLoaded()]);
  await Promise.all(transactions.loaded().map((each) => each.idle()));
  await tidy(topics, logger);
}
