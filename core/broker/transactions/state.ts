import { present } from '../../common/errors.ts';
import { RecordVersion, TransactionKey, TransactionValue } from '../../protocol/messages/internal-topics.ts';
import type { CoordinatorRecord, ProducerIdentity } from '../coordinator-log.ts';
import { decodeStored } from '../stored-record.ts';

/** In the order of Kafka's numbers for them. */
export const STATUSES = [
  'Empty',
  'Ongoing',
  'PrepareCommit',
  'PrepareAbort',
  'CompleteCommit',
  'CompleteAbort',
] as const;
export type TransactionStatus = (typeof STATUSES)[number];

export interface TopicPartitions {
  readonly name: string;
  readonly partitions: readonly number[];
}

/** All that is known of one transactional id. Each change is stored whole, so recovery needs only the last record. */
export interface TransactionState extends ProducerIdentity {
  readonly status: TransactionStatus;
  readonly timeoutMs: number;
  readonly topics: readonly TopicPartitions[];
  readonly updateTimeMs: number;
  readonly startTimeMs: number;
  /** Who held the id before the last bump, and may repeat the request that caused it. -1 for nobody. */
  readonly previousProducerId: number;
  readonly previousEpoch: number;
  /** The id that takes over once this transaction completes, when the epochs have run out. Else -1. */
  readonly nextProducerId: number;
}

export function isCompleting(state: TransactionState): boolean {
  return state.status === 'PrepareCommit' || state.status === 'PrepareAbort';
}

export function includesPartition(state: TransactionState, topic: string, partition: number): boolean {
  return state.topics.some(({ name, partitions }) => name === topic && partitions.includes(partition));
}

export function encodeState(transactionalId: string, state: TransactionState | undefined): CoordinatorRecord {
  const value = state && { ...state, status: STATUSES.indexOf(state.status) };
  return {
    key: TransactionKey.encodeVersioned(RecordVersion.transactionKey, { transactionalId }),
    value: value ? TransactionValue.encodeVersioned(RecordVersion.transactionValue, value) : null,
  };
}

export function decodeState({ key, value }: CoordinatorRecord): [string, TransactionState | undefined] {
  const { transactionalId } = decodeStored(TransactionKey, key, RecordVersion.transactionKey);
  if (!value) return [transactionalId, undefined];
  const { transactionVersion: _, ...stored } = decodeStored(TransactionValue, value, RecordVersion.transactionValue);
  const status = present(STATUSES[stored.status], 'the status of a transaction');
  return [transactionalId, { ...stored, status, topics: stored.topics ?? [] }];
}
