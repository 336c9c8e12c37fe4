// Confluent's Python, Go and .NET clients send and fetch a schema as a FileDescriptorProto in base64.
import protobufjs, { type Type } from 'protobufjs';
import { messageOf } from '../../../common/errors.ts';
import { invalidSchema } from '../language.ts';
import type { ProtoEnum, ProtoField, ProtoFile, ProtoMessage, ProtoTypes } from './model.ts';
import { MAX_MESSAGE_NESTING } from './parse.ts';

/** The parts of descriptor.proto that the model has. */
const LAYOUT = `
  syntax = "proto2";
  message File {
    optional string name = 1; optional string package = 2; repeated string imports = 3;
    repeated Message messages = 4; repeated Enum enums = 5; optional string syntax = 12;
  }
  message Message {
    optional string name = 1; repeated Field fields = 2; repeated Message messages = 3; repeated Enum enums = 4;
    optional MessageOptions options = 7; repeated Named oneofs = 8; repeated Range reserved = 9;
  }
  message Field {
    optional string name = 1; optional int32 number = 3; optional int32 label = 4; optional int32 type = 5;
    optional string typeName = 6; optional FieldOptions options = 8; optional int32 oneofIndex = 9;
    optional bool proto3Optional = 17;
  }
  message Enum { optional string name = 1; repeated Named values = 2; optional EnumOptions options = 3; }
  message Named { optional string name = 1; optional int32 number = 2; }
  message Range { optional int32 start = 1; optional int32 end = 2; }
  message EnumOptions { optional bool allowAlias = 2; }
  message MessageOptions { optional bool mapEntry = 7; }
  message FieldOptions { optional bool packed = 2; optional Meta meta = 1088; }
  message Meta { repeated Pair parameters = 2; }
  message Pair { optional string key = 1; optional string value = 2; }`;

/** By their numbers in a descriptor. */
const TYPES: readonly string[] =
  '- double float int64 uint64 int32 fixed64 fixed32 bool string group message bytes uint32 enum sfixed32 sfixed64 sint32 sint64'.split(
    ' ',
  );
const LABELS = [undefined, 'optional', 'required', 'repeated'] as const;

interface FieldDescriptor {
  readonly name?: string;
  readonly number?: number;
  readonly label?: number;
  readonly type?: number;
  readonly typeName?: string;
  readonly options?: { readonly packed?: boolean; readonly meta?: { readonly parameters: ProtoField['parameters'] } };
  readonly oneofIndex?: number;
  readonly proto3Optional?: boolean;
}

interface MessageDescriptor {
  readonly name?: string;
  readonly fields: readonly FieldDescriptor[];
  readonly messages: readonly MessageDescriptor[];
  readonly enums: readonly ProtoEnum[];
  readonly options?: { readonly mapEntry?: boolean };
  readonly oneofs: readonly { readonly name?: string }[];
  readonly reserved: readonly { readonly start: number; readonly end: number }[];
}

interface FileDescriptor extends Pick<MessageDescriptor, 'messages' | 'enums'> {
  readonly package?: string;
  readonly imports: readonly string[];
  readonly syntax?: string;
}

let fileType: Type | undefined;

function layout(): Type {
  fileType ??= protobufjs.parse(LAYOUT, { keepCase: true }).root.lookupType('File');
  return fileType;
}

/** No text of a schema is only base64, since it has at least a semicolon or a brace. */
export function isDescriptor(text: string): boolean {
  return text !== '' && !/[^A-Za-z0-9+/=]/.test(text);
}

/** The names are printed into the schema's text. */
function checked(name: string | undefined): string {
  if (name === undefined || !/^[\w.]+$/.test(name)) throw new Error('a name is missing or not valid');
  return name;
}

function enumFrom({ name, values }: ProtoEnum): ProtoEnum {
  return {
    name: checked(name),
    values: values.map((each) => ({ name: checked(each.name), number: each.number ?? 0 })),
  };
}

function messageFrom(message: MessageDescriptor, syntax: string, depth: number): ProtoMessage {
  if (depth > MAX_MESSAGE_NESTING) throw new Error(`it nests deeper than ${MAX_MESSAGE_NESTING} levels`);
  const fields = message.fields.map((field): ProtoField => {
    if (TYPES[field.type ?? 0] === 'group') throw new Error('groups are not supported');
    const oneof = field.proto3Optional ? undefined : message.oneofs[field.oneofIndex ?? -1];
    const label = LABELS[field.label ?? 1];
    const isBare = label === 'optional' && (oneof || (syntax === 'proto3' && !field.proto3Optional));
    const parameters = field.options?.meta?.parameters;
    return {
      name: checked(field.name),
      number: field.number ?? 0,
      label: isBare ? undefined : label,
      type: checked(field.typeName ?? TYPES[field.type ?? 0]),
      oneof: oneof && checked(oneof.name),
      packed: field.options?.packed,
      parameters: parameters?.length ? parameters : undefined,
    };
  });
  return {
    name: checked(message.name),
    fields,
    messages: message.messages.map((each) => messageFrom(each, syntax, depth + 1)),
    enums: message.enums.map(enumFrom),
    mapEntry: message.options?.mapEntry,
    reserved: message.reserved.map(({ start, end }) => [start, end - 1]),
  };
}

export function fileOfDescriptor(base64: string): ProtoFile {
  try {
    const file = layout().toObject(layout().decode(Buffer.from(base64, 'base64')), { arrays: true }) as FileDescriptor;
    const syntax = file.syntax || 'proto2';
    if (syntax !== 'proto2' && syntax !== 'proto3') throw new Error('only proto2 and proto3 are supported');
    return {
      syntax,
      package: file.package ? checked(file.package) : '',
      imports: file.imports,
      messages: file.messages.map((each) => messageFrom(each, syntax, 1)),
      enums: file.enums.map(enumFrom),
    };
  } catch (error) {
    throw invalidSchema(`The schema is neither Protobuf text nor a file descriptor: ${messageOf(error)}.`);
  }
}

export function descriptorOf(file: ProtoFile, types: ProtoTypes): string {
  const describeEnum = (each: ProtoEnum): ProtoEnum => {
    const hasAliases = new Set(each.values.map(({ number }) => number)).size < each.values.length;
    return { ...each, ...(hasAliases && { options: { allowAlias: true } }) };
  };
  function describe(message: ProtoMessage): MessageDescriptor {
    // Each optional field of proto3 has a oneof of its own, and those come last.
    const isSolitary = ({ label }: ProtoField): boolean => file.syntax === 'proto3' && label === 'optional';
    const taken = new Set(message.fields.flatMap(({ name, oneof }) => [name, oneof]));
    const solitaryOneof = (name: string): string => {
      let free = `_${name}`;
      // As protoc does.
      while (taken.has(free)) free = `X${free}`;
      return free;
    };
    const oneofs = [
      ...new Set(message.fields.flatMap(({ oneof }) => oneof ?? [])),
      ...message.fields.filter(isSolitary).map(({ name }) => solitaryOneof(name)),
    ];
    const indexes = new Map<string | undefined, number>(oneofs.map((name, index) => [name, index]));
    const fields = message.fields.map((field): FieldDescriptor => {
      const { name, number, type, packed, parameters } = field;
      return {
        name,
        number,
        label: LABELS.indexOf(field.label ?? 'optional'),
        type: TYPES.indexOf(types.get(type)?.kind ?? type),
        typeName: types.has(type) ? type : undefined,
        options: packed === undefined && !parameters ? undefined : { packed, meta: parameters && { parameters } },
        oneofIndex: indexes.get(isSolitary(field) ? solitaryOneof(name) : field.oneof),
        proto3Optional: isSolitary(field) || undefined,
      };
    });
    return {
      name: message.name,
      fields,
      messages: message.messages.map(describe),
      enums: message.enums.map(describeEnum),
      options: message.mapEntry ? { mapEntry: true } : undefined,
      oneofs: oneofs.map((name) => ({ name })),
      reserved: (message.reserved ?? []).map(([start, last]) => ({ start, end: last + 1 })),
    };
  }
  const parts = { messages: file.messages.map(describe), enums: file.enums.map(describeEnum) };
  const descriptor = { ...file, ...parts, name: 'default', package: file.package || undefined };
  return Buffer.from(layout().encode(descriptor).finish()).toString('base64');
}
