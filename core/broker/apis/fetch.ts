import { ErrorCode } from '../../protocol/error-codes.ts';
import { Fetch, Isolation } from '../../protocol/messages/records.ts';
import { BatchField, batchSize } from '../../protocol/record-batch.ts';
import type { RequestOf, ResponseInput } from '../../protocol/wire/api.ts';
import type { PartitionLog } from '../../storage/api.ts';
import { refusalOf } from '../refusal.ts';
import { notLeader } from '../replication/leadership.ts';
import { distinctPartitions } from './distinct.ts';
import { awaitChange, readPastGaps } from './fetching.ts';
import { followerFetch } from './follower-fetch.ts';
import { type BrokerParts, type Handler, handler, mapPartitions, type Nested, type RequestContext } from './handler.ts';

type Sent = RequestOf<typeof Fetch>;
type Request = Omit<Sent, 'topics'> & { readonly topics: Nested<Sent['topics'][number]['partitions'][number]>[] };
type Topics = ResponseInput<typeof Fetch>['topics'];

/** While this much waits for slow readers, a fetch gets one batch. */
const MAX_UNSENT_BYTES: number = 128 * 2 ** 20;

/** `isEnough` says that waiting could not improve the answer. */
function readAll(request: Request, { broker, connection }: RequestContext): { topics: Topics; isEnough: boolean } {
  const isCommitted = request.isolationLevel === Isolation.read_committed;
  const roomBytes = MAX_UNSENT_BYTES - broker.outbox.unsentBytes;
  const limitBytes = Math.min(request.maxBytes, broker.config.number('fetch.max.bytes'), roomBytes);
  let sizeBytes = 0;
  let isEnough = request.topics.length === 0;
  const topics = mapPartitions(request.topics, (name, { partition, offset, maxBytes, currentLeaderEpoch }) => {
    try {
      const { log } = broker.replicas.leadership(name, partition, currentLeaderEpoch);
      // The reader may come from a successor, and would start over if it were told that the offset does not exist.
      if (offset > log.logEndOffset && !broker.members.isLeaseValid()) throw notLeader(name, partition);
      const { records, aborted, nextOffset } = readPastGaps(log, {
        offset,
        maxBytes: Math.max(0, Math.min(maxBytes, limitBytes - sizeBytes)),
        upTo: isCommitted ? 'lastStable' : 'highWatermark',
        atLeastOneBatch: sizeBytes === 0,
        readsAhead: connection.listener !== undefined,
      });
      const { highWatermark, lastStableOffset, logStartOffset } = log;
      sizeBytes += records.length;
      isEnough ||= records.length > 0 && nextOffset < (isCommitted ? lastStableOffset : highWatermark);
      const abortedTransactions = isCommitted ? aborted : null;
      return { partition, highWatermark, lastStableOffset, logStartOffset, abortedTransactions, records };
    } catch (error) {
      isEnough = true;
      return { partition, errorCode: refusalOf(error).errorCode };
    }
  });
  return { topics, isEnough: isEnough || sizeBytes >= request.minBytes };
}

/** Resolves when a partition has more for this reader than it has now, at the timeout, or on close. */
function change(request: Request, context: RequestContext, timeoutMs: number): Promise<void> {
  const endOf = (log: PartitionLog): number =>
    request.isolationLevel === Isolation.read_committed ? log.lastStableOffset : log.highWatermark;
  return awaitChange(context, timeoutMs, (finish) =>
    request.topics.flatMap(({ name, partitions }) =>
      partitions.flatMap(({ partition }) => {
        const leadership = context.broker.replicas.lastKnownLeadership(name, partition);
        const { log } = leadership;
        const endOffset = endOf(log);
        const look = (): void => {
          if (log.failure || leadership.hasEnded || endOf(log) !== endOffset) finish();
        };
        return [log.onAdvance(look), leadership.onChange(look)];
      }),
    ),
  );
}

function count(topics: Topics, { traffic }: BrokerParts): void {
  for (const { records } of topics.flatMap(({ partitions }) => partitions)) {
    for (let start = 0; records && start < records.length; start += batchSize(records, start)) {
      traffic.recordsOut += records.readInt32BE(start + BatchField.recordCount);
    }
    traffic.bytesOut += records?.length ?? 0;
  }
}

export const fetch: Handler = handler(Fetch, async (sent, context) => {
  if (sent.replicaId >= 0) {
    context.broker.cluster?.peers.noteContact();
    return followerFetch(sent, context);
  }
  const request = { ...sent, topics: distinctPartitions(sent.topics) };
  // No session is ever made, so clients keep sending whole requests. An epoch of 0 or -1 starts or ends one.
  if (request.sessionId !== 0 && request.sessionEpoch > 0) {
    return { errorCode: ErrorCode.FetchSessionIdNotFound, topics: [] };
  }
  const { clock } = context.broker;
  const deadlineMs = clock.monotonicMs() + request.maxWaitMs;
  for (;;) {
    const { topics, isEnough } = readAll(request, context);
    const remainingMs = deadlineMs - clock.monotonicMs();
    if (isEnough || remainingMs < 1 || context.connection.closed.aborted) {
      count(topics, context.broker);
      return { topics };
    }
    await change(request, context, remainingMs);
  }
});
