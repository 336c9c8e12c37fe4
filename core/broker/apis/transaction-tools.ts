// What Kafka's transactions tool asks, to find and end a transaction that hangs.

import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import {
  DescribeProducers,
  DescribeTransactions,
  ListTransactions,
  WriteTxnMarkers,
} from '../../protocol/messages/transactions.ts';
import { orRefusal, refusalOf } from '../refusal.ts';
import { appendMarker } from '../transactions/markers.ts';
import { STATUSES, type TransactionState } from '../transactions/state.ts';
import { distinctPartitions } from './distinct.ts';
import { awaitPartitions, type Handler, handler, mapInTurn, mapPartitions } from './handler.ts';

export const describeProducers: Handler = handler(DescribeProducers, (request, { broker }) => ({
  topics: mapPartitions(distinctPartitions(request.topics), (name, partition) => {
    try {
      return { partition, producers: broker.replicas.leadership(name, partition).log.producers() };
    } catch (error) {
      return { partition, ...refusalOf(error) };
    }
  }),
}));

export const describeTransactions: Handler = handler(DescribeTransactions, (request, { broker }) => {
  return {
    transactions: [...new Set(request.transactionalIds)].map((transactionalId) => {
      let state: TransactionState | undefined;
      try {
        state = broker.transactions.of(transactionalId).stateOf(transactionalId);
      } catch (error) {
        return { transactionalId, ...refusalOf(error) };
      }
      if (!state) return { transactionalId, errorCode: ErrorCode.TransactionalIdNotFound };
      const startTimeMs = state.topics.length > 0 ? state.startTimeMs : -1;
      return { ...state, transactionalId, state: state.status, startTimeMs };
    }),
  };
});

export const listTransactions: Handler = handler(ListTransactions, ({ longerThanMs, ...request }, { broker }) => {
  const [states, producerIds] = [new Set(request.states), new Set(request.producerIds)];
  return {
    errorCode: broker.transactions.isLoading ? ErrorCode.CoordinatorLoadInProgress : ErrorCode.None,
    unknownStates: [...states].filter((state) => !(STATUSES as readonly string[]).includes(state)),
    transactions: broker.transactions
      .loaded()
      .flatMap((coordinator) => [...coordinator.states()])
      .filter(
        ([, { status, producerId, startTimeMs }]) =>
          (states.size === 0 || states.has(status)) &&
          (producerIds.size === 0 || producerIds.has(producerId)) &&
          (longerThanMs < 0 || broker.clock.nowMs() - startTimeMs > longerThanMs),
      )
      .map(([transactionalId, { producerId, status }]) => ({ transactionalId, producerId, state: status })),
  };
});

export const writeTxnMarkers: Handler = handler(WriteTxnMarkers, async (request, context) => {
  const { replicas, transactions, groups, cluster } = context.broker;
  const write = (marker: (typeof request.markers)[number], name: string, partition: number): Promise<void> => {
    const isOutside = !cluster || marker.decisionOffset < 0;
    // One marker from outside would tear a transaction that the coordinator goes on to commit.
    if (isOutside && transactions.loaded().some((each) => each.willMark(marker.producerId, name, partition))) {
      throw new KafkaError(ErrorCode.InvalidTxnState, 'The coordinator will end this transaction.');
    }
    return appendMarker(replicas.leadership(name, partition, marker.leaderEpoch), marker, groups);
  };
  const markers = await mapInTurn(request.markers, context, async (marker) => ({
    producerId: marker.producerId,
    topics: mapPartitions(distinctPartitions(marker.topics), async (name, partition) => ({
      partition,
      ...((await orRefusal(() => write(marker, name, partition))) ?? {}),
    })),
  }));
  // A coordinator sends the markers of all its transactions down one connection.
  context.release();
  return {
    markers: await Promise.all(markers.map(async (each) => ({ ...each, topics: await awaitPartitions(each.topics) }))),
  };
});
