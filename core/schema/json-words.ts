// Tests on four bytes of JSON at a time, read from a DataView as a little-endian word.

/** True only if none of the four bytes is a quote, a backslash, a control character or beyond ASCII. */
export function isPlainWord(word: number): boolean {
  const borrows = ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020);
  return ((borrows | word) & 0x80808080) === 0;
}

/** A condition for generated code that has `bytes`, their `view`, `at` and `end`. The last word may overlap others. */
export function holdsSource(expected: Buffer): string {
  const { length } = expected;
  const offsets = Array.from({ length: Math.ceil(length / 4) }, (_, word) => Math.min(word * 4, length - 4));
  const tests =
    length < 4
      ? Array.from(expected, (byte, offset) => `bytes[at + ${offset}] === ${byte}`)
      : offsets.map((offset) => `view.getInt32(at + ${offset}, true) === ${expected.readInt32LE(offset)}`);
  return `(at + ${length} <= end && ${tests.join(' && ')})`;
}
