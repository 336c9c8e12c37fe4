import { hasCode, isFenced, isOutage, isRetriable, isStaleMember } from '../../core/client/errors.ts';
import { ErrorCode } from '../../core/protocol/error-codes.ts';

/** What brokers answer once a transaction has ended behind its producer's back. */
const TRANSACTION_GONE: readonly number[] = [
  ErrorCode.InvalidTxnState,
  ErrorCode.InvalidProducerIdMapping,
  ErrorCode.TransactionAbortable,
  ErrorCode.OutOfOrderSequenceNumber,
  ErrorCode.UnknownProducerId,
];

/** Whether going back to the last commit, with a new producer, can get past the failure. */
export function isSetback(error: unknown): boolean {
  if (hasCode(error, ErrorCode.UnknownTopicOrPartition, ErrorCode.UnknownTopicId)) return false;
  const isLogTrouble = isOutage(error) || isRetriable(error);
  return isLogTrouble || isStaleMember(error) || isFenced(error) || hasCode(error, ...TRANSACTION_GONE);
}
