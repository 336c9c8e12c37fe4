import type { Logger } from '../../common/logger.ts';
import type { Clock } from '../../platform/clock.ts';
import type { Random } from '../../platform/random.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import type { Metadata } from '../../protocol/messages/cluster.ts';
import type { Address, Transport } from '../../protocol/transport.ts';
import type { ResponseOf } from '../../protocol/wire/api.ts';
import type { TopicPartition } from '../batch-api.ts';

export interface ClientSettings {
  readonly transport: Transport;
  readonly clientId: string;
  readonly requestTimeoutMs: number;
  readonly retryTimeoutMs: number;
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
}

export interface TopicRoutes {
  readonly topicId: string;
  /** By partition; -1 where there is none. */
  readonly leaders: readonly number[];
  /** By partition; -1 where the broker names none. */
  readonly leaderEpochs: readonly number[];
}

const FIRST_BACKOFF_MS = 10;
const LONGEST_BACKOFF_MS = 1000;

interface Route {
  readonly leader: number;
  readonly leaderEpoch: number;
}

/** A broker that is cut off still names a replaced leader, whose log may end before what has been read. */
function newerRoute(known: TopicRoutes, told: Route & { readonly partition: number }): Route {
  const [leader = -1, leaderEpoch = -1] = [known.leaders[told.partition], known.leaderEpochs[told.partition]];
  return told.leaderEpoch >= 0 && told.leaderEpoch < leaderEpoch ? { leader, leaderEpoch } : told;
}

/** What the clients of one log know of where things are. Any of it may be out of date. */
export class Cluster {
  readonly settings: ClientSettings;
  readonly brokers: Map<number, Address> = new Map();
  readonly topics: Map<string, TopicRoutes> = new Map();

  constructor(settings: ClientSettings) {
    this.settings = settings;
  }

  learn({ brokers, topics }: ResponseOf<typeof Metadata>): void {
    for (const { nodeId, host, port } of brokers) this.brokers.set(nodeId, { host, port });
    for (const { name, errorCode, topicId, partitions } of topics) {
      if (errorCode === ErrorCode.UnknownTopicOrPartition) this.topics.delete(name ?? '');
      if (errorCode !== ErrorCode.None || name === null || partitions.length === 0) continue;
      const known = this.topics.get(name);
      const routes = partitions
        .toSorted((left, right) => left.partition - right.partition)
        .map((told) => (known?.topicId === topicId ? newerRoute(known, told) : told));
      const leaders = routes.map(({ leader }) => leader);
      this.topics.set(name, { topicId, leaders, leaderEpochs: routes.map(({ leaderEpoch }) => leaderEpoch) });
    }
  }

  leaderOf({ topic, partition }: TopicPartition): number | undefined {
    const leader = this.topics.get(topic)?.leaders[partition];
    return leader !== undefined && this.brokers.has(leader) ? leader : undefined;
  }

  /** Doubles with each failure, and is spread so that clients do not all return at once. */
  backoffMs(failures: number): number {
    const delayMs = Math.min(FIRST_BACKOFF_MS * 2 ** failures, LONGEST_BACKOFF_MS);
    return Math.round(delayMs * (0.8 + 0.4 * this.settings.random.fraction()));
  }
}
