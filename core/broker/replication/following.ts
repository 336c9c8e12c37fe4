import { ErrorCode, errorName } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import type { Fetch } from '../../protocol/messages/records.ts';
import { batchSize, hasWholeBatch, readBatchHeader } from '../../protocol/record-batch.ts';
import type { ResponseOf } from '../../protocol/wire/api.ts';
import type { EpochEnd, PartitionLog } from '../../storage/api.ts';

export type FetchAnswer = ResponseOf<typeof Fetch>['topics'][number]['partitions'][number];

/** One partition that this broker copies from one leader, for one epoch. */
export class Following {
  readonly log: PartitionLog;
  readonly leader: number;
  readonly epoch: number;
  /** It is out of sync, and its topic asks for it to be copied slowly. */
  isThrottled: boolean = false;
  hasEnded: boolean = false;
  /** It is left out of fetches until then. */
  pausedUntilMs: number = Number.NEGATIVE_INFINITY;
  failures: number = 0;
  /** The leader's count of removals when this log was last empty. */
  #removalCount: number | undefined;

  constructor(log: PartitionLog, leader: number, epoch: number) {
    this.log = log;
    this.leader = leader;
    this.epoch = epoch;
  }

  /** Takes in the answer to a fetch from the log's end. What it appends is synced when it resolves. */
  async apply(answer: FetchAnswer): Promise<void> {
    const { log } = this;
    if (answer.errorCode === ErrorCode.OffsetOutOfRange) {
      if (log.logEndOffset < answer.logStartOffset) return log.restartAt(answer.logStartOffset);
      // An empty log has no epoch to compare, and after an unclean election it can start beyond the leader's end.
      if (log.logEndOffset === log.logStartOffset) return log.truncateTo(0);
    }
    if (answer.errorCode !== ErrorCode.None) {
      throw new KafkaError(answer.errorCode, `Its leader answers ${errorName(answer.errorCode)}.`);
    }
    if (answer.divergingEpoch) return this.#truncate(answer.divergingEpoch);
    if (log.logEndOffset < answer.removedOffset && this.#removalCount !== answer.removalCount) {
      // This log may hold records, or an open transaction, whose tombstone or marker the leader no longer has.
      if (log.logEndOffset > log.logStartOffset || log.producers().length > 0) return log.truncateTo(0);
      await log.inheritRemovals(answer.removedOffset);
      this.#removalCount = answer.removalCount;
    }
    await this.#append(answer.records ?? Buffer.alloc(0));
    if (this.hasEnded) return;
    const committedOffset = Math.min(answer.highWatermark, log.syncedOffset);
    if (committedOffset > log.highWatermark) log.limitHighWatermark(committedOffset);
    if (log.logStartOffset < Math.min(answer.logStartOffset, log.highWatermark)) {
      await log.followLogStart(answer.logStartOffset);
    }
  }

  /** Both logs agree up to where the leader's epoch ends in either. The next fetch checks the epoch before. */
  #truncate({ leaderEpoch, endOffset }: EpochEnd): Promise<void> {
    const own = this.log.endOfEpoch(leaderEpoch).endOffset;
    return this.log.truncateTo(own < 0 ? endOffset : Math.min(endOffset, own));
  }

  async #append(records: Buffer): Promise<void> {
    const { log } = this;
    // The leader's log can start in the middle of a batch, which is copied whole.
    const firstOffset = hasWholeBatch(records, 0) ? readBatchHeader(records).baseOffset : log.logEndOffset;
    if (firstOffset < log.logEndOffset && !this.hasEnded) await log.truncateTo(firstOffset);
    for (let start = 0; !this.hasEnded && hasWholeBatch(records, start); start += batchSize(records, start)) {
      log.appendReplicated(records.subarray(start, start + batchSize(records, start)));
    }
    await log.whenSynced(log.logEndOffset);
  }
}
