// Avro's binary encoding, as closures over the schema: no code is generated from a user's text.
import { BadRecordError } from '../../../common/errors.ts';
import { inColumn } from '../../bad-value.ts';
import type { Row, Value } from '../../types.ts';
import { ByteReader, malformed, writeZigzag } from '../binary.ts';
import {
  type Codec,
  type Field,
  invalidSchema,
  MAX_ENCODED_BYTES,
  MAX_SCHEMA_DEPTH,
  type RecordType,
} from '../language.ts';
import { isJsonObject } from '../schema-json.ts';
import { logicalOf, readLogical } from './logical.ts';
import { origins } from './origins.ts';
import { type AvroField, type AvroNode, fitsDefault, type NodeOf, nameOf } from './parse.ts';
import { arrayPart, enumPart, fixedPart, mapPart, type Part, PRIMITIVES, put } from './parts.ts';

const isSet = (value: Value | undefined): boolean => value !== null && value !== undefined;

class PartMaker {
  readonly #raw: boolean;
  readonly #records: Map<AvroNode, Part> = new Map();

  constructor(raw: boolean) {
    this.#raw = raw;
  }

  of(node: AvroNode): Part {
    const stored = this.#stored(node);
    const logical = this.#raw ? undefined : logicalOf(node);
    // A primitive's type is shared, which is harmless: all that is asked of its node is the kind.
    if (node.kind !== 'union') origins.set(logical?.type ?? stored.type, { node, stored: stored.type, logical });
    if (!logical) return stored;
    return {
      type: logical.type,
      read: (reader) => readLogical(logical, stored.read(reader), reader),
      write: (value, writer) => stored.write(logical.toStored(value), writer),
    };
  }

  #stored(node: AvroNode): Part {
    switch (node.kind) {
      case 'array':
        return arrayPart(this.of(node.item));
      case 'map':
        return mapPart(this.of(node.item));
      case 'enum':
        return enumPart(node);
      case 'fixed':
        return fixedPart(node);
      case 'union':
        return this.#union(node);
      case 'record':
        return this.#records.get(node) ?? this.#record(node);
      default:
        return PRIMITIVES[node.kind];
    }
  }

  /** Null and one other type make a column that may be NULL. */
  #isWrapped({ branches }: NodeOf<'union'>): boolean {
    return this.#raw || branches.filter(({ kind }) => kind !== 'null').length !== 1;
  }

  #union(node: NodeOf<'union'>): Part {
    const parts = node.branches.map((branch) => this.of(branch));
    const nullIndex = node.branches.findIndex(({ kind }) => kind === 'null');
    const others = parts.flatMap((part, index) => (index === nullIndex ? [] : [{ part, index }]));
    const wrapped = this.#isWrapped(node);
    const fields = others.map(({ part, index }) => ({
      name: nameOf(node.branches[index] as AvroNode),
      type: part.type,
    }));
    const choice: RecordType = { kind: 'STRUCT', fields, choice: true };
    return {
      type: wrapped ? choice : (fields[0] as Field).type,
      takesNull: nullIndex >= 0,
      read(reader) {
        const index = reader.zigzag();
        const value = parts[index]?.read(reader);
        if (value === undefined) throw malformed(`a union has no branch ${index}`);
        if (!wrapped || value === null) return value;
        reader.spend(others.length);
        return others.map((other) => (other.index === index ? value : null));
      },
      write(value, writer) {
        const position = value === null ? -1 : wrapped ? (value as Value[]).findIndex(isSet) : 0;
        if (wrapped && position >= 0 && position !== (value as Value[]).findLastIndex(isSet)) {
          throw new BadRecordError('BAD_VALUE', { message: 'A union holds one value.' });
        }
        const branch = others[position];
        if (!branch && nullIndex < 0) throw new BadRecordError('BAD_VALUE', { message: 'A union needs a value.' });
        writeZigzag(branch?.index ?? nullIndex, writer);
        branch?.part.write(wrapped ? ((value as Value[])[position] as Value) : value, writer);
      },
    };
  }

  #record(node: NodeOf<'record'>): Part {
    const fields: Field[] = [];
    const parts: Part[] = [];
    const record: Part = {
      type: { kind: 'STRUCT', fields },
      read(reader) {
        reader.enter();
        reader.spend(parts.length);
        const row: Value[] = [];
        try {
          for (const part of parts) row.push(part.read(reader));
        } catch (error) {
          throw inColumn(error, fields[row.length]?.name, 'Field');
        }
        reader.leave();
        return row;
      },
      write(row, writer) {
        let index = 0;
        try {
          for (; index < parts.length; index++) {
            const value = (row as Row)[index];
            if (value === undefined && writer.end > MAX_ENCODED_BYTES) {
              throw new BadRecordError('BAD_VALUE', { message: 'With its defaults, the value is too large.' });
            }
            put(parts[index] as Part, value === undefined ? (fields[index]?.fallback?.() ?? null) : value, writer);
          }
        } catch (error) {
          throw inColumn(error, fields[index]?.name, 'Field');
        }
      },
    };
    this.#records.set(node, record);
    for (const field of node.fields) {
      const part = this.of(field.node);
      const fallback = (): Value => this.#default(field.node, field.default, { left: 30_000 }, 0);
      parts.push(part);
      fields.push({
        name: field.name,
        type: part.type,
        aliases: field.aliases,
        ...(field.default !== undefined && { fallback }),
      });
    }
    return record;
  }

  /** Defaults can be built from other defaults, without end or with doubling at each level. */
  #default(node: AvroNode, json: unknown, budget: { left: number }, depth: number): Value {
    if (depth > MAX_SCHEMA_DEPTH || !fitsDefault(node, json, false, budget)) {
      throw invalidSchema(`A default of the type ${nameOf(node)} does not fit it, or is too large.`);
    }
    const stored = this.#storedDefault(node, json, (child, item) => this.#default(child, item, budget, depth + 1));
    return (this.#raw ? undefined : logicalOf(node))?.fromStored(stored) ?? stored;
  }

  #storedDefault(node: AvroNode, json: unknown, descend: (node: AvroNode, json: unknown) => Value): Value {
    const members = isJsonObject(json) ? json : {};
    switch (node.kind) {
      case 'long':
        return BigInt(json as number);
      case 'float':
      case 'double':
        return Number(`${json}`);
      case 'bytes':
      case 'fixed':
        return Buffer.from(json as string, 'latin1');
      case 'array':
        return (json as unknown[]).map((item) => descend(node.item, item));
      case 'map':
        return new Map(Object.entries(members).map(([key, item]) => [key, descend(node.item, item)]));
      case 'record': {
        const given = (field: AvroField): unknown =>
          Object.hasOwn(members, field.name) ? members[field.name] : field.default;
        return node.fields.map((field) => descend(field.node, given(field)));
      }
      case 'union': {
        const branch = node.branches.find((each) => fitsDefault(each, json, false, { left: 1 })) as AvroNode;
        const value = descend(branch, json);
        if (value === null || !this.#isWrapped(node)) return value;
        return node.branches.filter(({ kind }) => kind !== 'null').map((each) => (each === branch ? value : null));
      }
      default:
        return json as Value;
    }
  }
}

/** With `raw`, logical types are ignored and every union is wrapped, as in Avro's JSON encoding. */
export function avroCodec(node: AvroNode, raw: boolean): Codec {
  const part = new PartMaker(raw).of(node);
  return {
    type: part.type,
    encode: (value, writer): void => put(part, value, writer),
    decode(span): Value {
      const reader = new ByteReader(span);
      const value = part.read(reader);
      if (reader.position < reader.end) throw malformed(`${reader.end - reader.position} are left over`);
      return value;
    },
  };
}
