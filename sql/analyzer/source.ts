// CREATE STREAM and CREATE TABLE with no query: a name and types for a topic.
import { parseType } from '../../core/schema/type-names.ts';
import type { Column, ColumnType, RowFormat, RowLayout } from '../../core/schema/types.ts';
import { SqlError } from '../errors.ts';
import { LIMITS, limitExceeded } from '../limits.ts';
import type { ColumnDefinition, CreateSource, StatementOf } from '../parser/syntax.ts';
import type { CatalogRelation, HeaderColumn } from './catalog.ts';
import type { Environment } from './environment.ts';
import { checkLayout, type Side, usesRegistry } from './formats.ts';
import type { Mistakes } from './mistakes.ts';
import { repeatedNames } from './names.ts';
import { kafkaCanHold, Properties } from './properties.ts';
import { identicalTypes, nameOfType, resolveType } from './types.ts';

export interface DeclaredRelation extends CatalogRelation {
  /** For its topic, if that has to be made. */
  readonly partitions: number | undefined;
  readonly config: Readonly<Record<string, string>> | undefined;
}

const ALL_HEADERS: ColumnType = parseType('ARRAY<STRUCT<KEY STRING, VALUE BYTES>>');

export function declareRelation(
  statement: CreateSource,
  environment: Environment,
  mistakes: Mistakes,
): DeclaredRelation {
  const properties = new Properties(statement, environment, mistakes);
  const [topic, partitions, config, window, , columns] = mistakes.all(
    () => properties.topic(),
    () => properties.partitions(),
    () => properties.topicConfig(),
    () => properties.window(),
    () => checkColumns(statement, mistakes),
    () =>
      mistakes.each(statement.columns, (written) => ({
        written,
        name: written.name.text,
        type: resolveType(written.type, environment.types),
      })),
  );
  const declared = (side: Side): Column[] =>
    columns
      .filter(({ written }) => !written.header && (written.constraint !== undefined) === (side === 'KEY'))
      .map(({ name, type }) => ({ name, type }));
  const [keys, values, headers] = mistakes.all(
    () => columnsOfSide('KEY', declared('KEY'), properties, environment),
    () => columnsOfSide('VALUE', declared('VALUE'), properties, environment),
    () =>
      mistakes.each(
        columns.filter(({ written }) => written.header),
        ({ written, type }) => headerColumn(written, type),
      ),
  );
  const { ksqldb, keyFormat: usualKey, valueFormat: usualValue = 'JSON', wrapsSingleValues } = environment.settings;
  const keyName = usualKey ?? (ksqldb || kafkaCanHold(keys.columns) ? 'KAFKA' : 'JSON');
  const keyFormat = properties.format('KEY', { name: keyName });
  const bareKey: RowFormat = { name: keyFormat.name, unwrapped: keys.unwrapped ?? keys.columns.length === 1 };
  const bareValue = values.unwrapped || (!wrapsSingleValues && values.columns.length === 1);
  const [key, value, time] = mistakes.all(
    () => properties.keyLayout(keys.columns, bareKey),
    () =>
      properties.valueLayout(values.columns, {
        name: properties.formatName('VALUE') ?? usualValue,
        ...(bareValue && { unwrapped: true }),
      }),
    () => properties.eventTime([...keys.columns, ...values.columns]),
    () => checkComplete(statement, keys.columns, values.columns, window !== undefined, properties),
  );
  mistakes.stopIfFailed();
  const { name, role, readOnly } = statement;
  const schema = {
    kind: role,
    key: writtenAs(key, keys.schemaId),
    value: writtenAs(value, values.schemaId),
    ...(window && { window }),
  };
  return { name: name.text, topic, schema, partitions, config, headers, readOnly, keyFormat, ...time };
}

/** Inserted rows use the schema that gave the columns. One made from them would have another name, and be refused. */
function writtenAs(layout: RowLayout, schemaId: number | undefined): RowLayout {
  return schemaId === undefined ? layout : { ...layout, format: { ...layout.format, schemaId } };
}

function upperCased({ name, type }: Column): Column {
  const within = (inner: ColumnType): ColumnType => {
    if (inner.kind === 'STRUCT') return { ...inner, fields: inner.fields.map(upperCased) };
    if (inner.kind === 'MAP') return { ...inner, value: within(inner.value) };
    return inner.kind === 'ARRAY' ? { ...inner, element: within(inner.element) } : inner;
  };
  return { name: name.toUpperCase(), type: within(type) };
}

/** Those that were declared, or else those of the registry. */
function columnsOfSide(
  side: Side,
  declared: readonly Column[],
  properties: Properties,
  { settings }: Environment,
): { readonly columns: readonly Column[]; readonly unwrapped?: boolean; readonly schemaId?: number | undefined } {
  const id = properties.get(`${side}_SCHEMA_ID`);
  if (id && declared.length > 0) {
    throw new SqlError(
      'SQL_INVALID',
      id.name.offset,
      `${side}_SCHEMA_ID gives the columns, so they cannot also be listed.`,
      'Remove one or the other.',
    );
  }
  properties.format(side, { name: (side === 'KEY' ? settings.keyFormat : settings.valueFormat) ?? 'JSON' });
  const registered = declared.length === 0 && properties.registered(side);
  if (!registered) return { columns: declared };
  // As in ksqlDB, a key that is a record is one STRUCT column, except in Protobuf, which has only records.
  const isBare =
    side === 'KEY'
      ? properties.formatName(side) !== 'PROTOBUF'
      : properties.get('WRAP_SINGLE_VALUE')?.value.toUpperCase() === 'FALSE';
  const struct: Column = {
    name: side === 'KEY' ? 'ROWKEY' : 'ROWVAL',
    type: { kind: 'STRUCT', fields: registered.columns },
  };
  const columns = isBare && !registered.unwrapped ? [struct] : registered.columns;
  return {
    columns: settings.ksqldb && !id ? columns.map(upperCased) : columns,
    unwrapped: isBare || registered.unwrapped,
    // In upper case, the columns are no longer the schema's.
    schemaId: settings.ksqldb ? undefined : registered.id,
  };
}

function headerColumn({ name, type: written, header }: ColumnDefinition, type: ColumnType): HeaderColumn {
  const wanted: ColumnType = header?.key === undefined ? ALL_HEADERS : { kind: 'BYTES' };
  if (identicalTypes(type, wanted)) return { name: name.text, type, key: header?.key };
  throw new SqlError('SQL_TYPE', written.offset, `This header column must be ${nameOfType(wanted)}.`);
}

function checkColumns({ role, name, columns }: CreateSource, mistakes: Mistakes): void {
  if (columns.length > LIMITS.columns)
    throw limitExceeded(name.offset, `A ${role} can have at most ${LIMITS.columns} columns.`);
  const names = columns.map((column) => column.name);
  for (const error of repeatedNames(names, 'column', 'Rename or remove one.')) mistakes.add(error);
  const [wanted, words] = role === 'table' ? ['primaryKey', 'PRIMARY KEY'] : ['key', 'KEY'];
  for (const { constraint } of columns) {
    if (!constraint || constraint.kind === wanted) continue;
    mistakes.add(
      new SqlError('SQL_INVALID', constraint.offset, `This is not how a ${role}'s key is marked.`, `Write ${words}.`),
    );
  }
}

function checkComplete(
  { role, name, columns }: CreateSource,
  keys: readonly Column[],
  values: readonly Column[],
  isWindowed: boolean,
  properties: Properties,
): void {
  const refuse = (message: string, hint: string): SqlError => new SqlError('SQL_INVALID', name.offset, message, hint);
  const format = properties.formatName('VALUE') ?? 'JSON';
  if (values.length === 0 && (columns.length === 0 || usesRegistry(format))) {
    const cause = usesRegistry(format)
      ? `no schema of ${properties.topic()}-value is at hand to give them`
      : `${format} has no schema to give them`;
    throw refuse(`${name.text} lists no value columns, and ${cause}.`, 'List them after the name, with their types.');
  }
  if (keys.length === 0 && role === 'table')
    throw refuse(
      `The table ${name.text} has no primary key.`,
      'Write PRIMARY KEY after the type of each column that identifies a row.',
    );
  if (keys.length === 0 && isWindowed)
    throw refuse('A window is part of a key, but there is no key column.', 'Declare one with KEY.');
  const clash = values.find((column) => keys.some((key) => key.name === column.name));
  if (clash)
    throw refuse(
      `Both the key and the value have a column ${clash.name}.`,
      'List the columns, and give the key another name.',
    );
}

/** ALTER … ADD COLUMN. */
export function withColumns(
  relation: CatalogRelation,
  { name, columns }: StatementOf<'alter'>,
  { types }: Environment,
): CatalogRelation {
  const { key, value } = relation.schema;
  const known = [...key.columns, ...value.columns, ...(relation.headers ?? [])].map((column) => column.name);
  const [repeated] = repeatedNames(
    [...[...new Set(known)].map((text) => ({ ...name, text, quoted: true })), ...columns.map((column) => column.name)],
    'column',
    'Choose another name.',
  );
  if (repeated) throw repeated;
  if (value.format.unwrapped)
    throw new SqlError(
      'SQL_INVALID',
      name.offset,
      `The value of ${relation.name} is one bare column, so it cannot hold another.`,
    );
  const added = columns.map((column) => ({ name: column.name.text, type: resolveType(column.type, types) }));
  // The schema that gave the columns has no place for the new ones.
  const { schemaId: _id, ...format } = value.format;
  const layout = checkLayout('VALUE', { format, columns: [...value.columns, ...added] }, name.offset);
  return { ...relation, schema: { ...relation.schema, value: layout } };
}
