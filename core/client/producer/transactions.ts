import { MillraceError, messageOf, present, UsageError } from '../../common/errors.ts';
import { Serial } from '../../common/serial.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { TxnOffsetCommit } from '../../protocol/messages/offsets.ts';
import {
  AddOffsetsToTxn,
  AddPartitionsToTxn,
  EndTxn,
  InitProducerId,
  TRANSACTIONS_V2_SINCE,
} from '../../protocol/messages/transactions.ts';
import type { GroupMetadata, PartitionOffset, TopicPartition } from '../batch-api.ts';
import type { Connection } from '../cluster/connection.ts';
import type { Router } from '../cluster/router.ts';
import { check, checkPartitions, hasCode, isFenced, KafkaError } from '../errors.ts';
import { offsetsByTopic } from '../offsets.ts';
import { byTopic, partitionName } from '../partitions.ts';
import { type IdentitySource, NO_PRODUCER } from './identity.ts';
import type { ProducerIdentity } from './pending-batch.ts';

const GROUP_FENCING_SINCE = 3;

type Producer = ProducerIdentity & { readonly transactionalId: string };

export function misuse(message: string): UsageError {
  return new UsageError('INVALID_TRANSACTION_USE', { message });
}

/** The producer's side of the transaction protocol, in version 1 or 2 as the broker offers. */
export class Transactions implements IdentitySource {
  current: ProducerIdentity | undefined;
  phase: 'idle' | 'open' | 'ending' = 'idle';
  /** Why the open transaction can only be aborted. */
  failure: MillraceError | undefined;
  /** Why the producer can do nothing more. */
  fatal: MillraceError | undefined;
  readonly #router: Router;
  readonly #id: string;
  readonly #timeoutMs: number;
  readonly #requests: Serial = new Serial();
  readonly #added: Set<string> = new Set();
  /** The identity that the next InitProducerId bumps. */
  #retired: ProducerIdentity = NO_PRODUCER;
  #isV2: boolean = false;
  /** The broker may know of the open transaction. */
  #started: boolean = false;
  #endUnanswered: boolean = false;

  constructor(router: Router, transactionalId: string, timeoutMs: number) {
    this.#router = router;
    this.#id = transactionalId;
    this.#timeoutMs = timeoutMs;
  }

  get maxProduceVersion(): number {
    return this.#versionCap('Produce');
  }

  admits(partition: TopicPartition): boolean {
    if (!this.current) return false;
    this.#started = true;
    return this.#isV2 || this.#added.has(partitionName(partition));
  }

  prepare(partitions: readonly TopicPartition[]): Promise<void> {
    return this.#requests.run(async () => {
      const producer = await this.#producer();
      if (this.#isV2 || partitions.length === 0) return;
      // To return without admitting them would have the sender ask again at once, for ever.
      if (this.failure) throw this.failure;
      this.#started = true;
      const topics = byTopic(partitions, ({ partition }) => partition);
      await this.#ask(async (connection) => {
        const response = await connection.send(AddPartitionsToTxn, { ...producer, topics }, { maxVersion: 3 });
        checkPartitions(response.topics, 'Starting a transaction in');
      });
      for (const partition of partitions) this.#added.add(partitionName(partition));
    });
  }

  onFailure(error: MillraceError): void {
    if (this.phase !== 'idle') this.failure ??= error;
  }

  begin(): void {
    if (this.fatal) throw this.fatal;
    if (this.phase !== 'idle') throw misuse('The transaction before this one has not ended.');
    this.phase = 'open';
  }

  checkOpen(): void {
    if (this.fatal ?? this.failure) throw this.fatal ?? this.failure;
    if (this.phase !== 'open') throw misuse('A producer with a transactional id writes only inside a transaction.');
  }

  sendOffsets(offsets: readonly PartitionOffset[], group: GroupMetadata): Promise<void> {
    this.checkOpen();
    const topics = offsetsByTopic(offsets);
    return this.#requests.run(async () => {
      try {
        if (topics.length > 0) await this.#commitOffsets(topics, group);
      } catch (error) {
        if (error instanceof MillraceError) this.onFailure(error);
        throw error;
      }
    });
  }

  /** Call it once every batch has settled. */
  commit(): Promise<void> {
    return this.#requests.run(async () => {
      if (this.fatal ?? this.failure) throw this.fatal ?? this.failure;
      try {
        if (this.#started) await this.#end(true);
      } catch (error) {
        throw this.#commitFailed(error);
      }
      // Under version 1, a late copy of that request would end the next transaction, unless the epoch has moved on.
      if (this.#endUnanswered && !this.#isV2) this.#retire();
      this.#reset();
    });
  }

  /** Call it once no batch is in flight. The epoch always moves on, since sequences may have gaps. */
  abort(): Promise<void> {
    return this.#requests.run(async () => {
      if (this.fatal) throw this.fatal;
      if (this.#started && this.current) {
        try {
          await this.#end(false);
          if (!this.#isV2) this.#retire();
        } catch (error) {
          // The broker may have timed the transaction out, or never heard of it. Asking for a new epoch tells.
          if (!isFenced(error) && !hasCode(error, ErrorCode.InvalidTxnState, ErrorCode.InvalidProducerIdMapping))
            throw error;
          this.#retire();
        }
      }
      if (this.#started) await this.#producer();
      this.#reset();
    });
  }

  #versionCap(api: keyof typeof TRANSACTIONS_V2_SINCE): number {
    return TRANSACTIONS_V2_SINCE[api] - (this.#isV2 ? 0 : 1);
  }

  #ask<Result>(ask: (connection: Connection) => Promise<Result>): Promise<Result> {
    return this.#router.toCoordinator('transaction', this.#id, ask);
  }

  async #producer(): Promise<Producer> {
    if (this.fatal) throw this.fatal;
    try {
      this.current ??= await this.#ask(async (connection) => {
        const request = { ...this.#retired, transactionalId: this.#id, timeoutMs: this.#timeoutMs };
        // Before version 3 the request cannot name the old epoch, and a zombie would fence its successor.
        const response = await connection.send(InitProducerId, request, { minVersion: 3 });
        const { producerId, producerEpoch } = check(response, `Claiming the transactional id ${this.#id}`);
        this.#isV2 = await connection.hasTransactionsV2();
        return { producerId, producerEpoch };
      });
    } catch (error) {
      if (error instanceof KafkaError) this.fatal = error;
      throw error;
    }
    return { ...this.current, transactionalId: this.#id };
  }

  async #commitOffsets(topics: ReturnType<typeof offsetsByTopic>, group: GroupMetadata): Promise<void> {
    const { groupId } = group;
    const producer = await this.#producer();
    this.#started = true;
    if (!this.#isV2) {
      await this.#ask(async (connection) =>
        check(await connection.send(AddOffsetsToTxn, { ...producer, groupId }), `Adding ${groupId} to a transaction`),
      );
    }
    const versions = { minVersion: GROUP_FENCING_SINCE, maxVersion: this.#versionCap('TxnOffsetCommit') };
    await this.#router.toCoordinator('group', groupId, async (connection) => {
      const response = await connection.send(TxnOffsetCommit, { ...producer, ...group, topics }, versions);
      checkPartitions(response.topics, `Committing the offset of the group ${groupId} for`);
    });
  }

  async #end(commit: boolean): Promise<void> {
    const request = { ...present(this.current, 'a producer id'), transactionalId: this.#id, commit };
    const { producerId, producerEpoch } = await this.#ask(async (connection) => {
      const wasUnanswered = this.#endUnanswered;
      this.#endUnanswered = true;
      const response = await connection.send(EndTxn, request, { maxVersion: this.#versionCap('EndTxn') });
      // A coordinator that is going away may have stored the decision all the same.
      const isClear =
        response.errorCode !== ErrorCode.CoordinatorNotAvailable && response.errorCode !== ErrorCode.NotCoordinator;
      if (isClear) this.#endUnanswered = wasUnanswered;
      return check(response, `${commit ? 'Committing' : 'Aborting'} the transaction of ${this.#id}`);
    });
    if (this.#isV2 && producerId >= 0) this.current = { producerId, producerEpoch };
  }

  #commitFailed(cause: unknown): unknown {
    if (!this.#endUnanswered) {
      if (cause instanceof MillraceError) this.onFailure(cause);
      return cause;
    }
    // Nothing may follow, and least of all an abort.
    this.fatal = new MillraceError('COMMIT_UNKNOWN', {
      message: `The transaction of ${this.#id} may or may not have committed. ${messageOf(cause)}`,
      hint: 'Start a new producer with this transactional id, which settles it, and read what was committed.',
      cause,
    });
    return this.fatal;
  }

  #retire(): void {
    this.#retired = this.current ?? this.#retired;
    this.current = undefined;
  }

  #reset(): void {
    this.phase = 'idle';
    this.failure = undefined;
    this.#started = false;
    this.#endUnanswered = false;
    this.#added.clear();
  }
}
