// A SELECT on its own runs as an ordinary query whose records the caller reads back as rows.
import type { ByteSpan } from '../../core/common/bytes.ts';
import { comparatorFor } from '../../core/schema/compare.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import type { Column, Row, TopicSchema, Value } from '../../core/schema/types.ts';
import { keyPositions } from '../analyzer/output.ts';
import type { QueryPlan, SelectPlan } from '../analyzer/plan.ts';
import { JSON_FORMAT, NO_KEY } from '../analyzer/properties.ts';
import type { Typed } from '../analyzer/typed.ts';
import { evaluateRow } from './evaluate.ts';
import { columnsOfKey, keySerde, typesOf } from './serdes.ts';

export interface SelectQuery {
  readonly query: QueryPlan;
  /** The selected columns, and then the sort keys. For a table's deleted row, only those that its key gives. */
  decode(key: ByteSpan | null, value: ByteSpan | null): Value[];
}

function columnsOf(expressions: readonly Typed[]): Column[] {
  return typesOf(expressions).map((type, index) => ({ name: `c${index}`, type }));
}

export function selectAsQuery(plan: SelectPlan, topic: string): SelectQuery {
  const { role, key, selected, orderBy } = plan;
  const isTable = role === 'table';
  const values = [...selected, ...orderBy].map(({ expression }) => expression);
  const schema: TopicSchema = {
    kind: role,
    key: isTable ? { columns: columnsOf(key.columns.map(({ value }) => value)), format: JSON_FORMAT } : NO_KEY,
    value: { columns: columnsOf(values), format: JSON_FORMAT },
    ...(isTable && key.window && { window: key.window }),
  };
  const output = {
    relation: { name: topic, topic, schema },
    keys: isTable ? undefined : [],
    values,
    valueNames: values.map((_, index) => selected[index]?.name ?? 'of ORDER BY'),
    copiesKey: false,
    copiesValue: false,
    partitions: undefined,
    config: undefined,
  };
  const [keys, rows, positions] = [keySerde(schema), rowSerde(schema.value), keyPositions(plan)];
  return {
    query: { ...plan, output },
    decode(keyBytes: ByteSpan | null, valueBytes: ByteSpan | null): Value[] {
      if (valueBytes) return Array.from(rows.decode(valueBytes), (value) => value ?? null);
      const gone = keyBytes && keys.decode(keyBytes);
      return values.map((expression, index) => {
        if (!gone) return null;
        const bound =
          expression.kind === 'input' && expression.isMillis && /WINDOW(START|END)$/.exec(expression.label)?.[1];
        if (bound && !Array.isArray(gone)) return BigInt(bound === 'START' ? gone.startMs : gone.endMs);
        return columnsOfKey(gone)[positions.indexOf(index)] ?? null;
      });
    },
  };
}

/** What a pull query with no GROUP BY gives over no rows, such as a count of 0. The runtime has no group to give. */
export function emptyTotal({ key, grouping, selected, orderBy }: SelectPlan): Row[] {
  if (key.origin !== 'total' || !grouping || grouping.windows || grouping.having) return [];
  const group: Row = [0];
  for (const { index, accumulator } of grouping.calls) group[index] = accumulator.result(accumulator.initial);
  const expressions = [...selected, ...orderBy].map(({ expression }) => expression);
  return [evaluateRow(expressions, (index) => `Column ${selected[index]?.name ?? 'of ORDER BY'}`, undefined)(group)];
}

/** Applies a pull query's ORDER BY and LIMIT to rows that end in their sort keys, and takes those off. */
export function sortAndLimit<Item extends Row>(rows: Item[], { selected, orderBy, limit }: SelectPlan): Item[] {
  const types = typesOf(orderBy.map(({ expression }) => expression));
  const comparators = types.map(comparatorFor);
  rows.sort((leftRow, rightRow) => {
    for (const [index, { descending, nullsFirst }] of orderBy.entries()) {
      const [left, right] = [leftRow[selected.length + index] ?? null, rightRow[selected.length + index] ?? null];
      const order = comparators[index]?.(left, right) ?? 0;
      if (order !== 0) return (left === null || right === null ? nullsFirst : !descending) ? order : -order;
    }
    return 0;
  });
  return rows.slice(0, limit).map((row) => row.slice(0, selected.length) as Item);
}
