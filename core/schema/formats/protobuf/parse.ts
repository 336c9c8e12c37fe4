// Only protobufjs's parser sees a user's text. Its code generator and its file loader are never called.
import protobufjs, { type Field, type NamespaceBase, type Type } from 'protobufjs';
import { messageOf } from '../../../common/errors.ts';
import { invalidSchema } from '../language.ts';
import { isJsonObject } from '../schema-json.ts';
import { entryNameOf, type ProtoField, type ProtoFile, type ProtoMessage, type ProtoScope } from './model.ts';

export const MAX_MESSAGE_NESTING = 32;
const MAX_TOKENS = 50_000;
/** protobufjs takes time by the square of a block's size. Postgres allows 1,600 columns. */
const MAX_STATEMENTS = 2000;
const MAX_NAME_LENGTH = 512;
/**
 * protobufjs drops a field named `__proto__`, and takes the name `_id` for itself when `id` is optional. So while it
 * parses, a field or enum value that starts with `_` has this before its name.
 */
const ESCAPE = 'MillraceEscaped';
const NEEDS_ESCAPE = /(?<![\w.])_\w*(?=\s*=\s*[-\d])/g;

const unescaped = (name: string): string => name.replaceAll(`${ESCAPE}_`, '_');

/** The text without its layout and comments. It checks the limits that protobufjs's parser needs. */
export function tokensOf(text: string): string[] {
  const tokenizer = protobufjs.tokenize(text, false);
  const tokens: string[] = [];
  const outer: { statements: number }[] = [];
  let block = { statements: 0 };
  for (let token = tokenizer.next(); token !== null; token = tokenizer.next()) {
    if (tokens.push(token) > MAX_TOKENS) throw new Error(`it has more than ${MAX_TOKENS} words and signs`);
    if (token.length > MAX_NAME_LENGTH) throw new Error(`a name is longer than ${MAX_NAME_LENGTH} characters`);
    if (token === '"' || token === "'") tokens.push(tokenizer.next() ?? '', tokenizer.next() ?? '');
    if (token === '}') block = outer.pop() ?? block;
    if ((token === ';' || token === '{') && ++block.statements > MAX_STATEMENTS) {
      throw new Error(`a block has more than ${MAX_STATEMENTS} statements`);
    }
    if (token !== '{') continue;
    if (outer.push(block) > MAX_MESSAGE_NESTING) throw new Error(`it nests deeper than ${MAX_MESSAGE_NESTING} levels`);
    // A oneof's fields are its message's.
    if (tokens.at(-3) !== 'oneof') block = { statements: 0 };
  }
  return tokens;
}

function parametersOf(field: Field): ProtoField['parameters'] {
  const options: unknown[] = [field.parsedOptions ?? []].flat();
  const meta = options.map((each) => isJsonObject(each) && each['(confluent.field_meta)']).find(isJsonObject);
  const given = [meta?.params ?? []].flat().filter(isJsonObject);
  return given.length > 0 ? given.map(({ key, value }) => ({ key: String(key), value: String(value) })) : undefined;
}

function fieldOf(field: Field, syntax: string): ProtoField {
  const { id: number, options, partOf } = field;
  const name = unescaped(field.name);
  const { rule } = field as { rule?: string };
  const oneof = options?.proto3_optional ? undefined : partOf?.name;
  const singular = options?.proto3_optional || (syntax === 'proto2' && !oneof) ? 'optional' : undefined;
  return {
    name,
    number,
    label: field.map || field.repeated ? 'repeated' : rule === 'required' ? rule : singular,
    type: field.map ? entryNameOf(name) : field.type,
    oneof,
    packed: typeof options?.packed === 'boolean' ? options.packed : undefined,
    parameters: parametersOf(field),
  };
}

function messageFrom(type: Type, syntax: string): ProtoMessage {
  if ((type as { group?: boolean }).group) throw new Error(`${type.name} is a group, and groups are not supported`);
  const label = syntax === 'proto2' ? 'optional' : undefined;
  const entries = type.fieldsArray.flatMap((field): ProtoMessage[] => {
    if (!(field instanceof protobufjs.MapField)) return [];
    const fields: ProtoField[] = [
      { name: 'key', number: 1, label, type: field.keyType },
      { name: 'value', number: 2, label, type: field.type },
    ];
    return [{ name: entryNameOf(unescaped(field.name)), fields, messages: [], enums: [], mapEntry: true }];
  });
  const { messages, enums } = scopeOf(type, syntax);
  return {
    name: type.name,
    fields: type.fieldsArray.filter((field) => !field.declaringField).map((field) => fieldOf(field, syntax)),
    messages: [...messages, ...entries],
    enums,
    mapEntry: type.options?.map_entry === true,
    reserved: (type.reserved ?? []).flatMap((range) => (Array.isArray(range) ? [range as [number, number]] : [])),
  };
}

function scopeOf({ nestedArray }: NamespaceBase, syntax: string): ProtoScope {
  return {
    messages: nestedArray.flatMap((each) => (each instanceof protobufjs.Type ? [messageFrom(each, syntax)] : [])),
    enums: nestedArray.flatMap((each) => {
      if (!(each instanceof protobufjs.Enum)) return [];
      const values = Object.entries(each.values).map(([name, number]) => ({ name: unescaped(name), number }));
      return [{ name: each.name, values }];
    }),
  };
}

export function parseProtoText(text: string): ProtoFile {
  try {
    const tokens = tokensOf(text);
    if (tokens[0] === 'edition') throw new Error('editions are not supported, only proto2 and proto3');
    const syntax = tokens[0] === 'syntax' && tokens[3] === 'proto3' ? 'proto3' : 'proto2';
    const parsed = protobufjs.parse(text.replace(NEEDS_ESCAPE, `${ESCAPE}$&`), { keepCase: true });
    const scope = parsed.package ? parsed.root.define(parsed.package) : parsed.root;
    const imports = [...(parsed.imports ?? []), ...(parsed.weakImports ?? [])];
    return { syntax, package: parsed.package ?? '', imports, ...scopeOf(scope, syntax) };
  } catch (error) {
    throw invalidSchema(`The schema cannot be read as Protobuf: ${unescaped(messageOf(error)).slice(0, 300)}.`);
  }
}
