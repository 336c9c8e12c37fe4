import { codeOf, describeError, MillraceError, present } from '../../common/errors.ts';
import type { Logger } from '../../common/logger.ts';
import type { Clock, Timer } from '../../platform/clock.ts';
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import type { BrokerConfig } from '../config/broker-config.ts';
import type { CoordinatorLog, ProducerIdentity } from '../coordinator-log.ts';
import type { ProducerIds } from '../metadata/producer-ids.ts';
import type { DecidedMarker } from '../replication/leadership.ts';
import {
  decodeState,
  encodeState,
  includesPartition,
  isCompleting,
  type TopicPartitions,
  type TransactionState,
} from './state.ts';
import * as steps from './steps.ts';

/** A leader that has just been elected is ready within moments, and a full disk is not. */
const FIRST_RETRY_MS = 25;
const LONGEST_RETRY_MS = 500;
const FAILURES_BEFORE_WARNING = 20;

export interface TransactionalProducer extends ProducerIdentity {
  readonly transactionalId: string;
}

export interface TransactionParts {
  readonly log: CoordinatorLog;
  readonly producerIds: ProducerIds;
  readonly connections: { readonly lastId: number };
  readonly config: BrokerConfig;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Resolves once the marker is durable, or at once if the partition is gone. */
  writeMarker(topic: string, partition: number, marker: DecidedMarker): Promise<void>;
}

interface Entry {
  state: TransactionState;
  /** Where the record of `state` ends in the coordinator's partition. */
  endOffset: number;
  /** The current attempt at writing markers. It never rejects. */
  completion?: Promise<void> | undefined;
  timer?: Timer | undefined;
  /** The newest connection that added to the open transaction. */
  connectionId?: number;
  /** The partitions that have the marker of `state`, so that a retry does not give them another. */
  marked?: Set<string> | undefined;
  /** Of the attempts to act on `state`. */
  failures?: number;
}

type Step = (state: TransactionState | undefined, input: steps.StepInput) => TransactionState;

/** Runs the pure steps: stores each new state, writes the markers of a decision, and keeps the timeouts. */
export class TransactionCoordinator {
  readonly #parts: TransactionParts;
  readonly #entries: Map<string, Entry> = new Map();
  #closed: boolean = false;

  constructor(parts: TransactionParts) {
    this.#parts = parts;
  }

  /** Reads the stored states, and starts to finish what was decided before a crash. */
  async recover(): Promise<void> {
    await this.#parts.log.replay({
      record: (record, logOffset): void => {
        const [id, state] = decodeState(record);
        if (state) this.#entries.set(id, { state, endOffset: logOffset + 1 });
        else this.#entries.delete(id);
      },
    });
    // An open transaction may have begun at another broker, after its producer had left any connection that is here.
    const connectionId = this.#parts.connections.lastId + 1;
    for (const [id, entry] of this.#entries) this.#follow(id, Object.assign(entry, { connectionId }));
  }

  /** Resolves once the attempts at writing markers that are under way have ended. */
  async idle(): Promise<void> {
    await Promise.all(Array.from(this.#entries.values(), (entry) => entry.completion));
  }

  stateOf(id: string): TransactionState | undefined {
    return this.#entries.get(id)?.state;
  }

  states(): Map<string, TransactionState> {
    return new Map(Array.from(this.#entries, ([id, { state }]) => [id, state]));
  }

  async initProducer(request: TransactionalProducer & { readonly timeoutMs: number }): Promise<ProducerIdentity> {
    const maxTimeoutMs = this.#parts.config.number('transaction.max.timeout.ms');
    if (request.timeoutMs <= 0 || request.timeoutMs > maxTimeoutMs) {
      throw new KafkaError(ErrorCode.InvalidTransactionTimeout, `The timeout must be from 1 to ${maxTimeoutMs} ms.`);
    }
    for (;;) {
      const state = await this.#run(request.transactionalId, (now, input) => steps.initProducer(now, request, input));
      if (!isCompleting(state)) return state;
    }
  }

  async addPartitions(
    producer: TransactionalProducer,
    topics: readonly TopicPartitions[],
    connectionId: number,
  ): Promise<void> {
    await this.#run(producer.transactionalId, (state, input) => {
      const next = steps.addPartitions(state, { ...producer, topics }, input);
      const entry = present(this.#entries.get(producer.transactionalId), 'a transaction');
      entry.connectionId = Math.max(entry.connectionId ?? 0, connectionId);
      return next;
    });
  }

  /** Whether the partition is in a transaction of this producer that is open or completing. */
  willMark(producerId: number, topic: string, partition: number): boolean {
    for (const { state } of this.#entries.values()) {
      if (state.producerId === producerId) return includesPartition(state, topic, partition);
    }
    return false;
  }

  /** Answers after the markers, so that a reader who follows the answer sees the outcome. */
  async end(
    request: TransactionalProducer & { readonly commit: boolean; readonly bumpsEpoch: boolean },
    connectionId: number,
  ): Promise<ProducerIdentity> {
    const id = request.transactionalId;
    const state = await this.#run(id, (now, input) => {
      // With no epoch of its own, this could be a late copy from the transaction before. A producer that does mean it
      // sends it again, on a new connection.
      if (!request.bumpsEpoch && connectionId < (this.#entries.get(id)?.connectionId ?? 0)) {
        throw new MillraceError('LATE_REQUEST', { message: 'EndTxn came on a connection that its producer has left.' });
      }
      return steps.endTransaction(now, request, input);
    });
    await this.#entries.get(id)?.completion;
    return isCompleting(state) ? steps.complete(state, 0) : state;
  }

  /** Throws unless the partition is durably in the producer's open transaction. Append in the same turn. */
  checkWrite(producer: TransactionalProducer, topic: string, partition: number): void {
    const topics = [{ name: topic, partitions: [partition] }];
    steps.requireOpen(this.#entries.get(producer.transactionalId)?.state, producer, topics);
    if (!this.#isDurable(producer.transactionalId)) {
      throw new KafkaError(ErrorCode.CoordinatorNotAvailable, 'The transaction is still being stored.');
    }
  }

  /** What to await before `checkWrite`, if anything. With `enlists`, the partitions join the transaction. */
  prepareWrite(
    producer: TransactionalProducer,
    topics: readonly TopicPartitions[],
    enlists: boolean,
  ): Promise<void> | undefined {
    const id = producer.transactionalId;
    const state = this.#entries.get(id)?.state;
    const hasAll =
      state?.status === 'Ongoing' &&
      topics.every(({ name, partitions }) => partitions.every((each) => includesPartition(state, name, each)));
    if (this.#isDurable(id) && (hasAll || !enlists)) return undefined;
    return (async (): Promise<void> => {
      if (enlists && !hasAll) await this.addPartitions(producer, topics, 0);
      while (!this.#isDurable(id)) await this.#parts.log.durable();
    })();
  }

  /** For a partition's leader in a cluster. Resolves if the partitions are durably in the open transaction. */
  async admit(
    request: TransactionalProducer & { readonly topics: readonly TopicPartitions[]; readonly verifyOnly: boolean },
  ): Promise<void> {
    if (!request.verifyOnly) return this.addPartitions(request, request.topics, 0);
    const id = request.transactionalId;
    await this.#take(id, () => steps.requireOpen(this.#entries.get(id)?.state, request, request.topics));
  }

  /** Forgets ids that have long been unused. */
  expire(): void {
    const { log, clock, config } = this.#parts;
    const oldestMs = clock.nowMs() - config.number('transactional.id.expiration.ms');
    for (const [id, { state }] of this.#entries) {
      if (state.status === 'Ongoing' || isCompleting(state) || state.updateTimeMs > oldestMs) continue;
      log.append([encodeState(id, undefined)], clock.nowMs());
      this.#entries.delete(id);
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const entry of this.#entries.values()) entry.timer?.cancel();
    await this.idle();
  }

  #isDurable(id: string): boolean {
    return (this.#entries.get(id)?.endOffset ?? 0) <= this.#parts.log.committedOffset;
  }

  /** Resolves once the step's state is durable. */
  async #run(id: string, step: Step): Promise<TransactionState> {
    let freshProducerId = -1;
    for (;;) {
      const entry = this.#entries.get(id);
      if (entry?.completion !== undefined) {
        await entry.completion;
      } else if (entry && isCompleting(entry.state)) {
        throw new KafkaError(ErrorCode.ConcurrentTransactions, 'The last transaction is still being completed.');
      } else if (freshProducerId < 0 && (!entry || entry.state.producerEpoch >= steps.LAST_EPOCH)) {
        freshProducerId = await this.#parts.producerIds.next();
      } else {
        return this.#take(id, () => step(entry?.state, { nowMs: this.#parts.clock.nowMs(), freshProducerId }));
      }
    }
  }

  /** An answer that stores nothing could come from a coordinator that has been replaced, so that is ruled out first. */
  async #take(id: string, step: () => TransactionState): Promise<TransactionState> {
    const { log } = this.#parts;
    let state: TransactionState;
    try {
      state = step();
    } catch (refusal) {
      await log.confirm();
      throw refusal;
    }
    const isNew = state !== this.#entries.get(id)?.state;
    if (isNew) this.#store(id, state);
    await log.durable();
    if (!isNew) await log.confirm();
    return state;
  }

  #store(id: string, state: TransactionState): void {
    const endOffset = this.#parts.log.append([encodeState(id, state)], state.updateTimeMs) + 1;
    const entry = Object.assign(this.#entries.get(id) ?? {}, { state, endOffset, marked: undefined, failures: 0 });
    this.#entries.set(id, entry);
    this.#follow(id, entry);
  }

  /** Starts what the state calls for: markers, or a timeout. */
  #follow(id: string, entry: Entry): void {
    const { state } = entry;
    entry.timer?.cancel();
    if (state.status !== 'Ongoing') entry.connectionId = 0;
    if (this.#closed) return;
    if (isCompleting(state)) entry.completion = this.#complete(id, entry);
    if (state.status !== 'Ongoing') return;
    this.#later(entry, state.startTimeMs + state.timeoutMs - this.#parts.clock.nowMs(), () => {
      this.#run(id, (now, input) => steps.abortIfOverdue(present(now, 'a transaction'), input))
        .then((next) => {
          if (next.status !== 'PrepareAbort') return this.#followAgain(id, entry);
          this.#parts.logger.warn(`The transaction of ${id} was open for ${state.timeoutMs} ms, and is aborted.`);
        })
        .catch((error: unknown) => this.#retry(id, entry, error));
    });
  }

  #followAgain(id: string, entry: Entry): void {
    if (!entry.completion) this.#follow(id, entry);
  }

  #later(entry: Entry, delayMs: number, work: () => void): void {
    entry.timer?.cancel();
    if (!this.#closed) entry.timer = this.#parts.clock.setTimer(Math.max(delayMs, 1), work, { background: true });
  }

  #retry(id: string, entry: Entry, error: unknown): void {
    if (this.#closed) return;
    const { failures = 0 } = entry;
    if (failures === (codeOf(error) === 'KAFKA_STORAGE_ERROR' ? 0 : FAILURES_BEFORE_WARNING)) {
      this.#parts.logger.warn(`The transaction of ${id} cannot be ended yet: ${describeError(error)}`);
    }
    entry.failures = failures + 1;
    this.#later(entry, Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS), () => this.#followAgain(id, entry));
  }

  async #complete(id: string, entry: Entry): Promise<void> {
    const { log, clock, writeMarker } = this.#parts;
    const { producerId, producerEpoch, status, topics } = entry.state;
    const commit = status === 'PrepareCommit';
    const marker = { producerId, producerEpoch, commit, coordinatorEpoch: log.epoch, decisionOffset: entry.endOffset };
    entry.marked ??= new Set();
    const { marked } = entry;
    const mark = async (topic: string, partition: number): Promise<void> => {
      const key = `${topic}-${partition}`;
      if (marked.has(key)) return;
      await writeMarker(topic, partition, marker).catch((error: unknown) => {
        // A partition that has seen a later epoch has nothing of this one open, and would refuse for ever.
        if (codeOf(error) !== 'INVALID_PRODUCER_EPOCH') throw error;
      });
      marked.add(key);
    };
    try {
      // A marker on disk without its decision could be contradicted after a crash.
      await log.durable();
      const marks = topics.flatMap(({ name, partitions }) => partitions.map((each) => mark(name, each)));
      for (const outcome of await Promise.allSettled(marks)) if (outcome.status === 'rejected') throw outcome.reason;
      this.#store(id, steps.complete(entry.state, clock.nowMs()));
    } catch (error) {
      this.#retry(id, entry, error);
    } finally {
      entry.completion = undefined;
    }
  }
}
