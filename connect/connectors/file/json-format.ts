// A JSON array, read an element at a time. A file that does not start with "[" is a series of values.
import type { ByteSpan } from '../../../core/common/bytes.ts';
import { MillraceError } from '../../../core/common/errors.ts';
import type { JsonRecords } from './json-records.ts';
import {
  CARRIAGE_RETURN,
  isWhiteSpace,
  LINE_FEED,
  type Preamble,
  type RecordFormat,
  type RecordParser,
  type Sample,
} from './record-format.ts';

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

type Layout = 'array' | 'series';
type Place = 'between' | 'nested' | 'string' | 'escape' | 'bare' | 'closed';

export function jsonFormat(records: JsonRecords): RecordFormat {
  return {
    begin({ bytes }: Sample): Preamble | undefined {
      const first = bytes.findIndex((byte) => !isWhiteSpace(byte));
      if (first < 0) return undefined;
      return bytes[first] === OPEN_ARRAY
        ? { sizeBytes: first + 1, layout: 'array' }
        : { sizeBytes: 0, layout: 'series' };
    },
    parser: (layout: unknown, file: string): RecordParser => new ElementParser(layout as Layout, file, records.taker()),
  };
}

/** The closing bracket is never part of a frame, so an array that is saved again with more elements has only grown. */
class ElementParser implements RecordParser {
  readonly take: (record: ByteSpan) => void;
  lineBreaks: number = 0;
  isOpenEnded: boolean = false;
  readonly #layout: Layout;
  readonly #file: string;
  #place: Place = 'between';
  #depth: number = 0;
  #breaksSoFar: number = 0;

  constructor(layout: Layout, file: string, take: (record: ByteSpan) => void) {
    this.#layout = layout;
    this.#file = file;
    this.take = take;
  }

  scan(bytes: Buffer, from: number): number {
    let place = this.#place;
    for (let index = from; index < bytes.length; index++) {
      const byte = bytes[index];
      if (place === 'string') {
        if (byte === BACKSLASH) place = 'escape';
        else if (byte === QUOTE && this.#depth === 0) return this.#found(index + 1);
        else if (byte === QUOTE) place = 'nested';
      } else if (place === 'nested') {
        if (byte === QUOTE) place = 'string';
        else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) this.#depth++;
        else if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --this.#depth === 0) return this.#found(index + 1);
      } else if (place === 'escape') {
        place = 'string';
      } else if (place === 'bare') {
        const isLineBreak = byte === LINE_FEED || byte === CARRIAGE_RETURN;
        if (byte === COMMA || byte === CLOSE_ARRAY || isLineBreak) return this.#found(index, true);
      } else if (!isWhiteSpace(byte)) {
        if (place === 'closed') throw this.#afterTheEnd();
        place = this.#enter(byte);
      }
      if (byte === LINE_FEED) this.#breaksSoFar++;
    }
    this.#place = place;
    return -1;
  }

  trim({ bytes, start, end }: ByteSpan): ByteSpan {
    let first = start;
    while (first < end && (isWhiteSpace(bytes[first]) || bytes[first] === COMMA)) first++;
    let last = end;
    while (last > first && isWhiteSpace(bytes[last - 1])) last--;
    return { bytes, start: first, end: last };
  }

  endsRecord(): boolean {
    return this.#place !== 'bare';
  }

  isSeparated({ bytes, start }: ByteSpan): boolean {
    return bytes[start] === COMMA || isWhiteSpace(bytes[start]);
  }

  rest(): 'nothing' | 'record' | 'cutShort' {
    if (this.#layout === 'array') return this.#place === 'closed' ? 'nothing' : 'cutShort';
    return this.#place === 'between' ? 'nothing' : 'record';
  }

  #enter(byte: number | undefined): Place {
    if (byte === COMMA) return 'between';
    if (byte === QUOTE) return 'string';
    if (byte === CLOSE_ARRAY && this.#layout === 'array') return 'closed';
    if (byte !== OPEN_OBJECT && byte !== OPEN_ARRAY) return 'bare';
    this.#depth = 1;
    return 'nested';
  }

  #found(end: number, isOpenEnded: boolean = false): number {
    this.isOpenEnded = isOpenEnded;
    this.#place = 'between';
    this.lineBreaks = this.#breaksSoFar;
    this.#breaksSoFar = 0;
    return end;
  }

  #afterTheEnd(): MillraceError {
    return new MillraceError('DAMAGED_FILE', {
      message: "The file goes on after its array's closing bracket.",
      hint: 'If each line is a record, set format to jsonl.',
      at: { file: this.#file },
    });
  }
}
