// A topic's values as Postgres reads them. They start as *fields*: a JSON string's content, or any other value's JSON.
import type { ByteSpan } from '../../../core/common/bytes.ts';
import { jsonRowDecoder } from '../../../core/schema/json-decoder.ts';
import type { Column, ColumnType } from '../../../core/schema/types.ts';
import type { TextRow } from './text-to-json.ts';

export type Conversion = (field: string) => string;

const UNUSUAL_YEAR = /^([+-]\d{4,7}|0000)(-\d\d-\d\d.*)$/;
const JSON_TOKEN = /[[\],]|"(?:[^"\\]+|\\.)*"|[^[\],\s]+/gs;
const STATES_BOUNDS = /^(?:\[-?\d+:|\{)/;

export function fieldReader(
  columns: readonly Pick<Column, 'name'>[],
  unwrapped: boolean = false,
): (json: ByteSpan) => TextRow {
  const asStrings = columns.map(({ name }): Column => ({ name, type: { kind: 'STRING' } }));
  return jsonRowDecoder(asStrings, { unwrapped }) as (json: ByteSpan) => TextRow;
}

/** Postgres has no signed years and no year 0. */
export function fromIso(field: string): string {
  const [, digits, rest] = UNUSUAL_YEAR.exec(field) ?? [];
  if (digits === undefined) return field;
  const year = Number(digits);
  return year > 0 ? `${year}${rest}` : `${String(1 - year).padStart(4, '0')}${rest} BC`;
}

export function quoteElement(text: string): string {
  return `"${text.replace(/["\\]/g, '\\$&')}"`;
}

function arrayConversion(element: Conversion | undefined): Conversion {
  const convertToken = (token: string): string => {
    if (token === '[') return '{';
    if (token === ']') return '}';
    if (token === ',') return token;
    if (token === 'null') return 'NULL';
    const field: string = token.startsWith('"') ? JSON.parse(token) : token;
    return quoteElement(element ? element(field) : field);
  };
  return (field) => (STATES_BOUNDS.test(field) ? field : field.replace(JSON_TOKEN, convertToken));
}

/** Undefined where Postgres reads the field as it is. */
export function textConversion(type: ColumnType): Conversion | undefined {
  switch (type.kind) {
    case 'BYTES':
      return (field) => `\\x${Buffer.from(field, 'base64').toString('hex')}`;
    case 'DATE':
    case 'TIMESTAMP':
      return fromIso;
    case 'ARRAY':
      return arrayConversion(textConversion(type.element));
    default:
      return undefined;
  }
}

/** Spelt just as Postgres prints it where it matters to `jsonSpelling`, so that a value can go round again. */
export function printedConversion(type: ColumnType): Conversion | undefined {
  if (type.kind === 'BOOLEAN') return (field) => field.slice(0, 1);
  if (type.kind === 'TIMESTAMP') return (field) => fromIso(field).replace('T', ' ').replace('Z', '');
  return type.kind === 'ARRAY' ? arrayConversion(printedConversion(type.element)) : textConversion(type);
}
