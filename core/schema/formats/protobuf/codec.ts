// Protobuf's wire format, as closures over the schema: no code is generated from a user's text.
import { ByteWriter } from '../../../common/bytes.ts';
import { BadRecordError } from '../../../common/errors.ts';
import { badValue, inColumn } from '../../bad-value.ts';
import type { ColumnType, Row, Value } from '../../types.ts';
import { readLogical } from '../avro/logical.ts';
import { type ByteReader, malformed, writeVarint } from '../binary.ts';
import type { Field } from '../language.ts';
import { protobufEnums } from './enums.ts';
import { logicalOf } from './logical.ts';
import type { ProtoEnum, ProtoField, ProtoFile, ProtoMessage, ProtoType, ProtoTypes } from './model.ts';
import { type Element, SCALARS, WireType } from './scalars.ts';

interface Slot {
  readonly field: ProtoField;
  readonly index: number;
  readonly element: Element;
  readonly shape: 'single' | 'list' | 'map';
  readonly packed: boolean;
  /** The field is zero, not NULL, when it is left out. */
  readonly implicit: boolean;
}

/** The fields of one message, with no length before them. */
export interface MessageBody {
  readonly type: ColumnType & { readonly kind: 'STRUCT' };
  read(reader: ByteReader): Value[];
  write(row: Row, writer: ByteWriter): void;
}

const lengthWriter: ByteWriter = new ByteWriter(16);

/** The length comes first but is known last, so the content is moved up when one byte is too few for it. */
function writeDelimited(writer: ByteWriter, writeContent: () => void): void {
  writer.writeByte(0);
  const start = writer.end;
  writeContent();
  writeVarint(writer.end - start, lengthWriter.reset());
  const extra = lengthWriter.end - 1;
  if (extra > 0) writer.reserve(extra).copyWithin(start + extra, start, writer.end);
  lengthWriter.bytes.copy(writer.bytes, start - 1, 0, lengthWriter.end);
  writer.end += extra;
}

function readDelimited<Result>(reader: ByteReader, readContent: () => Result): Result {
  const outerEnd = reader.end;
  const start = reader.take(reader.varint());
  reader.end = reader.position;
  reader.position = start;
  const result = readContent();
  reader.end = outerEnd;
  return result;
}

function skip(reader: ByteReader, wireType: number): void {
  if (wireType === WireType.Varint) reader.varint();
  else if (wireType === WireType.Delimited) reader.take(reader.varint());
  else if (wireType === WireType.Fixed32) reader.take(4);
  else if (wireType === WireType.Fixed64) reader.take(8);
  else throw malformed(`a field has the wire type ${wireType}`);
}

/** A number that the enum lacks is kept, as its digits. */
function enumElement(name: string, values: ProtoEnum['values']): Element {
  const int32 = SCALARS.int32 as Element;
  const names = new Map<Value, string>(values.toReversed().map((value) => [value.number, value.name]));
  const numbers = new Map<Value, number>(values.map((value) => [value.name, value.number]));
  const nameOf = (number: Value): string => names.get(number) ?? String(number);
  const numberOf = (value: Value): number => {
    const number = numbers.get(value) ?? (String(Number(value) | 0) === value ? Number(value) : undefined);
    if (number === undefined) throw badValue(String(value), `value of ${name.slice(1)}`);
    return number;
  };
  const type: ColumnType = { kind: 'STRING' };
  protobufEnums.set(type, { nameOf, numberOf });
  return {
    type,
    wireType: WireType.Varint,
    zero: nameOf(0),
    read: (reader) => nameOf(int32.read(reader)),
    write: (value, writer) => int32.write(numberOf(value), writer),
  };
}

function readSlot({ element, index, shape }: Slot, wireType: number, row: Value[], reader: ByteReader): void {
  if (wireType !== element.wireType) {
    if (shape !== 'list' || wireType !== WireType.Delimited) throw malformed(`it has the wire type ${wireType}`);
    readDelimited(reader, () => {
      while (reader.position < reader.end) (row[index] as Value[]).push(element.read(reader));
    });
  } else if (shape === 'single') row[index] = element.read(reader);
  else if (shape === 'list') (row[index] as Value[]).push(element.read(reader));
  else (row[index] as Map<Value, Value>).set(...(element.read(reader) as [Value, Value]));
}

function writeSlot({ field, element, shape, packed, implicit }: Slot, value: Value, writer: ByteWriter): void {
  if (shape === 'single' && implicit && Object.is(value, element.zero)) return;
  const items =
    shape === 'single' ? [value] : shape === 'list' ? (value as Value[]) : [...(value as Map<Value, Value>)];
  if (items.some((item) => item === null || (shape === 'map' && (item as Value[]).includes(null)))) {
    throw new BadRecordError('NULL_NOT_ALLOWED', { message: `Protobuf cannot hold NULL within a ${shape}.` });
  }
  if (packed && items.length > 0) {
    writeVarint(field.number * 8 + WireType.Delimited, writer);
    writeDelimited(writer, () => {
      for (const item of items) element.write(item, writer);
    });
    return;
  }
  for (const item of items) {
    writeVarint(field.number * 8 + element.wireType, writer);
    element.write(item, writer);
  }
}

function emptyOf({ shape, implicit, element }: Slot): Value {
  return shape === 'list' ? [] : shape === 'map' ? new Map() : implicit ? element.zero : null;
}

function messageBody(
  slots: readonly Slot[],
  fields: readonly Field[],
  byNumber: ReadonlyMap<number, Slot>,
): MessageBody {
  return {
    type: { kind: 'STRUCT', fields },
    read(reader) {
      reader.enter();
      reader.spend(slots.length);
      const row = slots.map(emptyOf);
      let chosen: Map<string, number> | undefined;
      while (reader.position < reader.end) {
        const tag = reader.varint();
        if (tag < 8) throw malformed('a field has the number 0');
        const slot = byNumber.get(Math.floor(tag / 8));
        const oneof = slot?.field.oneof;
        if (slot && oneof) {
          row[chosen?.get(oneof) ?? slot.index] = null;
          chosen = (chosen ?? new Map<string, number>()).set(oneof, slot.index);
        }
        try {
          if (slot) readSlot(slot, tag % 8, row, reader);
          else skip(reader, tag % 8);
        } catch (error) {
          throw inColumn(error, slot?.field.name, 'Field');
        }
      }
      reader.leave();
      return row;
    },
    write(row, writer) {
      let taken: Set<string> | undefined;
      for (const slot of slots) {
        const value = row[slot.index] ?? null;
        const { name, label, oneof } = slot.field;
        try {
          if (value === null && label === 'required')
            throw new BadRecordError('NULL_NOT_ALLOWED', { message: 'It is required.' });
          if (value === null) continue;
          if (oneof && taken?.has(oneof))
            throw new BadRecordError('BAD_VALUE', { message: `The oneof ${oneof} already has a value.` });
          if (oneof) taken = (taken ?? new Set<string>()).add(oneof);
          writeSlot(slot, value, writer);
        } catch (error) {
          throw inColumn(error, name, 'Field');
        }
      }
    },
  };
}

export class MessageBodies {
  readonly #types: ProtoTypes;
  readonly #bodies: Map<ProtoMessage, MessageBody> = new Map();
  readonly #enums: Map<string, Element> = new Map();
  readonly #unfilled: (() => void)[] = [];

  constructor(types: ProtoTypes) {
    this.#types = types;
  }

  of(message: ProtoMessage, file: ProtoFile): MessageBody {
    const body = this.#body(message, file);
    // One message at a time, since a chain of them can be longer than the stack is deep.
    for (let fill = this.#unfilled.pop(); fill; fill = this.#unfilled.pop()) fill();
    return body;
  }

  #body(message: ProtoMessage, file: ProtoFile): MessageBody {
    const known = this.#bodies.get(message);
    if (known) return known;
    const [slots, fields, byNumber] = [[] as Slot[], [] as Field[], new Map<number, Slot>()];
    const body = messageBody(slots, fields, byNumber);
    this.#bodies.set(message, body);
    this.#unfilled.push(() => {
      for (const [index, field] of message.fields.entries()) {
        const { slot, type } = this.#slot(field, index, message, file);
        slots.push(slot);
        byNumber.set(field.number, slot);
        fields.push({ name: field.name, type, number: field.number, fallback: () => emptyOf(slot) });
      }
    });
    return body;
  }

  #slot(field: ProtoField, index: number, owner: ProtoMessage, file: ProtoFile): { slot: Slot; type: ColumnType } {
    const element = this.#element(field);
    const target = this.#types.get(field.type);
    const entry = target?.kind === 'message' && target.message.mapEntry ? target.message : undefined;
    const shape = field.label !== 'repeated' ? 'single' : entry ? 'map' : 'list';
    const packed =
      shape === 'list' && element.wireType !== WireType.Delimited && (field.packed ?? file.syntax === 'proto3');
    const implicit = owner.mapEntry || (!field.label && !field.oneof);
    const slot: Slot = { field, index, element, shape, packed, implicit };
    if (shape !== 'map')
      return { slot, type: shape === 'list' ? { kind: 'ARRAY', element: element.type } : element.type };
    const [key, value] = (entry?.fields ?? []).map((each) => this.#element(each).type) as [ColumnType, ColumnType];
    return { slot, type: { kind: 'MAP', key, value } };
  }

  #element(field: ProtoField): Element {
    const target: ProtoType | undefined = this.#types.get(field.type);
    if (!target) return SCALARS[field.type] as Element;
    if (target.kind === 'enum') {
      const element = this.#enums.get(field.type) ?? enumElement(field.type, target.values);
      this.#enums.set(field.type, element);
      return element;
    }
    const body = this.#body(target.message, target.file);
    const logical = logicalOf(field, target.message);
    return {
      type: logical?.type ?? body.type,
      wireType: WireType.Delimited,
      zero: null,
      read(reader) {
        const row = readDelimited(reader, () => body.read(reader));
        return logical ? readLogical(logical, row, reader) : row;
      },
      write: (value, writer) =>
        writeDelimited(writer, () => body.write((logical?.toStored(value) ?? value) as Row, writer)),
    };
  }
}
