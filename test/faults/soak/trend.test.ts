import { expect, test } from 'vitest';
import { trendsOf } from './trend.ts';

const risingIn = (handlesAt: (index: number) => number, length = 60) =>
  trendsOf(
    Array.from({ length }, (_, index) => ({ liveBytes: 1, residentBytes: 1, diskBytes: 1, handles: handlesAt(index) })),
  )
    .filter(({ isFlat }) => !isFlat)
    .map(({ measure }) => measure);

test('a warm-up and a sawtooth are flat, and a leak is not', () => {
  expect(risingIn((index) => 5 * Math.min(index, 20))).toEqual([]);
  expect(risingIn((index) => 20 + 10 * (index % 5))).toEqual([]);
  expect(risingIn((index) => 30 + index)).toEqual(['handles']);
});

test('too few samples prove nothing', () => {
  expect(risingIn(() => 1, 2)).toHaveLength(4);
});
