// The names and the user data are those of the Java client, so that its members can share a group with ours.
import { present } from '../../common/errors.ts';
import type { Assignor, GroupSubscriber, MemberAssignment, TopicPartition } from '../batch-api.ts';
import { partitionName, without } from '../partitions.ts';

type Counts = ReadonlyMap<string, number>;
type Assignments = Map<string, MemberAssignment>;

interface Share {
  readonly member: GroupSubscriber;
  readonly topics: ReadonlySet<string>;
  readonly partitions: TopicPartition[];
}

/** Static members come first, by instance id, so that a restart with a new member id moves nothing. */
function emptyShares(members: readonly GroupSubscriber[]): Share[] {
  const rank = ({ groupInstanceId, memberId }: GroupSubscriber): string =>
    groupInstanceId === null ? `1${memberId}` : `0${groupInstanceId}`;
  return members
    .toSorted((left, right) => (rank(left) < rank(right) ? -1 : 1))
    .map((member) => ({ member, topics: new Set(member.topics), partitions: [] }));
}

function partitionsOf(topic: string, counts: Counts): TopicPartition[] {
  return Array.from({ length: counts.get(topic) ?? 0 }, (_, partition) => ({ topic, partition }));
}

function wantedTopics(shares: readonly Share[]): string[] {
  return [...new Set(shares.flatMap((share) => share.member.topics))].sort();
}

function assignmentsOf(shares: readonly Share[]): Assignments {
  return new Map(shares.map(({ member, partitions }) => [member.memberId, { partitions }]));
}

const range: Assignor = {
  name: 'range',
  cooperative: false,
  assign(members: readonly GroupSubscriber[], counts: Counts): Assignments {
    const shares = emptyShares(members);
    for (const topic of wantedTopics(shares)) {
      const remaining = partitionsOf(topic, counts);
      shares
        .filter((share) => share.topics.has(topic))
        .forEach((share, index, takers) => {
          share.partitions.push(...remaining.splice(0, Math.ceil(remaining.length / (takers.length - index))));
        });
    }
    return assignmentsOf(shares);
  },
};

const roundRobin: Assignor = {
  name: 'roundrobin',
  cooperative: false,
  assign(members: readonly GroupSubscriber[], counts: Counts): Assignments {
    const shares = emptyShares(members);
    let turn = 0;
    for (const partition of wantedTopics(shares).flatMap((topic) => partitionsOf(topic, counts))) {
      let share: Share;
      do share = present(shares[turn++ % shares.length], 'a member');
      while (!share.topics.has(partition.topic));
      share.partitions.push(partition);
    }
    return assignmentsOf(shares);
  },
};

/** The claimants of each partition in the newest generation that claims it. More than one means a dispute. */
function ownersOf(shares: readonly Share[]): Map<string, Share[]> {
  const owners = new Map<string, Share[]>();
  for (const share of shares) {
    for (const name of new Set(share.member.ownedPartitions.map(partitionName))) {
      const rivals = owners.get(name) ?? [];
      const lead = share.member.generationId - (rivals[0]?.member.generationId ?? Number.NEGATIVE_INFINITY);
      if (lead >= 0) owners.set(name, lead > 0 ? [share] : [...rivals, share]);
    }
  }
  return owners;
}

function lightest(shares: readonly Share[], topic: string): Share {
  return shares
    .filter((share) => share.topics.has(topic))
    .reduce((best, share) => (share.partitions.length < best.partitions.length ? share : best));
}

/** Moves one partition off the fullest member that can spare one, taking the one it gained last. */
function relieve(shares: readonly Share[]): boolean {
  for (const giver of shares.toSorted((left, right) => right.partitions.length - left.partitions.length)) {
    const tried = new Set<string>();
    for (let index = giver.partitions.length - 1; index >= 0; index--) {
      const { topic } = present(giver.partitions[index], 'a partition');
      if (tried.has(topic)) continue;
      tried.add(topic);
      const taker = lightest(shares, topic);
      if (taker.partitions.length + 1 >= giver.partitions.length) continue;
      taker.partitions.push(...giver.partitions.splice(index, 1));
      return true;
    }
  }
  return false;
}

/**
 * Marks a static member that has partitions to give up. If it restarts before it has joined again, it is handed the same
 * assignment with no rebalance, and only this tells it that those partitions still have no owner. Other clients ignore it.
 */
const ANOTHER_ROUND: Buffer = Buffer.from('rejoin');

const cooperativeSticky: Assignor = {
  name: 'cooperative-sticky',
  cooperative: true,
  userData(_owned: readonly TopicPartition[], generationId: number): Buffer {
    const data = Buffer.alloc(4);
    data.writeInt32BE(generationId);
    return data;
  },
  assign(members: readonly GroupSubscriber[], counts: Counts): Assignments {
    const shares = emptyShares(members);
    const owners = ownersOf(shares);
    const free: TopicPartition[] = [];
    for (const partition of wantedTopics(shares).flatMap((topic) => partitionsOf(topic, counts))) {
      const [owner, rival] = owners.get(partitionName(partition)) ?? [];
      (owner?.topics.has(partition.topic) && !rival ? owner.partitions : free).push(partition);
    }
    for (const partition of free) lightest(shares, partition.topic).partitions.push(partition);
    while (relieve(shares));
    // A partition that changes hands goes to nobody this round: its owner gives it up and joins again.
    const isAvailable = (partition: TopicPartition, share: Share): boolean =>
      (owners.get(partitionName(partition)) ?? []).every((owner) => owner === share);
    return new Map(
      shares.map((share) => {
        const { memberId, groupInstanceId, ownedPartitions } = share.member;
        const partitions = share.partitions.filter((each) => isAvailable(each, share));
        const isMarked = groupInstanceId !== null && without(ownedPartitions, partitions).length > 0;
        return [memberId, isMarked ? { partitions, userData: ANOTHER_ROUND } : { partitions }];
      }),
    );
  },
  asksForAnotherRound: (userData: Buffer | null): boolean => userData?.equals(ANOTHER_ROUND) ?? false,
};

export const ASSIGNORS: Readonly<Record<'range' | 'round-robin' | 'cooperative-sticky', Assignor>> = {
  range,
  'round-robin': roundRobin,
  'cooperative-sticky': cooperativeSticky,
};
