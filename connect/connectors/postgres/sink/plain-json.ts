// Finds the values of a JSON row without making them. It may say no to a row, which the decoder then reads.
import { isUtf8 } from 'node:buffer';
import type { ByteSpan } from '../../../../core/common/bytes.ts';
import { BACKSLASH, CLOSE_OBJECT, MINUS, POINT, QUOTE, SPACE, ZERO } from '../../../../core/schema/json-scanner.ts';
import type { Cells } from '../cells.ts';

const NINE = 0x39;
const NO_MATCH = -1;
const NULL = Buffer.from('null');
const TRUE = Buffer.from('true');
const FALSE = Buffer.from('false');

/** Adds a cell for each column, or none. No cell holds a backslash or a control character. */
export type RowSplitter = (json: ByteSpan, cells: Cells) => boolean;

function afterWord(bytes: Buffer, at: number, word: Buffer): number {
  for (let index = 0; index < word.length; index++) if (bytes[at + index] !== word[index]) return NO_MATCH;
  return at + word.length;
}

function afterDigits(bytes: Buffer, at: number): number {
  let index = at;
  for (let byte = bytes[index] as number; byte >= ZERO && byte <= NINE; ) byte = bytes[++index] as number;
  return index > at ? index : NO_MATCH;
}

function afterNumber(bytes: Buffer, at: number): number {
  const first = bytes[at] === MINUS ? at + 1 : at;
  const point = bytes[first] === ZERO ? first + 1 : afterDigits(bytes, first);
  return point >= 0 && bytes[point] === POINT ? afterDigits(bytes, point + 1) : point;
}

function afterString(bytes: Buffer, quote: number, end: number): number {
  let allBits = 0;
  for (let index = quote + 1; index < end; index++) {
    const byte = bytes[index] as number;
    if (byte === QUOTE) return allBits < 0x80 || isUtf8(bytes.subarray(quote, index)) ? index + 1 : NO_MATCH;
    if (byte < SPACE || byte === BACKSLASH) break;
    allBits |= byte;
  }
  return NO_MATCH;
}

/** Gives the position after the value. It may run past `end`, which the caller checks. */
function addValue(bytes: Buffer, at: number, end: number, cells: Cells): number {
  const first = bytes[at] as number;
  if (first === QUOTE) {
    const next = afterString(bytes, at, end);
    cells.add(at + 1, next - 1);
    return next;
  }
  if (first === NULL[0]) {
    cells.addNull();
    return afterWord(bytes, at, NULL);
  }
  const next = first <= NINE ? afterNumber(bytes, at) : afterWord(bytes, at, first === TRUE[0] ? TRUE : FALSE);
  cells.add(at, next);
  return next;
}

/** It knows an object with just these members in this order, no white space, and no escapes, exponents or nesting. */
export function rowSplitter(names: readonly string[]): RowSplitter {
  const labels = names.map((name, index) => Buffer.from(`${index === 0 ? '{' : ','}${JSON.stringify(name)}:`));
  return ({ bytes, start, end }, cells) => {
    const { count } = cells;
    let at = start;
    for (let index = 0; index < labels.length && at >= 0; index++) {
      at = afterWord(bytes, at, labels[index] as Buffer);
      if (at >= 0) at = addValue(bytes, at, end, cells);
    }
    if (at > start && at + 1 === end && bytes[at] === CLOSE_OBJECT) return true;
    cells.count = count;
    return false;
  };
}
