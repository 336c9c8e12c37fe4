import { present } from '../../common/errors.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import {
  Assignment,
  CONSUMER_PROTOCOL_TYPE,
  Subscription,
  CONSUMER_PROTOCOL_VERSION as VERSION,
} from '../../protocol/messages/consumer-protocol.ts';
import { JoinGroup, SyncGroup } from '../../protocol/messages/groups.ts';
import type { ResponseOf } from '../../protocol/wire/api.ts';
import type { GroupMetadata, GroupSubscriber, TopicPartition } from '../batch-api.ts';
import type { Connection } from '../cluster/connection.ts';
import type { Router } from '../cluster/router.ts';
import type { ConsumerSettings } from '../consumer/settings.ts';
import { countPartitions, type PartitionCounts } from '../consumer/topic-watch.ts';
import { check } from '../errors.ts';
import { byTopic, flattenNumbers } from '../partitions.ts';

export interface Candidate {
  readonly groupId: string;
  /** Set as soon as the coordinator gives one, so that a retry and a leave can name it. */
  memberId: string;
  readonly generationId: number;
  /** The last generation in which the group heard what this member owns, whether or not an assignment came of it. */
  heardInGeneration: number;
  /** A generation went by without that, so another member may have had its partitions. */
  wasPassedOver: boolean;
  readonly topics: readonly string[];
  readonly owned: readonly TopicPartition[];
}

export interface AssignmentBasis {
  /** Those of every member, whether they exist or not. */
  readonly topics: readonly string[];
  readonly counts: PartitionCounts;
}

export interface Joined {
  readonly metadata: GroupMetadata;
  readonly partitions: readonly TopicPartition[];
  readonly userData: Buffer | null;
  readonly needsAnotherRound: boolean;
  /** What the assignment was made from, if this member made it. */
  readonly basis: AssignmentBasis | undefined;
}

export function decodeAssignment(bytes: Buffer): Pick<Joined, 'partitions' | 'userData'> {
  if (bytes.length === 0) return { partitions: [], userData: null };
  const { topics, userData } = Assignment.decodeVersioned(bytes, VERSION);
  return { partitions: flattenNumbers(topics), userData };
}

function subscriberOf({
  memberId,
  groupInstanceId,
  metadata,
}: ResponseOf<typeof JoinGroup>['members'][number]): GroupSubscriber {
  const { topics, userData, owned, generationId } = Subscription.decodeVersioned(metadata, VERSION);
  return { memberId, groupInstanceId, topics, userData, generationId, ownedPartitions: flattenNumbers(owned) };
}

async function lead(
  router: Router,
  settings: ConsumerSettings,
  joined: ResponseOf<typeof JoinGroup>,
): Promise<{ basis: AssignmentBasis; assignments: { memberId: string; assignment: Buffer }[] }> {
  const members = joined.members.map(subscriberOf);
  const topics = members.flatMap((member) => member.topics);
  const counts = await countPartitions(router, topics);
  const basis = { topics, counts };
  if (joined.skipAssignment) return { basis, assignments: [] };
  const assignor = present(
    settings.assignors.find(({ name }) => name === joined.protocolName),
    'the chosen assignor',
  );
  const assignments = Array.from(assignor.assign(members, counts), ([memberId, { partitions, userData = null }]) => ({
    memberId,
    assignment: Assignment.encodeVersioned(VERSION, {
      topics: byTopic(partitions, (each) => each.partition),
      userData,
    }),
  }));
  return { basis, assignments };
}

/** One attempt at JoinGroup and SyncGroup. `router` serves the metadata that a leader needs. */
export async function joinOnce(
  connection: Connection,
  router: Router,
  settings: ConsumerSettings,
  candidate: Candidate,
): Promise<Joined> {
  const { groupInstanceId, sessionTimeoutMs, rebalanceTimeoutMs } = settings;
  const { groupId, topics, owned, generationId } = candidate;
  const protocols = settings.assignors.map((assignor) => ({
    name: assignor.name,
    metadata: Subscription.encodeVersioned(VERSION, {
      topics,
      userData: assignor.userData?.(owned, generationId) ?? null,
      owned: byTopic(owned, (each) => each.partition),
      generationId,
    }),
  }));
  const request = {
    groupId,
    groupInstanceId,
    sessionTimeoutMs,
    rebalanceTimeoutMs,
    protocols,
    protocolType: CONSUMER_PROTOCOL_TYPE,
  };
  const wait = { waitMs: rebalanceTimeoutMs };
  let joined = await connection.send(JoinGroup, { ...request, memberId: candidate.memberId }, wait);
  if (joined.errorCode === ErrorCode.MemberIdRequired) {
    candidate.memberId = joined.memberId;
    joined = await connection.send(JoinGroup, { ...request, memberId: candidate.memberId }, wait);
  }
  const { memberId, leader, protocolName } = check(joined, `Joining the group ${groupId}`);
  candidate.memberId = memberId;
  candidate.wasPassedOver ||= owned.length > 0 && joined.generationId > candidate.heardInGeneration + 1;
  candidate.heardInGeneration = joined.generationId;
  const led = leader === memberId ? await lead(router, settings, joined) : undefined;
  const metadata = { groupId, generationId: joined.generationId, memberId, groupInstanceId };
  const sync = { ...metadata, protocolType: CONSUMER_PROTOCOL_TYPE, protocolName, assignments: led?.assignments ?? [] };
  const { assignment } = check(await connection.send(SyncGroup, sync, wait), `Joining the group ${groupId}`);
  const { partitions, userData } = decodeAssignment(assignment);
  const assignor = settings.assignors.find(({ name }) => name === protocolName);
  const needsAnotherRound = assignor?.asksForAnotherRound?.(userData) ?? false;
  return { metadata, partitions, userData, needsAnotherRound, basis: led?.basis };
}
