import type { Row, Serde, Value } from '../../core/schema/types.ts';
import type { StateName, TableJoinOptions } from '../../streams/graph.ts';
import { type JoinPlan, sourcesOf } from '../analyzer/plan.ts';
import type { ScopeColumn } from '../analyzer/scope.ts';
import type { Typed } from '../analyzer/typed.ts';
import { evaluateCondition, evaluateRow, type Forgive } from './evaluate.ts';
import type { Lowering, Rows, TableRows } from './lowering.ts';
import { columnsUsed } from './read.ts';
import { columnsOfKey, internalKeySerde, internalRowSerde, inWindowOf, type Key, windowed } from './serdes.ts';
import { joinState } from './signatures.ts';

type Joiner = (left: Row | null, right: Row | null) => Row;

interface Parts {
  readonly store: StateName;
  readonly key: Serde<Key>;
  readonly leftValue: Serde<Row>;
  readonly rightValue: Serde<Row>;
  readonly join: Joiner;
}

function leftColumns({ plan }: Lowering, { right }: JoinPlan): ScopeColumn[] {
  const sources = sourcesOf(plan);
  return sources.slice(0, sources.indexOf(right)).flatMap(({ row }) => row);
}

function partsOf(lowering: Lowering, join: JoinPlan): Parts {
  const left = leftColumns(lowering, join);
  return {
    store: joinState(lowering, join),
    key: windowed(internalKeySerde(join.rightKeys), join.window),
    leftValue: internalRowSerde(left.map(({ type }) => type)),
    rightValue: internalRowSerde(join.right.row.map(({ type }) => type)),
    join: joiner(join, left.length, lowering.forgive),
  };
}

/** A right join is a left join with its sides changed over. */
function changedOver({ leftValue, rightValue, join, ...rest }: Parts): Parts & { readonly kind: 'left' } {
  return {
    ...rest,
    kind: 'left',
    leftValue: rightValue,
    rightValue: leftValue,
    join: (left, right) => join(right, left),
  };
}

/** Stores find equal keys by their bytes, but NULL equals nothing. A full join has only one row for such a key. */
function withoutNullMatches(
  options: Parts & { readonly kind: 'inner' | 'left' | 'outer' },
): TableJoinOptions<Key, Row, Row, Row | null> {
  const { kind, join } = options;
  if (kind === 'outer') return options;
  return {
    ...options,
    join(left: Row | null, right: Row | null, key: Key): Row | null {
      if (!columnsOfKey(key).some(isNull)) return join(left, right);
      return kind === 'left' ? join(left, null) : null;
    },
  };
}

function isNull(value: Value | undefined): boolean {
  return value === null || value === undefined;
}

/** Writes whole rows, and reads only the columns that the query uses. */
function narrowSerde({ plan }: Lowering, columns: readonly ScopeColumn[]): Serde<Row> {
  const used = columnsUsed(plan);
  const only = columns.flatMap(({ index }, position) => (used.has(index) ? position : []));
  return internalRowSerde(
    columns.map(({ type }) => type),
    only,
  );
}

/** Also gives the serde of the last join's key, by which the rows are partitioned. */
export function joinStream(lowering: Lowering, first: Rows): [rows: Rows, key: Serde<Key> | undefined] {
  const { joins } = lowering.plan;
  let key: Serde<Key> | undefined;
  const all = joins.reduce((rows, join) => {
    const { kind, within, condition } = join;
    const parts = partsOf(lowering, join);
    key = parts.key;
    const left = rows.selectKey(keyOf(join.leftKeys, join, lowering.forgive));
    let joined: Rows;
    if (within) {
      const right = lowering
        .stream(join.right)
        .filter((value) => value !== null)
        .selectKey(keyOf(overOwnRow(join), join, lowering.forgive));
      const { beforeMs, afterMs, graceMs } = within;
      // With no GRACE PERIOD, a record that has no partner yet is written at once, as in ksqlDB.
      const timing = { graceMs, unmatched: graceMs === undefined ? 'atOnce' : 'onClose' } as const;
      joined =
        kind === 'right'
          ? right.joinStream(left, { ...changedOver(parts), ...timing, beforeMs: afterMs, afterMs: beforeMs })
          : left.joinStream(right, { ...parts, ...timing, kind: kind === 'full' ? 'outer' : kind, beforeMs, afterMs });
    } else {
      const { leftValue: streamValue, rightValue: tableValue, ...rest } = parts;
      const isLast = join === joins.at(-1);
      joined = left.join(rightTable(lowering, join), {
        ...rest,
        kind: kind === 'left' ? 'left' : 'inner',
        // A later join may store these rows, and must have them whole.
        streamValue: isLast ? narrowSerde(lowering, leftColumns(lowering, join)) : streamValue,
        tableValue,
        sharedRow: isLast ? narrowSerde(lowering, join.right.row) : tableValue,
      });
    }
    return condition && kind === 'inner' ? joined.filter(evaluateCondition(condition, 'ON', lowering.forgive)) : joined;
  }, first);
  return [all, key];
}

export function joinTable(lowering: Lowering, first: TableRows): TableRows {
  const { schema } = lowering.plan.source.relation;
  let key = windowed(internalKeySerde(schema.key.columns), schema.window);
  return lowering.plan.joins.reduce((rows, join) => {
    const { kind, condition } = join;
    const parts = partsOf(lowering, join);
    const right = rightTable(lowering, join);
    let joined: TableRows;
    if (join.method === 'foreignKey') {
      const foreignKey = keyOf(join.leftKeys, join, lowering.forgive);
      joined = rows.joinForeign(right, {
        ...parts,
        kind: kind === 'left' ? 'left' : 'inner',
        key,
        rightKey: parts.key,
        foreignKey,
      });
    } else {
      const left = withKeys(rows, join.leftKeyMap);
      // A result of null is no row.
      joined = (
        kind === 'right'
          ? right.join(left, withoutNullMatches(changedOver(parts)))
          : left.join(right, withoutNullMatches({ ...parts, kind: kind === 'full' ? 'outer' : kind }))
      ) as TableRows;
      key = parts.key;
    }
    return condition && kind === 'inner' ? joined.filter(evaluateCondition(condition, 'ON', lowering.forgive)) : joined;
  }, first);
}

function moved(expression: Typed, place: (index: number) => number): Typed {
  if (expression.kind === 'input') return { ...expression, index: place(expression.index) };
  if (!('operands' in expression)) return expression;
  return { ...expression, operands: expression.operands.map((operand) => moved(operand, place)) } as Typed;
}

function overOwnRow({ right, rightKeys }: JoinPlan): Typed[] {
  return rightKeys.map((key) => moved(key, (index) => right.row.findIndex((column) => column.index === index)));
}

function rightTable(lowering: Lowering, { right, rightKeys }: JoinPlan): TableRows {
  const overKey = rightKeys.map((key) =>
    moved(key, (index) => right.keys.findIndex((column) => column.index === index)),
  );
  return withKeys(lowering.table(right), overKey);
}

function withKeys(table: TableRows, keys: readonly Typed[]): TableRows {
  const compute = evaluateRow(keys, () => 'ON');
  return table.mapKeys((key) => inWindowOf(key, compute(columnsOfKey(key))));
}

/** NULL equals nothing, so such a key must find nothing. */
function keyOf(
  expressions: readonly Typed[],
  { window }: JoinPlan,
  forgive: Forgive,
): (row: Row, key: Key | null) => Key | null {
  const compute = evaluateRow(expressions, () => 'ON', forgive);
  return (row, key) => {
    const columns = compute(row);
    if (columns.some(isNull)) return null;
    return window ? key && inWindowOf(key, columns) : columns;
  };
}

function joiner({ kind, right: source, condition }: JoinPlan, leftWidth: number, forgive: Forgive): Joiner {
  const rightWidth = source.row.length;
  const combine: Joiner = (left, right) => {
    const joined: Row = new Array(leftWidth + rightWidth);
    for (let index = 0; index < leftWidth; index++) joined[index] = left === null ? null : left[index];
    for (let index = 0; index < rightWidth; index++) joined[leftWidth + index] = right === null ? null : right[index];
    return joined;
  };
  if (kind === 'inner' || !condition) return combine;
  const holds = evaluateCondition(condition, 'ON', forgive);
  return (left, right) => {
    const joined = combine(left, right);
    return right === null || holds(joined) ? joined : joined.fill(null, leftWidth);
  };
}
