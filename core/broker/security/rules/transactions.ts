import { ErrorCode } from '../../../protocol/error-codes.ts';
import { TxnOffsetCommit } from '../../../protocol/messages/offsets.ts';
import {
  AddOffsetsToTxn,
  AddPartitionsToTxn,
  DescribeProducers,
  DescribeTransactions,
  EndTxn,
  InitProducerId,
  ListTransactions,
  WriteTxnMarkers,
} from '../../../protocol/messages/transactions.ts';
import type { Access } from '../access.ts';
import {
  CLUSTER_DENIED,
  forAllowedTopics,
  GROUP_DENIED,
  onlyIf,
  type Rule,
  refuseTopics,
  rule,
  split,
  TOPIC_DENIED,
  TRANSACTION_DENIED,
} from './rule.ts';

/** From this version on, brokers send AddPartitionsToTxn to each other on behalf of producers. */
const BETWEEN_BROKERS_SINCE = 4;

function mayWrite(access: Access, { transactionalId }: { readonly transactionalId: string }): boolean {
  return access.may('Write', 'transactionalId', transactionalId);
}

export const TRANSACTION_RULES: readonly Rule[] = [
  onlyIf(
    InitProducerId,
    (access, { transactionalId }) =>
      transactionalId === null
        ? access.writesSomeTopic() || access.mayOnCluster('IdempotentWrite')
        : mayWrite(access, { transactionalId }),
    ({ transactionalId }) => (transactionalId === null ? CLUSTER_DENIED : TRANSACTION_DENIED),
  ),

  rule(AddPartitionsToTxn, (request, { access, version, handle }) => {
    if (version >= BETWEEN_BROKERS_SINCE) {
      return access.mayOnCluster('ClusterAction') ? handle(request) : { ...CLUSTER_DENIED, topics: [] };
    }
    if (!mayWrite(access, request)) return { topics: refuseTopics(request.topics, TRANSACTION_DENIED) };
    const [allowed, denied] = split(request.topics, ({ name }) => access.may('Write', 'topic', name));
    if (denied.length === 0) return handle(request);
    const skipped = refuseTopics(allowed, { errorCode: ErrorCode.OperationNotAttempted });
    return { topics: [...skipped, ...refuseTopics(denied, TOPIC_DENIED)] };
  }),

  rule(AddOffsetsToTxn, (request, { access, handle }) => {
    if (!mayWrite(access, request)) return TRANSACTION_DENIED;
    return access.may('Read', 'group', request.groupId) ? handle(request) : GROUP_DENIED;
  }),

  rule(TxnOffsetCommit, (request, context) => {
    const { topics, groupId } = request;
    if (!mayWrite(context.access, request)) return { topics: refuseTopics(topics, TRANSACTION_DENIED) };
    if (!context.access.may('Read', 'group', groupId)) return { topics: refuseTopics(topics, GROUP_DENIED) };
    return forAllowedTopics('Read', request, context);
  }),

  onlyIf(EndTxn, mayWrite, () => TRANSACTION_DENIED),

  // Alter is for the tool that aborts a hanging transaction.
  onlyIf(
    WriteTxnMarkers,
    (access) => access.hasOnCluster('Alter') || access.mayOnCluster('ClusterAction'),
    ({ markers }) => ({
      markers: markers.map(({ producerId, topics }) => ({ producerId, topics: refuseTopics(topics, CLUSTER_DENIED) })),
    }),
  ),

  rule(DescribeProducers, (request, context) => forAllowedTopics('Read', request, context)),

  rule(DescribeTransactions, async (request, { access, handle }) => {
    const [transactionalIds, denied] = split(request.transactionalIds, (id) =>
      access.may('Describe', 'transactionalId', id),
    );
    const response = await handle({ ...request, transactionalIds });
    const described = response.transactions.map((transaction) => ({
      ...transaction,
      topics: transaction.topics?.filter(({ name }) => access.has('Describe', 'topic', name)),
    }));
    const refusals = denied.map((transactionalId) => ({ transactionalId, ...TRANSACTION_DENIED }));
    return { ...response, transactions: [...described, ...refusals] };
  }),

  rule(ListTransactions, async (request, { access, handle }) => {
    const response = await handle(request);
    const transactions = response.transactions.filter(({ transactionalId }) =>
      access.has('Describe', 'transactionalId', transactionalId),
    );
    return { ...response, transactions };
  }),
];
