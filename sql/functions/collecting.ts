// Aggregates that keep values of the group.
import { comparatorFor, equalityFor } from '../../core/schema/compare.ts';
import type { ColumnType, Value } from '../../core/schema/types.ts';
import { buildStruct } from '../analyzer/constructors.ts';
import type { Typed } from '../analyzer/typed.ts';
import { BIGINT, knownType, STRING } from '../analyzer/types.ts';
import { SqlError } from '../errors.ts';
import { folding, orderedType } from './aggregates.ts';
import type { Accumulator, AggregateFunction, Aggregation, Call, Overload } from './declaration.ts';
import { distinctValues } from './keyed.ts';
import { spreadList } from './spread.ts';
import { structOf, tallying } from './tally.ts';

type Dated = [offset: bigint, value: Value];

function arrayOf(element: ColumnType): ColumnType {
  return { kind: 'ARRAY', element };
}

function literal(operand: Typed, { name, offset }: Call): Value {
  if (operand.kind === 'constant' && operand.value !== null) return operand.value;
  throw new SqlError('SQL_INVALID', offset, `The options of ${name} must be literals.`);
}

function size(operand: Typed, call: Call): number {
  const count = literal(operand, call) as number;
  if (count > 0) return count;
  throw new SqlError('SQL_INVALID', call.offset, `${call.name} must keep at least one value, not ${count}.`);
}

/** `tidy` gives what is kept of the values so far, followed by new ones. */
function listing(element: ColumnType, tidy: (values: Value[]) => Value[]): Accumulator<Value[]> {
  const type = arrayOf(element);
  return {
    type,
    stateType: type,
    initial: [],
    add: (values, value) => tidy([...values, value]),
    merge: (earlier, later) => tidy([...earlier, ...later]),
    result: (values) => values,
  };
}

function collectList({ typeOf, settings }: Call): Accumulator<Value[]> {
  const equal = equalityFor(typeOf('T'));
  return {
    ...listing(typeOf('T'), (values) => values.slice(0, settings.collectListLimit)),
    takesNull: true,
    spread: spreadList(typeOf('T'), false, settings.collectListLimit),
    subtract(values, value) {
      const position = values.findLastIndex((other) => equal(other, value));
      return position < 0 ? values : values.toSpliced(position, 1);
    },
  };
}

function collectSet({ typeOf, settings, overTable }: Call): Accumulator {
  const [type, limit] = [typeOf('T'), settings.collectSetLimit];
  if (overTable)
    return {
      ...tallying(type, arrayOf(type), (tally) => tally.slice(0, limit).map(([value]) => value)),
      takesNull: true,
    };
  return {
    ...listing(type, (values) => distinctValues(values).slice(0, limit)),
    takesNull: true,
    spread: spreadList(type, true, limit),
  };
}

function byOffset(end: 'earliest' | 'latest'): Overload<Aggregation>[] {
  const accumulate = (call: Call, [, ...options]: readonly Typed[]): Accumulator<Dated[]> => {
    const [count, flag] = [
      options.find(({ type }) => type.kind === 'INTEGER'),
      options.find(({ type }) => type.kind === 'BOOLEAN'),
    ];
    const kept = count ? size(count, call) : 1;
    const cut = (values: Dated[]): Dated[] => (end === 'earliest' ? values.slice(0, kept) : values.slice(-kept));
    const type = call.typeOf('T');
    return {
      type: count ? arrayOf(type) : type,
      stateType: arrayOf(structOf({ offset: BIGINT, value: type })),
      initial: [],
      takesNull: flag !== undefined && !literal(flag, call),
      add: (values, value, offset) => cut([...values, [BigInt(offset), value]]),
      merge: (earlier, later) => cut([...earlier, ...later].sort(([left], [right]) => Number(left - right))),
      result: (values) => (count ? values.map(([, value]) => value) : (values[0]?.[1] ?? null)),
    };
  };
  return [
    folding(['T'], 'T', accumulate),
    folding(['T', 'BOOLEAN'], 'T', accumulate),
    folding(['T', 'INTEGER'], 'ARRAY<T>', accumulate),
    folding(['T', 'INTEGER', 'BOOLEAN'], 'ARRAY<T>', accumulate),
  ];
}

function highest(isDistinct: boolean): Overload<Aggregation> {
  return folding(['T', 'INTEGER'], 'ARRAY<T>', (call, operands) => {
    const [type, count] = [orderedType(call), size(operands[1] as Typed, call)];
    const compare = comparatorFor(type);
    if (!call.overTable)
      return listing(type, (values) =>
        (isDistinct ? distinctValues(values) : values).sort((left, right) => compare(right, left)).slice(0, count),
      );
    return tallying(type, arrayOf(type), (tally) =>
      tally
        .slice(-count)
        .reverse()
        .flatMap(([value, times]) => Array<Value>(isDistinct ? 1 : Math.min(times, count)).fill(value))
        .slice(0, count),
    );
  });
}

function highestRows(others: number): Overload<Aggregation> {
  return {
    parameters: ['T', ...'ABCDEFGH'.slice(0, others), 'INTEGER'],
    returns: 'ARRAY<STRUCT<>>',
    bind(operands, call) {
      const { offset } = call;
      const [compare, count] = [comparatorFor(orderedType(call)), size(operands.at(-1) as Typed, call)];
      const fields = operands.slice(0, -1);
      const operand = buildStruct(
        fields.map((_, index) => ({ text: index === 0 ? 'sort_col' : `col${index - 1}`, quoted: true, offset })),
        fields,
      );
      const first = (row: Value): Value => (row as Value[])[0] ?? null;
      const tidy = (rows: Value[]): Value[] =>
        rows
          .filter((row) => first(row) !== null)
          .sort((left, right) => compare(first(right), first(left)))
          .slice(0, count);
      return { operand, accumulator: listing(knownType(operand.type, offset), tidy) };
    },
  };
}

function aggregate(name: string, summary: string, ...overloads: Overload<Aggregation>[]): AggregateFunction {
  return { kind: 'aggregate', name, summary, overloads };
}

const BY_OFFSET = 'With a number, that many. With FALSE, NULLs count too. Only over a stream.';

export const COLLECTING_FUNCTIONS: readonly AggregateFunction[] = [
  aggregate(
    'COLLECT_LIST',
    'All the values, with NULLs, in the order in which they came.',
    folding(['T'], 'ARRAY<T>', collectList),
  ),
  aggregate('COLLECT_SET', 'Each value once, NULL too.', folding(['T'], 'ARRAY<T>', collectSet)),
  aggregate('EARLIEST_BY_OFFSET', `The first value to come. ${BY_OFFSET}`, ...byOffset('earliest')),
  aggregate('LATEST_BY_OFFSET', `The last value to come. ${BY_OFFSET}`, ...byOffset('latest')),
  aggregate(
    'TOPK',
    'The highest values, from the highest. With further columns, only over a stream, each is a STRUCT of `sort_col`, `col0` and so on.',
    highest(false),
    ...[1, 2, 3, 4, 5].map(highestRows),
  ),
  aggregate('TOPKDISTINCT', 'The highest different values, from the highest.', highest(true)),
  aggregate(
    'HISTOGRAM',
    'How often each text occurs.',
    folding(['STRING'], 'MAP<STRING, BIGINT>', () =>
      tallying(
        STRING,
        { kind: 'MAP', key: STRING, value: BIGINT },
        (tally) => new Map(tally.map(([text, count]) => [text, BigInt(count)])),
      ),
    ),
  ),
  aggregate(
    'ATTR',
    'The value that all the rows share, or NULL if they differ.',
    folding(['T'], 'T', ({ typeOf }) => ({
      ...tallying(typeOf('T'), typeOf('T'), ([first, second]) => (first && !second ? first[0] : null)),
      takesNull: true,
    })),
  ),
];
