import { MillraceError, messageOf, present } from '../../common/errors.ts';
import type { Timer } from '../../platform/clock.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { Produce } from '../../protocol/messages/records.ts';
import type { ResponseOf } from '../../protocol/wire/api.ts';
import type { TopicPartition } from '../batch-api.ts';
import { type Router, unavailable } from '../cluster/router.ts';
import { hasCode, isRetriable, refusal } from '../errors.ts';
import { byTopic, flatten, groupBy, partitionName } from '../partitions.ts';
import { Signal } from '../signal.ts';
import type { IdentitySource } from './identity.ts';
import { isFinal, isForgotten, type PartitionQueue, type QueueHost } from './partition-queue.ts';
import type { PendingBatch } from './pending-batch.ts';
import type { ProducerSettings } from './settings.ts';

const MAX_REQUEST_BYTES: number = 4 * 2 ** 20;
/** After these, the batch may be in the log although the answer was no. */
const UNCERTAIN: readonly number[] = [
  ErrorCode.UnknownServerError,
  ErrorCode.NotLeaderOrFollower,
  ErrorCode.RequestTimedOut,
  ErrorCode.NetworkException,
  ErrorCode.NotEnoughReplicasAfterAppend,
  ErrorCode.KafkaStorageError,
];

interface Attempt extends TopicPartition {
  readonly queue: PartitionQueue;
  readonly batch: PendingBatch;
  readonly records: Buffer;
}

function asMillraceError(error: unknown): MillraceError {
  return error instanceof MillraceError
    ? error
    : new MillraceError('INTERNAL', { message: messageOf(error), cause: error });
}

/** Takes batches from their queues to the leaders, and decides what a failed attempt means. */
export class Sender implements QueueHost {
  readonly settings: ProducerSettings;
  readonly checkWritable: () => void;
  /** Notified whenever batches may have settled. */
  readonly progress: Signal = new Signal();
  bufferedBytes: number = 0;
  /** The first batch that failed since this was last cleared. */
  failure: MillraceError | undefined;
  requestsInFlight: number = 0;
  readonly #router: Router;
  readonly #identity: IdentitySource;
  /** The queues that hold batches. */
  readonly #active: Set<PartitionQueue> = new Set();
  #linger: Timer | undefined;
  #soon: Timer | undefined;
  #preparing: boolean = false;
  #refreshing: Promise<unknown> | undefined;

  constructor(router: Router, identity: IdentitySource, settings: ProducerSettings, checkWritable: () => void) {
    this.#router = router;
    this.#identity = identity;
    this.settings = settings;
    this.checkWritable = checkWritable;
  }

  monotonicMs(): number {
    return this.#router.cluster.settings.clock.monotonicMs();
  }

  onOpened(queue: PartitionQueue): void {
    this.#active.add(queue);
    this.#linger ??= this.#router.cluster.settings.clock.setTimer(this.settings.lingerMs, () => this.sendAll());
  }

  onFilled(): void {
    this.#soon ??= this.#router.cluster.settings.clock.setTimer(0, () => this.#drain());
  }

  /** Ends the lingering of every batch. */
  sendAll(): void {
    this.#linger?.cancel();
    this.#linger = undefined;
    for (const { open } of this.#active) if (open) open.due = true;
    this.#drain();
  }

  pending(): PendingBatch[] {
    return [...this.#active].flatMap(({ batches }) => batches);
  }

  failAll(error: MillraceError): void {
    for (const queue of this.#active) queue.failAll(error);
    this.sendAll();
  }

  #drain(): void {
    this.#soon?.cancel();
    this.#soon = undefined;
    for (const queue of this.#active) this.#resolveTrouble(queue);
    for (let ready = this.#ready(); ready.length > 0; ready = this.#ready()) {
      for (const [leader, queues] of groupBy(ready, (queue) => this.#router.cluster.leaderOf(queue))) {
        void this.#send(present(leader, 'a leader'), this.#startAttempts(queues));
      }
    }
    this.progress.notify();
  }

  /** The queues that can send a batch now. For the others, starts what they are waiting for. */
  #ready(): PartitionQueue[] {
    const ready: PartitionQueue[] = [];
    const unprepared: PartitionQueue[] = [];
    for (const queue of this.#active) {
      if (queue.batches.length === 0) this.#active.delete(queue);
      if (!queue.sendable()) continue;
      if (!this.#identity.admits(queue)) unprepared.push(queue);
      else if (this.#router.cluster.leaderOf(queue) !== undefined) ready.push(queue);
      else if (queue.inFlight === 0) {
        const errorCode = this.#router.cluster.topics.has(queue.topic)
          ? ErrorCode.LeaderNotAvailable
          : ErrorCode.UnknownTopicOrPartition;
        this.#tryLater(queue, refusal({ errorCode }, `Writing to ${partitionName(queue)}`));
      }
    }
    if (unprepared.length > 0 && !this.#preparing) void this.#prepare(unprepared);
    return ready;
  }

  async #prepare(queues: readonly PartitionQueue[]): Promise<void> {
    this.#preparing = true;
    try {
      await this.#identity.prepare(queues);
    } catch (error) {
      for (const queue of queues) {
        while (queue.inFlight === 0 && queue.batches.length > 0) this.#giveUp(queue, asMillraceError(error));
      }
    }
    this.#preparing = false;
    this.#drain();
  }

  #startAttempts(queues: readonly PartitionQueue[]): Attempt[] {
    const attempts: Attempt[] = [];
    let sizeBytes = 0;
    for (const queue of queues) {
      const batch = queue.sendable();
      if (!batch || sizeBytes >= MAX_REQUEST_BYTES) continue;
      const records = queue.startAttempt(batch, this.#identity.current);
      attempts.push({ topic: queue.topic, partition: queue.partition, queue, batch, records });
      sizeBytes += records.length;
    }
    return attempts;
  }

  async #send(leader: number, attempts: readonly Attempt[]): Promise<void> {
    if (attempts.length === 0) return;
    const { acks, transactionalId = null } = this.settings;
    const topics = byTopic(attempts, ({ partition, records }) => ({ partition, records }));
    const request = { acks, transactionalId, timeoutMs: this.#router.cluster.settings.requestTimeoutMs, topics };
    const maxVersion = Math.min(this.#identity.maxProduceVersion, Produce.maxVersion);
    this.requestsInFlight++;
    try {
      const connection = this.#router.broker(leader);
      if (acks === 0) {
        await connection.post(Produce, request);
        for (const { queue, batch } of attempts) queue.acknowledge(batch, -1, -1);
      } else {
        this.#receive(attempts, await connection.send(Produce, request, { maxVersion }));
      }
    } catch (error) {
      for (const { queue, batch } of attempts) queue.failAttempt(batch, asMillraceError(error), true);
    }
    this.requestsInFlight--;
    this.progress.notify();
    this.onFilled();
  }

  #receive(attempts: readonly Attempt[], response: ResponseOf<typeof Produce>): void {
    const answers = new Map(flatten(response.topics).map((answer) => [partitionName(answer), answer]));
    for (const { queue, batch } of attempts) {
      const answer = answers.get(partitionName(queue));
      if (answer?.errorCode === ErrorCode.None || answer?.errorCode === ErrorCode.DuplicateSequenceNumber) {
        queue.acknowledge(batch, answer.baseOffset, answer.logAppendTimeMs);
      } else {
        const error = refusal(
          answer ?? { errorCode: ErrorCode.NetworkException },
          `Writing to ${partitionName(queue)}`,
        );
        queue.failAttempt(batch, error, hasCode(error, ...UNCERTAIN));
      }
    }
  }

  #resolveTrouble(queue: PartitionQueue): void {
    const batch = queue.troubled;
    const error = batch?.error;
    if (!batch || !error) return;
    batch.error = undefined;
    if (isRetriable(error)) {
      this.#tryLater(queue, error);
    } else if (isFinal(batch, error)) {
      const startsAgain =
        isForgotten(error) && this.settings.transactionalId === undefined && queue.failedAttempts++ < 3;
      if (startsAgain && !batch.mayBeWritten) {
        queue.restartSequences(error);
        this.#identity.onFailure(error);
      } else {
        this.#giveUp(queue, error);
      }
    }
  }

  #tryLater(queue: PartitionQueue, error: MillraceError): void {
    const isOverdue = (): boolean => this.monotonicMs() >= (queue.batches[0]?.deadlineMs ?? Number.POSITIVE_INFINITY);
    if (isOverdue()) {
      while (isOverdue()) this.#giveUp(queue, unavailable(error, this.settings.deliveryTimeoutMs));
      this.onFilled();
      return;
    }
    if (queue.failedAttempts === 8) this.#router.cluster.settings.logger.warn(`${error.message} Trying again.`);
    queue.backingOff = true;
    void this.#router.backOff(queue.failedAttempts++).then(async () => {
      // The last transaction's markers are still being written, which says nothing of the leader.
      if (!hasCode(error, ErrorCode.ConcurrentTransactions)) await this.#refreshLeaders();
      queue.backingOff = false;
      this.#drain();
    });
  }

  /** A failure here shows again in the next attempt. */
  async #refreshLeaders(): Promise<void> {
    this.#refreshing ??= this.#router.metadata(Array.from(this.#active, ({ topic }) => topic)).catch((): void => {});
    await this.#refreshing;
    this.#refreshing = undefined;
  }

  #giveUp(queue: PartitionQueue, cause: MillraceError): void {
    const isTransactional = this.settings.transactionalId !== undefined;
    if (isTransactional) for (const each of this.#active) each.failAll(cause);
    const error = isTransactional ? cause : queue.failOldest(cause);
    this.failure ??= error;
    this.#identity.onFailure(error);
  }
}
