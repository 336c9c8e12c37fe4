import { BadRecordError } from '../../core/common/errors.ts';
import { comparatorFor } from '../../core/schema/compare.ts';
import { Decimal, fitDecimal } from '../../core/schema/decimal.ts';
import type { ColumnType, Value } from '../../core/schema/types.ts';
import type { Typed } from '../analyzer/typed.ts';
import { BIGINT, DECIMAL, DOUBLE, INTEGER, isNested, nameOfType } from '../analyzer/types.ts';
import { SqlError } from '../errors.ts';
import type { Accumulator, AggregateFunction, Aggregation, Call, Overload } from './declaration.ts';
import { BIGINT_OPERATIONS, checkedInteger, DECIMAL_OPERATIONS, DOUBLE_OPERATIONS } from './numbers.ts';
import { spreadDistinct, spreadExtreme } from './spread.ts';
import { structOf, tallying } from './tally.ts';

interface Addition<Sum extends Value, Operand extends Value> {
  readonly type: ColumnType;
  readonly zero: Sum;
  add(sum: Sum, value: Operand): Sum;
  subtract(sum: Sum, value: Operand): Sum;
  merge(earlier: Sum, later: Sum): Sum;
}

const BIGINTS: Addition<bigint, bigint> = {
  type: BIGINT,
  zero: 0n,
  add: BIGINT_OPERATIONS['+'],
  subtract: BIGINT_OPERATIONS['-'],
  merge: BIGINT_OPERATIONS['+'],
};

const DECIMALS: Addition<Decimal, Decimal> = {
  type: DECIMAL,
  zero: new Decimal(0n),
  add: DECIMAL_OPERATIONS['+'],
  subtract: DECIMAL_OPERATIONS['-'],
  merge: DECIMAL_OPERATIONS['+'],
};

/** NaN or an infinity leaves no trace of a group's other values. */
export function removable(value: number): number {
  if (Number.isFinite(value)) return value;
  throw new BadRecordError('NUMERIC_OVERFLOW', {
    message: `A row with ${value} has changed, and the sum of its group cannot be recovered.`,
    hint: 'Leave such rows out with WHERE, and run `millrace reset` on the query.',
  });
}

const DOUBLES: Addition<number, number> = {
  type: DOUBLE,
  zero: 0,
  add: DOUBLE_OPERATIONS['+'],
  merge: DOUBLE_OPERATIONS['+'],
  subtract: (sum, value) => DOUBLE_OPERATIONS['-'](sum, removable(value)),
};

/** An average fits even where its sum would overflow a BIGINT. */
const UNBOUNDED_BIGINTS: Addition<Decimal, bigint> = {
  type: DECIMAL,
  zero: new Decimal(0n),
  add: (sum, value) => new Decimal(sum.unscaled + value),
  subtract: (sum, value) => new Decimal(sum.unscaled - value),
  merge: DECIMAL_OPERATIONS['+'],
};

const INTEGERS: Addition<bigint, number> = {
  ...BIGINTS,
  add: (sum, value) => BIGINTS.add(sum, BigInt(value)),
  subtract: (sum, value) => BIGINTS.subtract(sum, BigInt(value)),
};

/** An overload that folds its first operand. */
export function folding(
  parameters: readonly string[],
  returns: string,
  accumulate: (call: Call, operands: readonly Typed[]) => Accumulator,
): Overload<Aggregation> {
  return {
    parameters,
    returns,
    bind: (operands, call) => ({ operand: operands[0] as Typed, accumulator: accumulate(call, operands) }),
  };
}

/** The count tells a sum of zero from a group that has no values. */
function summing<Sum extends Value, Operand extends Value>(
  type: ColumnType,
  { type: sumType, zero, add, subtract, merge }: Addition<Sum, Operand>,
  result: (sum: Sum, count: bigint) => Value,
  empty: Value,
): Accumulator<[bigint, Sum], Operand> {
  return {
    type,
    stateType: structOf({ count: BIGINT, sum: sumType }),
    initial: [0n, zero],
    commutes: sumType !== DOUBLE,
    add: ([count, sum], value) => [count + 1n, add(sum, value)],
    subtract: ([count, sum], value) => [count - 1n, count === 1n ? zero : subtract(sum, value)],
    merge: (earlier, later) => [earlier[0] + later[0], merge(earlier[1], later[1])],
    result: ([count, sum]) => (count === 0n ? empty : result(sum, count)),
  };
}

/** In ksqlDB a sum has its operand's type, and is 0 where there are no values. */
function sum<Sum extends Value, Operand extends Value>(
  parameter: string,
  addition: Addition<Sum, Operand>,
): Overload<Aggregation> {
  return folding([parameter], addition.type.kind, ({ settings }, [operand]) => {
    const type = settings.ksqldb && operand?.type.kind !== 'NULL' ? (operand?.type ?? addition.type) : addition.type;
    const narrow = (total: Value): Value => {
      if (type.kind === 'INTEGER') return checkedInteger(Number(total));
      return type.kind === 'DECIMAL' ? fitDecimal(total as Decimal, type) : total;
    };
    return summing(type, addition, narrow, settings.ksqldb ? narrow(addition.zero) : null);
  });
}

function average<Sum extends Value, Operand extends Value>(
  parameter: string,
  type: ColumnType,
  addition: Addition<Sum, Operand>,
  divide: (sum: Sum, count: bigint) => Value,
): Overload<Aggregation> {
  return folding([parameter], type.kind, ({ settings }) =>
    summing(type, addition, divide, settings.ksqldb && type === DOUBLE ? 0 : null),
  );
}

function listSum<Sum extends Value, Operand extends Value>(
  type: ColumnType,
  addition: Addition<Sum, Operand>,
  result: (sum: Sum) => Value = (total) => total,
): Overload<Aggregation> {
  const each =
    (step: (sum: Sum, value: Operand) => Sum) =>
    (start: Sum, items: Operand[]): Sum =>
      items.reduce((total, item) => (item === null ? total : step(total, item)), start);
  const lists: Addition<Sum, Operand[]> = { ...addition, add: each(addition.add), subtract: each(addition.subtract) };
  return folding([`ARRAY<${type.kind}>`], type.kind, () => summing(type, lists, result, result(addition.zero)));
}

function quotient(sum: Decimal, count: bigint): Decimal {
  return DECIMAL_OPERATIONS['/'](sum, new Decimal(count));
}

/** With this many digits, the nearest DOUBLE is that of the exact quotient. */
const AVERAGE_SCALE = 60;

function nearestQuotient(sum: Decimal, count: bigint): number {
  const approximate = Number(sum.unscaled);
  if (Number.isSafeInteger(approximate)) return approximate / Number(count);
  return sum.divide(new Decimal(count), AVERAGE_SCALE).toNumber();
}

export function orderedType({ name, offset, typeOf }: Call): ColumnType {
  const type = typeOf('T');
  if (isNested(type))
    throw new SqlError('SQL_TYPE', offset, `${name} needs an order, and ${nameOfType(type)} has none.`);
  return type;
}

function extreme(direction: 1 | -1): Overload<Aggregation> {
  return folding(['T'], 'T', (call) => {
    const type = orderedType(call);
    if (call.overTable) {
      const tallied = tallying(type, type, (tally) => tally.at(direction > 0 ? -1 : 0)?.[0] ?? null);
      return { ...tallied, spread: spreadExtreme(type, direction) };
    }
    const compare = comparatorFor(type);
    const add = (best: Value, value: Value): Value =>
      value !== null && (best === null || compare(value, best) * direction > 0) ? value : best;
    return { type, stateType: type, initial: null, add, merge: add, result: (best) => best };
  });
}

const COUNTER: Accumulator<bigint> = {
  type: BIGINT,
  stateType: BIGINT,
  initial: 0n,
  commutes: true,
  add: (count) => count + 1n,
  subtract: (count) => count - 1n,
  merge: (earlier, later) => earlier + later,
  result: (count) => count,
};

export const AGGREGATE_FUNCTIONS: readonly AggregateFunction[] = [
  {
    kind: 'aggregate',
    name: 'COUNT',
    summary: 'The number of values that are not NULL. `COUNT(*)` counts rows.',
    countsRows: true,
    overloads: [folding(['T'], 'BIGINT', () => COUNTER)],
  },
  {
    kind: 'aggregate',
    name: 'COUNT_DISTINCT',
    summary: 'The exact number of different values, as `COUNT(DISTINCT value)` gives.',
    overloads: [
      folding(['T'], 'BIGINT', ({ typeOf }) => ({
        ...tallying(typeOf('T'), BIGINT, (tally) => BigInt(tally.length)),
        spread: spreadDistinct(typeOf('T'), COUNTER),
      })),
    ],
  },
  {
    kind: 'aggregate',
    name: 'SUM',
    summary: 'The sum, or NULL if there are no values. It is exact except over DOUBLE.',
    overloads: [sum('INTEGER', INTEGERS), sum('BIGINT', BIGINTS), sum('DECIMAL', DECIMALS), sum('DOUBLE', DOUBLES)],
  },
  {
    kind: 'aggregate',
    name: 'AVG',
    summary: 'The mean, or NULL if there are no values. Over DECIMAL it is the exact sum divided as by `/`.',
    overloads: [
      average('BIGINT', DOUBLE, UNBOUNDED_BIGINTS, nearestQuotient),
      average('DECIMAL', DECIMAL, DECIMALS, quotient),
      average('DOUBLE', DOUBLE, DOUBLES, (total, count) => total / Number(count)),
    ],
  },
  {
    kind: 'aggregate',
    name: 'SUM_LIST',
    summary: 'The sum of the elements of all the arrays, or 0 if there are none.',
    overloads: [
      listSum(INTEGER, INTEGERS, (total) => checkedInteger(Number(total))),
      listSum(BIGINT, BIGINTS),
      listSum(DOUBLE, DOUBLES),
    ],
  },
  { kind: 'aggregate', name: 'MIN', summary: 'The lowest value.', overloads: [extreme(-1)] },
  { kind: 'aggregate', name: 'MAX', summary: 'The highest value.', overloads: [extreme(1)] },
];
