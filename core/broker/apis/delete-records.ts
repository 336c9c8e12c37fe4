import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { DeleteRecords } from '../../protocol/messages/records.ts';
import { orRefusal } from '../refusal.ts';
import { distinctPartitions } from './distinct.ts';
import { awaitPartitions, type Handler, handler, mapPartitions } from './handler.ts';

export const deleteRecords: Handler = handler(DeleteRecords, async (request, { broker }) => ({
  topics: await awaitPartitions(
    mapPartitions(distinctPartitions(request.topics), async (name, { partition, offset }) => ({
      partition,
      ...(await orRefusal(async () => {
        const leadership = broker.replicas.leadership(name, partition);
        if (!broker.topics.require(name).config.deletes) {
          throw new KafkaError(ErrorCode.PolicyViolation, "The topic's cleanup.policy does not include delete.");
        }
        const logStartOffset = await leadership.log.deleteRecordsBefore(offset);
        if (leadership.inSync) await leadership.whenFollowersStartAt(logStartOffset, request.timeoutMs);
        return { logStartOffset };
      })),
    })),
  ),
}));
