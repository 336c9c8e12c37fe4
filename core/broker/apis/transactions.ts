import { ErrorCode } from '../../protocol/error-codes.ts';
import { OFFSETS_TOPIC } from '../../protocol/messages/internal-topics.ts';
import {
  AddOffsetsToTxn,
  AddPartitionsToTxn,
  EndTxn,
  InitProducerId,
  TRANSACTIONS_V2_SINCE,
} from '../../protocol/messages/transactions.ts';
import { refusalOf } from '../refusal.ts';
import type { TopicPartitions } from '../transactions/state.ts';
import { distinctPartitions } from './distinct.ts';
import { type BrokerParts, type Handler, handler, mapInTurn, mapPartitions, type Nested } from './handler.ts';

/** `knowsFenced` is false for versions from before PRODUCER_FENCED. */
async function answer<Result>(
  knowsFenced: boolean,
  work: () => Promise<Result>,
): Promise<(Result & { errorCode?: number }) | { errorCode: number }> {
  try {
    return { ...(await work()), errorCode: ErrorCode.None };
  } catch (error) {
    const { errorCode } = refusalOf(error);
    const isPassing = errorCode === ErrorCode.KafkaStorageError || errorCode === ErrorCode.RequestTimedOut;
    if (isPassing) return { errorCode: ErrorCode.CoordinatorNotAvailable };
    return {
      errorCode: errorCode === ErrorCode.ProducerFenced && !knowsFenced ? ErrorCode.InvalidProducerEpoch : errorCode,
    };
  }
}

export const initProducerId: Handler = handler(InitProducerId, (request, { broker, version }) => {
  const { transactionalId } = request;
  if (transactionalId === '' || request.producerId < 0 !== request.producerEpoch < 0) {
    return { errorCode: ErrorCode.InvalidRequest };
  }
  return answer(version >= 4, () =>
    transactionalId === null
      ? broker.producerIds.next().then((producerId) => ({ producerId, producerEpoch: 0 }))
      : broker.transactions.of(transactionalId).initProducer({ ...request, transactionalId }),
  );
});

/** All or none. */
async function addAll(
  broker: BrokerParts,
  topics: readonly TopicPartitions[],
  add: (topics: readonly TopicPartitions[]) => Promise<{ errorCode?: number }>,
): Promise<Nested<{ partition: number; errorCode: number }>[]> {
  const exists = (topic: string, partition: number): boolean => broker.topics.partition(topic, partition) !== undefined;
  const allExist = (): boolean =>
    topics.every(({ name, partitions }) => partitions.every((each) => exists(name, each)));
  if (!allExist()) await broker.members.catchUp();
  const isAttempted = allExist();
  const { errorCode = ErrorCode.OperationNotAttempted } = isAttempted ? await add(distinctPartitions(topics)) : {};
  return mapPartitions(topics, (name, partition) => ({
    partition,
    errorCode: isAttempted || exists(name, partition) ? errorCode : ErrorCode.UnknownTopicOrPartition,
  }));
}

export const addPartitionsToTxn: Handler = handler(AddPartitionsToTxn, async (request, context) => {
  const { broker, connection, version } = context;
  const { transactions } = broker;
  if (version < 4) {
    const add = (topics: readonly TopicPartitions[]): Promise<void> =>
      transactions.of(request.transactionalId).addPartitions(request, topics, connection.id);
    return { topics: await addAll(broker, request.topics, (topics) => answer(version >= 2, () => add(topics))) };
  }
  // A leader asks for all its producers down one connection.
  context.release();
  return {
    transactions: await mapInTurn(request.transactions, context, async (asked) => ({
      transactionalId: asked.transactionalId,
      topics: await addAll(broker, asked.topics, (topics) =>
        answer(true, () => transactions.of(asked.transactionalId).admit({ ...asked, topics })),
      ),
    })),
  };
});

export const addOffsetsToTxn: Handler = handler(AddOffsetsToTxn, (request, { broker, connection, version }) => {
  const topics = [{ name: OFFSETS_TOPIC, partitions: [broker.groups.partitionOf(request.groupId)] }];
  return answer(version >= 2, () =>
    broker.transactions.of(request.transactionalId).addPartitions(request, topics, connection.id),
  );
});

export const endTxn: Handler = handler(EndTxn, (request, { broker, connection, version }) => {
  const bumpsEpoch = version >= TRANSACTIONS_V2_SINCE.EndTxn;
  return answer(version >= 2, () =>
    broker.transactions.of(request.transactionalId).end({ ...request, bumpsEpoch }, connection.id),
  );
});
