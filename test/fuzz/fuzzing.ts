// FUZZ_SCALE=100 runs a hundred times as many rounds, and FUZZ_SEED=7 other ones.
import { expect, onTestFinished, test } from 'vitest';
import { MillraceError } from '../../core/common/errors.ts';
import { Dice } from '../faults/simulation/world/dice.ts';

const SCALE = Number(process.env.FUZZ_SCALE ?? 1);
const SEED = Number(process.env.FUZZ_SEED ?? 1);
/** Inputs are a few kilobytes, so only a size that they merely declare can come to this. */
const LARGE_ALLOCATION_BYTES = 4 * 2 ** 20;
const EDGE_BYTES = ['00', '01', '7f', '80', 'ff', 'ffff', '7fff', '7fffffff', 'ffffffff', '80000000', 'ffffffff07'];
/** How JavaScript words a mistake in the code, which an error of ours must not merely wrap. */
export const BUG =
  /is not a function|Cannot (read|set|convert|destructure)|is not iterable|call stack|bug in Millrace|\[object Object\]/;

export type Round = (dice: Dice) => Promise<string> | string;

/**
 * Each round names how its input fared. All the expected outcomes must occur, or the inputs have stopped reaching
 * the code that they are meant for.
 */
export function fuzz(name: string, rounds: number, outcomes: string[], prepare: () => Promise<Round> | Round): void {
  test(name, { timeout: 60_000 * Math.max(SCALE, 1) }, async () => {
    const round = await prepare();
    const largest = watchAllocations();
    const seen = new Set<string>();
    for (let index = 0; index < rounds * SCALE; index++) {
      try {
        seen.add(await round(new Dice(SEED * 1_000_003 + index)));
        if (largest.sizeBytes >= LARGE_ALLOCATION_BYTES) throw new Error(`${largest.sizeBytes} bytes were allocated.`);
      } catch (error) {
        if (error instanceof Error) error.message = `Round ${index} of FUZZ_SEED=${SEED}: ${error.message}`;
        throw error;
      }
    }
    expect([...seen]).toEqual(expect.arrayContaining(outcomes));
  });
}

function watchAllocations(): { sizeBytes: number } {
  const largest = { sizeBytes: 0 };
  for (const name of ['alloc', 'allocUnsafe', 'allocUnsafeSlow'] as const) {
    const original = Buffer[name] as (sizeBytes: number, ...rest: unknown[]) => Buffer;
    Reflect.set(Buffer, name, (sizeBytes: number, ...rest: unknown[]) => {
      largest.sizeBytes = Math.max(largest.sizeBytes, sizeBytes);
      return original(sizeBytes, ...rest);
    });
    onTestFinished(() => void Reflect.set(Buffer, name, original));
  }
  return largest;
}

/** Gives the code of an error that was raised on purpose, and throws any other, with the input. */
export function refusalOf(error: unknown, input: string | Buffer): string {
  if (error instanceof MillraceError && !BUG.test(error.message)) return error.code;
  throw new Error(`${error} for ${typeof input === 'string' ? input : input.toString('hex')}`, { cause: error });
}

export function damageBytes(dice: Dice, intact: Buffer, from = 0): Buffer {
  let bytes = intact;
  for (let edits = dice.pick([1, 1, 2, 4]); edits > 0; edits--) {
    const at = dice.between(Math.min(from, bytes.length), bytes.length);
    const flipped = Buffer.of((bytes[at] ?? 0) ^ (1 << dice.between(0, 7)));
    const other = dice.between(0, bytes.length);
    const edge = Buffer.from(dice.pick(EDGE_BYTES), 'hex');
    const piece = dice.pick([flipped, flipped, edge, edge, dice.bytes(3), bytes.subarray(other, other + 20)]);
    const [added, removed] = dice.pick([
      ...Array(5).fill([piece, piece.length]),
      [piece, 0],
      [Buffer.alloc(0), dice.pick([1, 8, bytes.length])],
    ]);
    bytes = Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
  }
  return bytes;
}

/** Drops, repeats and replaces words and signs, with others of the text or with the extras. */
export function damageText(dice: Dice, intact: string, extras: readonly string[]): string {
  const parts = intact.match(/\w+| +|./gs) ?? [];
  for (let edits = dice.pick([1, 1, 2, 3]); edits > 0; edits--) {
    const piece = dice.pick(['', dice.pick(parts), dice.pick(extras), dice.pick(extras)]);
    const added = dice.chance(0.01) ? piece.repeat(Math.ceil(5000 / (piece.length || 1))) : piece;
    parts.splice(dice.between(0, parts.length), dice.pick([0, 1, 1, 1, 3]), added);
  }
  return parts.join('');
}
