import { crc32 } from 'node:zlib';
import { type ByteSpan, spanOf } from '../../../core/common/bytes.ts';
import { BadRecordError, MillraceError } from '../../../core/common/errors.ts';
import { quoteValue } from '../../../core/schema/bad-value.ts';
import type { SourceContext } from '../../connector.ts';
import type { Content } from './content.ts';
import type { ReadPosition } from './ledger.ts';
import { CARRIAGE_RETURN, countLineBreaks, LINE_FEED, type RecordFormat, type RecordParser } from './record-format.ts';
import { readStart } from './sample.ts';
import type { FileSourceConfig } from './source-config.ts';

export const MAX_FILE_RECORD_BYTES: number = 16 * 1024 * 1024;
const TAIL_BYTES = 4096;

/** `unfinished`: what is left is the start of a record, which its writer may still complete. */
export type ReadResult = 'more' | 'drained' | 'unfinished';

/** The start of a frame that ends in a later chunk. */
interface Carried {
  /** Dropped once the frame is too large to be a record. */
  pieces: Buffer[];
  sizeBytes: number;
  /** Of the file up to the end of the pieces. */
  checksum: number;
}

/** Where a reader's content must start. After an open end that is a byte early, since the byte may be a CR. */
export function resumeOffset({ offset, unterminated }: ReadPosition): number {
  return unterminated ? offset - 1 : offset;
}

/** Reads one file from a position to the size that it was listed with. */
export class FileReader {
  /** Always just after the last record that was written or rejected, even when a call has thrown. */
  position: ReadPosition;
  readonly #content: Content;
  readonly #format: RecordFormat;
  readonly #context: SourceContext<FileSourceConfig>;
  readonly #file: string;
  #parser: RecordParser | undefined;
  #carried: Carried | undefined;
  #line: number;
  #continuesLine: boolean;
  #rereadsByte: boolean;
  /** The last record ended with a CR, and the byte after it is yet to be seen. */
  #isAfterReturn: boolean = false;

  constructor(
    content: Content,
    format: RecordFormat,
    context: SourceContext<FileSourceConfig>,
    file: string,
    position: ReadPosition,
  ) {
    this.position = position;
    this.#content = content;
    this.#format = format;
    this.#context = context;
    this.#file = file;
    this.#line = position.line;
    this.#continuesLine = position.unterminated ?? false;
    this.#rereadsByte = this.#continuesLine;
  }

  /** Reads one chunk. */
  async read(): Promise<ReadResult> {
    if (this.position.offset === 0 && !this.#parser) return this.#begin();
    this.#parser ??= this.#format.parser(this.position.layout, this.#file);
    const chunk = await this.#content.next();
    if (!chunk) return this.#end(this.#parser);
    this.#takeFrames(this.#parser, this.#rejoin(chunk));
    return 'more';
  }

  close(): Promise<void> {
    return this.#content.close();
  }

  async #begin(): Promise<ReadResult> {
    const { config, follows } = this.#context;
    const { bytes, sample, refuseIfLong } = await readStart(this.#content, this.#file, config.skipRows ?? 0, follows);
    const preamble = sample.bytes.length > 0 ? this.#format.begin(sample) : undefined;
    if (!preamble) {
      refuseIfLong();
      return sample.final || sample.bytes.length === 0 ? 'drained' : 'unfinished';
    }
    const parser = this.#format.parser(preamble.layout, this.#file);
    const end = bytes.length - sample.bytes.length + preamble.sizeBytes;
    this.#parser = parser;
    this.#line += countLineBreaks(bytes, 0, end);
    this.position = { ...this.position, layout: preamble.layout };
    this.#advance(bytes.subarray(0, end));
    if (preamble.sizeBytes > 0) this.#noteLineEnd(parser, bytes[end - 1]);
    this.#takeFrames(parser, bytes.subarray(end));
    return 'more';
  }

  /** Gives the bytes that are new. A CR has ended its line, unless an LF follows to complete it. */
  #rejoin(chunk: Buffer): Buffer {
    let fresh = chunk;
    if (this.#rereadsByte && chunk.length > 0) {
      this.#rereadsByte = false;
      this.#isAfterReturn = chunk[0] === CARRIAGE_RETURN;
      fresh = chunk.subarray(1);
    }
    if (this.#isAfterReturn && fresh.length > 0) {
      this.#isAfterReturn = false;
      this.#continuesLine = fresh[0] === LINE_FEED;
      if (!this.#continuesLine) this.#line++;
    }
    return fresh;
  }

  #takeFrames(parser: RecordParser, chunk: Buffer): void {
    let start = 0;
    let tookAny = false;
    try {
      for (let end = parser.scan(chunk, 0); end >= 0; end = parser.scan(chunk, start)) {
        if (this.#carried && !tookAny) this.#takeCarried(parser, this.#carried, chunk.subarray(0, end));
        else this.#take(parser, { bytes: chunk, start, end }, (this.#carried?.sizeBytes ?? 0) + start);
        this.#line += parser.lineBreaks;
        start = end;
        tookAny = true;
      }
    } finally {
      if (tookAny) this.#advance(chunk.subarray(0, start));
      if (tookAny && parser.isOpenEnded) this.#noteOpenEnd();
    }
    if (start < chunk.length) this.#carry(chunk.subarray(start));
  }

  #carry(piece: Buffer): void {
    this.#carried ??= { pieces: [], sizeBytes: 0, checksum: this.position.checksum };
    const carried = this.#carried;
    carried.sizeBytes += piece.length;
    carried.checksum = crc32(piece, carried.checksum);
    if (carried.sizeBytes > MAX_FILE_RECORD_BYTES) carried.pieces = [];
    else carried.pieces.push(piece);
  }

  #takeCarried(parser: RecordParser, carried: Carried, last: Buffer): void {
    const sizeBytes = carried.sizeBytes + last.length;
    if (sizeBytes <= MAX_FILE_RECORD_BYTES) {
      this.#take(parser, spanOf(Buffer.concat([...carried.pieces, last])), 0);
      return;
    }
    const error = new BadRecordError('RECORD_TOO_LARGE', {
      message: `The record takes ${sizeBytes} bytes, and the limit is ${MAX_FILE_RECORD_BYTES}.`,
      hint: 'Check format, and look for a quote or bracket that is never closed.',
    });
    this.#reject(error, null, this.#line, this.position.offset);
    this.#continuesLine = false;
  }

  /** `distance` is how far the frame starts after the position. */
  #take(parser: RecordParser, frame: ByteSpan, distance: number): void {
    const record = parser.trim(frame);
    try {
      if (!this.#continuesLine || parser.isSeparated?.(frame)) parser.take(record);
      else if (record.end > record.start) throw continuedLine(record);
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error;
      const line = this.#line + countLineBreaks(frame.bytes, frame.start, record.start);
      this.#reject(error, record, line, this.position.offset + distance + record.start - frame.start);
    }
    this.#continuesLine = false;
  }

  #reject(cause: BadRecordError, value: ByteSpan | null, line: number, offset: number): void {
    const file = this.#file;
    const error = new BadRecordError(cause.code, {
      message: cause.message,
      hint: cause.hint,
      at: { file, line },
      cause,
    });
    this.#context.reject(error, {
      key: null,
      value,
      origin: { file, line, offset },
      reading: { layout: this.position.layout },
    });
  }

  /** Moves the position over what is carried and the bytes that follow it. */
  #advance(bytes: Buffer): void {
    const { offset, checksum, layout } = this.position;
    const before = this.#carried?.checksum ?? checksum;
    const tail = bytes.subarray(-TAIL_BYTES);
    this.position = {
      offset: offset + (this.#carried?.sizeBytes ?? 0) + bytes.length,
      line: this.#line,
      // Given no bytes, zlib can start the checksum over.
      checksum: bytes.length > 0 ? crc32(bytes, before) : before,
      tail: [tail.length, crc32(tail)],
      layout,
    };
    this.#carried = undefined;
  }

  async #end(parser: RecordParser): Promise<ReadResult> {
    const carried = this.#carried;
    const rest = parser.rest();
    if (rest === 'nothing' || (rest === 'record' && !carried)) return 'drained';
    if (this.#context.follows || (await this.#content.hasChangedSize())) return 'unfinished';
    if (!carried || rest === 'cutShort') {
      throw new MillraceError('DAMAGED_FILE', {
        message: 'The file ends before its array is closed.',
        hint: 'Complete the file, or look after this line for a quote or bracket that is never closed.',
        at: { file: this.#file, line: this.#line },
      });
    }
    const nothing = Buffer.alloc(0);
    this.#takeCarried(parser, carried, nothing);
    this.#advance(nothing);
    const lastByte = carried.pieces.at(-1)?.at(-1);
    if (lastByte === CARRIAGE_RETURN) this.#noteOpenEnd();
    else this.#noteLineEnd(parser, lastByte);
    return 'drained';
  }

  #noteLineEnd(parser: RecordParser, lastByte: number | undefined): void {
    if (!parser.endsRecord(lastByte)) this.#noteOpenEnd();
  }

  #noteOpenEnd(): void {
    this.position = { ...this.position, unterminated: true };
    this.#continuesLine = true;
  }
}

function continuedLine({ bytes, start, end }: ByteSpan): BadRecordError {
  return new BadRecordError('LINE_CONTINUED', {
    message: `${quoteValue(bytes.toString('utf8', start, end))} was added to a line that an earlier run took as whole.`,
    hint: 'If it is a record of its own, put a line break before it. If not, the earlier record was cut short: reset the source.',
  });
}
