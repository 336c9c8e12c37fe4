import type { Column, ColumnType } from '../../types.ts';
import { invalidSchema, type ProtobufNulls } from '../language.ts';
import { identifierOf, identifiersOf } from '../names.ts';
import { entryNameOf, type ProtoField, type ProtoFile, type ProtoMessage } from './model.ts';

const SCALARS = {
  BOOLEAN: ['bool'],
  INTEGER: ['int32'],
  BIGINT: ['int64'],
  DOUBLE: ['double'],
  STRING: ['string'],
  BYTES: ['bytes'],
  DATE: ['.google.type.Date', 'google/type/date.proto'],
  TIME: ['.google.type.TimeOfDay', 'google/type/timeofday.proto'],
  TIMESTAMP: ['.google.protobuf.Timestamp', 'google/protobuf/timestamp.proto'],
  DECIMAL: ['.confluent.type.Decimal', 'confluent/type/decimal.proto'],
} as const;

/** The message that is being made, and what it was in the schema before. */
interface Place {
  readonly imports: Set<string>;
  readonly nested: ProtoMessage[];
  readonly previous: ProtoMessage | undefined;
  readonly nulls: ProtobufNulls | undefined;
  readonly fieldNames?: readonly string[];
}

const MESSAGE_TYPE = /^\.|_type_?$/;

/** Fields and nested messages share their names, and the registry lets no message be renamed. */
function nestedNameOf(fieldName: string, { previous, fieldNames }: Place): string {
  const [usual, spare] = [`${fieldName}_type`, `${fieldName}_type_`];
  const kept = previous?.messages.find(({ name }) => name === usual || name === spare);
  return kept?.name ?? (fieldNames?.includes(usual) ? spare : usual);
}

function refuseSharedNames(fieldNames: readonly string[], nested: readonly ProtoMessage[]): void {
  const taken = new Set(fieldNames);
  const shared = nested.find(({ name }) => taken.size === taken.add(name).size);
  if (!shared) return;
  throw invalidSchema(
    `In Protobuf, the message of a nested column and another column or its message would be named ${shared.name}.`,
    'Rename the newer column.',
  );
}

/** Adds a nested message if the type needs one. A list or a map gets one too: only a message can be NULL. */
function typeOf(type: ColumnType, fieldName: string, place: Place): Pick<ProtoField, 'type' | 'parameters'> {
  if (type.kind === 'STRUCT' || type.kind === 'ARRAY' || type.kind === 'MAP') {
    const name = nestedNameOf(fieldName, place);
    const previous = place.previous?.messages.find((each) => each.name === name);
    place.nested.push(messageOf(type, name, { ...place, nested: [], previous, fieldNames: [] }));
    return { type: name };
  }
  const [name, path] = SCALARS[type.kind];
  if (path) place.imports.add(path);
  if (type.kind !== 'DECIMAL' || type.precision === undefined) return { type: name };
  place.imports.add('confluent/meta.proto');
  const parameters = Object.entries({ precision: type.precision, scale: type.scale ?? 0 });
  return { type: name, parameters: parameters.map(([key, value]) => ({ key, value: String(value) })) };
}

function messageOf(type: ColumnType, name: string, place: Place): ProtoMessage {
  const basics = { name, messages: place.nested, enums: [] };
  if (type.kind === 'ARRAY') {
    return {
      ...basics,
      fields: [{ name: 'items', number: 1, label: 'repeated', ...typeOf(type.element, 'item', place) }],
    };
  }
  if (type.kind !== 'MAP') {
    return { ...basics, ...numberedFields(type.kind === 'STRUCT' ? type.fields : [{ name: 'value', type }], place) };
  }
  const keyKind = (['BOOLEAN', 'INTEGER', 'BIGINT'] as const).find((kind) => kind === type.key.kind) ?? 'STRING';
  const fields: ProtoField[] = [
    { name: 'key', number: 1, label: undefined, type: SCALARS[keyKind][0] },
    { name: 'value', number: 2, label: undefined, type: typeOf(type.value, 'value', place).type },
  ];
  place.nested.push({ name: entryNameOf('entries'), fields, messages: [], enums: [], mapEntry: true });
  return { ...basics, fields: [{ name: 'entries', number: 1, label: 'repeated', type: entryNameOf('entries') }] };
}

function plainField(type: ColumnType, name: string, place: Place): Omit<ProtoField, 'name' | 'number'> {
  if (type.kind === 'ARRAY') return { label: 'repeated', ...typeOf(type.element, name, place) };
  if (type.kind === 'MAP') {
    const value = typeOf(type.value, name, place);
    const key = type.key.kind === 'INTEGER' || type.key.kind === 'BIGINT' ? type.key.kind : 'STRING';
    const fields: ProtoField[] = [
      { name: 'key', number: 1, label: undefined, type: SCALARS[key][0] },
      { name: 'value', number: 2, label: undefined, type: value.type },
    ];
    place.nested.push({ name: entryNameOf(name), fields, messages: [], enums: [], mapEntry: true });
    return { label: 'repeated', type: entryNameOf(name) };
  }
  const written = typeOf(type, name, place);
  if (place.nulls === 'none' || MESSAGE_TYPE.test(written.type)) return { label: undefined, ...written };
  if (place.nulls === 'optional') return { label: 'optional', ...written };
  place.imports.add('google/protobuf/wrappers.proto');
  return {
    label: undefined,
    type: `.google.protobuf.${written.type.replace(/^./, (first) => first.toUpperCase())}Value`,
  };
}

/** A column keeps its number for ever, and no other takes it. */
function numberedFields(columns: readonly Column[], owner: Place): Pick<ProtoMessage, 'fields' | 'reserved'> {
  const names = identifiersOf(columns);
  const place = { ...owner, fieldNames: names };
  const { fields: before = [], reserved = [], messages = [] } = place.previous ?? {};
  const numbers = new Map(before.map(({ name, number }) => [name, number]));
  let last = Math.max(0, ...numbers.values(), ...reserved.map(([, end]) => end));
  const fields = columns.map((column, index): ProtoField => {
    const name = names[index] as string;
    if (place.nulls) return { name, number: numbers.get(name) ?? ++last, ...plainField(column.type, name, place) };
    const written = typeOf(column.type, name, place);
    const label = MESSAGE_TYPE.test(written.type) ? undefined : 'optional';
    return { name, number: numbers.get(name) ?? ++last, label, ...written };
  });
  // The registry refuses a schema that lacks a message of the one before.
  const kept = messages.filter(({ name, mapEntry }) => !mapEntry && !place.nested.some((each) => each.name === name));
  place.nested.push(...kept);
  refuseSharedNames(names, place.nested);
  const dropped = before.filter(({ name }) => !names.includes(name));
  return { fields, reserved: [...reserved, ...dropped.map(({ number }) => [number, number] as const)] };
}

export function fileOfType(
  type: ColumnType,
  name: string,
  previous: ProtoFile | undefined,
  nulls?: ProtobufNulls,
): ProtoFile {
  const own = previous?.package === 'millrace' ? previous : undefined;
  const imports = new Set(own?.imports);
  const message = messageOf(type, identifierOf(name), { imports, nested: [], previous: own?.messages[0], nulls });
  return { syntax: 'proto3', package: 'millrace', imports: [...imports].sort(), messages: [message], enums: [] };
}
