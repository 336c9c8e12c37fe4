// The coordinator's decisions, as pure steps from one state to the next. A refusal is thrown, and returning the same
// state means that there is nothing to store. No step is given a state whose markers are still being written.
import { ErrorCode } from '../../protocol/error-codes.ts';
import { KafkaError } from '../../protocol/kafka-error.ts';
import type { ProducerIdentity } from '../coordinator-log.ts';
import { includesPartition, type TopicPartitions, type TransactionState } from './state.ts';

/** No producer is given a higher epoch, which leaves one more for the markers that fence it. */
export const LAST_EPOCH = 32_766;
const NOBODY = { previousProducerId: -1, previousEpoch: -1 } as const;

export interface StepInput {
  readonly nowMs: number;
  /** A producer id that was never given out. It is there whenever the state is missing or at its last epoch. */
  readonly freshProducerId: number;
}

function fenced(): KafkaError {
  return new KafkaError(ErrorCode.ProducerFenced, 'A newer producer has this transactional id, or it timed out.');
}

function invalidState(state: TransactionState): KafkaError {
  return new KafkaError(ErrorCode.InvalidTxnState, `The request does not fit a transaction that is ${state.status}.`);
}

function isPrevious(state: TransactionState, producer: ProducerIdentity): boolean {
  return (
    producer.producerId >= 0 &&
    producer.producerId === state.previousProducerId &&
    producer.producerEpoch === state.previousEpoch
  );
}

function asPrevious(state: TransactionState): { previousProducerId: number; previousEpoch: number } {
  return { previousProducerId: state.producerId, previousEpoch: state.producerEpoch };
}

export function requireHolder(state: TransactionState | undefined, producer: ProducerIdentity): TransactionState {
  if (!state || (state.producerId !== producer.producerId && !isPrevious(state, producer))) {
    throw new KafkaError(ErrorCode.InvalidProducerIdMapping, 'This producer id does not have the transactional id.');
  }
  if (state.producerId !== producer.producerId || state.producerEpoch !== producer.producerEpoch) throw fenced();
  return state;
}

export function requireOpen(
  current: TransactionState | undefined,
  producer: ProducerIdentity,
  topics: readonly TopicPartitions[],
): TransactionState {
  const state = requireHolder(current, producer);
  for (const { name, partitions } of topics) {
    const outside = partitions.find((each) => state.status !== 'Ongoing' || !includesPartition(state, name, each));
    if (outside === undefined) continue;
    throw new KafkaError(ErrorCode.InvalidTxnState, `${name}-${outside} is not part of an open transaction.`);
  }
  return state;
}

/** Decides the transaction under a new epoch, so that nothing sent under the old one can follow its markers. */
function decideWithBump(state: TransactionState, commit: boolean, input: StepInput): TransactionState {
  return {
    ...state,
    ...asPrevious(state),
    status: commit ? 'PrepareCommit' : 'PrepareAbort',
    producerEpoch: state.producerEpoch + 1,
    nextProducerId: state.producerEpoch >= LAST_EPOCH ? input.freshProducerId : -1,
    updateTimeMs: input.nowMs,
  };
}

/** Gives a `PrepareAbort` if a transaction is open. The step is then taken again, once that has completed. */
export function initProducer(
  state: TransactionState | undefined,
  request: ProducerIdentity & { readonly timeoutMs: number },
  input: StepInput,
): TransactionState {
  const isNewcomer = request.producerId < 0;
  const empty = {
    status: 'Empty',
    timeoutMs: request.timeoutMs,
    topics: [],
    updateTimeMs: input.nowMs,
    startTimeMs: -1,
    nextProducerId: -1,
  } as const;
  const fresh = { producerId: input.freshProducerId, producerEpoch: 0 };
  if (!state)
    return { ...empty, ...fresh, previousProducerId: request.producerId, previousEpoch: request.producerEpoch };
  if (!isNewcomer) {
    if (isPrevious(state, request)) return state;
    if (request.producerId !== state.producerId || request.producerEpoch !== state.producerEpoch) throw fenced();
  }
  const previous = isNewcomer ? NOBODY : asPrevious(state);
  if (state.status === 'Ongoing') return { ...decideWithBump(state, false, input), ...previous };
  const bumped = { producerId: state.producerId, producerEpoch: state.producerEpoch + 1 };
  return { ...empty, ...previous, ...(state.producerEpoch >= LAST_EPOCH ? fresh : bumped) };
}

export function addPartitions(
  current: TransactionState | undefined,
  request: ProducerIdentity & { readonly topics: readonly TopicPartitions[] },
  { nowMs }: StepInput,
): TransactionState {
  const state = requireHolder(current, request);
  const isOngoing = state.status === 'Ongoing';
  const hasAll = request.topics.every(({ name, partitions }) =>
    partitions.every((partition) => includesPartition(state, name, partition)),
  );
  if (isOngoing && hasAll) return state;
  const merged = new Map<string, Set<number>>();
  for (const { name, partitions } of [...state.topics, ...request.topics]) {
    const members = merged.get(name) ?? new Set();
    for (const partition of partitions) members.add(partition);
    merged.set(name, members);
  }
  return {
    ...state,
    ...NOBODY,
    status: 'Ongoing',
    topics: Array.from(merged, ([name, partitions]) => ({ name, partitions: [...partitions] })),
    startTimeMs: isOngoing ? state.startTimeMs : nowMs,
    updateTimeMs: nowMs,
  };
}

export function endTransaction(
  current: TransactionState | undefined,
  request: ProducerIdentity & { readonly commit: boolean; readonly bumpsEpoch: boolean },
  input: StepInput,
): TransactionState {
  const { commit, bumpsEpoch } = request;
  const outcome = commit ? 'CompleteCommit' : 'CompleteAbort';
  if (bumpsEpoch && current && current.status !== 'Empty' && isPrevious(current, request)) {
    if (current.status === outcome) return current;
    throw invalidState(current);
  }
  const state = requireHolder(current, request);
  if (bumpsEpoch) {
    if (commit && state.status !== 'Ongoing') throw invalidState(state);
    return decideWithBump(state, commit, input);
  }
  if (state.status === outcome) return state;
  if (state.status !== 'Ongoing') throw invalidState(state);
  return { ...state, status: commit ? 'PrepareCommit' : 'PrepareAbort', updateTimeMs: input.nowMs };
}

/** Nobody else has taken the id, so the producer stays "previous": it can abort and carry on, but never commit. */
export function abortIfOverdue(state: TransactionState, input: StepInput): TransactionState {
  const isOverdue = state.status === 'Ongoing' && input.nowMs >= state.startTimeMs + state.timeoutMs;
  return isOverdue ? decideWithBump(state, false, input) : state;
}

/** Follows the markers. */
export function complete(state: TransactionState, nowMs: number): TransactionState {
  return {
    ...state,
    ...(state.nextProducerId >= 0 && { producerId: state.nextProducerId, producerEpoch: 0 }),
    status: state.status === 'PrepareCommit' ? 'CompleteCommit' : 'CompleteAbort',
    topics: [],
    nextProducerId: -1,
    updateTimeMs: nowMs,
  };
}
