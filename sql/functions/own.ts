// Users' functions. They see plain values, and what they give is checked against the type that they declare.
import { BadRecordError, messageOf, UsageError } from '../../core/common/errors.ts';
import { fromPlain, NATIVE, type Spelling, toPlain } from '../../core/schema/formats/plain.ts';
import { formatType, parseType } from '../../core/schema/type-names.ts';
import type { ColumnType, Value } from '../../core/schema/types.ts';
import { buildStruct } from '../analyzer/constructors.ts';
import type { Typed } from '../analyzer/typed.ts';
import type { Accumulator, SqlFunction } from './declaration.ts';

interface Signature {
  readonly name: string;
  readonly summary?: string;
  /** SQL types. No operand is ever NULL: such a call gives NULL, and an aggregate leaves such a row out. */
  readonly parameters: readonly string[];
  /** For a table function, the type in each row. */
  readonly returns: string;
}

export interface UserScalarFunction extends Signature {
  /** A table function gives an iterable, with a row for each item. */
  readonly kind: 'scalar' | 'table';
  /** Must give the same result for the same operands. */
  run(...operands: never[]): unknown;
}

export interface UserAggregateFunction extends Signature {
  readonly kind: 'aggregate';
  /** The SQL type of the state, which is stored between records. */
  readonly state: string;
  readonly initial: unknown;
  add(state: never, ...operands: never[]): unknown;
  /** Needed over a table. */
  subtract?(state: never, ...operands: never[]): unknown;
  /** Needed in session windows. */
  merge?(earlier: never, later: never): unknown;
  /** Default: the state itself. */
  result?(state: never): unknown;
}

export type UserFunction = UserScalarFunction | UserAggregateFunction;

/** Joins and aggregates keep values from record to record, so a function must share no bytes with them. */
const COPIED: Spelling = {
  write: copyBytes,
  read: (data, type) => copyBytes(NATIVE.read(data, type)),
};

function copyBytes(value: Value): Value {
  return Buffer.isBuffer(value) ? Buffer.from(value) : value;
}

function checkShape(given: UserFunction): void {
  const { kind, name, parameters, returns } = given ?? {};
  const hasCode =
    given?.kind === 'aggregate'
      ? typeof given.add === 'function' && typeof given.state === 'string'
      : typeof given?.run === 'function';
  const hasTypes = Array.isArray(parameters) && [returns, ...parameters].every((type) => typeof type === 'string');
  if (
    ['scalar', 'table', 'aggregate'].includes(kind) &&
    typeof name === 'string' &&
    /^[A-Za-z_]\w*$/.test(name) &&
    hasTypes &&
    hasCode
  )
    return;
  throw new UsageError('INVALID_FUNCTION', {
    message: `${typeof name === 'string' ? `"${name}"` : 'This'} is not a SQL function.`,
    hint: 'Give it a `kind`, a plain `name`, `parameters`, `returns`, and `run` or else `state`, `initial` and `add`.',
  });
}

/** Throws a UsageError if the function is not well formed. */
export function declareOwn(given: UserFunction): SqlFunction {
  checkShape(given);
  const name = given.name.toUpperCase();
  const [types, returns] = [given.parameters.map((text) => parseType(text)), parseType(given.returns)];
  const guarded =
    (operandTypes: readonly ColumnType[], type: ColumnType, run: (...operands: never[]) => unknown) =>
    (...values: Value[]): Value => {
      try {
        return fromPlain(
          run(...(operandTypes.map((each, index) => toPlain(values[index] ?? null, each, COPIED)) as never[])) ?? null,
          type,
          COPIED,
        );
      } catch (error) {
        throw new BadRecordError('FUNCTION_FAILED', { message: `${name} failed: ${messageOf(error)}`, cause: error });
      }
    };
  const common = { name, summary: given.summary ?? '' };
  const parameters = types.map((type) => formatType(type));
  if (given.kind !== 'aggregate') {
    const type: ColumnType = given.kind === 'table' ? { kind: 'ARRAY', element: returns } : returns;
    const run = guarded(types, type, (...operands) =>
      given.kind === 'table' ? [...(given.run(...operands) as Iterable<unknown>)] : given.run(...operands),
    );
    const bind = (operands: readonly Typed[]): Typed => ({ kind: 'apply', name, type, operands, run });
    return { ...common, kind: given.kind, overloads: [{ parameters, returns: formatType(type), bind }] };
  }
  const stateType = parseType(given.state);
  const step = (run: UserAggregateFunction['add']): ((state: Value, operands: Value) => Value) => {
    const call = guarded([stateType, ...types], stateType, run.bind(given));
    return (state, operands) => ((operands as Value[]).includes(null) ? state : call(state, ...(operands as Value[])));
  };
  const accumulator: Accumulator = {
    type: returns,
    stateType,
    initial: guarded([], stateType, () => given.initial)(),
    add: step(given.add),
    subtract: given.subtract && step(given.subtract),
    merge: given.merge && guarded([stateType, stateType], stateType, given.merge.bind(given)),
    result: guarded([stateType], returns, (state) => (given.result ? given.result(state) : state)),
  };
  const packed = (operands: readonly Typed[], offset: number): Typed =>
    buildStruct(
      operands.map((_, index) => ({ text: `c${index}`, quoted: true, offset })),
      operands,
    );
  return {
    ...common,
    kind: 'aggregate',
    overloads: [
      {
        parameters,
        returns: formatType(returns),
        bind: (operands, { offset }) => ({ operand: packed(operands, offset), accumulator }),
      },
    ],
  };
}
