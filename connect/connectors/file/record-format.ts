// What the file reader needs of a format. All bytes here are UTF-8.
import type { ByteSpan } from '../../../core/common/bytes.ts';
import { BadRecordError } from '../../../core/common/errors.ts';
import { quoteValue } from '../../../core/schema/bad-value.ts';
import { ENCODING_HINT } from './content.ts';

export const LINE_FEED: number = 0x0a;
export const CARRIAGE_RETURN: number = 0x0d;

/** The start of a file, after any byte order mark and `skipRows`. */
export interface Sample {
  readonly bytes: Buffer;
  /** The file ends here, and will not grow. */
  readonly final: boolean;
  /** For messages. */
  readonly file: string;
  readonly line: number;
}

export interface Preamble {
  /** How much of the sample lies before the first record. */
  readonly sizeBytes: number;
  /** Stored with the position, so that a restart in mid-file need not read the start again. */
  readonly layout: unknown;
}

/** Cuts bytes into frames, and writes the record that each frame holds. */
export interface RecordParser {
  /** How many the frame that `scan` last found has. */
  readonly lineBreaks: number;
  /** Where the frame ends, or -1: the next call then goes on with the same frame in new bytes. */
  scan(bytes: Buffer, from: number): number;
  /** The frame without what separates it from its neighbours. */
  trim(frame: ByteSpan): ByteSpan;
  /** Writes a trimmed record, or throws a BadRecordError. */
  take(record: ByteSpan): void;
  /** False if bytes that are added after this one would continue its record. */
  endsRecord(byte: number | undefined): boolean;
  /** The last frame holds no mark of its end, as a number in JSON does not, so the file could go on with it. */
  readonly isOpenEnded?: boolean;
  /** Whether a frame begins with a separator, and so does not go on with the one before. */
  isSeparated?(frame: ByteSpan): boolean;
  /** What the bytes after the last frame are, if the file ends there. */
  rest(): 'nothing' | 'record' | 'cutShort';
}

export interface RecordFormat {
  /** Undefined while the file holds too little to tell. */
  begin(sample: Sample): Preamble | undefined;
  parser(layout: unknown, file: string): RecordParser;
}

const strictUtf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export function decodeText({ bytes, start, end }: ByteSpan): string {
  try {
    return strictUtf8.decode(new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start));
  } catch (cause) {
    const message = `${quoteValue(bytes.toString('utf8', start, end))} is not valid UTF-8.`;
    throw new BadRecordError('BAD_ENCODING', { message, hint: ENCODING_HINT, cause });
  }
}

export function withoutLineBreak({ bytes, start, end }: ByteSpan): ByteSpan {
  let last = end;
  if (last > start && bytes[last - 1] === LINE_FEED) last--;
  if (last > start && bytes[last - 1] === CARRIAGE_RETURN) last--;
  return { bytes, start, end: last };
}

/** LF, CRLF and a lone CR each count once. */
export function countLineBreaks(bytes: Buffer, start: number, end: number): number {
  let count = 0;
  for (let index = start; index < end; index++) {
    if (bytes[index] === LINE_FEED || (bytes[index] === CARRIAGE_RETURN && bytes[index + 1] !== LINE_FEED)) count++;
  }
  return count;
}

export function isWhiteSpace(byte: number | undefined): boolean {
  return byte === 0x20 || byte === LINE_FEED || byte === CARRIAGE_RETURN || byte === 0x09;
}
