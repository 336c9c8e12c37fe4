import { BadRecordError, codeOf, messageOf, UsageError } from '../../core/common/errors.ts';

/** No record is to blame for these, though they can pass through a callback. */
const FATAL_CODES: ReadonlySet<string | undefined> = new Set([
  'UNREADABLE_STATE',
  'INTERNAL',
  'ASYNC_CALLBACK',
  'NO_SCHEMA',
]);

/** Makes what the user's code threw subject to `onError`. */
export function blameRecord(error: unknown, subject: string, hint?: string): unknown {
  if (error instanceof BadRecordError || FATAL_CODES.has(codeOf(error))) return error;
  const message = `${subject}: ${messageOf(error).replace(/\.$/, '')}.`;
  return new BadRecordError('CALLBACK_FAILED', { message, hint, cause: error });
}

function asyncCallback(operator: string, what: string): UsageError {
  return new UsageError('ASYNC_CALLBACK', {
    message: `The callback of ${operator} gave ${what}.`,
    hint: 'Only mapValuesAsync can wait. Make the call there.',
  });
}

/** Query builders and other libraries have promises of their own. */
function isPromise(result: unknown): boolean {
  if (typeof result !== 'object' || result === null) return false;
  return typeof (result as Partial<PromiseLike<unknown>>).then === 'function';
}

/** Nothing would wait for a promise, and it would pass for `true`. */
export function refusePromise<Result>(result: Result, operator: string): Result {
  if (!isPromise(result)) return result;
  if (result instanceof Promise) result.catch(() => {});
  throw asyncCallback(operator, 'a promise');
}

export function guard<Arguments extends unknown[], Result>(
  operator: string,
  callback: (...parameters: Arguments) => Result,
): (...parameters: Arguments) => Result {
  if (typeof callback !== 'function') {
    throw new UsageError('INVALID_OPTION', {
      message: `${operator} needs a function, and was given ${typeof callback}.`,
    });
  }
  return (...parameters) => {
    try {
      return refusePromise(callback(...parameters), operator);
    } catch (error) {
      throw blameRecord(error, `The callback of ${operator} threw`);
    }
  };
}

export function guardPairs<Arguments extends unknown[], Pair extends readonly [unknown, unknown]>(
  operator: string,
  callback: (...parameters: Arguments) => Iterable<Pair> | undefined,
): (...parameters: Arguments) => Iterable<Pair> {
  return guardMany(operator, callback, (pair) => {
    // Types are not checked at run time, and text would come apart into its first two characters.
    if (Array.isArray(pair) && pair.length === 2) return;
    throw new BadRecordError('NOT_A_PAIR', {
      message: `The callback of ${operator} gave something other than a pair for a record.`,
      hint: 'Give [key, value] from map, and [[key, value], ...] from flatMap and from a processor.',
    });
  });
}

export function guardMany<Arguments extends unknown[], Item>(
  operator: string,
  callback: (...parameters: Arguments) => Iterable<Item> | undefined,
  check?: (item: Item) => void,
): (...parameters: Arguments) => Iterable<Item> {
  const call = guard(operator, callback);
  // A generator may change what it has yielded, so each item is passed on before it resumes. What later operators
  // throw is not caught here: it only closes this loop.
  function* oneByOne(items: Iterable<Item>): Iterable<Item> {
    try {
      if (Symbol.asyncIterator in Object(items)) throw asyncCallback(operator, 'an async iterable');
      for (const item of items) {
        check?.(item);
        yield item;
      }
    } catch (error) {
      throw blameRecord(error, `The callback of ${operator} threw`);
    }
  }
  return (...parameters) => {
    const items = call(...parameters) ?? [];
    if (!Array.isArray(items)) return oneByOne(items);
    if (check) for (const item of items) check(item);
    return items;
  };
}
