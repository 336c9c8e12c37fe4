import { MillraceError } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import { type Clock, delay } from '../../platform/clock.ts';
import type { Random } from '../../platform/random.ts';
import type { Peer } from '../../protocol/transport.ts';
import type { Api } from '../../protocol/wire/api.ts';
import type { Fields, ReadStruct, WrittenStruct } from '../../protocol/wire/fields.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { Members } from '../cluster/members.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { Coordinators } from '../coordinators.ts';
import type { GroupCoordinator } from '../groups/coordinator.ts';
import type { DynamicConfig } from '../metadata/dynamic-config.ts';
import type { MetadataStore } from '../metadata/metadata-store.ts';
import type { ProducerIds } from '../metadata/producer-ids.ts';
import type { Topics } from '../metadata/topics.ts';
import type { Replicas } from '../replication/replicas.ts';
import type { Security } from '../security/security.ts';
import type { Traffic } from '../statistics.ts';
import type { TransactionCoordinator } from '../transactions/coordinator.ts';

/** One connection works this long before the others get their turn. */
export const TURN_MS = 20;

/** What requests act on. */
export interface BrokerParts {
  readonly clusterId: string;
  readonly folder: string;
  readonly config: BrokerConfig;
  readonly dynamicConfig: DynamicConfig;
  readonly metadata: MetadataStore;
  readonly security: Security;
  readonly topics: Topics;
  readonly producerIds: ProducerIds;
  readonly members: Members;
  readonly replicas: Replicas;
  /** A single broker has none. */
  readonly cluster: Cluster | undefined;
  readonly groups: Coordinators<GroupCoordinator>;
  readonly transactions: Coordinators<TransactionCoordinator>;
  readonly traffic: Traffic;
  /** Replies that their peers have yet to take, over all connections. */
  readonly outbox: { unsentBytes: number };
  readonly connections: { lastId: number };
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: Logger;
}

export interface Connection extends Peer {
  /** Higher for each later connection. */
  readonly id: number;
  /** Aborts when the connection or the broker closes, and so ends long polls. */
  readonly closed: AbortSignal;
}

export interface RequestContext {
  readonly broker: BrokerParts;
  readonly connection: Connection;
  readonly version: number;
  readonly clientId: string;
  /** Lets the connection's next request start before this one is answered. */
  release(): void;
}

type Answer<Response extends Fields> = WrittenStruct<Response> | undefined;

export interface Handler<Request extends Fields = Fields, Response extends Fields = Fields> {
  readonly api: Api<Request, Response>;
  handle(request: ReadStruct<Request>, context: RequestContext): Promise<Answer<Response>> | Answer<Response>;
}

export function handler<Request extends Fields, Response extends Fields>(
  api: Api<Request, Response>,
  handle: NoInfer<Handler<Request, Response>['handle']>,
): Handler {
  // The dispatcher gives a handler only requests of its own API.
  return { api, handle } as unknown as Handler;
}

export interface Nested<Partition> {
  readonly name: string;
  readonly partitions: readonly Partition[];
}

/** Answers each partition of a request, and keeps the nesting. */
export function mapPartitions<Partition, Result>(
  topics: readonly Nested<Partition>[],
  answer: (topic: string, partition: Partition) => Result,
): { name: string; partitions: Result[] }[] {
  return topics.map(({ name, partitions }) => ({ name, partitions: partitions.map((each) => answer(name, each)) }));
}

export function awaitPartitions<Result>(
  topics: readonly Nested<Promise<Result> | Result>[],
): Promise<{ name: string; partitions: Result[] }[]> {
  return Promise.all(topics.map(async ({ name, partitions }) => ({ name, partitions: await Promise.all(partitions) })));
}

/** For items that are costly or must not overlap. Other connections are served meanwhile, and a close ends the work. */
export async function mapInTurn<Item, Result>(
  items: readonly Item[],
  { broker: { clock }, connection }: RequestContext,
  answer: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  let turnEndMs = clock.monotonicMs() + TURN_MS;
  for (const item of items) {
    if (clock.monotonicMs() > turnEndMs) {
      await delay(clock, 0);
      turnEndMs = clock.monotonicMs() + TURN_MS;
    }
    if (results.length > 0 && connection.closed.aborted) {
      throw new MillraceError('CLOSED', { message: 'it ended before its request was answered.' });
    }
    results.push(await answer(item));
  }
  return results;
}
