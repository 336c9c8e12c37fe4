import { describeError, MillraceError } from '../../common/errors.ts';
import type { Network } from '../../platform/network.ts';
import type { Transport } from '../../protocol/transport.ts';
import type { Store } from '../../storage/api.ts';
import { createInternalTopics } from '../metadata/internal-topics.ts';
import { withDamaged, withEmptied, withReadyLeader } from '../metadata/partition-state.ts';
import { newId, type Topics } from '../metadata/topics.ts';
import { interBrokerListenerOf, peerTransport } from '../network/peers.ts';
import type { ListeningAddress } from '../network/server.ts';
import { Controller } from './controller.ts';
import { type FoundingParts, patiently } from './founding.ts';
import { BROKER_PREFIX, FOLDER_PREFIX, type FolderRecord, type Member } from './members.ts';
import type { Mirror } from './mirror.ts';
import { PartitionChanges, placesOf } from './partition-changes.ts';
import { Peers } from './peers.ts';
import type { Session } from './session.ts';

export interface ClusterParts extends FoundingParts {
  readonly session: Session;
  readonly store: Store;
  readonly topics: Topics;
  readonly network: Network;
}

/** What a broker has beyond a single one's parts, and the steps by which it joins and leaves. */
export class Cluster {
  readonly mirror: Mirror;
  readonly changes: PartitionChanges;
  readonly transport: Transport;
  readonly peers: Peers;
  /** The name of the listener by which brokers reach each other. */
  readonly listener: string;
  readonly incarnation: string;
  readonly #parts: ClusterParts;
  #self: Omit<Member, 'status'> | undefined;
  #controller: Controller | undefined;

  constructor(parts: ClusterParts) {
    const { mirror, session, topics, config, network, clock, random } = parts;
    this.#parts = parts;
    this.mirror = mirror;
    this.changes = new PartitionChanges(mirror, topics);
    this.transport = peerTransport(config, network, { clock, random });
    this.listener = interBrokerListenerOf(config);
    this.incarnation = newId(random);
    const { transport, listener } = this;
    this.peers = new Peers({ transport, listener, members: session, nodeId: config.nodeId, clock });
    mirror.watch(BROKER_PREFIX, () => this.peers.dropDeparted());
  }

  /**
   * While its entry says `joining`, nobody elects this broker or adds it to an in-sync set. It uses that time to give
   * up all that its last run held, so that it never leads in an old epoch, or with data that it has lost.
   */
  async join(addresses: readonly ListeningAddress[], replication: { start(): void; close(): void }): Promise<void> {
    const { config, session, store, topics } = this.#parts;
    const self = {
      nodeId: config.nodeId,
      rack: config.text('broker.rack'),
      endpoints: Object.fromEntries(addresses.map(({ name, advertised }) => [name, advertised])),
      directoryId: store.directoryId,
      incarnation: this.incarnation,
    };
    await patiently(this.#parts, async () => {
      await session.announce({ ...self, status: 'joining' });
      await this.#stepDown(this.#hasLostData());
      await this.#recordFolder(config.text('log.sync') !== 'none');
    });
    this.#self = self;
    replication.start();
    for (const prefix of [BROKER_PREFIX, FOLDER_PREFIX])
      this.mirror.watch(prefix, () => this.#stopIfReplaced(replication));
    this.#controller = new Controller({ ...this.#parts, changes: this.changes });
    await patiently(this.#parts, async () => {
      await session.announce({ ...self, status: 'ready' });
      await createInternalTopics(topics, config);
    });
  }

  /** Hands over what this broker leads, so that clients need not wait for its lease to run out. */
  async handOver(): Promise<void> {
    const { session, logger } = this.#parts;
    this.#controller?.close();
    try {
      if (!this.#self) return;
      await session.announce({ ...this.#self, status: 'leaving' });
      await this.#stepDown(false);
    } catch (error) {
      this.#self = undefined;
      session.stop();
      logger.warn(`This broker stops without handing over its partitions: ${describeError(error)}`);
    }
  }

  /** `isSynced` says that the folder was closed with all its data on the disk. */
  async leave(isSynced: boolean): Promise<void> {
    const { session, mirror, logger } = this.#parts;
    try {
      if (this.#self && isSynced) await this.#recordFolder(true);
      await session.end();
    } catch (error) {
      logger.debug(`This broker's lease is left to run out: ${describeError(error)}`);
    } finally {
      session.stop();
      mirror.close();
    }
  }

  /** Two processes under one id would each be taken for the other's replica. */
  #stopIfReplaced(replication: { close(): void }): void {
    const { mirror, config, store, session, logger } = this.#parts;
    const { incarnation } = session.get(config.nodeId) ?? this;
    const { directoryId } = (mirror.get(FOLDER_PREFIX + config.nodeId)?.value as FolderRecord | undefined) ?? store;
    if (!this.#self || (incarnation === this.incarnation && directoryId === store.directoryId)) return;
    this.#self = undefined;
    session.stop();
    this.#controller?.close();
    replication.close();
    logger.error(
      `Another process has joined as broker ${config.nodeId}, so this one serves no more. Stop one of them.`,
    );
  }

  #hasLostData(): boolean {
    const { mirror, config, store, logger } = this.#parts;
    const known = mirror.get(FOLDER_PREFIX + config.nodeId)?.value as FolderRecord | undefined;
    if (!known || (known.directoryId === store.directoryId && known.isDurable)) return false;
    const reason = known.directoryId === store.directoryId ? 'crashed with log.sync=none' : 'has a new data folder';
    logger.warn(`Broker ${config.nodeId} ${reason}, so it copies its partitions again before it may lead them.`);
    return true;
  }

  #stepDown(hasLostData: boolean): Promise<void> {
    const { config, session, topics, store } = this.#parts;
    const isReady = (nodeId: number): boolean => session.get(nodeId)?.status === 'ready';
    return this.changes.apply(placesOf(topics.all()), (state, topic, index) => {
      if (!state.replicas.includes(config.nodeId)) return state;
      const { minInSyncReplicas } = topic.config;
      const isDamaged = store.partition(topic.id, index)?.failure !== undefined;
      const lose = hasLostData ? withEmptied : withDamaged;
      const rest = hasLostData || isDamaged ? lose(state, config.nodeId, minInSyncReplicas) : state;
      return withReadyLeader(rest, isReady, minInSyncReplicas);
    });
  }

  async #recordFolder(isDurable: boolean): Promise<void> {
    const { mirror, config, store, session } = this.#parts;
    const key = FOLDER_PREFIX + config.nodeId;
    const value: FolderRecord = { directoryId: store.directoryId, isDurable };
    while (JSON.stringify(mirror.get(key)?.value) !== JSON.stringify(value)) {
      if (session.get(config.nodeId)?.incarnation !== this.incarnation) {
        throw new MillraceError('CLUSTER_NOT_READY', { message: "This broker's lease in etcd has run out." });
      }
      await mirror.compareAndSwap(
        [{ ...mirror.unchanged(key), value }],
        [mirror.unchanged(BROKER_PREFIX + config.nodeId)],
      );
    }
  }
}
