// Lowers a query to a streams graph: read, join, filter, explode or group, select, write.
import type { BadRecordError } from '../../core/common/errors.ts';
import { rowSerde } from '../../core/schema/row-serde.ts';
import type { Row, RowLayout } from '../../core/schema/types.ts';
import {
  Graph,
  type GraphSettings,
  type RecordContext,
  type Serdes,
  type SinkOptions,
  type Stream,
  Table,
} from '../../streams/graph.ts';
import type { CatalogRelation } from '../analyzer/catalog.ts';
import { type QueryPlan, sourcesOf } from '../analyzer/plan.ts';
import { isFromRecord, type ScopeSource } from '../analyzer/scope.ts';
import { inputsOf, type Typed } from '../analyzer/typed.ts';
import { evaluateCondition, evaluateRow, type Forgive } from './evaluate.ts';
import { exploder } from './explode.ts';
import { groupStream, groupTable } from './groups.ts';
import { joinStream, joinTable } from './joins.ts';
import type { Lowering, Records, TableRows } from './lowering.ts';
import { type ColumnsRead, type Completer, columnsRead, eventTimeOf, rowCompleter, sourceOptions } from './read.ts';
import {
  columnsOfKey,
  internalKeySerde,
  internalRowSerde,
  inWindowOf,
  type Key,
  keySerde,
  tableKeySerde,
  windowed,
} from './serdes.ts';
import { describeFormats, filtersAround, placedColumns, subqueryPrefix, tableState } from './signatures.ts';

export interface LowerOptions extends GraphSettings {
  /** Hears of the expressions that fail and give NULL, as they do with ksqlDB's compatibility. */
  onFailure?(error: BadRecordError): void;
}

export function lowerQuery(plan: QueryPlan, { onFailure = () => {}, ...settings }: LowerOptions = {}): Graph {
  const { ksqldb, idleTimeoutMs, maxFutureMs } = plan.settings;
  const graph = new Graph({
    ...(ksqldb ? { streamTime: 'task' } : { mergesUpdates: true }),
    idleTimeoutMs,
    maxFutureMs,
    ...settings,
  });
  const builder = new Builder(graph, columnsRead(plan), ksqldb ? onFailure : undefined);
  const result = builder.lower(plan, '', '');
  const { relation, copiesKey, copiesValue, partitions, config } = plan.output;
  const source = builder.serdes.get(plan.source.relation);
  // A group's key has only one form already.
  const keySerdeOf = plan.role === 'table' && !plan.grouping ? tableKeySerde : keySerde;
  // Giving the sink the source's own serde is what lets the bytes through.
  const sink: SinkOptions<Key, Row> = {
    key: (copiesKey && source?.key) || keySerdeOf(relation.schema),
    value: (copiesValue && source?.value) || rowSerde(relation.schema.value),
    timestamp: eventTimeOf(relation, plan.settings),
    partitions,
    config,
    format: describeFormats(relation.schema),
    places: placedColumns(plan),
    columns: plan.role === 'table' ? relation.schema.value.columns.map(({ name }) => name) : undefined,
  };
  result.to(relation.topic, sink);
  return graph;
}

class Builder {
  readonly serdes: Map<CatalogRelation, Serdes<Key, Row>> = new Map();
  readonly #graph: Graph;
  readonly #columns: ColumnsRead;
  readonly #forgive: Forgive;
  /** A relation that is used twice is read once. */
  readonly #inputs: Map<CatalogRelation, Records | TableRows> = new Map();

  constructor(graph: Graph, columns: ColumnsRead, forgive: Forgive) {
    this.#graph = graph;
    this.#columns = columns;
    this.#forgive = forgive;
  }

  lower(plan: QueryPlan, prefix: string, outerFilters: string): Records | TableRows {
    const lowering: Lowering = {
      plan,
      prefix,
      outerFilters,
      forgive: this.#forgive,
      stream: (source) => this.#read(lowering, source) as Records,
      table: (source) => this.#read(lowering, source) as TableRows,
    };
    if (plan.output.copiesValue) return this.#copy(lowering);
    return plan.source.relation.schema.kind === 'table' ? lowerTableQuery(lowering) : lowerStreamQuery(lowering);
  }

  /** Leaves the values as they are, so that their bytes can be too. */
  #copy(lowering: Lowering): Records | TableRows {
    const { source, where } = lowering.plan;
    const [input, complete] = this.#open(lowering, source);
    if (!where) return input;
    const holds = evaluateCondition(where, 'WHERE', this.#forgive);
    if (input instanceof Table)
      return input.filter(complete ? (value, key, record) => holds(complete(value, key, record)) : holds);
    return input.filter(
      (value: Row | null, key: Key | null, record: RecordContext) =>
        value !== null && holds(complete ? complete(value, key, record) : value),
    );
  }

  #read(lowering: Lowering, source: ScopeSource): Records | TableRows {
    const [input, complete] = this.#open(lowering, source);
    if (!complete) return input;
    return input instanceof Table
      ? input.mapValues(complete)
      : input.mapValues((value, key, record) => value && complete(value, key, record));
  }

  #open(lowering: Lowering, source: ScopeSource): [Records | TableRows, Completer] {
    const { relation } = source;
    const positions = this.#columns.get(relation);
    const columns = source.row.filter((_, position) => positions?.has(position));
    const complete = rowCompleter(source, columns);
    const isTable = relation.schema.kind === 'table';
    // A table's old row is needed after its record has gone, so what only the record has is stored with the row.
    const keepsRecord = isTable && columns.some(isFromRecord);
    const input =
      this.#inputs.get(relation) ?? this.#source(lowering, source, columns, keepsRecord ? complete : undefined);
    this.#inputs.set(relation, input);
    return [input, keepsRecord ? undefined : complete];
  }

  #source(lowering: Lowering, source: ScopeSource, columns: ScopeSource['row'], keep: Completer): Records | TableRows {
    const { relation } = source;
    const { schema, subquery, topic } = relation;
    const store = tableState(lowering, source, keep ? columns.filter(isFromRecord) : []);
    let input: Records | TableRows;
    if (subquery) {
      input = this.lower(subquery, subqueryPrefix(lowering, source), filtersAround(lowering, source));
    } else {
      const options = sourceOptions(source, columns, lowering.plan.settings);
      this.serdes.set(relation, options);
      input =
        schema.kind === 'table' && !keep
          ? this.#graph.table(topic, { ...options, store })
          : this.#graph.stream(topic, options);
    }
    if (!keep) return input;
    return (input instanceof Table ? input.toStream() : input)
      .mapValues((value, key, record) => value && keep(value, key, record))
      .toTable({
        store,
        key: windowed(internalKeySerde(schema.key.columns), schema.window),
        value: internalRowSerde(source.row.map(({ type }) => type)),
      });
  }
}

function lowerStreamQuery(lowering: Lowering): Records | TableRows {
  const { plan, forgive } = lowering;
  const { source, joins, where, explosions, grouping, output } = plan;
  const records = lowering.stream(source);
  const select = valueSelector(lowering);
  const onlySelects = joins.length === 0 && !where && !grouping && explosions.length === 0;
  // A record with no value has no row to compute from, and passes only a query that just selects.
  if (onlySelects && (!output.keys || plan.settings.ksqldb))
    return rekeyed(records, lowering).mapValues((row) => row && select(row));
  let [rows, joinKey] = joinStream(
    lowering,
    records.filter((value) => value !== null),
  );
  if (where) rows = rows.filter(evaluateCondition(where, 'WHERE', forgive));
  if (grouping) return selectFromTable(groupStream(rows, lowering, grouping, joinKey), lowering);
  if (explosions.length > 0)
    rows = rows.flatMapValues(exploder(explosions, sourcesOf(plan).flatMap(({ row }) => row).length, forgive));
  return rekeyed(rows, lowering).mapValues(select);
}

function rekeyed<Value extends Row | null>(
  records: Stream<Key | null, Value>,
  { plan, forgive }: Lowering,
): Stream<Key | null, Value> {
  const { source, output } = plan;
  const { key: layout, window } = output.relation.schema;
  if (!output.keys) return records;
  const compute = selector(output.keys, layout, forgive);
  const used = inputsOf(output.keys);
  const needsValue = source.row.some(({ index, from }) => used.has(index) && from.part === 'value');
  const keepsNulls = plan.settings.ksqldb && output.keys.length > 1;
  const withoutValue = rowCompleter(source, source.row);
  return records.selectKey((row, key, record) => {
    if (!row && needsValue && !keepsNulls) return null;
    const columns = compute(row ?? withoutValue?.([], key, record) ?? []);
    // A stream's record has no key when no key column has a value.
    if (!keepsNulls && columns.every((value) => value === null || value === undefined)) return null;
    return window ? key && inWindowOf(key, columns) : columns;
  });
}

function lowerTableQuery(lowering: Lowering): TableRows {
  const { where, grouping, source } = lowering.plan;
  let rows = joinTable(lowering, lowering.table(source));
  if (where) rows = rows.filter(evaluateCondition(where, 'WHERE', lowering.forgive));
  return selectFromTable(grouping ? groupTable(rows, lowering, grouping) : rows, lowering);
}

function selectFromTable(rows: TableRows, { plan: { output }, forgive }: Lowering): TableRows {
  const { key: layout, value } = output.relation.schema;
  const selected = rows.mapValues(selector(output.values, value, forgive, output.valueNames));
  if (!output.keys) return selected;
  const compute = selector(output.keys, layout, undefined);
  return selected.mapKeys((key) => inWindowOf(key, compute(columnsOfKey(key))));
}

/** In ksqlDB a bare value that is NULL makes a record with no value. */
function valueSelector({ plan: { output, settings }, forgive }: Lowering): (row: Row) => Row | null {
  const { value } = output.relation.schema;
  const select = selector(output.values, value, forgive, output.valueNames);
  if (!settings.ksqldb || !(value.format.unwrapped || value.format.name === 'KAFKA')) return select;
  return (row) => {
    const selected = select(row);
    return selected[0] === null ? null : selected;
  };
}

/** Where failures are forgiven, as in ksqlDB, an absent column is NULL too. */
function selector(
  expressions: readonly Typed[],
  { columns }: RowLayout,
  forgive: Forgive,
  names: readonly string[] = columns.map(({ name }) => name),
): (row: Row) => Row {
  const compute = evaluateRow(expressions, (index) => `Column ${names[index]}`, forgive);
  return forgive ? (row) => compute(row).map((value) => value ?? null) : compute;
}
