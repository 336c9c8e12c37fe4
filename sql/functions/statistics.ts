// These keep means and sums of squared distances from them, which unlike sums of squares lose no digits to cancelling.
import type { Value } from '../../core/schema/types.ts';
import { buildStruct } from '../analyzer/constructors.ts';
import { DOUBLE } from '../analyzer/types.ts';
import { folding, removable } from './aggregates.ts';
import type { Accumulator, AggregateFunction } from './declaration.ts';

type Moments = [count: number, meanX: number, meanY: number, squaresX: number, squaresY: number, products: number];

const NONE: Moments = [0, 0, 0, 0, 0, 0];

/** A negative count takes the second out of the first. */
function combine(first: Moments, second: Moments): Moments {
  const count = first[0] + second[0];
  if (count === 0) return NONE;
  const [distanceX, distanceY] = [second[1] - first[1], second[2] - first[2]];
  const weight = (first[0] * second[0]) / count;
  return [
    count,
    first[1] + (distanceX * second[0]) / count,
    first[2] + (distanceY * second[0]) / count,
    Math.max(first[3] + second[3] + distanceX * distanceX * weight, 0),
    Math.max(first[4] + second[4] + distanceY * distanceY * weight, 0),
    first[5] + second[5] + distanceX * distanceY * weight,
  ];
}

function moments(result: (state: Moments) => Value): Accumulator<Moments, number | (number | null)[]> {
  const step =
    (count: number) =>
    (state: Moments, value: number | (number | null)[]): Moments => {
      const [x = null, y = null] = Array.isArray(value) ? value : [value, 0];
      if (x === null || y === null) return state;
      // The last row can leave whatever it holds.
      if (count < 0 && state[0] > 1) for (const each of [x, y]) removable(each);
      return combine(state, [count, x, y, 0, 0, 0]);
    };
  return {
    type: DOUBLE,
    stateType: { kind: 'ARRAY', element: DOUBLE },
    initial: NONE,
    add: step(1),
    subtract: step(-1),
    merge: combine,
    result,
  };
}

export const STATISTICS_FUNCTIONS: readonly AggregateFunction[] = [
  {
    kind: 'aggregate',
    name: 'STDDEV_SAMPLE',
    aliases: ['STDDEV_SAMP'],
    summary: 'The standard deviation of a sample, or 0 for fewer than two values.',
    overloads: [
      folding(['DOUBLE'], 'DOUBLE', () =>
        moments(([count, , , squares]) => (count < 2 ? 0 : Math.sqrt(squares / (count - 1)))),
      ),
    ],
  },
  {
    kind: 'aggregate',
    name: 'CORRELATION',
    summary: "Pearson's coefficient over the rows that have both values. It is NaN until both have varied.",
    overloads: [
      {
        parameters: ['DOUBLE', 'DOUBLE'],
        returns: 'DOUBLE',
        bind: (operands, { offset }) => ({
          operand: buildStruct(
            ['x', 'y'].map((text) => ({ text, quoted: true, offset })),
            operands,
          ),
          accumulator: moments(([, , , squaresX, squaresY, products]) =>
            squaresX * squaresY > 0 ? products / Math.sqrt(squaresX * squaresY) : Number.NaN,
          ),
        }),
      },
    ],
  },
];
