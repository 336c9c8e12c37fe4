import { codeOf } from '../common/errors.ts';
import { ErrorCode, errorName } from '../protocol/error-codes.ts';
import { KafkaError } from '../protocol/kafka-error.ts';

export { KafkaError };

const RETRIABLE: ReadonlySet<number> = new Set([
  ErrorCode.UnknownTopicOrPartition,
  ErrorCode.LeaderNotAvailable,
  ErrorCode.NotLeaderOrFollower,
  ErrorCode.RequestTimedOut,
  ErrorCode.BrokerNotAvailable,
  ErrorCode.ReplicaNotAvailable,
  ErrorCode.NetworkException,
  ErrorCode.CoordinatorLoadInProgress,
  ErrorCode.CoordinatorNotAvailable,
  ErrorCode.NotCoordinator,
  ErrorCode.NotEnoughReplicas,
  ErrorCode.NotEnoughReplicasAfterAppend,
  ErrorCode.NotController,
  ErrorCode.ConcurrentTransactions,
  ErrorCode.KafkaStorageError,
  ErrorCode.FencedLeaderEpoch,
  ErrorCode.UnknownLeaderEpoch,
  ErrorCode.OffsetNotAvailable,
  ErrorCode.UnstableOffsetCommit,
  ErrorCode.ThrottlingQuotaExceeded,
  ErrorCode.UnknownTopicId,
]);

const HINTS: Readonly<Record<number, string>> = {
  [ErrorCode.UnknownTopicOrPartition]: 'Check the name, or create the topic.',
  [ErrorCode.ProducerFenced]: 'Another producer has taken this transactional id. Run only one at a time.',
  [ErrorCode.InvalidProducerEpoch]: 'The transaction timed out, or another producer has taken its transactional id.',
  [ErrorCode.FencedInstanceId]: 'Another consumer has taken this groupInstanceId.',
  [ErrorCode.IllegalGeneration]: 'The group has rebalanced, and these partitions may have another owner.',
  [ErrorCode.UnknownMemberId]: 'The group has members, and this client is not, or no longer, one of them.',
  [ErrorCode.InvalidSessionTimeout]: "Keep it within the broker's group.min.session.timeout.ms and its maximum.",
  [ErrorCode.InvalidTransactionTimeout]: "Keep it within the broker's transaction.max.timeout.ms.",
  [ErrorCode.TopicAuthorizationFailed]: 'This user needs an ACL on the topic. `millrace acls` adds one.',
  [ErrorCode.GroupAuthorizationFailed]: 'This user needs an ACL on the group. `millrace acls` adds one.',
  [ErrorCode.ClusterAuthorizationFailed]: 'This user needs an ACL on the cluster, or a place in super.users.',
  [ErrorCode.TransactionalIdAuthorizationFailed]: 'This user needs an ACL to write with the transactional id.',
  [ErrorCode.NonEmptyGroup]: 'Stop its consumers first.',
};

export interface Outcome {
  readonly errorCode: number;
  readonly errorMessage?: string | null;
}

/** `what` names the attempt, such as "Creating the topic orders". */
export function refusal({ errorCode, errorMessage }: Outcome, what: string): KafkaError {
  const message = `${what} failed with ${errorName(errorCode)}${errorMessage ? `: ${errorMessage}` : '.'}`;
  return new KafkaError(errorCode, { message, hint: HINTS[errorCode] });
}

export function check<Answer extends Outcome>(answer: Answer, what: string): Answer {
  if (answer.errorCode !== ErrorCode.None) throw refusal(answer, what);
  return answer;
}

/** Throws for the first partition that failed, and prefers one that trying again cannot help. */
export function checkPartitions(
  topics: readonly { readonly name: string; readonly partitions: readonly (Outcome & { partition: number })[] }[],
  what: string,
): void {
  const errors = topics.flatMap(({ name, partitions }) =>
    partitions
      .filter(({ errorCode }) => errorCode !== ErrorCode.None && errorCode !== ErrorCode.OperationNotAttempted)
      .map((each) => refusal(each, `${what} ${name}-${each.partition}`)),
  );
  const error = errors.find((each) => !isRetriable(each)) ?? errors[0];
  if (error) throw error;
}

export function hasCode(error: unknown, ...errorCodes: number[]): boolean {
  return error instanceof KafkaError && errorCodes.includes(error.errorCode);
}

/** The same request may succeed in a moment. */
export function isRetriable(error: unknown): boolean {
  return error instanceof KafkaError ? RETRIABLE.has(error.errorCode) : codeOf(error) === 'DISCONNECTED';
}

/** The transactional id has passed to another producer, or the transaction has timed out. */
export function isFenced(error: unknown): boolean {
  return hasCode(error, ErrorCode.ProducerFenced, ErrorCode.InvalidProducerEpoch);
}

/** The group has moved on without this member, or this generation. */
export function isStaleMember(error: unknown): boolean {
  return hasCode(error, ErrorCode.IllegalGeneration, ErrorCode.UnknownMemberId, ErrorCode.RebalanceInProgress);
}

/** The log could not be reached for as long as a call keeps trying. */
export function isOutage(error: unknown): boolean {
  return ['UNAVAILABLE', 'COMMIT_UNKNOWN', 'DELIVERY_UNKNOWN'].includes(codeOf(error) ?? '');
}
