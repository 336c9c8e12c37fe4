import { ErrorCode } from '../../protocol/error-codes.ts';
import type { Fetch } from '../../protocol/messages/records.ts';
import type { RequestOf, ResponseInput } from '../../protocol/wire/api.ts';
import { refusalOf, routineError } from '../refusal.ts';
import type { Leadership } from '../replication/leadership.ts';
import { awaitChange, readPastGaps } from './fetching.ts';
import type { BrokerParts, RequestContext } from './handler.ts';

type Request = RequestOf<typeof Fetch>;
type Asked = Request['topics'][number]['partitions'][number];
type Answer = ResponseInput<typeof Fetch>['topics'][number]['partitions'][number];

/** A partition that can be read from where the follower is, or else its final answer. */
type Item = { readonly asked: Asked; readonly leadership: Leadership } | { readonly answer: Answer };

/** The follower's offset counts only if its log is a prefix of this one. */
function accept(
  request: Request,
  { name, topicId }: Request['topics'][number],
  asked: Asked,
  broker: BrokerParts,
): Item {
  const { partition, offset, lastFetchedEpoch, logStartOffset } = asked;
  const leadership = broker.replicas.lastKnownLeadership(name, partition, Math.max(asked.currentLeaderEpoch, 0));
  const { log } = leadership;
  if (log.topicId !== topicId) throw routineError(ErrorCode.UnknownTopicId, 'The topic has been made anew.');
  if (request.replicaId === broker.config.nodeId || !leadership.inSync?.state.replicas.includes(request.replicaId)) {
    throw routineError(ErrorCode.NotLeaderOrFollower, `Broker ${request.replicaId} does not follow this partition.`);
  }
  if (request.incarnation !== (broker.members.get(request.replicaId) ?? request).incarnation) {
    throw routineError(ErrorCode.NotLeaderOrFollower, `Another process is registered as broker ${request.replicaId}.`);
  }
  if (lastFetchedEpoch > leadership.epoch) throw routineError(ErrorCode.UnknownLeaderEpoch, 'The follower is ahead.');
  if (lastFetchedEpoch >= 0 && offset >= log.logStartOffset) {
    const end = log.endOfEpoch(lastFetchedEpoch);
    // Nothing is left here to compare its log with, and records that differ would live on in its producers' state.
    if (end.endOffset <= log.logStartOffset && !leadership.inSync.isComplete(request.replicaId))
      return { answer: { partition, divergingEpoch: { leaderEpoch: -1, endOffset: 0 } } };
    if (end.leaderEpoch < lastFetchedEpoch || end.endOffset < offset)
      return { answer: { partition, divergingEpoch: end } };
  }
  if (offset < log.logStartOffset || offset > log.logEndOffset) {
    return { answer: { partition, errorCode: ErrorCode.OffsetOutOfRange, logStartOffset: log.logStartOffset } };
  }
  leadership.noteFetch(request.replicaId, { incarnation: request.incarnation, offset, logStartOffset });
  return { asked, leadership };
}

function read(asked: Asked, leadership: Leadership, roomBytes: number, isFirst: boolean): Answer {
  const { log } = leadership;
  const { partition, offset } = asked;
  leadership.check();
  const { highWatermark, logStartOffset, removals } = log;
  if (offset < logStartOffset) return { partition, errorCode: ErrorCode.OffsetOutOfRange, logStartOffset };
  const maxBytes = Math.max(0, Math.min(asked.maxBytes, roomBytes));
  const { records } = readPastGaps(log, { offset, maxBytes, upTo: 'logEnd', atLeastOneBatch: isFirst });
  const removedOffset = Math.min(removals.endOffset, highWatermark);
  const removed = removedOffset > offset && { removedOffset, removalCount: removals.count };
  return { partition, highWatermark, logStartOffset, records, ...removed };
}

/** A follower is given records before they are synced here, so that both sync at the same time. */
export async function followerFetch(request: Request, context: RequestContext): Promise<ResponseInput<typeof Fetch>> {
  const { broker, connection } = context;
  const refused = (partition: number, error: unknown): Answer => ({ partition, errorCode: refusalOf(error).errorCode });
  const accepted = request.topics.map((topic) => ({
    name: topic.name,
    items: topic.partitions.map((asked): Item => {
      try {
        return accept(request, topic, asked, broker);
      } catch (error) {
        return { answer: refused(asked.partition, error) };
      }
    }),
  }));
  const items = accepted.flatMap((topic) => topic.items);
  const hasNews = (item: Item): boolean =>
    'answer' in item ||
    item.asked.offset < item.leadership.log.logEndOffset ||
    item.leadership.hasNewsFor(request.replicaId);
  if (!connection.closed.aborted && !items.some(hasNews)) {
    // A follower that has not fetched for half the lag time counts as silent, so it must be back well before that.
    const waitMs = Math.min(request.maxWaitMs, Math.ceil(broker.config.number('replica.lag.time.max.ms') / 4));
    await awaitChange(context, waitMs, (finish) =>
      items.flatMap((item) => ('answer' in item ? [] : [item.leadership.onChange(finish)])),
    );
  }
  const limitBytes = Math.min(request.maxBytes, broker.config.number('fetch.max.bytes'));
  let sizeBytes = 0;
  const answerOf = (item: Item): Answer => {
    if ('answer' in item) return item.answer;
    try {
      const answer = read(item.asked, item.leadership, limitBytes - sizeBytes, sizeBytes === 0);
      sizeBytes += answer.records?.length ?? 0;
      return answer;
    } catch (error) {
      return refused(item.asked.partition, error);
    }
  };
  return { topics: accepted.map(({ name, items: own }) => ({ name, partitions: own.map(answerOf) })) };
}
