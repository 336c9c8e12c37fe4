// JSON's grammar (RFC 8259) over bytes. It knows nothing of column types.
import { isUtf8 } from 'node:buffer';
import { type ByteSpan, viewOf } from '../common/bytes.ts';
import { BadRecordError } from '../common/errors.ts';
import { quoteValue } from './bad-value.ts';
import { isPlainWord } from './json-words.ts';

export const MAX_JSON_DEPTH = 256;

export const QUOTE = 0x22;
export const OPEN_ARRAY = 0x5b;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const BACKSLASH = 0x5c;
export const MINUS = 0x2d;
export const POINT = 0x2e;
export const ZERO = 0x30;
export const SPACE = 0x20;
const NINE = 0x39;
const END = -1;

const ESCAPE = /^(?:["\\/bfnrt]|u[0-9a-fA-F]{4})/;
/** Up to this length, joining characters beats the call into native code and still gives a flat string. */
const SHORT_TEXT = 12;
/** Every whole number of this many digits is exact in a double. */
const EXACT_DIGITS = 15;

export function startsNumber(byte: number): boolean {
  return byte === MINUS || (byte >= ZERO && byte <= NINE);
}

export class JsonScanner {
  bytes: Buffer = Buffer.alloc(0);
  view: DataView = viewOf(this.bytes);
  position: number = 0;
  end: number = 0;
  /** Where the last string or number began. A string's quote counts. */
  tokenStart: number = 0;
  /** The last number is `digits` × 10^-`scale`. A scale of -1 means that only its text holds it exactly. */
  digits: number = 0;
  scale: number = 0;
  private start: number = 0;
  private depth: number = 0;
  private hasEscapes: boolean = false;
  private isAscii: boolean = true;

  over(span: ByteSpan): this {
    if (span.bytes !== this.bytes) {
      this.bytes = span.bytes;
      this.view = viewOf(span.bytes);
    }
    this.start = span.start;
    this.position = span.start;
    this.end = span.end;
    this.depth = 0;
    return this;
  }

  /** The next byte that is not white space, or -1. */
  peek(): number {
    const byte = this.position < this.end ? (this.bytes[this.position] as number) : END;
    return byte > SPACE ? byte : this.peekPastSpace();
  }

  expect(byte: number): void {
    if (this.peek() !== byte) throw this.unexpected(quoteValue(String.fromCharCode(byte)));
    this.position++;
  }

  finish(): void {
    if (this.position < this.end && this.peek() !== END) throw this.unexpected('nothing more');
  }

  acceptNull(): boolean {
    return this.peek() === 0x6e && this.acceptWord('null');
  }

  acceptWord(word: string): boolean {
    if (this.position + word.length > this.end) return false;
    for (let index = 0; index < word.length; index++) {
      if (this.bytes[this.position + index] !== word.charCodeAt(index)) return false;
    }
    this.position += word.length;
    return true;
  }

  /** Steps over the opening bracket at the position, and tells whether anything comes before `close`. */
  enter(close: number): boolean {
    this.position++;
    if (this.peek() === close) {
      this.position++;
      return false;
    }
    if (++this.depth <= MAX_JSON_DEPTH) return true;
    throw new BadRecordError('JSON_TOO_DEEP', { message: `The JSON nests deeper than ${MAX_JSON_DEPTH} levels.` });
  }

  /** Steps over a comma or `close`, and tells whether it was the comma. */
  more(close: number): boolean {
    const byte = this.peek();
    if (byte !== COMMA && byte !== close) throw this.unexpected(`"," or "${String.fromCharCode(close)}"`);
    this.position++;
    if (byte === close) this.depth--;
    return byte === COMMA;
  }

  skipValue(): void {
    const byte = this.peek();
    if (byte === QUOTE) this.scanString();
    else if (startsNumber(byte)) this.scanNumber();
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) this.skipNested(byte === OPEN_OBJECT);
    else if (!this.acceptWord('null') && !this.acceptWord('true') && !this.acceptWord('false')) {
      throw this.unexpected('a value');
    }
  }

  /** The next value as it was written. */
  readSource(): string {
    this.peek();
    const start = this.position;
    this.skipValue();
    return this.bytes.toString('utf8', start, this.position);
  }

  /** Steps over a member's name, but not its colon. */
  scanName(): void {
    if (this.peek() !== QUOTE) throw this.unexpected('a name in double quotes');
    this.scanString();
  }

  /** Steps over the string whose quote is at the position. */
  scanString(): void {
    const { bytes, view, end } = this;
    let position = this.position + 1;
    while (position + 4 <= end && isPlainWord(view.getInt32(position, true))) position += 4;
    let allBits = 0;
    this.tokenStart = this.position;
    this.hasEscapes = false;
    for (;;) {
      const byte = position < end ? (bytes[position] as number) : END;
      if (byte === QUOTE) break;
      allBits |= byte;
      position = byte < SPACE || byte === BACKSLASH ? this.skipEscape(position) : position + 1;
    }
    this.position = position + 1;
    this.isAscii = allBits < 0x80;
    if (!this.isAscii) this.checkEncoding();
  }

  /** The value of the string that was just scanned. */
  stringValue(): string {
    const { bytes, tokenStart, position } = this;
    if (this.hasEscapes) return JSON.parse(bytes.toString('utf8', tokenStart, position)) as string;
    if (this.isAscii && position - tokenStart - 2 <= SHORT_TEXT) return shortText(bytes, tokenStart + 1, position - 1);
    return bytes.toString(this.isAscii ? 'latin1' : undefined, tokenStart + 1, position - 1);
  }

  /** Steps over the number at the position, and sets `digits` and `scale`. */
  scanNumber(): void {
    const { bytes, end, position: start } = this;
    this.tokenStart = start;
    let position = start;
    let digits = 0;
    let byte = END;
    for (; position < end; position++) {
      byte = bytes[position] as number;
      if (byte < ZERO || byte > NINE) break;
      digits = digits * 10 + (byte - ZERO);
    }
    const count = position - start;
    const isWhole = count > 0 && byte !== POINT && (byte | 0x20) !== 0x65;
    if (!isWhole || (count > 1 && bytes[start] === ZERO)) {
      this.scanAnyNumber();
      return;
    }
    this.position = position;
    this.digits = digits;
    this.scale = count > EXACT_DIGITS ? -1 : 0;
  }

  private scanAnyNumber(): void {
    const negative = this.current() === MINUS;
    if (negative) this.position++;
    this.digits = 0;
    let wholeDigits = 1;
    if (this.current() === ZERO) this.position++;
    else wholeDigits = this.scanDigits();
    let scale = 0;
    if (this.current() === POINT) {
      this.position++;
      scale = this.scanDigits();
    }
    if (negative) this.digits = -this.digits;
    this.scale = wholeDigits + scale > EXACT_DIGITS ? -1 : scale;
    if ((this.current() | 0x20) === 0x65) this.skipExponent();
  }

  numberText(): string {
    return this.bytes.toString('latin1', this.tokenStart, this.position);
  }

  private current(): number {
    return this.position < this.end ? (this.bytes[this.position] as number) : END;
  }

  private peekPastSpace(): number {
    for (; ; this.position++) {
      const byte = this.current();
      if (byte !== SPACE && byte !== 0x0a && byte !== 0x0d && byte !== 0x09) return byte;
    }
  }

  private scanDigits(): number {
    const { bytes, end } = this;
    let { position, digits } = this;
    for (; position < end; position++) {
      const digit = (bytes[position] as number) - ZERO;
      if (digit < 0 || digit > 9) break;
      digits = digits * 10 + digit;
    }
    const count = position - this.position;
    if (count === 0) throw this.unexpected('a digit');
    this.position = position;
    this.digits = digits;
    return count;
  }

  private skipExponent(): void {
    this.position++;
    if (this.current() === MINUS || this.current() === 0x2b) this.position++;
    this.scanDigits();
    this.scale = -1;
  }

  private skipNested(isObject: boolean): void {
    const close = isObject ? CLOSE_OBJECT : CLOSE_ARRAY;
    for (let more = this.enter(close); more; more = this.more(close)) {
      if (isObject) {
        this.scanName();
        this.expect(COLON);
      }
      this.skipValue();
    }
  }

  /** Also reached by a control character or the end, which are mistakes. */
  private skipEscape(position: number): number {
    this.position = position;
    if (this.current() !== BACKSLASH) throw this.unexpected('a closing quote');
    const length = this.bytes[position + 1] === 0x75 ? 6 : 2;
    if (!ESCAPE.test(shortText(this.bytes, position + 1, Math.min(position + length, this.end)))) {
      throw this.unexpected('an escape such as \\\\, \\n or \\u00e9');
    }
    this.hasEscapes = true;
    return position + length;
  }

  private checkEncoding(): void {
    const text = this.bytes.subarray(this.tokenStart + 1, this.position - 1);
    if (isUtf8(text)) return;
    throw new BadRecordError('BAD_ENCODING', { message: `${quoteValue(text.toString())} is not valid UTF-8.` });
  }

  private unexpected(expected: string): BadRecordError {
    const rest = this.bytes.toString('utf8', this.position, Math.min(this.end, this.position + 24));
    const found = rest === '' ? 'the end' : quoteValue(rest);
    return new BadRecordError('INVALID_JSON', {
      message: `Invalid JSON at byte ${this.position - this.start + 1}: expected ${expected}, found ${found}.`,
    });
  }
}

function shortText(bytes: Buffer, start: number, end: number): string {
  let text = '';
  let index = start;
  for (; index + 4 <= end; index += 4) {
    text += String.fromCharCode(
      bytes[index] as number,
      bytes[index + 1] as number,
      bytes[index + 2] as number,
      bytes[index + 3] as number,
    );
  }
  for (; index < end; index++) text += String.fromCharCode(bytes[index] as number);
  return text;
}

const checker: JsonScanner = new JsonScanner();

/** Throws a BadRecordError unless the bytes are exactly one JSON value. */
export function checkJson(span: ByteSpan): void {
  checker.over(span).skipValue();
  checker.finish();
}
