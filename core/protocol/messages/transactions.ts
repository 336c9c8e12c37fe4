import { defineApi } from '../wire/api.ts';
import { arrayOf, boolean, int16, int32, int64, listOf, string } from '../wire/fields.ts';
import { errorCode, errorMessage, errorsByPartition, PEER_TAGS, partitionsByTopic, throttleTimeMs } from './common.ts';

/** From these versions on, a request follows the rules of transactions v2. */
export const TRANSACTIONS_V2_SINCE = { Produce: 12, TxnOffsetCommit: 5, EndTxn: 5 } as const;

const producer = { transactionalId: string, producerId: int64, producerEpoch: int16 };

export const InitProducerId = defineApi(
  'InitProducerId',
  { key: 22, versions: [0, 4], flexibleSince: 2 },
  {
    transactionalId: string.nullable(),
    timeoutMs: int32,
    producerId: int64.since(3).or(-1),
    producerEpoch: int16.since(3).or(-1),
  },
  { throttleTimeMs, errorCode, producerId: int64.or(-1), producerEpoch: int16.or(-1) },
);

export const AddPartitionsToTxn = defineApi(
  'AddPartitionsToTxn',
  { key: 24, versions: [0, 4], flexibleSince: 3 },
  {
    /** Version 4 is for a partition's leader, which asks on a producer's behalf. */
    transactions: listOf({ ...producer, verifyOnly: boolean, topics: partitionsByTopic }).since(4),
    transactionalId: string.until(3),
    producerId: int64.until(3),
    producerEpoch: int16.until(3),
    topics: partitionsByTopic.until(3),
  },
  {
    throttleTimeMs,
    errorCode: errorCode.since(4),
    transactions: listOf({ transactionalId: string, topics: errorsByPartition }).since(4),
    topics: errorsByPartition.until(3),
  },
);

export const AddOffsetsToTxn = defineApi(
  'AddOffsetsToTxn',
  { key: 25, versions: [0, 3], flexibleSince: 3 },
  { ...producer, groupId: string },
  { throttleTimeMs, errorCode },
);

export const EndTxn = defineApi(
  'EndTxn',
  { key: 26, versions: [0, 5], flexibleSince: 3 },
  { ...producer, commit: boolean },
  { throttleTimeMs, errorCode, producerId: int64.since(5).or(-1), producerEpoch: int16.since(5).or(-1) },
);

export const WriteTxnMarkers = defineApi(
  'WriteTxnMarkers',
  { key: 27, versions: [1, 1], flexibleSince: 1 },
  {
    markers: listOf({
      producerId: int64,
      producerEpoch: int16,
      commit: boolean,
      topics: partitionsByTopic,
      coordinatorEpoch: int32,
      /** Where the decision ends in the coordinator's log. With the epoch of the partitions, it exposes a late copy. */
      decisionOffset: int64.or(-1).tagged(PEER_TAGS),
      leaderEpoch: int32.or(-1).tagged(PEER_TAGS + 1),
    }),
  },
  { markers: listOf({ producerId: int64, topics: errorsByPartition }) },
);

export const DescribeProducers = defineApi(
  'DescribeProducers',
  { key: 61, versions: [0, 0], flexibleSince: 0 },
  { topics: partitionsByTopic },
  {
    throttleTimeMs,
    topics: listOf({
      name: string,
      partitions: listOf({
        partition: int32,
        errorCode,
        errorMessage,
        producers: listOf({
          producerId: int64,
          producerEpoch: int32,
          lastSequence: int32,
          lastTimestampMs: int64,
          coordinatorEpoch: int32,
          transactionStartOffset: int64,
        }).or([]),
      }),
    }),
  },
);

export const DescribeTransactions = defineApi(
  'DescribeTransactions',
  { key: 65, versions: [0, 0], flexibleSince: 0 },
  { transactionalIds: arrayOf(string) },
  {
    throttleTimeMs,
    transactions: listOf({
      errorCode,
      transactionalId: string,
      state: string.or(''),
      timeoutMs: int32.or(0),
      startTimeMs: int64.or(-1),
      producerId: int64.or(-1),
      producerEpoch: int16.or(-1),
      topics: partitionsByTopic.or([]),
    }),
  },
);

export const ListTransactions = defineApi(
  'ListTransactions',
  { key: 66, versions: [0, 1], flexibleSince: 0 },
  { states: arrayOf(string).or([]), producerIds: arrayOf(int64).or([]), longerThanMs: int64.since(1).or(-1) },
  {
    throttleTimeMs,
    errorCode,
    unknownStates: arrayOf(string),
    transactions: listOf({ transactionalId: string, producerId: int64, state: string }),
  },
);
