// The values of many changes, in the forms that Postgres takes them in.
import { type ByteSpan, ByteWriter } from '../../../../core/common/bytes.ts';
import { ZERO } from '../../../../core/schema/json-scanner.ts';
import type { CatalogColumn } from '../catalog.ts';
import { escaped, LINE_FEED, TAB } from '../copy-rows.ts';
import type { Text } from '../database.ts';
import { type Conversion, fromIso } from '../json-to-text.ts';
import type { Change } from './change.ts';

const TEXT_OID = 25;
const PIECE_BYTES = 64 * 1024;

export interface BoundField {
  readonly name: string;
  /** Its place among a change's values. */
  readonly index: number;
  readonly column: CatalogColumn;
  readonly convert: Conversion | undefined;
}

/** The record's own bytes, where Postgres can have them as they are. */
function bytesOf(change: Change, { index, convert }: BoundField): ByteSpan | null | undefined {
  const span = change.spanAt(index);
  if (!span || !convert) return span;
  // Only a year that starts with a sign or a zero is spelt anew.
  return convert === fromIso && (span.bytes[span.start] as number) > ZERO ? span : undefined;
}

function convertedText(change: Change, { index, convert }: BoundField): Text {
  const text = change.textAt(index);
  return text !== null && convert ? convert(text) : text;
}

function setWord(bytes: Buffer, at: number, word: number): void {
  bytes[at] = word >> 24;
  bytes[at + 1] = word >> 16;
  bytes[at + 2] = word >> 8;
  bytes[at + 3] = word;
}

/** A text[] in Postgres's binary form, which needs no escapes. */
export function textArray(changes: readonly Change[], field: BoundField): Buffer {
  const writer = new ByteWriter(20 + changes.length * 16);
  for (const word of [1, 1, TEXT_OID, changes.length, 1]) writer.end = writer.bytes.writeInt32BE(word, writer.end);
  for (const change of changes) {
    const value = bytesOf(change, field) ?? convertedText(change, field);
    const start = writer.end;
    writer.reserve(4);
    writer.end += 4;
    if (typeof value === 'string') writer.writeText(value);
    else if (value) writer.writeSpan(value);
    setWord(writer.bytes, start, value === null ? -1 : writer.end - start - 4);
  }
  return writer.bytes.subarray(0, writer.end);
}

/** COPY's lines, a piece at a time. Each piece is valid until the next is asked for. */
export function* copyLines(changes: readonly Change[], fields: readonly BoundField[]): Iterable<Buffer> {
  const writer = new ByteWriter(2 * PIECE_BYTES);
  for (let next = 0; next < changes.length; writer.reset()) {
    while (next < changes.length && writer.end < PIECE_BYTES) writeLine(changes[next++] as Change, fields, writer);
    yield writer.bytes.subarray(0, writer.end);
  }
}

function writeLine(change: Change, fields: readonly BoundField[], writer: ByteWriter): void {
  for (const field of fields) {
    const span = bytesOf(change, field);
    if (span) writer.writeSpan(span);
    else writer.writeText(escaped(convertedText(change, field)));
    writer.writeByte(TAB);
  }
  writer.bytes[writer.end - 1] = LINE_FEED;
}
