import { groupBy } from '../../client/partitions.ts';
import type { Logger } from '../../common/logger.ts';
import type { Clock, Timer } from '../../platform/clock.ts';
import { Chore } from '../cluster/chore.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { BROKER_PREFIX, type Members } from '../cluster/members.ts';
import { type PartitionPlace, placesOf } from '../cluster/partition-changes.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import { type PartitionState, withDamaged } from '../metadata/partition-state.ts';
import { DELETED_PREFIX, partitionKey, type Topic } from '../metadata/topic-view.ts';
import type { Topics } from '../metadata/topics.ts';
import { Fetcher, type Throttle } from './fetcher.ts';
import type { Following } from './following.ts';
import type { Replica, Replicas, ReplicationHost } from './replicas.ts';

const CHECKS_PER_LAG_TIME = 10;

export interface ReplicationParts {
  readonly cluster: Cluster;
  readonly members: Members;
  readonly topics: Topics;
  readonly replicas: Replicas;
  readonly config: BrokerConfig;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** The background work of a broker's replicas in a cluster: fetching, making logs, and changing in-sync sets. */
export class Replication implements ReplicationHost {
  readonly clock: Clock;
  readonly members: Members;
  readonly maxLagMs: number;
  readonly #parts: ReplicationParts;
  readonly #fetchers: Map<number, Fetcher> = new Map();
  readonly #throttle: Throttle = { aheadBytes: 0, atMs: Number.NEGATIVE_INFINITY };
  readonly #settling: Chore;
  readonly #proposing: Chore;
  #timer: Timer | undefined;

  constructor(parts: ReplicationParts) {
    this.#parts = parts;
    this.clock = parts.clock;
    this.members = parts.members;
    this.maxLagMs = parts.config.number('replica.lag.time.max.ms');
    this.#settling = new Chore(parts, 'take up every partition', () => this.#settle());
    this.#proposing = new Chore(parts, 'change in-sync sets', () => this.#propose());
  }

  start(): void {
    const { cluster, replicas } = this.#parts;
    replicas.start(this);
    cluster.mirror.watch(DELETED_PREFIX, () => this.onUnsettled());
    cluster.mirror.watch(BROKER_PREFIX, () => this.#reviewNewcomers());
    this.onUnsettled();
    this.#check();
  }

  follow(following: Following): void {
    const { leader } = following;
    const fetcher = this.#fetchers.get(leader) ?? new Fetcher({ ...this.#parts, throttle: this.#throttle }, leader);
    this.#fetchers.set(leader, fetcher);
    fetcher.add(following);
  }

  unfollow(following: Following): void {
    this.#fetchers.get(following.leader)?.remove(following);
  }

  onUnsettled(): void {
    this.#settling.request();
  }

  onProposal(): void {
    this.#proposing.request();
  }

  close(): void {
    this.#timer?.cancel();
    this.#settling.stop();
    this.#proposing.stop();
    this.#parts.replicas.close();
    this.#parts.cluster.peers.close();
  }

  /** A proposal to add a broker is void once that broker's entry has changed, unless it was written first. */
  #reviewNewcomers(): void {
    const { cluster, replicas } = this.#parts;
    for (const leadership of replicas.leaderships()) {
      const { log, inSync } = leadership;
      // Many changes can arrive at once, and a newer state among them has yet to reach the leadership.
      const stored = cluster.mirror.get(partitionKey(log.topicId, log.index))?.value;
      if (inSync && stored === inSync.state) leadership.update(inSync.state, inSync.minInSync);
    }
  }

  async #settle(): Promise<void> {
    const { topics, replicas, cluster, config } = this.#parts;
    const lacking = (): PartitionPlace[] =>
      placesOf(topics.all()).filter(({ topicId, index }) => !replicas.find(topics.withId(topicId)?.name ?? '', index));
    const before = new Set(lacking().map(({ topicId, index }) => partitionKey(topicId, index)));
    try {
      await topics.tidy();
    } catch (error) {
      // Others must not wait for a replica whose log cannot be made.
      replicas.refresh();
      const failed = lacking().filter(({ topicId, index }) => before.has(partitionKey(topicId, index)));
      await cluster.changes.apply(failed, (state, topic) =>
        withDamaged(state, config.nodeId, topic.config.minInSyncReplicas),
      );
      throw error;
    }
    replicas.refresh();
  }

  #check(): void {
    const { clock } = this.#parts;
    const intervalMs = this.maxLagMs / CHECKS_PER_LAG_TIME;
    const dueMs = clock.monotonicMs() + intervalMs;
    this.#timer = clock.setTimer(intervalMs, () => {
      // After this process has stood still, the followers' fetches are waiting to be read.
      const hasStalled = clock.monotonicMs() - dueMs > intervalMs;
      if (!hasStalled) this.#review();
      this.#check();
    });
  }

  #review(): void {
    const { replicas, logger } = this.#parts;
    if (replicas.all().some(({ log }) => log.failure)) {
      this.onProposal();
      this.onUnsettled();
    }
    const laggards = replicas
      .leaderships()
      .flatMap(({ log, inSync }) => (log.failure ? [] : (inSync?.dropLaggards() ?? [])));
    for (const [nodeId, { length }] of groupBy(laggards, (each) => each)) {
      logger.warn(
        `Broker ${nodeId} has been behind for ${this.maxLagMs} ms. Partitions in which it is out of sync: ${length}.`,
      );
    }
  }

  #propose(): Promise<void> {
    const { cluster, replicas } = this.#parts;
    const pending = replicas.all().filter(({ log, leadership }) => log.failure ?? leadership?.inSync?.proposed);
    return cluster.changes.apply(
      pending.map(({ log }) => log),
      (state, topic, index) => this.#wanted(replicas.find(topic.name, index), state, topic),
    );
  }

  #wanted(replica: Replica | undefined, state: PartitionState, topic: Topic): PartitionState {
    // A replica whose disk has failed makes way for the others.
    if (replica?.log.failure) return withDamaged(state, this.#parts.config.nodeId, topic.config.minInSyncReplicas);
    const inSync = replica?.leadership?.inSync;
    return (inSync?.state === state && inSync.proposed) || state;
  }
}
