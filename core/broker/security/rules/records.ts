import { KafkaError } from '../../../protocol/kafka-error.ts';
import {
  DeleteRecords,
  Fetch,
  ListOffsets,
  OffsetForLeaderEpoch,
  Produce,
} from '../../../protocol/messages/records.ts';
import { forAllowedTopics, type Rule, refuseTopics, rule, TOPIC_DENIED, TRANSACTION_DENIED } from './rule.ts';

export const RECORD_RULES: readonly Rule[] = [
  // A write joins its transaction by itself, so it needs all that AddPartitionsToTxn would.
  rule(Produce, async (request, context) => {
    const { transactionalId } = request;
    const response =
      transactionalId === null || context.access.may('Write', 'transactionalId', transactionalId)
        ? await forAllowedTopics('Write', request, context)
        : { topics: refuseTopics(request.topics, TRANSACTION_DENIED) };
    // With acks=0 the handler gives no response, so there is one only if something was refused.
    if (request.acks !== 0 || response === undefined) return response;
    throw new KafkaError(TOPIC_DENIED.errorCode, `${context.access.principal} may not write all that it sent.`);
  }),

  rule(Fetch, (request, context) => {
    if (request.replicaId < 0) return forAllowedTopics('Read', request, context);
    // A follower's fetch moves the high watermark, and sees what is not yet committed.
    if (context.access.mayOnCluster('ClusterAction')) return context.handle(request);
    return { topics: refuseTopics(request.topics, TOPIC_DENIED) };
  }),

  rule(ListOffsets, (request, context) =>
    context.access.hasOnCluster('ClusterAction')
      ? context.handle(request)
      : forAllowedTopics('Describe', request, context),
  ),

  rule(OffsetForLeaderEpoch, (request, context) =>
    context.access.hasOnCluster('ClusterAction')
      ? context.handle(request)
      : forAllowedTopics('Describe', request, context),
  ),

  rule(DeleteRecords, (request, context) => forAllowedTopics('Delete', request, context)),
];
