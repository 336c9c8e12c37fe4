import { ErrorCode, errorName } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { OFFSETS_TOPIC } from '../../protocol/messages/internal-topics.ts';
import { WriteTxnMarkers } from '../../protocol/messages/transactions.ts';
import type { BrokerParts } from '../apis/handler.ts';
import { COMMIT_TIMEOUT_MS, type DecidedMarker, type Leadership } from '../replication/leadership.ts';

type Parts = Pick<BrokerParts, 'topics' | 'replicas' | 'groups' | 'cluster' | 'config'>;

/** Resolves once the marker is committed. Pending offsets are settled in the same turn, so in the order of the log. */
export function appendMarker(leadership: Leadership, marker: DecidedMarker, groups: Parts['groups']): Promise<void> {
  const { topic, index } = leadership.log;
  const { endOffset, duplicate } = leadership.appendMarker(marker);
  if (topic === OFFSETS_TOPIC && !duplicate) groups.at(index)?.settle(marker.producerId, marker.commit);
  return leadership.whenCommitted(endOffset);
}

/** One attempt, wherever the partition's leader is. It resolves at once if the partition is gone. */
export async function deliverMarker(
  parts: Parts,
  name: string,
  partition: number,
  marker: DecidedMarker,
): Promise<void> {
  const { topics, replicas, groups, cluster, config } = parts;
  // It may have been made again, and written to, since this broker heard of its deletion.
  if (cluster && !topics.partition(name, partition)) await cluster.mirror.catchUp();
  const state = topics.partition(name, partition);
  if (!state) return;
  const { leader, leaderEpoch } = state;
  if (!cluster || leader === config.nodeId) return appendMarker(replicas.leadership(name, partition), marker, groups);
  const request = { markers: [{ ...marker, leaderEpoch, topics: [{ name, partitions: [partition] }] }] };
  const call = { api: WriteTxnMarkers, version: WriteTxnMarkers.maxVersion, request };
  const { markers } = await cluster.peers.send(leader, 'markers', call, COMMIT_TIMEOUT_MS);
  const errorCode = markers[0]?.topics[0]?.partitions[0]?.errorCode ?? ErrorCode.UnknownServerError;
  if (errorCode === ErrorCode.None) return;
  throw new KafkaError(errorCode, `The leader of ${name}-${partition} answers ${errorName(errorCode)}.`);
}
