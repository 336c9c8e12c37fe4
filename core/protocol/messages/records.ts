import { defineApi } from '../wire/api.ts';
import { bytes, Field, int8, int16, int32, int64, listOf, string, uuid } from '../wire/fields.ts';
import { errorCode, errorMessage, PEER_TAGS, partitionsByTopic, throttleTimeMs } from './common.ts';

export const Isolation = { read_uncommitted: 0, read_committed: 1 } as const;
/** What ListOffsets takes in place of a time. */
export const SpecialTime = { latest: -1, earliest: -2, 'max-timestamp': -3 } as const;

interface EpochEnd {
  readonly leaderEpoch: number;
  readonly endOffset: number;
}

const epochEnd: Field<EpochEnd | null, EpochEnd> = new Field({
  ...int32.rules,
  shape: { kind: 'struct', fields: { leaderEpoch: int32, endOffset: int64 } },
  fallback: null,
});

export const Produce = defineApi(
  'Produce',
  { key: 0, versions: [3, 12], flexibleSince: 9 },
  {
    transactionalId: string.nullable(),
    acks: int16,
    timeoutMs: int32,
    topics: listOf({ name: string, partitions: listOf({ partition: int32, records: bytes.nullable() }) }),
  },
  {
    topics: listOf({
      name: string,
      partitions: listOf({
        partition: int32,
        errorCode,
        baseOffset: int64.or(-1),
        logAppendTimeMs: int64.or(-1),
        logStartOffset: int64.since(5).or(-1),
        recordErrors: listOf({ index: int32, errorMessage }).since(8),
        errorMessage: errorMessage.since(8),
      }),
    }),
    throttleTimeMs,
  },
);

export const Fetch = defineApi(
  'Fetch',
  { key: 1, versions: [4, 12], flexibleSince: 12 },
  {
    replicaId: int32.or(-1),
    maxWaitMs: int32,
    minBytes: int32,
    maxBytes: int32,
    isolationLevel: int8,
    sessionId: int32.since(7),
    sessionEpoch: int32.since(7).or(-1),
    topics: listOf({
      name: string,
      partitions: listOf({
        partition: int32,
        currentLeaderEpoch: int32.since(9).or(-1),
        offset: int64,
        lastFetchedEpoch: int32.since(12).or(-1),
        logStartOffset: int64.since(5).or(-1),
        maxBytes: int32,
      }),
      topicId: uuid.since(12).tagged(PEER_TAGS),
    }),
    forgottenTopics: partitionsByTopic.since(7),
    rack: string.since(11),
    /** Tells one run of a follower's process from the next. */
    incarnation: uuid.since(12).tagged(PEER_TAGS),
  },
  {
    throttleTimeMs,
    errorCode: errorCode.since(7),
    sessionId: int32.since(7),
    topics: listOf({
      name: string,
      partitions: listOf({
        partition: int32,
        errorCode,
        highWatermark: int64.or(-1),
        lastStableOffset: int64.or(-1),
        logStartOffset: int64.since(5).or(-1),
        abortedTransactions: listOf({ producerId: int64, firstOffset: int64 }).nullable(),
        preferredReadReplica: int32.since(11).or(-1),
        records: bytes.nullable().or(Buffer.alloc(0)),
        divergingEpoch: epochEnd.since(12).tagged(0),
        /** The leader has dropped tombstones or markers below this offset, so many times since it started. */
        removedOffset: int64.since(12).tagged(PEER_TAGS),
        removalCount: int32.since(12).tagged(PEER_TAGS + 1),
      }),
    }),
  },
);

export const ListOffsets = defineApi(
  'ListOffsets',
  { key: 2, versions: [1, 7], flexibleSince: 6 },
  {
    replicaId: int32.or(-1),
    isolationLevel: int8.since(2),
    topics: listOf({
      name: string,
      partitions: listOf({ partition: int32, currentLeaderEpoch: int32.since(4).or(-1), timestampMs: int64 }),
    }),
  },
  {
    throttleTimeMs: throttleTimeMs.since(2),
    topics: listOf({
      name: string,
      partitions: listOf({
        partition: int32,
        errorCode,
        timestampMs: int64.or(-1),
        offset: int64.or(-1),
        leaderEpoch: int32.since(4).or(-1),
      }),
    }),
  },
);

export const DeleteRecords = defineApi(
  'DeleteRecords',
  { key: 21, versions: [0, 2], flexibleSince: 2 },
  { topics: listOf({ name: string, partitions: listOf({ partition: int32, offset: int64 }) }), timeoutMs: int32 },
  {
    throttleTimeMs,
    topics: listOf({ name: string, partitions: listOf({ partition: int32, logStartOffset: int64.or(-1), errorCode }) }),
  },
);

export const OffsetForLeaderEpoch = defineApi(
  'OffsetForLeaderEpoch',
  { key: 23, versions: [2, 4], flexibleSince: 4 },
  {
    replicaId: int32.since(3).or(-2),
    topics: listOf({
      name: string,
      partitions: listOf({ partition: int32, currentLeaderEpoch: int32.or(-1), leaderEpoch: int32 }),
    }),
  },
  {
    throttleTimeMs,
    topics: listOf({
      name: string,
      partitions: listOf({ errorCode, partition: int32, leaderEpoch: int32.or(-1), endOffset: int64.or(-1) }),
    }),
  },
);
