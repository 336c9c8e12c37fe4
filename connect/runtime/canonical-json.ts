// Recognises a JSON row that is already spelt as the encoder would spell it, so that it can be copied without making
// its values. It may say no to such a row, which then takes the long way; it never says yes to another.
import { isUtf8 } from 'node:buffer';
import { type ByteSpan, viewOf } from '../../core/common/bytes.ts';
import { daysFromDate, isRealDate } from '../../core/schema/calendar.ts';
import { generate, numbered } from '../../core/schema/generate.ts';
import { holdsSource, isPlainWord } from '../../core/schema/json-words.ts';
import type { Column, ColumnType, DecimalType } from '../../core/schema/types.ts';

const QUOTE = 0x22;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const COLON = 0x3a;
const LETTER_T = 0x54;
const LETTER_Z = 0x5a;
const BACKSLASH = 0x5c;
const CLOSE_OBJECT = 0x7d;
const NO_MATCH = -1;
/** Any decimal of this many digits is the shortest spelling of its double. */
const EXACT_DIGITS = 15;
/** Beyond this, the generated function is too large to be optimised. */
const MAX_NAME_BYTES = 2000;
const DATE_BYTES = 10;
const SECONDS_END = 19;

/** Gives the position after the value at `at`. It may run past `end`, which the caller checks. */
type ValueMatcher = (bytes: Buffer, at: number, end: number, view: DataView) => number;

/** Gives -1, or else where the value of the marked column starts (0 if none is marked). A marked NULL is no match. */
export type RowMatcher = (span: ByteSpan) => number;

/** Undefined where a column's type has no quick check. */
export function canonicalRowMatcher(columns: readonly Column[], marked: number = -1): RowMatcher | undefined {
  const matchers = columns.map(({ type }) => matcherFor(type));
  const names = columns.map(({ name }, index) => Buffer.from(`${index === 0 ? '{' : ','}${JSON.stringify(name)}:`));
  if (columns.length === 0 || matchers.includes(undefined) || Buffer.concat(names).length > MAX_NAME_BYTES) {
    return undefined;
  }
  const members = names.map((name, index) => {
    const value = `match${index}(bytes, at, end, view)`;
    return `if (!${holdsSource(name)}) return ${NO_MATCH};
      at += ${name.length};
      ${index === marked ? `mark = at; at = ${value};` : `at = ${holdsSource(Buffer.from('null'))} ? at + 4 : ${value};`}
      if (at < 0 || at >= end) return ${NO_MATCH};`;
  });
  const source = `function (bytes, at, end, view) {
    let mark = 0;
    ${members.join('\n')}
    return at + 1 === end && bytes[at] === ${CLOSE_OBJECT} ? mark : ${NO_MATCH};
  }`;
  const match = generate<ValueMatcher>(source, numbered('match', matchers));
  let viewed: Buffer = Buffer.alloc(0);
  let view = viewOf(viewed);
  return ({ bytes, start, end }) => {
    if (bytes !== viewed) [viewed, view] = [bytes, viewOf(bytes)];
    return match(bytes, start, end, view);
  };
}

/** The milliseconds of a TIMESTAMP that has matched at this position. */
export function canonicalTimestampMs(bytes: Buffer, quote: number): number {
  const at = quote + 1;
  const days = daysFromDate(yearAt(bytes, at), pairAt(bytes, at + 5), pairAt(bytes, at + 8));
  const minutes = (days * 24 + pairAt(bytes, at + 11)) * 60 + pairAt(bytes, at + 14);
  const fraction = bytes[at + SECONDS_END] === POINT ? tripleAt(bytes, at + SECONDS_END + 1) : 0;
  return (minutes * 60 + pairAt(bytes, at + 17)) * 1000 + fraction;
}

function matcherFor(type: ColumnType): ValueMatcher | undefined {
  switch (type.kind) {
    case 'STRING':
      return matchString;
    case 'BOOLEAN':
      return matchBoolean;
    case 'INTEGER':
      return (bytes, at) => matchWhole(bytes, at, 9);
    case 'BIGINT':
      return (bytes, at) => matchWhole(bytes, at, 18);
    case 'DOUBLE':
      return matchDouble;
    case 'DECIMAL':
      return decimalMatcher(type);
    case 'DATE':
      return matchDate;
    case 'TIMESTAMP':
      return matchTimestamp;
    default:
      return undefined;
  }
}

function matchString(bytes: Buffer, at: number, end: number, view: DataView): number {
  if (bytes[at] !== QUOTE) return NO_MATCH;
  let index = at + 1;
  while (index + 4 <= end && isPlainWord(view.getInt32(index, true))) index += 4;
  for (let allBits = 0; index < end; index++) {
    const byte = bytes[index] as number;
    if (byte === QUOTE) return allBits < 0x80 || isUtf8(bytes.subarray(at, index)) ? index + 1 : NO_MATCH;
    if (byte < 0x20 || byte === BACKSLASH) break;
    allBits |= byte;
  }
  return NO_MATCH;
}

function matchBoolean(bytes: Buffer, at: number): number {
  const word = bytes[at] === 0x74 ? 'true' : 'false';
  for (let index = 0; index < word.length; index++) if (bytes[at + index] !== word.charCodeAt(index)) return NO_MATCH;
  return at + word.length;
}

function afterDigits(bytes: Buffer, at: number): number {
  let index = at;
  for (let byte = bytes[index] as number; byte >= ZERO && byte <= NINE; ) byte = bytes[++index] as number;
  return index;
}

/** Refuses a minus before a zero, and with it the few numbers between -1 and 0. */
function matchWhole(bytes: Buffer, at: number, maxDigits: number): number {
  if (bytes[at] === ZERO) return at + 1;
  const first = bytes[at] === MINUS ? at + 1 : at;
  const next = afterDigits(bytes, first);
  return next > first && next - first <= maxDigits && bytes[first] !== ZERO ? next : NO_MATCH;
}

function matchDouble(bytes: Buffer, at: number): number {
  const point = matchWhole(bytes, at, EXACT_DIGITS);
  if (point < 0 || bytes[point] !== POINT) return point;
  const next = afterDigits(bytes, point + 1);
  // Below a millionth, JavaScript writes an exponent.
  const mayBeTiny = bytes[at] === ZERO && bytes[point + 1] === ZERO && next - point > 7;
  return next > point + 1 && next - at <= EXACT_DIGITS + 1 && bytes[next - 1] !== ZERO && !mayBeTiny ? next : NO_MATCH;
}

function decimalMatcher({ precision, scale }: DecimalType): ValueMatcher | undefined {
  if (precision === undefined || scale === undefined) return undefined;
  return (bytes, at) => {
    const point = matchWhole(bytes, at, precision - scale);
    if (point < 0 || scale === 0) return point;
    return bytes[point] === POINT && afterDigits(bytes, point + 1) === point + 1 + scale ? point + 1 + scale : NO_MATCH;
  };
}

/** Far below zero if either byte is no digit, so that a sum which holds it is negative too. */
function pairAt(bytes: Buffer, at: number): number {
  const tens = (bytes[at] as number) - ZERO;
  const ones = (bytes[at + 1] as number) - ZERO;
  return tens >= 0 && tens <= 9 && ones >= 0 && ones <= 9 ? tens * 10 + ones : -100_000;
}

function tripleAt(bytes: Buffer, at: number): number {
  const ones = (bytes[at + 2] as number) - ZERO;
  return ones >= 0 && ones <= 9 ? pairAt(bytes, at) * 10 + ones : NO_MATCH;
}

function yearAt(bytes: Buffer, at: number): number {
  return pairAt(bytes, at) * 100 + pairAt(bytes, at + 2);
}

function isDateAt(bytes: Buffer, at: number): boolean {
  const year = yearAt(bytes, at);
  if (year < 0 || bytes[at + 4] !== MINUS || bytes[at + 7] !== MINUS) return false;
  return isRealDate(year, pairAt(bytes, at + 5), pairAt(bytes, at + 8));
}

function matchDate(bytes: Buffer, quote: number): number {
  const close = quote + 1 + DATE_BYTES;
  return bytes[quote] === QUOTE && bytes[close] === QUOTE && isDateAt(bytes, quote + 1) ? close + 1 : NO_MATCH;
}

function isPairBelow(bytes: Buffer, at: number, limit: number): boolean {
  const pair = pairAt(bytes, at);
  return pair >= 0 && pair < limit;
}

/** The fraction has no, three or six digits, and its last three are not all zeros. */
function matchTimestamp(bytes: Buffer, quote: number): number {
  const at = quote + 1;
  const isShaped = bytes[quote] === QUOTE && bytes[at + 10] === LETTER_T && bytes[at + 13] === COLON;
  if (!isShaped || bytes[at + 16] !== COLON || !isDateAt(bytes, at)) return NO_MATCH;
  if (!isPairBelow(bytes, at + 11, 24) || !isPairBelow(bytes, at + 14, 60) || !isPairBelow(bytes, at + 17, 60)) {
    return NO_MATCH;
  }
  let zone = at + SECONDS_END;
  if (bytes[zone] === POINT) {
    const next = afterDigits(bytes, zone + 1);
    if ((next - zone !== 4 && next - zone !== 7) || tripleAt(bytes, next - 3) === 0) return NO_MATCH;
    zone = next;
  }
  return bytes[zone] === LETTER_Z && bytes[zone + 1] === QUOTE ? zone + 2 : NO_MATCH;
}
