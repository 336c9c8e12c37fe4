// The records of the coordinators' topics, in Kafka's formats, so that its tools can print them.
// Keys and values start with their version; a key's version also says which kind of record it is.
import { bytes, int8, int16, int32, int64, listOf, string, uuid } from '../wire/fields.ts';
import { Structure } from '../wire/structure.ts';
import { partitionsByTopic } from './common.ts';

export const OFFSETS_TOPIC = '__consumer_offsets';
export const TRANSACTIONS_TOPIC = '__transaction_state';

export function isInternalTopic(topic: string): boolean {
  return topic === OFFSETS_TOPIC || topic === TRANSACTIONS_TOPIC;
}

/** The versions that Millrace writes. */
export const RecordVersion = {
  offsetKey: 1,
  offsetValue: 4,
  groupKey: 2,
  groupValue: 3,
  transactionKey: 0,
  transactionValue: 1,
} as const;

export const OffsetKey = new Structure({ groupId: string, topic: string, partition: int32 });

export const OffsetValue = new Structure(
  {
    offset: int64,
    leaderEpoch: int32.since(3).or(-1),
    metadata: string,
    commitTimeMs: int64,
    expireTimeMs: int64.since(1).until(1).or(-1),
    topicId: uuid.since(4).tagged(0),
  },
  4,
);

export const GroupKey = new Structure({ groupId: string });

export const GroupValue = new Structure(
  {
    protocolType: string,
    generationId: int32,
    protocolName: string.nullable(),
    leader: string.nullable(),
    stateTimeMs: int64.since(2).or(-1),
    members: listOf({
      memberId: string,
      groupInstanceId: string.since(3).nullable(),
      clientId: string,
      clientHost: string,
      rebalanceTimeoutMs: int32.since(1),
      sessionTimeoutMs: int32,
      metadata: bytes,
      assignment: bytes,
    }),
  },
  4,
);

export const TransactionKey = new Structure({ transactionalId: string });

export const TransactionValue = new Structure(
  {
    producerId: int64,
    producerEpoch: int16,
    timeoutMs: int32,
    status: int8,
    topics: partitionsByTopic.nullable(),
    updateTimeMs: int64,
    startTimeMs: int64,
    previousProducerId: int64.since(1).or(-1).tagged(0),
    nextProducerId: int64.since(1).or(-1).tagged(1),
    transactionVersion: int16.since(1).tagged(2),
    /** Millrace's own: the epoch that may still repeat its last request. Other readers skip an unknown tag. */
    previousEpoch: int16.since(1).or(-1).tagged(1000),
  },
  1,
);
