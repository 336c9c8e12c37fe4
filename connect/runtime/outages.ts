import { hasCode, isOutage as isLogOutage, isRetriable } from '../../core/client/errors.ts';
import { BadRecordError, codeOf, UsageError } from '../../core/common/errors.ts';
import { ErrorCode } from '../../core/protocol/error-codes.ts';

const PASSING_CODES: ReadonlySet<string | undefined> = new Set([
  'OUTAGE',
  'ENOSPC',
  'EDQUOT',
  'EAI_AGAIN',
  'ECONNREFUSED',
  'ECONNRESET',
  'EHOSTUNREACH',
  'ENETDOWN',
  'ENETUNREACH',
  'EPIPE',
  'ETIMEDOUT',
]);
/** What a former owner can do to its successor before it learns that it is one. */
const RIVAL_CODES: ReadonlySet<string | undefined> = new Set(['FENCED', 'FILE_LOCKED']);
const DEEPEST_CAUSE = 8;

function causesOf(error: unknown): Error[] {
  const causes: Error[] = [];
  for (let each = error; each instanceof Error && causes.length < DEEPEST_CAUSE; each = each.cause) causes.push(each);
  return causes;
}

/** The transaction cannot go on: it timed out, lost a write, or another producer has its id. */
export function isBrokenTransaction(error: unknown): boolean {
  return causesOf(error).some((each) =>
    hasCode(
      each,
      ErrorCode.InvalidProducerEpoch,
      ErrorCode.ProducerFenced,
      ErrorCode.InvalidTxnState,
      ErrorCode.InvalidProducerIdMapping,
      ErrorCode.TransactionAbortable,
      ErrorCode.UnknownProducerId,
      ErrorCode.OutOfOrderSequenceNumber,
    ),
  );
}

/** Whether the failure may pass by itself. */
export function isOutage(error: unknown): boolean {
  for (const each of causesOf(error)) {
    if (each instanceof UsageError || each instanceof BadRecordError) return false;
    if (hasCode(each, ErrorCode.UnknownTopicOrPartition, ErrorCode.UnknownTopicId)) return false;
    if (PASSING_CODES.has(codeOf(each)) || isLogOutage(each) || isRetriable(each)) return true;
  }
  return false;
}

/** Another instance holds or has taken the connector's outside system. Only the rightful owner may try again. */
export function isRivalry(error: unknown): boolean {
  return causesOf(error).some((each) => RIVAL_CODES.has(codeOf(each)));
}
