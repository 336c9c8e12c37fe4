// A transactional write must be part of an open transaction, or no marker would ever follow it.
import { byTopic } from '../../client/partitions.ts';
import { codeOf, describeError } from '../../common/errors.ts';
import { ErrorCode, errorName } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { AddPartitionsToTxn } from '../../protocol/messages/transactions.ts';
import type { BrokerParts } from '../apis/handler.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { COMMIT_TIMEOUT_MS, type Leadership } from '../replication/leadership.ts';
import type { TransactionalProducer } from './coordinator.ts';
import type { TopicPartitions } from './state.ts';

/** Throws unless the producer may append to the partition in this same turn. */
export type Admission = (leadership: Leadership, producer: TransactionalProducer) => void;

/** What the coordinator says of the producer. Any other failure is the cluster's, and passes. */
const VERDICTS: readonly (string | undefined)[] = [
  'PRODUCER_FENCED',
  'INVALID_TXN_STATE',
  'INVALID_PRODUCER_ID_MAPPING',
  'CLUSTER_AUTHORIZATION_FAILED',
];

function nested(leaderships: readonly Leadership[]): TopicPartitions[] {
  return byTopic(
    leaderships.map(({ log }) => ({ topic: log.topic, partition: log.index })),
    ({ partition }) => partition,
  );
}

async function ask(
  { transactions, config }: BrokerParts,
  cluster: Cluster,
  request: TransactionalProducer & { readonly topics: readonly TopicPartitions[]; readonly verifyOnly: boolean },
): Promise<void> {
  const nodeId = transactions.brokerOf(request.transactionalId);
  if (nodeId === config.nodeId) return transactions.of(request.transactionalId).admit(request);
  const call = { api: AddPartitionsToTxn, version: 4, request: { transactions: [request] } };
  const answer = await cluster.peers.send(nodeId, 'transactions', call, COMMIT_TIMEOUT_MS);
  const errorCode = answer.errorCode || (answer.transactions[0]?.topics[0]?.partitions[0]?.errorCode ?? -1);
  if (errorCode !== ErrorCode.None) throw new KafkaError(errorCode, `The coordinator answers ${errorName(errorCode)}.`);
}

/** With `enlists`, the partitions join the transaction. */
export async function admit(
  broker: BrokerParts,
  producer: TransactionalProducer,
  leaderships: readonly Leadership[],
  enlists: boolean,
): Promise<Admission> {
  const { transactionalId, producerId, producerEpoch } = producer;
  if (!broker.cluster) {
    const coordinator = broker.transactions.of(transactionalId);
    await coordinator.prepareWrite(producer, nested(leaderships), enlists);
    return ({ log }, writer): void => coordinator.checkWrite(writer, log.topic, log.index);
  }
  // Where the transaction is open, its marker is still to come. Elsewhere, none may come between question and append.
  const asked = leaderships.filter(({ log }) => !log.hasOpenTransaction(producerId, producerEpoch));
  const markers = new Map(asked.map((leadership) => [leadership, leadership.lastMarkerOf(producerId)]));
  try {
    const request = { transactionalId, producerId, producerEpoch, topics: nested(asked), verifyOnly: !enlists };
    if (asked.length > 0) await ask(broker, broker.cluster, request);
  } catch (error) {
    if (VERDICTS.includes(codeOf(error))) throw error;
    throw new KafkaError(ErrorCode.CoordinatorNotAvailable, describeError(error));
  }
  return (leadership, writer): void => {
    if (writer.producerId !== producerId || writer.producerEpoch !== producerEpoch) {
      throw new KafkaError(
        ErrorCode.InvalidProducerIdMapping,
        "A request's transactional batches must have one producer.",
      );
    }
    const isVouchedFor = markers.has(leadership) && markers.get(leadership) === leadership.lastMarkerOf(producerId);
    if (isVouchedFor || leadership.log.hasOpenTransaction(producerId, producerEpoch)) return;
    throw new KafkaError(ErrorCode.ConcurrentTransactions, 'A transaction ended while the write was being checked.');
  };
}
