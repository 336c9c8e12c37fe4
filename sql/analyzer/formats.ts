// What each format can hold.
import { rowSerde } from '../../core/schema/row-serde.ts';
import type { Column, ColumnType, FormatName, RowFormat, RowLayout } from '../../core/schema/types.ts';
import { located, SqlError } from '../errors.ts';
import { sameInAnyCase } from './names.ts';
import { containsMap, identicalTypes, nameOfType } from './types.ts';

export type Side = 'KEY' | 'VALUE';

export interface RegisteredSchema {
  readonly columns: readonly Column[];
  /** The schema is no record, but one bare value. */
  readonly unwrapped: boolean;
  readonly id?: number;
}

export function usesRegistry(name: FormatName): boolean {
  return name === 'AVRO' || name === 'JSON_SR' || name === 'PROTOBUF';
}

function hasOtherKeys(type: ColumnType): boolean {
  if (type.kind === 'STRUCT') return type.fields.some((field) => hasOtherKeys(field.type));
  if (type.kind === 'MAP') return type.key.kind !== 'STRING' || hasOtherKeys(type.value);
  return type.kind === 'ARRAY' && hasOtherKeys(type.element);
}

export function checkLayout(side: Side, layout: RowLayout, offset: number): RowLayout {
  const { columns, format } = layout;
  const refuse = (message: string, hint: string): SqlError => new SqlError('SQL_INVALID', offset, message, hint);
  if (format.name === 'NONE' && columns.length > 0)
    throw refuse(`The format NONE cannot hold the ${side.toLowerCase()}'s columns.`, 'Use JSON.');
  const map = side === 'KEY' && columns.find(({ type }) => containsMap(type));
  if (map)
    throw refuse(
      `The key column ${map.name} holds a MAP, and equal maps can be written in different orders.`,
      'Use ENTRIES(map, TRUE), which is sorted.',
    );
  const keyed = format.name === 'AVRO' && columns.find(({ type }) => hasOtherKeys(type));
  if (keyed)
    throw refuse(
      `The keys of an Avro map are texts, but ${keyed.name} is ${nameOfType(keyed.type)}.`,
      'CAST them, or use JSON.',
    );
  // JSON holds every type.
  if (format.name !== 'JSON') located('SQL_INVALID', offset, () => rowSerde(layout));
  return layout;
}

/** A query that writes with a given schema must give that schema's first columns, in order. */
export function withRegisteredColumns(
  { columns, format }: RowLayout,
  registered: RegisteredSchema,
  offset: number,
): RowLayout {
  const isBare =
    format.unwrapped &&
    !format.name.startsWith('PROTOBUF') &&
    (registered.unwrapped || columns[0]?.type.kind === 'STRUCT');
  if (isBare && !registered.unwrapped) return { columns, format };
  const wrong = columns.find(({ name, type }, index) => {
    const other = registered.columns[index];
    return !other || !identicalTypes(type, other.type) || !(isBare || sameInAnyCase(name, other.name));
  });
  if (!wrong) return { columns, format: { ...format, unwrapped: registered.unwrapped } };
  const wanted = registered.columns.map(({ name, type }) => `${name} ${nameOfType(type)}`).join(', ');
  throw new SqlError(
    'SQL_TYPE',
    offset,
    `${wrong.name} ${nameOfType(wrong.type)} is not in its place in schema ${format.schemaId}.`,
    `That has ${wanted}.`,
  );
}

/** Whether each reads the records of the other. */
export function readAlike(first: RowFormat, second: RowFormat): boolean {
  const essence = ({ name, unwrapped = false, delimiter = ',' }: RowFormat): string =>
    name === 'KAFKA' ? name : `${name} ${name === 'DELIMITED' ? delimiter : unwrapped}`;
  return essence(first) === essence(second);
}
