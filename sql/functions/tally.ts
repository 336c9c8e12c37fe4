// A state that counts each value of a group, for what must be exact or must take a value back.
import { comparatorFor } from '../../core/schema/compare.ts';
import type { ColumnType, Value } from '../../core/schema/types.ts';
import { INTEGER, knownType } from '../analyzer/types.ts';
import type { Accumulator, Aggregation } from './declaration.ts';
import { spreadDistinct } from './spread.ts';

/** In the order of the values. */
export type Tally = [value: Value, count: number][];

export function structOf(fields: Readonly<Record<string, ColumnType>>): ColumnType {
  return { kind: 'STRUCT', fields: Object.entries(fields).map(([name, type]) => ({ name, type })) };
}

export function tallying(valueType: ColumnType, type: ColumnType, result: (tally: Tally) => Value): Accumulator<Tally> {
  const compare = comparatorFor(valueType);
  const change = (tally: Tally, value: Value, by: number): Tally => {
    const after = tally.findIndex(([other]) => compare(other, value) >= 0);
    const position = after < 0 ? tally.length : after;
    const found = tally[position];
    const known = found && compare(found[0], value) === 0 ? found : undefined;
    const count = (known?.[1] ?? 0) + by;
    return tally.toSpliced(
      position,
      known ? 1 : 0,
      ...(count > 0 ? [[known?.[0] ?? value, count] as Tally[number]] : []),
    );
  };
  return {
    type,
    stateType: { kind: 'ARRAY', element: structOf({ value: valueType, count: INTEGER }) },
    initial: [],
    add: (tally, value) => change(tally, value, 1),
    subtract: (tally, value) => change(tally, value, -1),
    merge: (earlier, later) => later.reduce((tally, [value, count]) => change(tally, value, count), earlier),
    result,
  };
}

/** Gives the function each different value once, in their order. */
export function overDistinct({ operand, accumulator }: Aggregation, offset: number): Aggregation {
  const fold = (tally: Tally): Value =>
    accumulator.result(
      tally.reduce((state, [value], index) => accumulator.add(state, value, index), accumulator.initial),
    );
  const type = knownType(operand.type, offset);
  const spread = accumulator.commutes ? spreadDistinct(type, accumulator) : undefined;
  return {
    operand,
    accumulator: { ...tallying(type, accumulator.type, fold), takesNull: accumulator.takesNull, spread },
  };
}
