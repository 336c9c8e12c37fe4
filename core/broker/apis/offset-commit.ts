import { ErrorCode } from '../../protocol/error-codes.ts';
import { OFFSETS_TOPIC } from '../../protocol/messages/internal-topics.ts';
import { OffsetCommit, TxnOffsetCommit } from '../../protocol/messages/offsets.ts';
import { TRANSACTIONS_V2_SINCE } from '../../protocol/messages/transactions.ts';
import type { RequestOf, ResponseInput } from '../../protocol/wire/api.ts';
import type { GroupCoordinator } from '../groups/coordinator.ts';
import type { OffsetCommit as Commit } from '../groups/offsets.ts';
import { orRefusal } from '../refusal.ts';
import { admit } from '../transactions/admission.ts';
import { distinctPartitions } from './distinct.ts';
import { type BrokerParts, type Handler, handler, mapPartitions } from './handler.ts';

type Request = Pick<RequestOf<typeof OffsetCommit>, 'groupId' | 'topics'>;

/** Hands the acceptable offsets to `store`, and answers for each partition once they are durable. */
async function commitEach(
  request: Request,
  broker: BrokerParts,
  store: (coordinator: GroupCoordinator, commits: readonly Commit[]) => void,
): Promise<ResponseInput<typeof OffsetCommit>> {
  const commits: Commit[] = [];
  const commitTimeMs = broker.clock.nowMs();
  const checked = mapPartitions(
    distinctPartitions(request.topics),
    (topic, { partition, offset, leaderEpoch, metadata }) => {
      const known = broker.topics.get(topic);
      if (!known?.partitions[partition]) return { partition, errorCode: ErrorCode.UnknownTopicOrPartition };
      if (Buffer.byteLength(metadata ?? '') > broker.config.number('offset.metadata.max.bytes')) {
        return { partition, errorCode: ErrorCode.OffsetMetadataTooLarge };
      }
      commits.push({
        topic,
        topicId: known.id,
        partition,
        offset,
        leaderEpoch,
        metadata: metadata ?? '',
        commitTimeMs,
      });
      return { partition };
    },
  );
  const outcome = await orRefusal(async () => {
    const coordinator = broker.groups.of(request.groupId);
    store(coordinator, commits);
    await coordinator.durable();
    return {};
  });
  return { topics: mapPartitions(checked, (_, answer) => ({ ...outcome, ...answer })) };
}

export const offsetCommit: Handler = handler(OffsetCommit, (request, { broker }) =>
  commitEach(request, broker, (coordinator, commits) => coordinator.commit(request, commits)),
);

export const txnOffsetCommit: Handler = handler(TxnOffsetCommit, async (request, { broker, version }) => {
  const { groups, replicas } = broker;
  const { producerId, producerEpoch } = request;
  const partition = groups.partitionOf(request.groupId);
  const enlists = version >= TRANSACTIONS_V2_SINCE.TxnOffsetCommit;
  const outcome = await orRefusal(async () => {
    const leadership = replicas.leadership(OFFSETS_TOPIC, partition);
    const admission = await admit(broker, request, [leadership], enlists);
    return commitEach(request, broker, (coordinator, commits) => {
      leadership.check();
      admission(leadership, request);
      coordinator.commit(request, commits, { producerId, producerEpoch });
    });
  });
  const topics =
    'topics' in outcome
      ? outcome.topics
      : mapPartitions(request.topics, (_, each) => ({ partition: each.partition, ...outcome }));
  // This request has no code for a fenced producer, a transaction that is still completing, or a leader.
  const replacements: Readonly<Record<number, number>> = {
    [ErrorCode.ProducerFenced]: ErrorCode.InvalidProducerEpoch,
    [ErrorCode.NotLeaderOrFollower]: ErrorCode.NotCoordinator,
    [ErrorCode.KafkaStorageError]: ErrorCode.CoordinatorNotAvailable,
    [ErrorCode.ConcurrentTransactions]: ErrorCode.CoordinatorLoadInProgress,
  };
  return {
    topics: mapPartitions(topics, (_, { partition: each, errorCode = ErrorCode.None }) => ({
      partition: each,
      errorCode: replacements[errorCode] ?? errorCode,
    })),
  };
});
