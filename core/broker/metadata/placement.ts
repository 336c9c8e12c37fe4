import { groupBy } from '../../client/partitions.ts';
import { present } from '../../common/errors.ts';
import type { Member } from '../cluster/members.ts';

type Place = Pick<Member, 'nodeId' | 'rack'>;

/** One broker of each rack, then the next of each, and so on. */
function alternateRacks(brokers: readonly Place[]): Place[] {
  const racks = [...groupBy(brokers, ({ rack }) => rack).values()];
  return brokers.flatMap((_, round) => racks.flatMap((rack) => rack[round] ?? []));
}

/**
 * The replicas of the partition whose turn it is. Leaders go round the brokers. Each follower is on a rack that has
 * the fewest replicas so far, and the followers shift with each round, so that a dead broker's load is shared.
 */
export function placeReplicas(brokers: readonly Place[], turn: number, replicationFactor: number): number[] {
  const ring = alternateRacks(brokers);
  const [first, round] = [turn % ring.length, Math.floor(turn / ring.length)];
  const chosen = [present(ring[first], 'a broker')];
  const others = [...ring.slice(first + 1), ...ring.slice(0, first)];
  const candidates = [...others.splice(round % Math.max(others.length, 1)), ...others];
  const crowdingOf = ({ rack }: Place): number => chosen.filter((each) => each.rack === rack).length;
  while (chosen.length < replicationFactor) {
    const crowding = candidates.map(crowdingOf);
    chosen.push(present(candidates.splice(crowding.indexOf(Math.min(...crowding)), 1)[0], 'a broker'));
  }
  return chosen.map(({ nodeId }) => nodeId);
}
