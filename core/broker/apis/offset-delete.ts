import type { TopicPartition } from '../../client/batch-api.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { CONSUMER_PROTOCOL_TYPE } from '../../protocol/messages/consumer-protocol.ts';
import { OffsetDelete } from '../../protocol/messages/offsets.ts';
import { orRefusal } from '../refusal.ts';
import { distinctPartitions } from './distinct.ts';
import { type Handler, handler, mapPartitions } from './handler.ts';

export const offsetDelete: Handler = handler(OffsetDelete, (request, { broker }) =>
  orRefusal(async () => {
    const coordinator = broker.groups.of(request.groupId);
    const group = coordinator.find(request.groupId);
    if (!group) return { errorCode: ErrorCode.GroupIdNotFound };
    if (group.state !== 'Empty' && group.protocolType !== CONSUMER_PROTOCOL_TYPE) {
      return { errorCode: ErrorCode.NonEmptyGroup };
    }
    const removed: TopicPartition[] = [];
    const topics = mapPartitions(distinctPartitions(request.topics), (topic, partition) => {
      if (!broker.topics.partition(topic, partition))
        return { partition, errorCode: ErrorCode.UnknownTopicOrPartition };
      if (group.isSubscribed(topic)) return { partition, errorCode: ErrorCode.GroupSubscribedToTopic };
      removed.push({ topic, partition });
      return { partition };
    });
    coordinator.removeOffsets(group.id, removed);
    await coordinator.durable();
    return { topics };
  }),
);
