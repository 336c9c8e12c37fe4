// Names and signatures of a query's state. A signature holds all that the stored data depends on, and nothing else,
// so that an edit which leaves the data right keeps it.
import type { RowLayout, TopicSchema } from '../../core/schema/types.ts';
import type { PlacedColumn, StateName } from '../../streams/graph.ts';
import { describe, describeAll } from '../analyzer/describe.ts';
import { describeKey } from '../analyzer/output.ts';
import { type GroupingPlan, type JoinPlan, type QueryPlan, sourcesOf, type Windows } from '../analyzer/plan.ts';
import type { ScopeColumn, ScopeSource } from '../analyzer/scope.ts';
import { inputsOf, type Typed } from '../analyzer/typed.ts';
import { nameOfType } from '../analyzer/types.ts';

import type { Lowering } from './lowering.ts';
import { columnsRead, columnsUsed } from './read.ts';

const NAME_LENGTH = 60;
const GENERATED_NAME = /^KSQL_COL_\d+$/;

function describeSource({ relation: { topic, timestampColumn, subquery } }: ScopeSource): string {
  if (subquery) return `(${describeQuery(subquery)})`;
  return `${topic}${timestampColumn === undefined ? '' : ` TIMESTAMP ${timestampColumn}`}`;
}

function describeColumns(columns: readonly ScopeColumn[]): string {
  return columns.map(({ label, type }) => `${label} ${nameOfType(type)}`).join(', ');
}

function describeTyped(expressions: readonly Typed[]): string {
  return expressions.map((expression) => `${describe(expression)} ${nameOfType(expression.type)}`).join(', ');
}

function clause(keyword: string, expression: Typed | undefined): string {
  return expression ? ` ${keyword} ${describe(expression)}` : '';
}

function describeJoin({ kind, right, leftKeys, rightKeys, within, condition }: JoinPlan): string {
  const bounds = within
    ? ` = ${describeAll(rightKeys)} WITHIN ${within.beforeMs} ms, ${within.afterMs} ms GRACE ${within.graceMs ?? 'default'}`
    : '';
  return ` ${kind.toUpperCase()} JOIN ${describeSource(right)} ON ${describeAll(leftKeys)}${bounds}${clause('AND', condition)}`;
}

/** A subquery's text has no aliases, so this says which of its columns each name that is used stands for. */
function describeAliases(plan: QueryPlan, used: ReadonlySet<number>): string {
  return sourcesOf(plan)
    .flatMap(({ relation, columns }) => (relation.subquery ? [...columns.entries()] : []))
    .flatMap(([place, { index, label }]) => (used.has(index) ? ` COLUMN ${place} AS ${label}` : []))
    .join('');
}

function describeInput(plan: QueryPlan): string {
  const { source, joins, where, settings } = plan;
  const aliases = describeAliases(plan, columnsUsed(plan));
  return `${describeSource(source)}${joins.map(describeJoin).join('')}${aliases}${clause('WHERE', where)}${settings.ksqldb ? ' AS IN KSQLDB' : ''}`;
}

function describeWindows(windows: Windows | undefined): string {
  if (!windows) return '';
  const size = 'gapMs' in windows ? `GAP ${windows.gapMs}` : `${windows.sizeMs}`;
  const advance = 'advanceMs' in windows ? ` ADVANCE ${windows.advanceMs} ms` : '';
  const zone = 'zone' in windows && windows.zone ? ` IN ${windows.zone.name}` : '';
  return ` WINDOW ${size} ms${advance}${zone} GRACE ${windows.graceMs} ms EMIT ${windows.emit}`;
}

function describeQuery(plan: QueryPlan): string {
  const { grouping, selected, key } = plan;
  const groups = grouping
    ? `${describeWindows(grouping.windows)} GROUP BY ${describeAll(grouping.keys)}${clause('HAVING', grouping.having)}`
    : '';
  const keys = describeAll(key.columns.map(({ value }) => value));
  return `${describeAll(selected.map(({ expression }) => expression))} FROM ${describeInput(plan)}${groups} KEY ${keys}`;
}

/** The relation's name, made safe for a topic's. The position tells apart those that this makes alike. */
function stateName(kind: string, { plan, prefix }: Lowering, source: ScopeSource): string {
  const safe = ({ relation }: ScopeSource): string =>
    relation.name
      .replace(/[^\w-]/g, '_')
      .slice(0, NAME_LENGTH)
      .toLowerCase();
  const alike = (kind === 'join' ? sourcesOf(plan).slice(1) : sourcesOf(plan)).filter(
    (other) => safe(other) === safe(source),
  );
  const position = alike.indexOf(source);
  return `${prefix}${kind}${position > 0 ? position + 1 : ''}-${safe(source)}`;
}

export function subqueryPrefix(lowering: Lowering, source: ScopeSource): string {
  return `${stateName('with', lowering, source)}-`;
}

/** A filter over a subquery gets old rows from that one's stores. Joins and groups sign for their input themselves. */
export function filtersAround({ plan, outerFilters }: Lowering, subquery: ScopeSource): string {
  if (plan.role !== 'table' || plan.grouping || plan.joins.length > 0) return '';
  const aliases = describeAliases(plan, inputsOf([plan.where]));
  return `${plan.where ? ` READ AS ${describeSource(subquery)}${aliases}${clause('WHERE', plan.where)}` : ''}${outerFilters}`;
}

/** A filter is part of it: a row that passed the old one might never be deleted from the result under the new. */
export function tableState(lowering: Lowering, table: ScopeSource, fromRecord: readonly ScopeColumn[]): StateName {
  const { plan } = lowering;
  const filter = table === plan.source ? clause('WHERE', plan.where) : '';
  return {
    name: stateName('table', lowering, table),
    signature: `ROWS (${describeColumns([...table.columns, ...fromRecord])}) FROM ${describeSource(table)}${filter}${lowering.outerFilters}`,
  };
}

/** Both sides are kept whole, so the columns that the query selects are no part of it. */
export function joinState(lowering: Lowering, join: JoinPlan): StateName {
  const { plan } = lowering;
  const { right, rightKeys, method } = join;
  const read = columnsRead(plan);
  const filled = ({ row, relation, columns }: ScopeSource): ScopeColumn[] =>
    row.filter((column, position) => columns.includes(column) || read.get(relation)?.has(position));
  const sources = sourcesOf(plan);
  const left = sources.slice(0, sources.indexOf(right));
  const carried = left.flatMap((source, index) =>
    index === 0 ? filled(source) : [...new Set([...source.columns, ...filled(source)])],
  );
  const rows = `ROWS (${describeColumns([...new Set([...right.columns, ...filled(right)])])}) FROM ${describeSource(right)}`;
  // Where the left side is stored too, what led to its rows counts. For a table, so does what filters the result.
  const earlier = plan.joins.slice(0, left.length).map(describeJoin).join('');
  const stored =
    method === 'lookup'
      ? ''
      : ` OF ${describeSource(plan.source)}${earlier}${method === 'streams' ? '' : clause('WHERE', plan.where)}`;
  return {
    name: stateName('join', lowering, right),
    signature: `${rows} BY ${describeTyped(rightKeys)} FOR (${describeColumns(carried)})${stored}${lowering.outerFilters}`,
  };
}

export function groupState(
  { plan, prefix, outerFilters }: Lowering,
  { keys, calls, windows, having }: GroupingPlan,
): StateName {
  const aggregates = calls.map(({ label, accumulator }) => `${label} ${nameOfType(accumulator.type)}`).join(', ');
  // A final row is written once, so neither a new HAVING nor a new form of key can strand an earlier one.
  const isFinal = windows?.emit === 'final';
  const rows = isFinal ? '' : `${clause('HAVING', having)} KEY ${describeKey(plan.output.relation.schema.key)}`;
  const signature = `${aggregates} FROM ${describeInput(plan)} GROUP BY ${describeTyped(keys)}${describeWindows(windows)}${rows}`;
  return { name: `${prefix}groups`, signature: `${signature}${outerFilters}` };
}

/** What a reader must know to take a record apart. Columns that go by name can come and go. */
export function describeFormats({ key, value, window }: TopicSchema): string {
  const of = ({ columns, format: { name, unwrapped, delimiter = ',' } }: RowLayout): string => {
    if (name === 'DELIMITED') return `${columns.length} columns DELIMITED by ${JSON.stringify(delimiter)}`;
    return unwrapped && name !== 'KAFKA' ? `unwrapped ${name}` : name;
  };
  return `keys in ${of(key)}${window ? ` with a ${window.kind} window` : ''} and values in ${of(value)}`;
}

/** Of the formats that hold neither names nor a schema's id. */
export function placedColumns({ key, output }: QueryPlan): PlacedColumn[] {
  const of = ({ columns, format }: RowLayout, expressions: readonly Typed[]): PlacedColumn[] =>
    format.name === 'DELIMITED' || format.name === 'PROTOBUF_NOSR'
      ? columns.map(({ name }, place) => ({
          name: GENERATED_NAME.test(name) ? undefined : name,
          expression: expressions[place] ? describe(expressions[place]) : name,
        }))
      : [];
  const { schema } = output.relation;
  const keys = key.columns.map(({ value }) => value);
  return [...of(schema.key, keys), ...of(schema.value, output.values)];
}
