import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeError, UsageError } from '../../../core/common/errors.ts';
import { formatType, parseType } from '../../../core/schema/type-names.ts';
import { anyType, SEEDED } from './arbitraries.ts';

test('any type is read back from its name', () => {
  fc.assert(
    fc.property(anyType, (type) => {
      expect(parseType(formatType(type))).toEqual(type);
    }),
    SEEDED,
  );
});

test.each([
  [' int ', 'INTEGER'],
  ['Decimal( 10 )', 'DECIMAL(10, 0)'],
  ['map<varchar,array<double>>', 'MAP<STRING, ARRAY<DOUBLE>>'],
  ['struct<userId int, "a b" date>', 'STRUCT<userId INTEGER, `a b` DATE>'],
])('%s is %s', (text, expected) => {
  expect(formatType(parseType(text))).toBe(expected);
});

test.each([
  ['BIGNT', /Did you mean "BIGINT"/],
  ['text', /Did you mean "STRING"/],
  ['DECIMAL(10', /expected "\)", found the end/],
  ['DECIMAL(2,3)', /scale is larger/],
  ['DECIMAL(0)', /from 1 to 1000/],
  ['INT INT', /expected nothing more/],
  ['STRUCT<a INT, a INT>', /two fields named a/],
  ['MAP<ARRAY<INT>, INT>', /key of a MAP/],
  ['ARRAY<'.repeat(40), /deeper than 32/],
  ['', /the name of a type/],
])('%s is refused', (text, expected) => {
  expect(() => parseType(text)).toThrow(
    expect.toSatisfy((error) => error instanceof UsageError && expected.test(describeError(error))),
  );
});
