import type { ByteSpan } from '../../../core/common/bytes.ts';

const NULL = -1;

/** Values as ranges of a buffer, so that a row can pass through without a string being made of each. */
export class Cells {
  bytes: Buffer = Buffer.alloc(0);
  count: number = 0;
  /** The start and end of each. */
  #bounds: Int32Array = new Int32Array(64);
  readonly #span: { bytes: Buffer; start: number; end: number } = { bytes: this.bytes, start: 0, end: 0 };

  reset(bytes: Buffer): this {
    this.bytes = bytes;
    this.count = 0;
    return this;
  }

  add(start: number, end: number): void {
    const at = this.count++ * 2;
    if (at === this.#bounds.length) {
      const larger = new Int32Array(at * 2);
      larger.set(this.#bounds);
      this.#bounds = larger;
    }
    this.#bounds[at] = start;
    this.#bounds[at + 1] = end;
  }

  addNull(): void {
    this.add(NULL, NULL);
  }

  /** Valid until the next call. */
  spanAt(index: number): ByteSpan | null {
    const span = this.#span;
    span.start = this.#bounds[index * 2] as number;
    if (span.start === NULL) return null;
    span.end = this.#bounds[index * 2 + 1] as number;
    if (span.bytes !== this.bytes) span.bytes = this.bytes;
    return span;
  }
}
