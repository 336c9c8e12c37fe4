// A function is one declaration: its signatures, its code and its entry in the reference.
import { BadRecordError } from '../../core/common/errors.ts';
import type { Decimal } from '../../core/schema/decimal.ts';
import type { ColumnType, Value } from '../../core/schema/types.ts';
import type { Implementation, Typed } from '../analyzer/typed.ts';
import type { SqlType } from '../analyzer/types.ts';
import type { Settings } from '../settings.ts';

interface ValueOfKind {
  BOOLEAN: boolean;
  INTEGER: number;
  BIGINT: bigint;
  DECIMAL: Decimal;
  DOUBLE: number;
  STRING: string;
  BYTES: Buffer;
  DATE: number;
  TIME: number;
  TIMESTAMP: bigint;
  /** A word such as DAYS, as its milliseconds. */
  UNIT: number;
}

/**
 * A type, in which a single letter stands for any one type, as in `MAP<K, V>`. Operands that share a letter are
 * converted to one type. A lambda is written `(K, V) => U`.
 */
export type Parameter = string;

type ValueOf<Written extends Parameter> = Written extends keyof ValueOfKind
  ? ValueOfKind[Written]
  : Written extends `${string}=>${string}`
    ? (...operands: Value[]) => Value
    : Written extends `ARRAY<${string}`
      ? Value[]
      : Written extends `MAP<${string}`
        ? Map<Value, Value>
        : Value;

import type { Spread } from './spread.ts';

export interface Call {
  readonly name: string;
  readonly offset: number;
  readonly settings: Settings;
  /** The overload's `returns`, with its letters filled in. */
  readonly returns: SqlType;
  /** The type that a letter stands for. */
  typeOf(letter: string): ColumnType;
  /** Rows can be taken back out of the group. */
  readonly overTable: boolean;
}

export interface Overload<Bound> {
  readonly parameters: readonly Parameter[];
  /** The last parameter may be repeated. */
  readonly repeats?: boolean;
  readonly returns: Parameter;
  /** Takes operands that have the parameters' types. */
  bind(operands: readonly Typed[], call: Call): Bound;
}

export interface Declaration<Bound> {
  readonly name: string;
  readonly aliases?: readonly string[];
  readonly summary: string;
  /** The first that takes the operands is used, so narrow types come before wide ones. */
  readonly overloads: readonly Overload<Bound>[];
}

/** A call, and its result as text. Tests run it. */
export type Example = readonly [call: string, result: string];

/** A table function is a scalar one that gives an ARRAY, with a row for each element. */
export interface ScalarFunction extends Declaration<Typed> {
  readonly kind: 'scalar' | 'table';
  readonly example?: Example;
}

export interface AggregateFunction extends Declaration<Aggregation> {
  readonly kind: 'aggregate';
  /** It takes `*`, which stands for a value that every row has. */
  readonly countsRows?: boolean;
}

export type SqlFunction = ScalarFunction | AggregateFunction;

export interface Aggregation {
  /** What each row gives the accumulator. Several values are packed in a STRUCT. */
  readonly operand: Typed;
  readonly accumulator: Accumulator;
}

/** Folds the values of a group. It never changes a state in place. */
export interface Accumulator<State extends Value = Value, Operand extends Value = Value> {
  readonly type: ColumnType;
  readonly stateType: ColumnType;
  readonly initial: State;
  /** Otherwise NULLs are left out. */
  readonly takesNull?: boolean;
  /** `offset` is that of the record in hand. */
  add(state: State, value: Operand, offset: number): State;
  /** Without it, the function cannot be used over a table. */
  subtract?(state: State, value: Operand): State;
  /** Without it, the function cannot be used in session windows. */
  merge?(earlier: State, later: State): State;
  result(state: State): Value;
  /** Its result is the same in whatever order values come and go. */
  readonly commutes?: boolean;
  /** For a state that grows with its group: the form to use wherever a group can have entries. */
  readonly spread?: Spread | undefined;
}

export interface Traits {
  readonly repeats?: boolean;
  /** Otherwise any NULL operand gives NULL. */
  readonly takesNull?: boolean;
  /** Its result can differ between calls. */
  readonly isVolatile?: boolean;
  /** Where the result's precision depends on the operands. */
  type?(operands: readonly Typed[], call: Call): SqlType;
}

type Run<Parameters extends readonly Parameter[], Returns extends Parameter> = (
  ...operands: { [Index in keyof Parameters]: ValueOf<Parameters[Index]> }
) => ValueOf<Returns> | null;

/** For code that depends on the operands' types, on a literal among them, or on the settings. */
export function prepared<const Parameters extends readonly Parameter[], Returns extends Parameter>(
  parameters: Parameters,
  returns: Returns,
  prepare: (call: Call, operands: readonly Typed[]) => Run<Parameters, Returns>,
  { repeats, takesNull, isVolatile, type }: Traits = {},
): Overload<Typed> {
  return {
    parameters,
    repeats,
    returns,
    bind: (operands, call) => ({
      kind: 'apply',
      name: call.name,
      type: type?.(operands, call) ?? call.returns,
      operands,
      run: prepare(call, operands) as unknown as Implementation,
      takesNull,
      isVolatile,
    }),
  };
}

export function overload<const Parameters extends readonly Parameter[], Returns extends Parameter>(
  parameters: Parameters,
  returns: Returns,
  run: Run<Parameters, Returns>,
  traits?: Traits,
): Overload<Typed> {
  return prepared(parameters, returns, () => run, traits);
}

/** `names` holds the function's name and then its aliases, with spaces between them. */
export function scalar(
  names: string,
  summary: string,
  example: Example,
  ...overloads: Overload<Typed>[]
): ScalarFunction {
  const [name = names, ...aliases] = names.split(' ');
  return { kind: 'scalar', name, aliases, summary, example, overloads };
}

export function badArgument(message: string, hint?: string): BadRecordError {
  return new BadRecordError('BAD_ARGUMENT', { message, hint });
}
