// `BigInt(number)` and `Number(bigint)` are calls into V8's runtime. Going through shared memory is several times quicker.
import { endianness } from 'node:os';

const WORD = 2 ** 32;
const [LOW, HIGH] = endianness() === 'LE' ? [0, 1] : [1, 0];
const whole: BigInt64Array = new BigInt64Array(1);
const words: Int32Array = new Int32Array(whole.buffer);

/** The number must be a safe integer. */
export function bigintOf(value: number): bigint {
  return joinWords(Math.floor(value / WORD), value);
}

/** Only the lowest 32 bits of each count. */
export function joinWords(high: number, low: number): bigint {
  words[HIGH] = high;
  words[LOW] = low;
  return whole[0] as bigint;
}

/** The value must fit in 64 bits. Beyond 53, the result is rounded. */
export function numberOf(value: bigint): number {
  return highWordOf(value) * WORD + ((words[LOW] as number) >>> 0);
}

export function highWordOf(value: bigint): number {
  whole[0] = value;
  return words[HIGH] as number;
}

export function lowWordOf(value: bigint): number {
  whole[0] = value;
  return words[LOW] as number;
}
