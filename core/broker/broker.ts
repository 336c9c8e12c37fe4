import { resolve } from 'node:path';
import { describeError } from '../common/errors.ts';
import { type Logger, silentLogger } from '../common/logger.ts';
import { type Clock, systemClock, type Timer } from '../platform/clock.ts';
import { type Disk, systemDisk } from '../platform/disk.ts';
import { type Network, systemNetwork } from '../platform/network.ts';
import { type Random, systemRandom } from '../platform/random.ts';
import { IN_PROCESS_HOST, inProcessTransport } from '../protocol/in-process-transport.ts';
import type { Dispatcher, Transport } from '../protocol/transport.ts';
import type { BrokerParts } from './apis/handler.ts';
import { assemble, startAlone, tidy } from './assemble.ts';
import type { SharedStore } from './cluster/shared-store.ts';
import { BrokerConfig, type Properties } from './config/broker-config.ts';
import { BrokerDispatcher } from './dispatcher.ts';
import { type Foundation, openFoundation } from './foundation.ts';
import { BrokerServer, type ListeningAddress } from './network/server.ts';
import { type BrokerStatistics, statisticsOf } from './statistics.ts';

export interface BrokerOptions {
  /** The data folder. It is made if need be, and locked until `close`. */
  readonly data: string;
  readonly properties?: Properties | undefined;
  readonly logger?: Logger | undefined;
  readonly clock?: Clock;
  readonly random?: Random;
  readonly disk?: Disk;
  readonly network?: Network;
  /** Stands in for etcd, and so makes this a broker of a cluster. The broker closes it. */
  readonly sharedStore?: SharedStore;
}

export interface Broker {
  readonly nodeId: number;
  readonly isClustered: boolean;
  readonly dispatcher: Dispatcher;
  /** For clients in this process. It reaches this broker with no socket, and the others as this broker does. */
  readonly transport: Transport;
  /** Opens the ports that `listeners` names. A broker of a cluster joins it now, and serves nothing before. */
  listen(): Promise<ListeningAddress[]>;
  /** One round of retention, compaction and expiry, as a timer also runs it. */
  maintain(): Promise<void>;
  statistics(): BrokerStatistics;
  close(): Promise<void>;
}

function transportOf(dispatcher: Dispatcher, { cluster }: BrokerParts): Transport {
  const local = inProcessTransport(dispatcher);
  if (!cluster) return local;
  return {
    bootstrap: local.bootstrap,
    connect: (address, clientId) =>
      (address.host === IN_PROCESS_HOST ? local : cluster.transport).connect(address, clientId),
  };
}

function expire({ groups, transactions, replicas, logger }: BrokerParts): void {
  for (const leadership of replicas.leaderships()) leadership.forgetExpiredProducers();
  for (const coordinator of [...groups.loaded(), ...transactions.loaded()]) {
    try {
      coordinator.expire();
    } catch (error) {
      logger.warn(`Old offsets and transactional ids cannot be removed yet: ${describeError(error)}`);
    }
  }
}

function run(parts: BrokerParts, { store, own, code }: Foundation, network: Network): Broker {
  const { clock, config, cluster, groups, transactions, topics, logger } = parts;
  const dispatcher = new BrokerDispatcher(parts);
  const server = new BrokerServer(dispatcher, network);
  const replication = code && cluster && new code.Replication({ ...parts, cluster });
  let joining: Promise<void> | undefined;
  let closing: Promise<void> | undefined;
  let timer: Timer;

  const maintain = async (): Promise<void> => {
    expire(parts);
    if (!replication) await tidy(topics, logger);
    else if (joining !== undefined) replication.onUnsettled();
    await store.maintain();
  };
  const schedule = (): void => {
    if (dispatcher.closed) return;
    const intervalMs = config.number('log.retention.check.interval.ms');
    timer = clock.setTimer(intervalMs, () => void maintain().then(schedule), { background: true });
  };
  const close = async (): Promise<void> => {
    if (cluster) {
      await joining?.catch((): void => {});
      await cluster.handOver();
      replication?.close();
    }
    timer.cancel();
    dispatcher.close();
    parts.security.close();
    await Promise.all([groups.close(), server.close(), transactions.close(), topics.idle()]);
    await own.close();
    const isHealthy = store.partitions().every((log) => !log.failure);
    await store.close();
    await cluster?.leave(isHealthy && store.isClosedSynced);
  };
  schedule();
  return {
    nodeId: config.nodeId,
    isClustered: cluster !== undefined,
    dispatcher,
    transport: transportOf(dispatcher, parts),
    async listen(): Promise<ListeningAddress[]> {
      const addresses = await server.listen();
      if (!cluster || !replication || closing !== undefined) return addresses;
      joining = cluster.join(addresses, replication);
      await joining;
      // With a block of ids in hand, producers can start while etcd is out of reach.
      parts.producerIds.next().catch((): void => {});
      return addresses;
    },
    maintain,
    statistics: (): BrokerStatistics => statisticsOf(parts),
    close(): Promise<void> {
      closing ??= close();
      return closing;
    },
  };
}

/** Resolves once the log, and a single broker's coordinators, have recovered. No port is open until `listen`. */
export async function openBroker(options: BrokerOptions): Promise<Broker> {
  const { logger = silentLogger, clock = systemClock, random = systemRandom } = options;
  const { disk = systemDisk, network = systemNetwork } = options;
  const config = new BrokerConfig(options.properties ?? {}, logger);
  const basics = { folder: resolve(options.data), config, clock, random, logger, disk };
  const foundation = await openFoundation(basics, options.sharedStore);
  let parts: BrokerParts | undefined;
  try {
    parts = await assemble(basics, foundation, network);
    if (!parts.cluster) await startAlone(parts);
    return run(parts, foundation, network);
  } catch (error) {
    parts?.security.close();
    await Promise.all([parts?.groups.close(), parts?.transactions.close()]);
    foundation.mirror?.close();
    await foundation.store.close();
    throw error;
  }
}
