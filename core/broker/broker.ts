import { resolve } from 'node:path';
import { describeError } from '../common/errors.ts';
import { type Logger, silentLogger } from '../common/logger.ts';
import { type Clock, systemClock, type Timer } from '../platform/clock.ts';
import { type Disk, systemDisk } from '../platform/disk.ts';
import { type Network, systemNetwork } from '../platform/network.ts';
import { type Random, systemRandom } from '../platform/random.ts';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../protocol/messages/internal-topics.ts';
import type { Dispatcher } from '../protocol/transport.ts';
import type { Store } from '../storage/api.ts';
import { openStore } from '../storage/store.ts';
import type { BrokerParts } from './apis/handler.ts';
import { BrokerConfig, type Properties } from './config/broker-config.ts';
import { CoordinatorLog } from './coordinator-log.ts';
import { BrokerDispatcher } from './dispatcher.ts';
import { GroupCoordinator } from './groups/coordinator.ts';
import { DynamicConfig } from './metadata/dynamic-config.ts';
import { FileMetadata } from './metadata/file-metadata.ts';
import { ProducerIds } from './metadata/producer-ids.ts';
import { Topics } from './metadata/topics.ts';
import { BrokerServer, type ListeningAddress } from './network/server.ts';
import { openSecurity } from './security/security.ts';
import { TransactionCoordinator } from './transactions/coordinator.ts';
import { writeMarker } from './transactions/markers.ts';

export interface BrokerOptions {
  /** The data folder. It is made if need be, and locked until `close`. */
  readonly data: string;
  readonly properties?: Properties | undefined;
  readonly logger?: Logger | undefined;
  readonly clock?: Clock;
  readonly random?: Random;
  readonly disk?: Disk;
  readonly network?: Network;
}

export interface Broker {
  /** For the in-process transport. */
  readonly dispatcher: Dispatcher;
  /** Opens the ports that `listeners` names. */
  listen(): Promise<ListeningAddress[]>;
  /** One round of retention, compaction and expiry, as a timer also runs it. */
  maintain(): Promise<void>;
  close(): Promise<void>;
}

type Basics = Pick<BrokerParts, 'folder' | 'config' | 'clock' | 'random' | 'logger'>;

/** A disk that is still full must not keep the broker from starting, or from serving what it has. */
function tidy(topics: Topics, logger: Logger): Promise<void> {
  return topics.tidy().catch((error: unknown) => {
    logger.warn(`What is left of deleted topics cannot be removed yet: ${describeError(error)}`);
  });
}

async function recover(basics: Basics, store: Store, metadata: FileMetadata): Promise<BrokerParts> {
  const { config } = basics;
  const dynamicConfig = await DynamicConfig.open(metadata, config);
  const topics = await Topics.open({ ...basics, store, metadata });
  dynamicConfig.onChanged = (): void => topics.reconfigure();
  const producerIds = new ProducerIds(metadata);
  const [offsetsLog, transactionsLog] = await Promise.all([
    CoordinatorLog.open(topics, OFFSETS_TOPIC, config.number('offsets.topic.num.partitions')),
    CoordinatorLog.open(topics, TRANSACTIONS_TOPIC, config.number('transaction.state.log.num.partitions')),
  ]);
  const groups = new GroupCoordinator({ ...basics, log: offsetsLog });
  const transactions = new TransactionCoordinator({
    ...basics,
    log: transactionsLog,
    producerIds,
    async writeMarker(topic, partition, marker): Promise<void> {
      const log = topics.findLog(topic, partition);
      if (log) await writeMarker(log, marker, groups.offsets);
    },
  });
  topics.onDeleted = (): Promise<void> => groups.forgetTopics((topic) => !topics.get(topic));
  try {
    groups.recover();
    await transactions.recover();
    await tidy(topics, basics.logger);
  } catch (error) {
    groups.close();
    await transactions.close();
    throw error;
  }
  const outbox = { unsentBytes: 0 };
  const security = await openSecurity({ ...basics, metadata });
  return {
    ...basics,
    metadata,
    security,
    clusterId: store.clusterId,
    dynamicConfig,
    topics,
    producerIds,
    groups,
    transactions,
    outbox,
  };
}

function run(parts: BrokerParts, store: Store, metadata: FileMetadata, network: Network): Broker {
  const { clock, config, groups, transactions, topics, logger } = parts;
  const dispatcher = new BrokerDispatcher(parts);
  const server = new BrokerServer(dispatcher, network);
  let closing: Promise<void> | undefined;
  let timer: Timer;

  const maintain = async (): Promise<void> => {
    try {
      groups.expire();
      transactions.expire();
    } catch (error) {
      logger.warn(`Old offsets and transactional ids cannot be removed yet: ${describeError(error)}`);
    }
    await tidy(topics, logger);
    await store.maintain();
  };
  const schedule = (): void => {
    if (dispatcher.closed) return;
    const intervalMs = config.number('log.retention.check.interval.ms');
    timer = clock.setTimer(intervalMs, () => void maintain().then(schedule), { background: true });
  };
  const close = async (): Promise<void> => {
    timer.cancel();
    dispatcher.close();
    parts.security.close();
    groups.close();
    await Promise.all([server.close(), transactions.close(), topics.idle()]);
    await metadata.close();
    await store.close();
  };
  schedule();
  return {
    dispatcher,
    listen: (): Promise<ListeningAddress[]> => server.listen(),
    maintain,
    close(): Promise<void> {
      closing ??= close();
      return closing;
    },
  };
}

/** Resolves once the log and the coordinators have recovered. No port is open until `listen`. */
export async function openBroker(options: BrokerOptions): Promise<Broker> {
  const { logger = silentLogger, clock = systemClock, random = systemRandom, disk = systemDisk } = options;
  const config = new BrokerConfig(options.properties ?? {}, logger);
  const basics = { folder: resolve(options.data), config, clock, random, logger };
  const store = await openStore({
    ...basics,
    disk,
    sync: config.text('log.sync') === 'none' ? 'none' : 'always',
    producerIdExpirationMs: config.number('producer.id.expiration.ms'),
    compactionMemoryBytes: config.number('log.cleaner.dedupe.buffer.size'),
  });
  try {
    const metadata = new FileMetadata(disk, basics.folder);
    return run(await recover(basics, store, metadata), store, metadata, options.network ?? systemNetwork);
  } catch (error) {
    await store.close();
    throw error;
  }
}
