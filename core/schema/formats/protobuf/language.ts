import type { ByteSpan } from '../../../common/bytes.ts';
import { suggestName } from '../../../common/nearest.ts';
import type { Row } from '../../types.ts';
import { ByteReader, malformed, writeZigzag } from '../binary.ts';
import {
  type BinarySchema,
  type Codec,
  invalidSchema,
  type ParsedSchema,
  type ReferencedText,
  type SchemaLanguage,
} from '../language.ts';
import { MessageBodies } from './codec.ts';
import { protobufProblems } from './compatibility.ts';
import { descriptorOf, fileOfDescriptor, isDescriptor } from './descriptor.ts';
import { fileOfType } from './from-columns.ts';
import { link } from './link.ts';
import type { ProtoFile, ProtoMessage, ProtoScope, ProtoTypes } from './model.ts';
import { parseProtoText, tokensOf } from './parse.ts';
import { printProto } from './print.ts';

/** A byte below this cannot start a field, whose number is at least 1. */
const LOWEST_TAG = 8;

function messageAt({ messages }: ProtoFile, path: readonly number[]): ProtoMessage | undefined {
  let message = messages[path[0] as number];
  for (let level = 1; level < path.length; level++) message = message?.messages[path[level] as number];
  return message;
}

/**
 * Confluent's framing names the message by its position in the file, and a lone 0 stands for the first.
 * @kafkajs/confluent-schema-registry leaves that out, so bytes that can only be fields are the first message's.
 */
function readPath(reader: ByteReader, file: ProtoFile): number[] {
  const start = reader.position;
  if (start === reader.end) return [0];
  const length = reader.zigzag();
  const path = length === 0 ? [0] : [];
  while (path.length < length && reader.position < reader.end && (path.length === 0 || messageAt(file, path))) {
    // A field's bytes need not be a number at all. Paths as long as a tag suggests have only small steps.
    if (length >= LOWEST_TAG / 2 && (reader.bytes[reader.position] as number) >= 0x80) break;
    path.push(reader.zigzag());
  }
  if (path.length >= length && messageAt(file, path)) return path;
  if ((reader.bytes[start] as number) < LOWEST_TAG) throw malformed('they name a message that the file lacks');
  reader.position = start;
  return [0];
}

class ProtobufSchema implements BinarySchema {
  readonly schemaType = 'PROTOBUF';
  readonly text: string;
  readonly file: ProtoFile;
  readonly types: ProtoTypes;
  readonly isOutline: boolean;
  readonly #bodies: MessageBodies;
  readonly #codecs: Map<ProtoMessage, Codec> = new Map();

  constructor(text: string, references: readonly ReferencedText[]) {
    if (text.trim() === '') throw invalidSchema('The schema is empty.');
    this.isOutline = isDescriptor(text);
    this.text = this.isOutline ? printProto(fileOfDescriptor(text)) : text;
    this.file = parseProtoText(this.text);
    this.types = link(this.file, new Map(references.map((each) => [each.name, parseProtoText(each.text)])));
    this.#bodies = new MessageBodies(this.types);
  }

  identity(normalize: boolean): string {
    return normalize ? printProto(this.file) : JSON.stringify(tokensOf(this.text));
  }

  serialized(): string {
    return descriptorOf(this.file, this.types);
  }

  problemsReading(writer: ParsedSchema): string[] {
    return protobufProblems(this, writer as ProtobufSchema);
  }

  codec(message?: string): Codec {
    if (message === undefined && this.file.messages.length > 0) return this.#codecAt([0]);
    const prefix = `${this.file.package}.`;
    const inPackage = message?.startsWith(prefix) ? message.slice(prefix.length) : (message ?? '');
    let scope: ProtoScope = this.file;
    const path = inPackage.split('.').map((part) => {
      const names = scope.messages.map(({ name }) => name);
      const found = scope.messages[names.indexOf(part)];
      if (!found) throw invalidSchema(`The schema has no message${part && ` ${part}`}.`, suggestName(part, names));
      scope = found;
      return names.indexOf(part);
    });
    return this.#codecAt(path);
  }

  codecOf(payload: ByteSpan): Codec {
    return this.#codecAt(readPath(new ByteReader(payload), this.file));
  }

  #codecAt(path: readonly number[]): Codec {
    const message = messageAt(this.file, path);
    if (!message) throw malformed('the file has no message');
    const known = this.#codecs.get(message);
    if (known) return known;
    const body = this.#bodies.of(message, this.file);
    const prefix = path.join() === '0' ? [0] : [path.length, ...path];
    const codec: Codec = {
      type: body.type,
      encode(value, writer): void {
        for (const number of prefix) writeZigzag(number, writer);
        body.write((value ?? []) as Row, writer);
      },
      decode: (span) => {
        const reader = new ByteReader(span);
        readPath(reader, this.file);
        return body.read(reader);
      },
    };
    this.#codecs.set(message, codec);
    return codec;
  }
}

export const protobuf: SchemaLanguage = {
  parse: (text, references) => new ProtobufSchema(text, references),
  schemaOf: (type, name, previous, nulls) =>
    printProto(fileOfType(type, name, previous instanceof ProtobufSchema ? previous.file : undefined, nulls)),
};
