// What text-to-json.ts spells, but from bytes to bytes. A value that is at all unusual is left to that file.
import { isUtf8 } from 'node:buffer';
import { type ByteSpan, type ByteWriter, spanOf, textOf } from '../../../core/common/bytes.ts';
import { BACKSLASH, CLOSE_OBJECT, MINUS, POINT, QUOTE, SPACE, ZERO } from '../../../core/schema/json-scanner.ts';
import type { Column, ColumnType } from '../../../core/schema/types.ts';
import type { Cells } from './cells.ts';
import { jsonSpelling } from './text-to-json.ts';

const NINE = 0x39;
const PLUS = 0x2b;
const LETTER_T = 0x54;
const LETTER_Z = 0x5a;
const DATE_BYTES = 10;
const SECONDS_END = 19;
const MILLISECONDS_END = 23;
const MICROSECONDS_END = 26;
const NULL = spanOf('null');

/** False, with nothing written, for a value that it does not know. */
type QuickSpelling = (text: ByteSpan, json: ByteWriter) => boolean;

export type CellSpelling = (cells: Cells, json: ByteWriter) => void;

/** NaN and the infinities end in a letter. */
function number(text: ByteSpan, json: ByteWriter): boolean {
  if ((text.bytes[text.end - 1] as number) > NINE) return false;
  json.writeSpan(text);
  return true;
}

function string({ bytes, start, end }: ByteSpan, json: ByteWriter): boolean {
  const target = json.reserve(end - start + 2);
  let at = json.end;
  let allBits = 0;
  target[at++] = QUOTE;
  for (let index = start; index < end; index++) {
    const byte = bytes[index] as number;
    if (byte < SPACE || byte === QUOTE || byte === BACKSLASH) return false;
    allBits |= byte;
    target[at++] = byte;
  }
  if (allBits >= 0x80 && !isUtf8(bytes.subarray(start, end))) return false;
  target[at++] = QUOTE;
  json.end = at;
  return true;
}

/** Knows the years 1 to 9999, in no zone or in UTC. */
function timestamp({ bytes, start, end }: ByteSpan, json: ByteWriter): boolean {
  const length =
    (bytes[end - 3] === PLUS && bytes[end - 2] === ZERO && bytes[end - 1] === ZERO ? end - 3 : end) - start;
  const isUsual = bytes[start + 4] === MINUS && (bytes[end - 1] as number) <= NINE && length <= MICROSECONDS_END;
  if (!isUsual || !(length === SECONDS_END || (length > SECONDS_END && bytes[start + SECONDS_END] === POINT))) {
    return false;
  }
  const padded = length === SECONDS_END ? length : length <= MILLISECONDS_END ? MILLISECONDS_END : MICROSECONDS_END;
  const target = json.reserve(padded + 3);
  const at = json.end + 1;
  target[at - 1] = QUOTE;
  for (let index = 0; index < length; index++) target[at + index] = bytes[start + index] as number;
  for (let index = length; index < padded; index++) target[at + index] = ZERO;
  target[at + DATE_BYTES] = LETTER_T;
  target[at + padded] = LETTER_Z;
  target[at + padded + 1] = QUOTE;
  json.end = at + padded + 2;
  return true;
}

const QUICK_SPELLINGS: Partial<Record<ColumnType['kind'], QuickSpelling>> = {
  INTEGER: number,
  BIGINT: number,
  DOUBLE: number,
  DECIMAL: number,
  STRING: string,
  DATE: (text, json) => text.end - text.start === DATE_BYTES && string(text, json),
  TIMESTAMP: timestamp,
};

/** Spells the cell at `position` as a bare value. */
export function cellSpelling(type: ColumnType, position: number): CellSpelling {
  const spellQuickly = QUICK_SPELLINGS[type.kind];
  const spell = jsonSpelling(type);
  return (cells, json) => {
    const text = cells.spanAt(position);
    if (!text) json.writeSpan(NULL);
    else if (!spellQuickly?.(text, json)) json.writeText(spell(textOf(text)));
  };
}

/** Spells the cells at `positions`, of which there must be some, as an object. */
export function cellsSpelling(
  columns: readonly Pick<Column, 'name' | 'type'>[],
  positions: readonly number[] = [...columns.keys()],
): CellSpelling {
  const members = positions.map((position, index) => {
    const { name, type } = columns[position] as Column;
    return { label: spanOf(`${index === 0 ? '{' : ','}${JSON.stringify(name)}:`), spell: cellSpelling(type, position) };
  });
  return (cells, json) => {
    for (const { label, spell } of members) {
      json.writeSpan(label);
      spell(cells, json);
    }
    json.writeByte(CLOSE_OBJECT);
  };
}
