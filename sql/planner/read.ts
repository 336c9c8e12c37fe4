// Reads a stream or table into the rows that its scope describes.
import { BadRecordError, MillraceError } from '../../core/common/errors.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import { timestampToMillis } from '../../core/schema/temporal.ts';
import type { Row, Value } from '../../core/schema/types.ts';
import type { Callback, StreamSourceOptions } from '../../streams/graph.ts';
import type { CatalogRelation, HeaderColumn } from '../analyzer/catalog.ts';
import { type QueryPlan, sourcesOf } from '../analyzer/plan.ts';
import type { ScopeColumn, ScopeSource } from '../analyzer/scope.ts';
import { inputsOf } from '../analyzer/typed.ts';
import { timestampReader } from '../functions/time-texts.ts';
import { DEFAULT_SETTINGS, type Settings } from '../settings.ts';
import { columnsOfKey, type Key, keySerde, tableKeySerde } from './serdes.ts';

export type RowCallback<Result> = Callback<Key | null, Row, Result>;

export type Completer = RowCallback<Row> | undefined;

/** For each relation, the positions in its row that a query or its subqueries use. */
export type ColumnsRead = Map<CatalogRelation, Set<number>>;

/** The positions in a query's joined row that its own expressions use. */
export function columnsUsed({ role, joins, where, explosions, grouping, output }: QueryPlan): ReadonlySet<number> {
  const selected = output.copiesValue ? [] : [...(role === 'stream' ? (output.keys ?? []) : []), ...output.values];
  return inputsOf([
    where,
    ...explosions,
    ...joins.flatMap(({ leftKeys, rightKeys, condition }) => [...leftKeys, ...rightKeys, condition]),
    ...(grouping ? [...grouping.keys, ...grouping.calls.map(({ operand }) => operand)] : selected),
  ]);
}

export function columnsRead(plan: QueryPlan, found: ColumnsRead = new Map()): ColumnsRead {
  const { joins } = plan;
  const used = columnsUsed(plan);
  for (const { relation, row, columns } of sourcesOf(plan)) {
    // Stores keep whole rows, so that selecting another column later leaves them right.
    const kept =
      joins.length > 0
        ? columns
        : relation.schema.kind === 'table'
          ? columns.filter(({ from }) => from.part === 'value')
          : [];
    const positions = found.get(relation) ?? new Set<number>();
    for (const [position, column] of row.entries())
      if (used.has(column.index) || kept.includes(column)) positions.add(position);
    found.set(relation, positions);
    if (relation.subquery) columnsRead(relation.subquery, found);
  }
  return found;
}

/** Where a key occurs several times, the last one counts. */
function headerReader({ key }: HeaderColumn): RowCallback<Value> {
  const copy = (bytes: Uint8Array | null | undefined): Value => (bytes ? Buffer.from(bytes) : null);
  if (key === undefined)
    return (_value, _key, { headers }) => headers.map((header) => [header.key, copy(header.value)]);
  return (_value, _key, { headers }) => copy(headers.findLast((header) => header.key === key)?.value);
}

function readerOf(from: ScopeColumn['from'], { headers = [] }: CatalogRelation): RowCallback<Value | undefined> {
  switch (from.part) {
    case 'header':
      return headerReader(headers[from.position] as HeaderColumn);
    case 'value':
      return (value) => value[from.position];
    case 'key':
      return (_value, key) => (key === null ? null : columnsOfKey(key)[from.position]);
    case 'ROWTIME':
      return (_value, _key, record) => BigInt(record.timestampMs);
    case 'ROWPARTITION':
      return (_value, _key, record) => record.partition;
    case 'ROWOFFSET':
      return (_value, _key, record) => BigInt(record.offset);
    case 'WINDOWSTART':
      return (_value, key) => (key === null || Array.isArray(key) ? null : BigInt(key.startMs));
    case 'WINDOWEND':
      return (_value, key) => (key === null || Array.isArray(key) ? null : BigInt(key.endMs));
  }
}

/** Adds to a decoded value those of `columns` that lie elsewhere in the record. Missing when none does. */
export function rowCompleter(source: ScopeSource, columns: readonly ScopeColumn[]): Completer {
  const added = columns
    .filter(({ from }) => from.part !== 'value')
    .map((column) => ({ position: source.row.indexOf(column), read: readerOf(column.from, source.relation) }));
  if (added.length === 0) return undefined;
  const width = source.row.length;
  return (value, key, record) => {
    // Made at its full length, since an array that grows is copied.
    const row: Row = new Array(width);
    for (let position = 0; position < value.length; position++) row[position] = value[position];
    for (const { position, read } of added) row[position] = read(value, key, record);
    return row;
  };
}

/** Of the value, only `columns` and the one that gives event time are decoded. */
export function sourceOptions(
  { relation, row }: ScopeSource,
  columns: readonly ScopeColumn[],
  settings: Settings = DEFAULT_SETTINGS,
): StreamSourceOptions<Key, Row> {
  const time = row.find(({ name }) => name === relation.timestampColumn);
  const only = [...columns, ...(time ? [time] : [])].flatMap(({ from }) =>
    from.part === 'value' ? [from.position] : [],
  );
  return {
    key: (relation.schema.kind === 'table' ? tableKeySerde : keySerde)(relation.schema),
    value: rowSerde(relation.schema.value, { only }),
    timestamp: eventTimeOf(relation, settings),
  };
}

export function eventTimeOf(
  relation: CatalogRelation,
  { ksqldb, stopsOnBadTimestamp }: Settings,
): RowCallback<number> | undefined {
  const { schema, timestampColumn, timestampFormat } = relation;
  const part = schema.value.columns.some(({ name }) => name === timestampColumn) ? 'value' : 'key';
  const position = schema[part].columns.findIndex(({ name }) => name === timestampColumn);
  if (position < 0) return undefined;
  const read = readerOf({ part, position }, relation);
  const isMillis = schema[part].columns[position]?.type.kind === 'BIGINT';
  const parse = timestampFormat === undefined ? undefined : timestampReader(timestampFormat);
  return (value, key, record) => {
    const given = read(value, key, record) ?? null;
    const time = typeof given === 'string' ? parse?.(given) : given;
    if (typeof time === 'bigint') {
      const timeMs = isMillis ? Number(time) : timestampToMillis(time);
      if (Number.isSafeInteger(timeMs) && (timeMs >= 0 || !ksqldb)) return timeMs;
    }
    throw new (stopsOnBadTimestamp ? MillraceError : BadRecordError)('BAD_TIMESTAMP', {
      message: `Column ${timestampColumn} gives event time, but is ${given ?? 'NULL'}.`,
      hint: 'Every record needs a time there, and a BIGINT counts milliseconds since 1970.',
    });
  };
}
