import { type ByteSpan, ByteWriter } from '../../core/common/bytes.ts';
import { BadRecordError, present } from '../../core/common/errors.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import { indexOfColumn } from '../../core/schema/type-names.ts';
import type { Column, Row } from '../../core/schema/types.ts';
import {
  ConfigError,
  type ConnectorSetup,
  type RowShape,
  type SinkConnector,
  type SinkContext,
  type SinkRecord,
  type SinkTask,
  type SourceTable,
} from '../connector.ts';
import { relationOf } from '../runtime/row-types.ts';
import { type ChainLink, checkTablesAreNamed, planChain } from './chain.ts';

interface ShapePlan {
  readonly shape: RowShape;
  /** Undefined leaves the record out. */
  convert(record: SinkRecord): SinkRecord | undefined;
}

function tableOf({ input, columns, key }: RowShape): SourceTable {
  const { topic, relation } = input;
  const names = key.map((position) => columns[position]?.name ?? '');
  return {
    name: relation?.name ?? topic,
    topic,
    kind: relation?.schema.kind ?? 'stream',
    columns,
    key: names,
    origin: relation?.origin,
  };
}

/** None if the older version has a column that is gone: it may be one of these by its old name, and escape a mask. */
function columnsAddedSince(older: RowShape, declared: RowShape): Column[] {
  const lacks = (shape: RowShape, { name }: Column): boolean => indexOfColumn(shape.columns, name) < 0;
  if (older.evolved || older.columns.some((column) => lacks(declared, column))) return [];
  return declared.columns.filter((column) => lacks(older, column));
}

/** The transforms may name the `added` columns, which are absent from the records. */
function planShape(links: readonly ChainLink[], from: RowShape, added: readonly Column[] = []): ShapePlan {
  const original = tableOf({ ...from, columns: [...from.columns, ...added] });
  const absent: Row = added.map(() => undefined);
  const { tables, apply } = planChain(links, original);
  if (tables.length !== 1) {
    const hint = 'Put the transform on the source, or give each part a sink with a filter.';
    throw new ConfigError(['transforms'], `A sink cannot split ${original.name} by a column.`, hint);
  }
  const table = present(tables[0], 'transformed table');
  if (table === original && !apply) return { shape: from, convert: (record) => record };
  const relation = relationOf(table);
  const key = table.key.map((name) => table.columns.findIndex((column) => column.name === name));
  const shape: RowShape = {
    ...from,
    input: { ...from.input, relation },
    columns: table.columns,
    key,
    transformed: true,
  };
  const isRekeyed = key.length > 0 && (from.key.length === 0 || table.kind !== original.kind);
  const keySerde = isRekeyed ? rowSerde(relation.schema.key) : undefined;
  const keyOf = (row: Row): ByteSpan | null => {
    const values = key.map((position) => row[position] ?? null);
    if (table.kind === 'table' && values.includes(null)) {
      const message = `Column ${table.key[values.indexOf(null)]} is empty, but it is the table's key.`;
      throw new BadRecordError('NULL_KEY', { message });
    }
    const writer = new ByteWriter(64);
    keySerde?.encode(values, writer);
    return writer;
  };
  return {
    shape,
    convert(record: SinkRecord): SinkRecord | undefined {
      const change = {
        row: absent.length > 0 ? [...record.row(), ...absent] : record.row(),
        deleted: record.value === null,
      };
      const result = apply ? apply(change) : change;
      if (!result) return undefined;
      // A row with no key that a filter leaves out was never in the table, so there is nothing to delete.
      if (isRekeyed && result.deleted && !change.deleted && key.some((at) => (result.row[at] ?? null) === null)) {
        return undefined;
      }
      const { partition, offset, timestampMs } = record;
      // The bytes stay those of the topic, so that a dead letter can be replayed through the transforms.
      const value = result.deleted ? null : record.value;
      const newKey = keySerde ? keyOf(result.row) : null;
      const row = (): Row => result.row;
      return {
        shape,
        partition,
        offset,
        timestampMs,
        key: record.key ?? newKey,
        value,
        row,
        canonicalJson: () => undefined,
      };
    },
  };
}

/** The sink, with each record transformed before it is written. */
export function transformedSink(sink: SinkConnector, links: readonly ChainLink[]): SinkConnector {
  if (links.length === 0) return sink;
  return {
    ...sink,
    check(setup: ConnectorSetup, shapes: readonly RowShape[]): void {
      checkTablesAreNamed(links, shapes.map(tableOf));
      const planned = shapes.map((shape) => planShape(links, shape).shape);
      sink.check?.(setup, planned);
    },
    async open(context: SinkContext<unknown>): Promise<SinkTask> {
      const plans = new Map<RowShape, ShapePlan>();
      const planOf = (shape: RowShape): ShapePlan => {
        const known = plans.get(shape);
        if (known) return known;
        const declared = context.shapes.find(({ input }) => input.topic === shape.input.topic) ?? shape;
        const plan = planShape(links, shape, columnsAddedSince(shape, declared));
        plans.set(shape, plan);
        return plan;
      };
      const task = await sink.open({ ...context, shapes: context.shapes.map((shape) => planOf(shape).shape) });
      return {
        offsets: task.offsets,
        get commitDueMs(): number | undefined {
          return task.commitDueMs;
        },
        write(record: SinkRecord): void {
          const result = planOf(record.shape).convert(record);
          if (result) task.write(result);
          else context.passOver();
        },
        workAhead: task.workAhead?.bind(task),
        prepare: (commit) => task.prepare(commit),
        committed: async (commit) => task.committed?.(commit),
        close: () => task.close(),
      };
    },
  };
}
