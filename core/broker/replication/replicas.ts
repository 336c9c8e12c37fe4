import { describeError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import type { Clock } from '../../platform/clock.ts';
import type { PartitionLog, Store } from '../../storage/api.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { TopicConfig } from '../config/topic-config.ts';
import { NO_LEADER, type PartitionState } from '../metadata/partition-state.ts';
import type { Topic, TopicView } from '../metadata/topic-view.ts';
import { Following } from './following.ts';
import type { InSyncHost } from './in-sync-set.ts';
import { Leadership, notLeader } from './leadership.ts';

/** What replicas need of a cluster. */
export interface ReplicationHost extends InSyncHost {
  follow(following: Following): void;
  unfollow(following: Following): void;
  /** A log must be made or removed, or a role could not be taken up. Has `refresh` called again. */
  onUnsettled(): void;
}

export interface ReplicasParts {
  readonly store: Store;
  readonly topics: TopicView;
  readonly config: BrokerConfig;
  readonly clock: Clock;
  readonly logger: Logger;
}

export interface Replica {
  readonly log: PartitionLog;
  readonly intake: Leadership['intake'];
  leadership?: Leadership | undefined;
  following?: Following | undefined;
}

function isThrottled({ throttledFollowers }: TopicConfig, index: number, nodeId: number): boolean {
  return throttledFollowers.includes('*') || throttledFollowers.includes(`${index}:${nodeId}`);
}

/** Gives each partition that this broker holds the role that the metadata says, in the same turn as it says so. */
export class Replicas {
  /** Told when this broker begins or ceases to lead a partition. */
  readonly listeners: ((topic: string, index: number, leadership: Leadership | undefined) => void)[] = [];
  readonly #parts: ReplicasParts;
  /** By topic name, then index. */
  readonly #held: Map<string, Map<number, Replica>> = new Map();
  #host: ReplicationHost | undefined;
  #isRunning: boolean = false;
  /** Why the last role could not be taken up. */
  #trouble: unknown;

  constructor(parts: ReplicasParts) {
    this.#parts = parts;
    parts.topics.listeners.push({
      onChanged: (topic, index): void => {
        for (const each of index === undefined ? topic.partitions.keys() : [index]) this.#assume(topic, each);
      },
      onRemoved: ({ name }): void => {
        for (const replica of this.#held.get(name)?.values() ?? []) this.#release(replica);
        this.#host?.onUnsettled();
      },
    });
  }

  /** A single broker has no host. */
  start(host?: ReplicationHost): void {
    this.#host = host;
    this.#isRunning = true;
    for (const topic of this.#parts.topics.all())
      for (const index of topic.partitions.keys()) this.#assume(topic, index);
  }

  /** Takes up the roles of logs that have just been made. Throws if one cannot be taken up yet. */
  refresh(): void {
    this.#trouble = undefined;
    if (this.#isRunning) this.start(this.#host);
    if (this.#trouble !== undefined) throw this.#trouble;
  }

  all(): Replica[] {
    return [...this.#held.values()].flatMap((replicas) => [...replicas.values()]);
  }

  leaderships(): Leadership[] {
    return this.all().flatMap(({ leadership }) => leadership ?? []);
  }

  find(topic: string, index: number): Replica | undefined {
    return this.#held.get(topic)?.get(index);
  }

  /** As `lastKnownLeadership`, but a leader that is probably replaced refuses too: some clients never leave one that only hangs. */
  leadership(topic: string, index: number, knownEpoch: number = -1): Leadership {
    const leadership = this.lastKnownLeadership(topic, index, knownEpoch);
    if (leadership.inSync?.isProbablyReplaced) throw notLeader(topic, index);
    return leadership;
  }

  /** Throws unless this broker's metadata has it lead the partition, in the epoch that the sender knows. */
  lastKnownLeadership(topic: string, index: number, knownEpoch: number = -1): Leadership {
    const replica = this.find(topic, index);
    if (!replica?.leadership) {
      this.#parts.topics.requirePartition(topic, index);
      throw notLeader(topic, index);
    }
    replica.leadership.check(knownEpoch);
    return replica.leadership;
  }

  close(): void {
    this.#isRunning = false;
    for (const replica of this.all()) this.#release(replica);
  }

  #assume(topic: Topic, index: number): void {
    const { store, config } = this.#parts;
    const [state, log] = [topic.partitions[index], store.partition(topic.id, index)];
    if (!this.#isRunning || !state) return;
    const isWanted = state.replicas.includes(config.nodeId);
    const known = this.find(topic.name, index);
    if (known && (known.log !== log || !isWanted)) this.#release(known);
    if (isWanted !== (log !== undefined)) this.#host?.onUnsettled();
    if (!isWanted || !log) return;
    const replica = this.find(topic.name, index) ?? { log, intake: { recordsIn: 0, bytesIn: 0 } };
    this.#held.set(topic.name, (this.#held.get(topic.name) ?? new Map()).set(index, replica));
    log.configure(topic.config);
    if ((replica.leadership ?? replica.following)?.epoch !== state.leaderEpoch) {
      this.#resign(replica);
      this.#takeRole(replica, state, topic.config);
    }
    replica.leadership?.update(state, topic.config.minInSyncReplicas);
    const inSync = replica.leadership?.inSync;
    if (inSync) inSync.throttled = state.replicas.filter((nodeId) => isThrottled(topic.config, index, nodeId));
    if (!replica.following) return;
    replica.following.isThrottled =
      !state.inSync.includes(config.nodeId) && isThrottled(topic.config, index, config.nodeId);
  }

  #takeRole(replica: Replica, state: PartitionState, { minInSyncReplicas }: TopicConfig): void {
    const { config, clock, logger } = this.#parts;
    const { log, intake } = replica;
    if (state.leader === NO_LEADER || (this.#host && log.failure)) return;
    if (state.leader !== config.nodeId) {
      replica.following = new Following(log, state.leader, state.leaderEpoch);
      this.#host?.follow(replica.following);
      return;
    }
    try {
      replica.leadership = new Leadership(log, state, minInSyncReplicas, { clock, intake, host: this.#host });
    } catch (error) {
      // A truncation that the last leader asked for may still be under way.
      logger.debug(`Cannot lead ${log.topic}-${log.index} yet: ${describeError(error)}`);
      this.#trouble = error;
      this.#host?.onUnsettled();
      return;
    }
    for (const listener of this.listeners) listener(log.topic, log.index, replica.leadership);
  }

  #resign(replica: Replica): void {
    const { log, leadership, following } = replica;
    [replica.leadership, replica.following] = [undefined, undefined];
    if (following) this.#host?.unfollow(following);
    if (!leadership) return;
    leadership.end();
    for (const listener of this.listeners) listener(log.topic, log.index, undefined);
  }

  #release(replica: Replica): void {
    const { topic, index } = replica.log;
    this.#resign(replica);
    const replicas = this.#held.get(topic);
    if (replicas?.delete(index) && replicas.size === 0) this.#held.delete(topic);
  }
}
