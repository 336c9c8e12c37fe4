import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import { Isolation, ListOffsets, SpecialTime } from '../../protocol/messages/records.ts';
import type { PartitionLog, TimestampedOffset } from '../../storage/api.ts';
import { orRefusal } from '../refusal.ts';
import { distinctPartitions } from './distinct.ts';
import { type Handler, handler, mapInTurn } from './handler.ts';

async function lookUp(
  log: PartitionLog,
  timestampMs: number,
  endOffset: number,
): Promise<TimestampedOffset | undefined> {
  const { leaderEpoch } = log;
  if (timestampMs === SpecialTime.latest) return { offset: endOffset, timestampMs: -1, leaderEpoch };
  if (timestampMs === SpecialTime.earliest) return { offset: log.logStartOffset, timestampMs: -1, leaderEpoch };
  if (timestampMs === SpecialTime['max-timestamp']) return log.offsetOfMaxTimestamp(endOffset);
  if (timestampMs < 0) throw new KafkaError(ErrorCode.UnsupportedVersion, `${timestampMs} is not a time.`);
  return log.offsetForTimestamp(timestampMs, endOffset);
}

const OFFSET_NOT_AVAILABLE_SINCE = 5;

export const listOffsets: Handler = handler(ListOffsets, async (request, context) => ({
  // In turn, since each search by time may hold a decompressed batch.
  topics: await mapInTurn(distinctPartitions(request.topics), context, async ({ name, partitions }) => ({
    name,
    partitions: await mapInTurn(partitions, context, async ({ partition, timestampMs, currentLeaderEpoch }) => ({
      partition,
      ...(await orRefusal(() => {
        const { log, isWarmingUp } = context.broker.replicas.leadership(name, partition, currentLeaderEpoch);
        if (isWarmingUp && timestampMs !== SpecialTime.earliest) {
          const isKnown = context.version >= OFFSET_NOT_AVAILABLE_SINCE;
          const errorCode = isKnown ? ErrorCode.OffsetNotAvailable : ErrorCode.LeaderNotAvailable;
          throw new KafkaError(errorCode, 'The new leader does not know the high watermark yet.');
        }
        const isCommitted = request.isolationLevel === Isolation.read_committed;
        return lookUp(log, timestampMs, isCommitted ? log.lastStableOffset : log.highWatermark);
      })),
    })),
  })),
}));
