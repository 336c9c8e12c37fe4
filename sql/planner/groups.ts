// GROUP BY. An input holds the operand of each aggregate call, and a state holds what each has accumulated.
import { present } from '../../core/common/errors.ts';
import { bigintOf } from '../../core/schema/int64.ts';
import type { Row, Serde, Value } from '../../core/schema/types.ts';
import type { AggregateOptions, RecordContext, Stream, Table, TableAggregateOptions } from '../../streams/graph.ts';
import type { EntryOptions, GroupEntries } from '../../streams/operators/group-entries.ts';
import type { AggregateCall, GroupingPlan, QueryPlan } from '../analyzer/plan.ts';
import { WINDOW_COLUMNS } from '../analyzer/scope.ts';
import type { Typed } from '../analyzer/typed.ts';
import { BIGINT, nameOfType } from '../analyzer/types.ts';
import type { Spread } from '../functions/spread.ts';
import { evaluateCondition, evaluateRow, type Forgive, inPart } from './evaluate.ts';
import type { Lowering, Rows } from './lowering.ts';
import {
  canonicalKey,
  columnsOfKey,
  hasVariants,
  internalKeySerde,
  internalRowSerde,
  type Key,
  typesOf,
} from './serdes.ts';
import { groupState } from './signatures.ts';

type Step = (state: Value, value: Value, offset: number, entries: GroupEntries | undefined) => Value;
type Fold = (state: Row, input: Row, key: Row, record: RecordContext, entries?: GroupEntries) => Row;

/** For each call, the form of its accumulator that keeps entries, if that can be used. */
function spreadsOf({ calls, windows }: GroupingPlan): (Spread | undefined)[] {
  const isSession = windows !== undefined && 'gapMs' in windows;
  return calls.map(({ accumulator: { spread } }) =>
    isSession || (spread?.gather && windows?.emit !== 'final') ? undefined : spread,
  );
}

function formsOf(grouping: GroupingPlan): Pick<Spread, 'stateType' | 'initial' | 'result'>[] {
  const spreads = spreadsOf(grouping);
  return grouping.calls.map(({ accumulator }, index) => spreads[index] ?? accumulator);
}

/** Those of one call. Calls are in the order of their labels, which the state's signature holds. */
function entriesOfCall(entries: GroupEntries | undefined, index: number): GroupEntries {
  return present(entries, "a group's entries").within(`${index}:`);
}

/** Whether the groups are the keys of the last join, so that each group's rows are in one task already. */
function followsJoin({ joins }: QueryPlan, keys: readonly Typed[]): boolean {
  const join = joins.at(-1);
  if (join?.method !== 'lookup' || join.kind !== 'inner' || join.window || hasVariants(keys)) return false;
  const isColumn = (key: Typed, joined: Typed | undefined): boolean =>
    key.kind === 'input' &&
    joined?.kind === 'input' &&
    key.index === joined.index &&
    nameOfType(key.type) === nameOfType(joined.type);
  const matches = (key: Typed, position: number): boolean =>
    isColumn(key, join.leftKeys[position]) || isColumn(key, join.rightKeys[position]);
  return keys.length === join.leftKeys.length && keys.every(matches);
}

/** Both give a table of groups' rows. */
export function groupStream(
  rows: Rows,
  lowering: Lowering,
  grouping: GroupingPlan,
  joinKey: Serde<Key> | undefined,
): Table<Key, Row> {
  const { keys, calls, windows } = grouping;
  const { plan, forgive } = lowering;
  const keptKey = followsJoin(plan, keys) ? (joinKey as Serde<Row>) : undefined;
  const keyed = keptKey ? (rows as Stream<Row, Row>) : rows.selectKey(groupKey(keys, forgive));
  const kept = plan.settings.ksqldb ? keyed.filter((_row: Row, key: Row): boolean => !key.includes(null)) : keyed;
  const inputs = kept.mapValues(operandsOf(calls, forgive));
  const [spreads, forms] = [spreadsOf(grouping), formsOf(grouping)];
  const options: AggregateOptions<Row, Row, Row> & EntryOptions<Row, Row, Row> = {
    store: groupState(lowering, grouping),
    key: keptKey ?? internalKeySerde(keys),
    input: internalRowSerde(typesOf(calls.map(({ operand }) => operand))),
    state: internalRowSerde(forms.map(({ stateType }) => stateType)),
    init: () => forms.map(({ initial }) => initial),
    add: folding(grouping, 'add'),
    hasEntries: spreads.some(Boolean),
    gather: (state, entries) =>
      state.map((part, index) => spreads[index]?.gather?.(entriesOfCall(entries, index)) ?? part),
  };
  const merge = (earlier: Row, later: Row): Row =>
    calls.map(({ accumulator, label }, index) =>
      present(accumulator.merge, `the way to merge ${label}`)(earlier[index] as Value, later[index] as Value),
    );
  return groupRows(
    windows ? inputs.aggregateWindows({ ...options, windows, merge }) : inputs.aggregate(options),
    grouping,
    forgive,
  );
}

/** Here an input ends in its group's key, and a state in the number of its rows, so that an empty group can go. */
export function groupTable(rows: Table<Key, Row>, lowering: Lowering, grouping: GroupingPlan): Table<Key, Row> {
  const { keys, calls } = grouping;
  const [operands, key] = [operandsOf(calls, lowering.forgive), groupKey(keys, lowering.forgive)];
  const { ksqldb } = lowering.plan.settings;
  const counting = (direction: 'add' | 'subtract', step: bigint): Fold => {
    const fold = folding(grouping, direction);
    return (state, input, key, record, entries) => {
      state[calls.length] = (state[calls.length] as bigint) + step;
      return fold(state, input, key, record, entries);
    };
  };
  const forms = formsOf(grouping);
  const options: TableAggregateOptions<Key, Row, Row, Row> & EntryOptions<Row, Row, Row> = {
    store: groupState(lowering, grouping),
    key: internalKeySerde(keys),
    input: internalRowSerde(typesOf([...calls.map(({ operand }) => operand), ...keys])),
    state: internalRowSerde([...forms.map(({ stateType }) => stateType), BIGINT]),
    groupBy: (input) => (ksqldb && input.includes(null, calls.length) ? null : input.slice(calls.length)),
    init: () => [...forms.map(({ initial }) => initial), 0n],
    add: counting('add', 1n),
    subtract: counting('subtract', -1n),
    isEmpty: (state) => !ksqldb && state[calls.length] === 0n,
    hasEntries: spreadsOf(grouping).some(Boolean),
  };
  const states = rows.mapValues((row) => operands(row).concat(key(row))).aggregate<Row, Row>(options);
  return groupRows(states, grouping, lowering.forgive);
}

function operandsOf(calls: readonly AggregateCall[], forgive: Forgive): (row: Row) => Row {
  const operands = calls.map(({ operand }) => operand);
  return evaluateRow(operands, (index) => (calls[index] as AggregateCall).label, forgive);
}

/** Equal keys must also be written alike in the result. */
function groupKey(keys: readonly Typed[], forgive: Forgive): (row: Row) => Row {
  const compute = evaluateRow(keys, () => 'GROUP BY', forgive);
  if (!hasVariants(keys)) {
    return (row) => {
      const key = compute(row);
      for (let index = 0; index < key.length; index++) key[index] ??= null;
      return key;
    };
  }
  const canonical = canonicalKey(keys);
  return (row) => canonical(compute(row));
}

function folding(grouping: GroupingPlan, direction: 'add' | 'subtract'): Fold {
  const [{ calls }, spreads] = [grouping, spreadsOf(grouping)];
  const steps = calls.map(({ accumulator, label }, index): Step => {
    const spread = spreads[index];
    if (!spread) return present(accumulator[direction], `the way to ${direction} for ${label}`);
    if (direction === 'add')
      return (state, value, offset, entries) => spread.add(state, value, offset, entriesOfCall(entries, index));
    const subtract = present(spread.subtract, `the way to subtract for ${label}`);
    return (state, value, _offset, entries) => subtract(state, value, entriesOfCall(entries, index));
  });
  const takesNull = calls.map(({ accumulator }) => accumulator.takesNull);
  return (state, input, _key, record, entries) => {
    let index = 0;
    try {
      for (const step of steps) {
        const value = input[index] ?? null;
        if (value !== null || takesNull[index])
          state[index] = step(state[index] as Value, value, record.offset, entries);
        index++;
      }
    } catch (error) {
      throw inPart(error, (calls[index] as AggregateCall).label);
    }
    return state;
  };
}

function groupRows(states: Table<Key, Row>, grouping: GroupingPlan, forgive: Forgive): Table<Key, Row> {
  const { keys, calls, having } = grouping;
  const results = formsOf(grouping).map(({ result }) => result);
  const width = keys.length + WINDOW_COLUMNS.length + calls.length;
  const rows = states.mapValues((state, key) => {
    const row = columnsOfKey(key).slice();
    if (!Array.isArray(key)) row.push(bigintOf(key.startMs), bigintOf(key.endMs));
    while (row.length < width) row.push(null);
    for (const [position, result] of results.entries())
      row[(calls[position] as AggregateCall).index] = result(state[position] as Value);
    return row;
  });
  return having ? rows.filter(evaluateCondition(having, 'HAVING', forgive)) : rows;
}
