/**
 * A range of a buffer. The hot path reuses spans instead of making a slice per record, so a span is valid only
 * until its owner's next call: copy it to keep it.
 */
export interface ByteSpan {
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
}

export function spanOf(data: Uint8Array | string): ByteSpan {
  if (data instanceof Buffer) return { bytes: data, start: 0, end: data.length };
  const bytes = typeof data === 'string' ? Buffer.from(data) : Buffer.from(data.buffer, data.byteOffset, data.length);
  return { bytes, start: 0, end: bytes.length };
}

/** False if it has half of a surrogate pair, which UTF-8 cannot spell. */
export function isWellFormed(text: string): boolean {
  return (text as string & { isWellFormed(): boolean }).isWellFormed();
}

export function copyOf(span: ByteSpan): Buffer {
  return Buffer.from(span.bytes.subarray(span.start, span.end));
}

export function textOf(span: ByteSpan): string {
  return span.bytes.toString('utf8', span.start, span.end);
}

/** Below this length a loop in JavaScript beats the call into native code. */
const NATIVE_COPY_BYTES = 48;

/** Up to this length, copying words through two views that already exist beats making a slice to copy from. */
const WORD_COPY_BYTES = 256;

export function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Copies a span to `target`, which must have room, and returns the position after it. */
export function copySpan(span: ByteSpan, target: Buffer, position: number): number {
  const { bytes, start, end } = span;
  if (end - start >= NATIVE_COPY_BYTES) {
    const isWhole = end - start === bytes.length;
    target.set(isWhole ? bytes : new Uint8Array(bytes.buffer, bytes.byteOffset + start, end - start), position);
    return position + end - start;
  }
  let next = position;
  for (let index = start; index < end; index++) target[next++] = bytes[index] as number;
  return next;
}

/** A growing buffer that is also the span of what was written. Encoders may `reserve`, write and move `end`. */
export class ByteWriter implements ByteSpan {
  bytes: Buffer;
  readonly start: number = 0;
  end: number = 0;
  #view: DataView | undefined;
  /** Where the last span came from. A view of it pays off only from the second span on. */
  #source: Buffer | undefined;
  #sourceView: DataView | undefined;

  constructor(capacityBytes: number = 1024) {
    this.bytes = Buffer.allocUnsafe(capacityBytes);
  }

  reset(): this {
    this.end = 0;
    return this;
  }

  /** Makes room for `sizeBytes` more, and returns the buffer, which may be a new one. */
  reserve(sizeBytes: number): Buffer {
    if (this.end + sizeBytes > this.bytes.length) {
      const larger = Buffer.allocUnsafe(Math.max(this.bytes.length * 2, this.end + sizeBytes));
      this.bytes.copy(larger, 0, 0, this.end);
      this.bytes = larger;
      this.#view = undefined;
    }
    return this.bytes;
  }

  writeByte(byte: number): void {
    this.reserve(1)[this.end++] = byte;
  }

  writeSpan(span: ByteSpan): void {
    this.reserve(span.end - span.start);
    this.end = this.copyAt(span, this.end);
  }

  /** Like `copySpan`, into room that was reserved. It is quickest for many short spans of one buffer. */
  copyAt(span: ByteSpan, position: number): number {
    const { bytes, start, end } = span;
    if (end - start < 16 || end - start > WORD_COPY_BYTES) return copySpan(span, this.bytes, position);
    if (bytes !== this.#source) {
      this.#source = bytes;
      this.#sourceView = undefined;
      return copySpan(span, this.bytes, position);
    }
    this.#sourceView ??= viewOf(bytes);
    this.#view ??= viewOf(this.bytes);
    const from = this.#sourceView;
    const to = this.#view;
    const shift = position - start;
    for (let index = start; index < end - 4; index += 4) to.setInt32(index + shift, from.getInt32(index, true), true);
    to.setInt32(end - 4 + shift, from.getInt32(end - 4, true), true);
    return end + shift;
  }

  writeText(text: string): void {
    const bytes = this.reserve(text.length * 3);
    if (text.length < NATIVE_COPY_BYTES) {
      let index = 0;
      for (; index < text.length && text.charCodeAt(index) < 0x80; index++) {
        bytes[this.end + index] = text.charCodeAt(index);
      }
      if (index === text.length) {
        this.end += index;
        return;
      }
    }
    this.end += bytes.write(text, this.end);
  }
}
