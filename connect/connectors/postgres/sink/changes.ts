// Records as changes to a table. Nothing here knows the target's columns yet.
import { type ByteSpan, spanOf, textOf } from '../../../../core/common/bytes.ts';
import { BadRecordError } from '../../../../core/common/errors.ts';
import { quoteValue } from '../../../../core/schema/bad-value.ts';
import { CLOSE_OBJECT, COLON, checkJson, JsonScanner, OPEN_OBJECT } from '../../../../core/schema/json-scanner.ts';
import { textFormatter } from '../../../../core/schema/text.ts';
import type { Column } from '../../../../core/schema/types.ts';
import type { RowShape, SinkRecord } from '../../../connector.ts';
import { SYSTEM } from '../column-types.ts';
import type { Text } from '../database.ts';
import { fieldReader } from '../json-to-text.ts';
import type { TextRow } from '../text-to-json.ts';
import { Change, type HeldRecords } from './change.ts';
import { rowSplitter } from './plain-json.ts';
import type { Target } from './target.ts';

/** Layouts of records with no declared columns are forgotten beyond this many. */
const MAX_LAYOUTS = 1000;

/** With no type, its values are JSON as the record spelt it. */
export type Field = Pick<Column, 'name' | 'origin'> & Partial<Pick<Column, 'type'>>;

/** What changes have in common that one statement can apply. */
export interface Layout {
  readonly target: Target;
  readonly action: 'put' | 'remove' | 'clear';
  readonly fields: readonly Field[];
  /** Its only field is a record's whole key, and stands for the target's only key column. */
  readonly isBareKey?: boolean;
}

export type ChangeDecoder = (record: SinkRecord, held: HeldRecords) => Change;

interface Decoded {
  readonly layout: Layout;
  readonly values: readonly Text[];
}

type TextDecoder = (record: SinkRecord) => Decoded;

function noKey(target: Target): BadRecordError {
  return new BadRecordError('NULL_KEY', {
    message: `A record with no value needs a key to delete by in ${target.label}.`,
  });
}

/** A source's table with no key, whose topic also holds removed rows and truncations. */
export function isKeylessTable({ columns, key }: RowShape): boolean {
  return key.length === 0 && columns.length > 0 && columns.every(({ origin }) => origin?.system === SYSTEM);
}

/** Absent columns are left out, so that they keep their values. */
function changeMaker(whole: Layout): (row: TextRow) => Decoded {
  const { target, action, fields } = whole;
  const parts = new Map<string, Layout>();
  return (row) => {
    if (!row.includes(undefined)) return { layout: whole, values: row as Text[] };
    const mask = row.map((value) => (value === undefined ? 0 : 1)).join('');
    if (parts.size >= MAX_LAYOUTS) parts.clear();
    const layout = parts.get(mask) ?? { target, action, fields: fields.filter((_, index) => row[index] !== undefined) };
    parts.set(mask, layout);
    return { layout, values: row.filter((value) => value !== undefined) };
  };
}

/** Postgres's own rows are read as they are spelt, since typed values cannot hold all of them. */
function isSpeltByPostgres({ transformed, input: { relation } }: RowShape): boolean {
  return !transformed && relation?.schema.value.format.name === 'JSON' && relation.origin !== undefined;
}

function typedDecoder(shape: RowShape, wholeRow: Layout): TextDecoder {
  const { target } = wholeRow;
  const { columns, input } = shape;
  const keyColumns = shape.key.map((position) => columns[position] as Column);
  const put = changeMaker(wholeRow);
  const remove = changeMaker({ target, action: 'remove', fields: keyColumns.length > 0 ? keyColumns : columns });
  const clear: Decoded = { layout: { target, action: 'clear', fields: [] }, values: [] };
  const formatters = columns.map(({ type }) => textFormatter(type));
  const format = (record: SinkRecord): TextRow =>
    record.row().map((value, index) => (value === null || value === undefined ? value : formatters[index]?.(value)));
  const isSpelt = isSpeltByPostgres(shape);
  const readValue = fieldReader(columns);
  const readKey = fieldReader(keyColumns, keyColumns.length === 1);
  return (record) => {
    const { key, value } = record;
    if (value) return put(isSpelt ? readValue(value) : format(record));
    if (isKeylessTable(shape) && !key) return clear;
    if (isKeylessTable(shape) && key && !shape.transformed) return remove(readValue(key));
    if (!key || keyColumns.length === 0) throw noKey(target);
    if (isSpelt && input.relation?.schema.key.format.name === 'JSON') return remove(readKey(key));
    const row = format(record);
    return remove(shape.key.map((position) => row[position]));
  };
}

function untypedDecoder(target: Target): TextDecoder {
  const scanner = new JsonScanner();
  const layouts = new Map<string, Layout>();
  const bareKey: Layout = { target, action: 'remove', fields: [{ name: 'key' }], isBareKey: true };

  function decodeObject(json: ByteSpan, action: Layout['action']): Decoded {
    if (scanner.over(json).peek() !== OPEN_OBJECT) {
      throw new BadRecordError('NOT_AN_OBJECT', {
        message: `Expected a JSON object, found ${quoteValue(textOf(json))}.`,
      });
    }
    const members = new Map<string, Text>();
    for (let more = scanner.enter(CLOSE_OBJECT); more; more = scanner.more(CLOSE_OBJECT)) {
      scanner.scanName();
      const name = scanner.stringValue();
      scanner.expect(COLON);
      members.set(name, scanner.acceptNull() ? null : scanner.readSource());
    }
    scanner.finish();
    const signature = JSON.stringify([action, ...members.keys()]);
    if (layouts.size >= MAX_LAYOUTS) layouts.clear();
    const layout = layouts.get(signature) ?? {
      target,
      action,
      fields: Array.from(members.keys(), (name) => ({ name })),
    };
    layouts.set(signature, layout);
    return { layout, values: [...members.values()] };
  }

  return ({ key, value }) => {
    if (value) return decodeObject(value, 'put');
    if (!key) throw noKey(target);
    const text = textOf(key);
    if (text.startsWith('{')) return decodeObject(key, 'remove');
    return { layout: bareKey, values: [isJson(text) ? text : JSON.stringify(text)] };
  };
}

function isJson(text: string): boolean {
  try {
    checkJson(spanOf(text));
    return true;
  } catch {
    return false;
  }
}

export function changeDecoder(shape: RowShape, target: Target): ChangeDecoder {
  const { columns } = shape;
  const wholeRow: Layout = { target, action: 'put', fields: columns };
  const decode = columns.length > 0 ? typedDecoder(shape, wholeRow) : untypedDecoder(target);
  const split = isSpeltByPostgres(shape) ? rowSplitter(columns.map(({ name }) => name)) : undefined;
  return (record, held) => {
    const plain = split && record.value && Change.ofCells(wholeRow, split, record, held);
    if (plain) return plain;
    const { layout, values } = decode(record);
    return new Change(layout, values, record, held);
  };
}
