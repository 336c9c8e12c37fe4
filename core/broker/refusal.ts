import { codeOf, describeError } from '../common/errors.ts';
import { errorCodeNamed } from '../protocol/error-codes.ts';
import { KafkaError } from '../protocol/kafka-error.ts';

export interface Refusal {
  readonly errorCode: number;
  readonly errorMessage: string;
}

/** For a refusal that one request can earn thousands of times. A stack trace would be most of its cost. */
export function routineError(errorCode: number, message: string): KafkaError {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  const error = new KafkaError(errorCode, message);
  Error.stackTraceLimit = stackTraceLimit;
  return error;
}

/** The answer for an error that Kafka has a code for. Any other is a bug, and is thrown on to end the connection. */
export function refusalOf(error: unknown): Refusal {
  const errorCode = errorCodeNamed(codeOf(error));
  if (errorCode === undefined) throw error;
  return { errorCode, errorMessage: describeError(error).slice(0, 2000) };
}

/** Runs one item of a request, whose refusal leaves the others alone. */
export async function orRefusal<Result>(work: () => Promise<Result> | Result): Promise<Result | Refusal> {
  try {
    return await work();
  } catch (error) {
    return refusalOf(error);
  }
}
