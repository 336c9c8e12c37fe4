// The queries that keep running, CREATE … AS SELECT and INSERT INTO … SELECT, and those inside them.
import type { Column, TopicSchema } from '../../core/schema/types.ts';
import { notSupported, SqlError } from '../errors.ts';
import type { CreateAsSelect, Name, Query, StatementOf } from '../parser/syntax.ts';
import type { CatalogRelation } from './catalog.ts';
import { analyzeFrom, type Surroundings } from './from.ts';
import { Abandoned } from './mistakes.ts';
import { sameInAnyCase } from './names.ts';
import { columnOf, layOutRows, outputOf, type SplitColumns, splitColumns } from './output.ts';
import { type OutputPlan, type QueryPlan, type RowsPlan, relationsRead, type Selected } from './plan.ts';
import { JSON_FORMAT, Properties } from './properties.ts';
import { analyzeRows } from './rows.ts';
import type { Scope } from './scope.ts';
import { commonType, identicalTypes, nameOfType } from './types.ts';

export function scopeOf(query: Query, surroundings: Surroundings): Scope {
  return analyzeFrom(query, surroundings, analyzeSubquery);
}

function analyzeStored(query: Query, surroundings: Surroundings): [RowsPlan, SplitColumns] {
  const { mistakes } = surroundings;
  const endless = query.limit ?? query.orderBy?.[0]?.expression;
  if (endless) {
    const message = `${query.limit ? 'LIMIT' : 'ORDER BY'} cannot apply to a query that keeps running.`;
    mistakes.add(new SqlError('SQL_INVALID', endless.offset, message, 'Use it in a SELECT on its own.'));
  }
  const scope = scopeOf(query, surroundings);
  const plan = analyzeRows(query, scope, mistakes, true);
  return [plan, splitColumns(query, plan)];
}

function schemaOf(
  { role, key: { window } }: RowsPlan,
  { key, value }: Pick<TopicSchema, 'key' | 'value'>,
): TopicSchema {
  return { kind: role, key, value, ...(window && key.columns.length > 0 && { window }) };
}

function analyzeSubquery(name: Name, query: Query, surroundings: Surroundings): QueryPlan {
  const [plan, split] = analyzeStored(query, surroundings);
  const from = plan.source.relation.schema;
  const key = {
    columns: split.keyItems.map(columnOf),
    format: { ...JSON_FORMAT, unwrapped: split.keyItems.length === 1 },
  };
  const keepsKey = plan.key.origin === 'source' && key.columns.length > 0;
  const { name: valueFormat, delimiter } = from.value.format;
  const value = { columns: split.valueItems.map(columnOf), format: { name: valueFormat, delimiter } };
  const schema = schemaOf(plan, { key: keepsKey ? { ...key, format: from.key.format } : key, value });
  return {
    ...plan,
    output: { ...outputOf(plan, split, { name: name.text, topic: '', schema }), copiesKey: false, copiesValue: false },
  };
}

export function analyzeQuery(statement: CreateAsSelect, surroundings: Surroundings): QueryPlan {
  const { environment, mistakes } = surroundings;
  const { query, role, offset } = statement;
  const properties = new Properties(statement, environment, mistakes);
  const target = mistakes.attempt(() => analyzeTarget(statement, properties, surroundings));
  const [plan, split] = analyzeStored(query, surroundings);
  if (plan.role !== role) {
    const cause = plan.grouping
      ? 'aggregates'
      : `reads the ${plan.role} ${plan.source.relation.name} and does not aggregate`;
    const hint = `Write CREATE ${plan.role.toUpperCase()}${plan.role === 'stream' ? ', or add a GROUP BY' : ''}.`;
    throw new SqlError('SQL_INVALID', offset, `This query ${cause}, so it gives a ${plan.role}.`, hint);
  }
  const { keyFormat, ...layouts } = layOutRows(plan, split, properties, mistakes);
  const time = properties.eventTime([...layouts.key.columns, ...layouts.value.columns]);
  if (!target || mistakes.failed) throw new Abandoned();
  const { topic, ...creation } = target;
  const relation: CatalogRelation = {
    name: statement.name.text,
    topic,
    schema: schemaOf(plan, layouts),
    keyFormat,
    ...time,
  };
  checkNoCycle(plan, relation, properties.get('KAFKA_TOPIC')?.valueOffset ?? statement.name.offset);
  return { ...plan, output: { ...outputOf(plan, split, relation), ...creation } };
}

function checkNoCycle(plan: RowsPlan, { topic }: CatalogRelation, offset: number): void {
  if (!relationsRead(plan).some((relation) => relation.topic === topic)) return;
  throw new SqlError(
    'SQL_INVALID',
    offset,
    `This query would read its own results from the topic ${topic}.`,
    'Write to another topic.',
  );
}

const HOUR_MS = 3_600_000;

/** The log removes whole segments, so they span no more than the retention, within reason. */
function expiring(retentionMs: number): Record<string, string> {
  return {
    'cleanup.policy': 'compact,delete',
    'retention.ms': String(retentionMs),
    'retention.waits.for.append': 'true',
    'segment.ms': String(Math.min(Math.max(retentionMs, HOUR_MS), 7 * 24 * HOUR_MS)),
  };
}

function analyzeTarget(
  { name, role, query: { window } }: CreateAsSelect,
  properties: Properties,
  { environment, mistakes }: Surroundings,
): Pick<OutputPlan, 'partitions' | 'config'> & { readonly topic: string } {
  const [topic, partitions, config] = mistakes.all(
    () => {
      if (/^[\w-]+$/.test(name.text)) return properties.topic(environment.settings.topicPrefix);
      const hint = 'It also names a step and its topics, so use only ASCII letters, digits, _ and -.';
      throw new SqlError('SQL_INVALID', name.offset, `"${name.text}" cannot name a query.`, hint);
    },
    () => properties.partitions(),
    () => {
      const retention = properties.get('RETENTION_MS');
      const config = properties.topicConfig();
      const retentionMs = Number(config?.['retention.ms'] ?? window?.retentionMs ?? -1);
      if (window && retentionMs >= 0) return { ...expiring(retentionMs), ...config };
      if (!retention || role === 'stream' || window) return config;
      throw notSupported(
        retention.name.offset,
        'RETENTION_MS on a table with no WINDOW',
        'Its topic keeps the last row of every key.',
      );
    },
  );
  return { topic, partitions, config };
}

/** A stream or table that INSERT can write to. */
export function insertionTarget(name: Name, { catalog }: Surroundings): CatalogRelation {
  const relation = catalog.resolve(name);
  if (!relation.readOnly) return relation;
  throw new SqlError('SQL_INVALID', name.offset, `${relation.name} is read-only.`, 'Declare it without SOURCE.');
}

export function analyzeInsertSelect(
  { name, query }: StatementOf<'insertSelect'>,
  surroundings: Surroundings,
): QueryPlan {
  const target = insertionTarget(name, surroundings);
  const { schema } = target;
  const refuse = (message: string, hint?: string): SqlError => new SqlError('SQL_INVALID', name.offset, message, hint);
  if (schema.kind === 'table') throw refuse(`INSERT INTO … SELECT needs a stream, but ${target.name} is a table.`);
  if (target.headers?.length) throw refuse(`${target.name} has header columns, which a query cannot write.`);
  const [plan, split] = analyzeStored(query, surroundings);
  if (plan.role === 'table')
    throw refuse(`This query gives a table, but ${target.name} is a stream.`, 'Use CREATE TABLE … AS SELECT.');
  if (split.keyItems.length > 0 && plan.key.window?.kind !== schema.window?.kind)
    throw refuse(`The keys of this query and of ${target.name} do not have the same kind of window.`);
  if (!goInto(split.keyItems, schema.key.columns) || !goInto(split.valueItems, schema.value.columns)) {
    const [given, wanted] = [
      describeColumns(split.keyItems, split.valueItems),
      describeColumns(schema.key.columns, schema.value.columns),
    ];
    throw new SqlError(
      'SQL_TYPE',
      query.offset,
      `This query gives (${given}), but ${target.name} has (${wanted}).`,
      'Select the same names and types, in order.',
    );
  }
  checkNoCycle(plan, target, name.offset);
  return { ...plan, output: outputOf(plan, split, target) };
}

function goInto(items: readonly Selected[], columns: readonly Column[]): boolean {
  return (
    items.length === columns.length &&
    columns.every(({ name, type }, index) => {
      const item = items[index] as Selected;
      const shared = commonType(item.type, type);
      return (
        sameInAnyCase(item.name, name) &&
        shared !== undefined &&
        (identicalTypes(shared, type) ||
          (type.kind === 'DECIMAL' && shared.kind === 'DECIMAL' && item.type.kind !== 'DECIMAL'))
      );
    })
  );
}

function describeColumns(keys: readonly Column[], values: readonly Column[]): string {
  return [...keys, ...values]
    .map(({ name, type }, index) => `${name} ${nameOfType(type)}${index < keys.length ? ' KEY' : ''}`)
    .join(', ');
}
