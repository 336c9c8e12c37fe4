// Stores hold keys and values as Latin-1 text: it sorts as the bytes do, can key a Map, and costs a fraction of a
// Buffer to make and to keep.
import { type ByteSpan, ByteWriter } from '../../core/common/bytes.ts';
import { MillraceError, messageOf } from '../../core/common/errors.ts';
import type { Serde } from '../../core/schema/types.ts';

const TIME_BYTES = 8;
/** Up to these lengths, JavaScript packs and unpacks quicker than a call into native code. */
const SHORT_BYTES = 12;
const LOOP_BYTES = 40;
const scratch: ByteWriter = new ByteWriter();

export interface Timed<T> {
  readonly value: T;
  /** The highest event time of the records that made the value. */
  readonly timestampMs: number;
}

export function packSpan({ bytes, start, end }: ByteSpan): string {
  if (end - start > SHORT_BYTES || start + SHORT_BYTES > bytes.length) return bytes.toString('latin1', start, end);
  const at = (offset: number): number => bytes[start + offset] as number;
  const text = String.fromCharCode(
    at(0),
    at(1),
    at(2),
    at(3),
    at(4),
    at(5),
    at(6),
    at(7),
    at(8),
    at(9),
    at(10),
    at(11),
  );
  return text.slice(0, end - start);
}

/** Replaces what the writer holds. */
export function unpackInto(packed: string, writer: ByteWriter): ByteSpan {
  writePacked(packed, writer.reset());
  return writer;
}

function writePacked(packed: string, writer: ByteWriter): void {
  const bytes = writer.reserve(packed.length);
  const start = writer.end;
  if (packed.length > LOOP_BYTES) bytes.write(packed, start, 'latin1');
  else for (let index = 0; index < packed.length; index++) bytes[start + index] = packed.charCodeAt(index);
  writer.end = start + packed.length;
}

export function pack<T>(serde: Pick<Serde<T>, 'encode'>, value: T): string {
  serde.encode(value, scratch.reset());
  return packSpan(scratch);
}

export function unpack<T>(serde: Serde<T>, packed: string): T {
  return decodeStored(serde, unpackInto(packed, scratch));
}

/** A big-endian double, then the value. */
export function packTimed<T>(serde: Serde<T>, value: T, timestampMs: number): string {
  scratch.end = scratch.bytes.writeDoubleBE(timestampMs, 0);
  serde.encode(value, scratch);
  return packSpan(scratch);
}

export function unpackTimed<T>(serde: Serde<T>, packed: string): Timed<T> {
  const { bytes, end } = unpackInto(packed, scratch);
  return { timestampMs: bytes.readDoubleBE(0), value: decodeStored(serde, { bytes, start: TIME_BYTES, end }) };
}

/** The record in hand is not to blame for unreadable state, so `onError` must not get to skip it. */
function decodeStored<T>(serde: Serde<T>, span: ByteSpan): T {
  try {
    return serde.decode(span);
  } catch (cause) {
    throw new MillraceError('UNREADABLE_STATE', {
      message: `Stored state cannot be read in the format that the step has now: ${messageOf(cause)}`,
      hint: 'Put the format back, or run `millrace reset` on the step.',
      cause,
    });
  }
}

/** The length of a packed time. */
export const TIME_LENGTH: number = TIME_BYTES;
const WORD = 2 ** 32;
const SIGN = 2 ** 31;
const ABSENT = WORD - 1;

function packWord(word: number): string {
  return String.fromCharCode(word >>> 24, (word >>> 16) & 255, (word >>> 8) & 255, word & 255);
}

function unpackWord(packed: string, position: number): number {
  let word = 0;
  for (let index = position; index < position + 4; index++) word = word * 256 + packed.charCodeAt(index);
  return word;
}

/** A whole number as 8 bytes that sort as the numbers do. */
export function packTime(timeMs: number): string {
  const high = Math.floor(timeMs / WORD);
  const [first, low] = [high + SIGN, timeMs - high * WORD];
  return String.fromCharCode(
    first >>> 24,
    (first >>> 16) & 255,
    (first >>> 8) & 255,
    first & 255,
    low >>> 24,
    (low >>> 16) & 255,
    (low >>> 8) & 255,
    low & 255,
  );
}

export function unpackTime(packed: string, position: number = 0): number {
  return (unpackWord(packed, position) - SIGN) * WORD + unpackWord(packed, position + 4);
}

/** With its length in front, no field is the start of another. */
export function packField(field: string | null): string {
  return field === null ? packWord(ABSENT) : packWord(field.length) + field;
}

export function packFields(...fields: readonly (string | null)[]): string {
  return fields.map(packField).join('');
}

/** The field at the position, and the position after it. */
export function unpackField(packed: string, position: number): [field: string | null, next: number] {
  const length = unpackWord(packed, position);
  const start = position + 4;
  return length === ABSENT ? [null, start] : [packed.slice(start, start + length), start + length];
}

export function unpackFields<Fields extends (string | null)[]>(packed: string): Fields {
  const fields: (string | null)[] = [];
  for (let position = 0; position < packed.length; ) {
    const [field, next] = unpackField(packed, position);
    fields.push(field);
    position = next;
  }
  return fields as Fields;
}

export function packOrNull<T>(serde: Serde<T>, value: T | null): string | null {
  return value === null ? null : pack(serde, value);
}

export function unpackOrNull<T>(serde: Serde<T>, packed: string | null): T | null {
  return packed === null ? null : unpack(serde, packed);
}

/** The first key after all those that start with the prefix, which must hold a byte below 255. */
export function afterPrefix(prefix: string): string {
  let last = prefix.length - 1;
  while (prefix.charCodeAt(last) === 255) last--;
  return prefix.slice(0, last) + String.fromCharCode(prefix.charCodeAt(last) + 1);
}

/** Carries what is packed already through a repartition topic. */
export const packedSerde: Serde<string> = {
  encode: writePacked,
  decode: packSpan,
};
