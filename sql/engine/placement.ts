// Which server keeps each partition of a table. Every server works it out alike from the list of servers.
import { murmur2 } from '../../core/client/producer/key-hash.ts';
import { spanOf } from '../../core/common/bytes.ts';
import { present } from '../../core/common/errors.ts';
import type { Peer } from './peers.ts';

/**
 * For each partition: its owner, then those that stand in for it, in order. This is rendezvous hashing, so that little
 * moves when a server comes or goes, with a cap on each share, since a few partitions would hash unevenly.
 */
export function placePartitions(topic: string, partitionCount: number, peers: readonly Peer[]): Peer[][] {
  const cap = Math.ceil(partitionCount / peers.length);
  const shares = new Map<Peer, number>();
  return Array.from({ length: partitionCount }, (_, partition) => {
    const ranking = peers
      .map((peer) => ({ peer, score: murmur2(spanOf(`${topic} ${partition} ${peer.id}`)) }))
      .sort((left, right) => left.score - right.score || (left.peer.id < right.peer.id ? -1 : 1))
      .map(({ peer }) => peer);
    const owner = present(
      ranking.find((peer) => (shares.get(peer) ?? 0) < cap),
      'a server with room',
    );
    shares.set(owner, (shares.get(owner) ?? 0) + 1);
    return [owner, ...ranking.filter((peer) => peer !== owner)];
  });
}
