import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { spanOf } from '../../../core/common/bytes.ts';
import { BadRecordError } from '../../../core/common/errors.ts';
import { Decimal } from '../../../core/schema/decimal.ts';
import { checkJson, jsonRowDecoder, rowSerde } from '../../../core/schema/row-serde.ts';
import { parseTimestamp } from '../../../core/schema/temporal.ts';
import type { Column, Row, RowFormat } from '../../../core/schema/types.ts';
import { anyType, anyValue, bytesOf, columnsFrom, columnsOf, refusal, SEEDED } from './arbitraries.ts';

const serdeOf = (columns: Column[], format: Partial<RowFormat> = {}) =>
  rowSerde({ columns, format: { name: 'JSON', ...format } });
const read = (types: Record<string, string>, json: string) => serdeOf(columnsOf(types)).decode(spanOf(json));
const write = (types: Record<string, string>, row: Row, format = {}) =>
  bytesOf(serdeOf(columnsOf(types), format), row).toString();

function succeeds(action: () => unknown, failure: new (...args: never[]) => Error): boolean {
  try {
    action();
    return true;
  } catch (error) {
    if (error instanceof failure) return false;
    throw error;
  }
}

test('any row under any names comes back the same, from bytes that JSON.parse accepts', () => {
  const rows = columnsFrom(anyType).chain((columns) =>
    fc.tuple(
      fc.constant(columns),
      fc.tuple(...columns.map(({ type }) => fc.option(anyValue(type), { nil: undefined }))),
    ),
  );
  fc.assert(
    fc.property(rows, ([columns, row]) => {
      const serde = serdeOf(columns);
      const bytes = bytesOf(serde, row);
      JSON.parse(bytes.toString());
      const padded = Buffer.concat([Buffer.from('{"'), bytes, Buffer.from('1"}')]);
      const decoded = serde.decode({ bytes: padded, start: 2, end: 2 + bytes.length });
      padded.fill(0);
      expect(decoded).toEqual(row);
    }),
    SEEDED,
  );
});

test('damaged JSON is accepted exactly when JSON.parse accepts it', () => {
  const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom('', ...'{}[]",:\\-+.e0 \nu/t')), { maxLength: 2 });
  const decode = jsonRowDecoder(columnsOf({ a: 'STRING' }));
  fc.assert(
    fc.property(fc.json({ maxDepth: 2 }), edits, (json, changes) => {
      let text = `{"a":${json},"b":-1.5e3}`;
      for (const [at, character] of changes) {
        text = text.slice(0, at % text.length) + character + text.slice((at % text.length) + 1);
      }
      const isValid = succeeds(() => JSON.parse(text), SyntaxError);
      expect(succeeds(() => checkJson(spanOf(text)), BadRecordError)).toBe(isValid);
      expect(succeeds(() => decode(spanOf(text)), BadRecordError)).toBe(isValid);
    }),
    { ...SEEDED, numRuns: 3000 },
  );
});

test('a record that is cut short is refused, although the rest lies after the span', () => {
  const bytes = Buffer.from('{"a":12.5,"b":"x\\u00e9","c":[true,null]}');
  const decode = jsonRowDecoder(columnsOf({ a: 'DOUBLE', b: 'STRING', c: 'ARRAY<BOOLEAN>' }));
  for (let end = 0; end < bytes.length; end++) {
    expect(refusal(() => decode({ bytes, start: 0, end }))).toMatch(/^INVALID_JSON/);
  }
});

test('doubles are written and read as JSON does', () => {
  const serde = serdeOf(columnsOf({ n: 'DOUBLE' }), { unwrapped: true });
  const short = fc
    .tuple(fc.maxSafeInteger(), fc.nat(15), fc.nat(16))
    .map(([digits, cut, scale]) => Math.trunc(digits / 10 ** cut) / 10 ** scale);
  fc.assert(
    fc.property(fc.oneof(short, fc.double({ noNaN: true, noDefaultInfinity: true })), (value) => {
      const text = JSON.stringify(value);
      expect(bytesOf(serde, [value]).toString()).toBe(text);
      expect(serde.decode(spanOf(text))).toEqual([JSON.parse(text)]);
    }),
    { ...SEEDED, numRuns: 3000 },
  );
});

describe('reading', () => {
  test.each([
    ['BIGINT', '9007199254740993', 9007199254740993n],
    ['BIGINT', '"-9223372036854775808"', -(2n ** 63n)],
    ['INT', '5.0', 5],
    ['INT', '1e3', 1000],
    ['INT', '-0', 0],
    ['DECIMAL', '12345678901234567890.120', new Decimal(12345678901234567890120n, 3)],
    ['DECIMAL(10,2)', '7', new Decimal(700n, 2)],
    ['DECIMAL(10,2)', '7.5000', new Decimal(750n, 2)],
    ['DOUBLE', '"-Infinity"', -Infinity],
    ['STRING', '12.50', '12.50'],
    ['STRING', '{"a": [1]}', '{"a": [1]}'],
    ['TIMESTAMP', '1500', 1_500_000n],
    ['TIMESTAMP', '"1970-01-01T01:00:00.000001+01:00"', 1n],
    ['DATE', '3', 3],
    ['TIME', '1500', 1_500_000],
    ['MAP<INT, BOOLEAN>', '{"1": false}', new Map([[1, false]])],
    ['STRUCT<x INT, y INT>', '{"Y": 1, "z": {}}', [null, 1]],
  ])('%s from %s', (type, json, expected) => {
    expect(read({ a: type }, ` { "a" : ${json} }\r\n`)).toEqual([expected]);
  });

  test.each([
    ['INT', '"abc"', /^BAD_VALUE Column a: "abc" is not a valid INTEGER/],
    ['INT', '1.5', /^BAD_VALUE Column a: "1.5".*DECIMAL/],
    ['INT', 'true', /^BAD_VALUE Column a: "true"/],
    ['INT', '2147483648', /^OUT_OF_RANGE.*declare BIGINT/],
    ['BIGINT', '9223372036854775808', /^OUT_OF_RANGE/],
    ['DOUBLE', '1e999', /^OUT_OF_RANGE/],
    ['DECIMAL(4,2)', '100', /^OUT_OF_RANGE.*precision/],
    ['DECIMAL(4,2)', '1.234', /^OUT_OF_RANGE.*scale/],
    ['BOOLEAN', '1', /^BAD_VALUE/],
    ['BYTES', '"a b"', /base64/],
    ['DATE', '"2025-02-29"', /^BAD_VALUE/],
    ['TIMESTAMP', '"+999999-01-01T00:00:00Z"', /^OUT_OF_RANGE/],
    ['ARRAY<INT>', '{}', /not a valid ARRAY<INTEGER>/],
    ['STRUCT<x INT>', '{"x":[]}', /Column a: Field x: "\[\]"/],
    ['INT', '01', /^INVALID_JSON Invalid JSON at byte 7/],
  ])('%s refuses %s', (type, json, expected) => {
    expect(refusal(() => read({ a: type }, `{"a":${json}}`))).toMatch(expected);
  });

  test('absent differs from NULL', () => {
    expect(read({ a: 'INT', b: 'INT' }, '{"b":null}')).toStrictEqual([undefined, null]);
    expect(write({ a: 'INT', b: 'INT' }, [undefined, null])).toBe('{"b":null}');
    expect(write({ a: 'INT' }, [undefined])).toBe('{}');
  });

  test('names match in any case and order, and the exact name wins', () => {
    expect(read({ userId: 'INT', é: 'INT' }, '{"\\u00c9":2,"other":[{}],"USERID":1}')).toEqual([1, 2]);
    expect(read({ id: 'INT' }, '{"id":1,"ID":2}')).toEqual([1]);
    expect(read({ id: 'INT' }, '{"ID":2,"id":1}')).toEqual([1]);
    expect(read({ id: 'INT', ID: 'INT' }, '{"ID":2,"id":1}')).toEqual([1, 2]);
  });

  test('the last of a repeated name counts, in whichever case the column is declared', () => {
    for (const name of ['id', 'ID']) {
      expect(read({ [name]: 'INT' }, '{"id":1,"id":2}')).toEqual([2]);
      expect(read({ [name]: 'INT' }, '{"id":1,"id":null}')).toEqual([null]);
      expect(read({ s: `STRUCT<${name} INT>` }, '{"s":{"id":1,"id":2}}')).toEqual([[2]]);
    }
    expect(read({ id: 'INT' }, '{"ID":1,"id":null,"ID":2}')).toEqual([null]);
  });

  test('columns that are not asked for stay absent', () => {
    const decode = jsonRowDecoder(columnsOf({ a: 'INT', b: 'INT' }), { only: [1] });
    expect(decode(spanOf('{"a":"x","b":2}'))).toStrictEqual([undefined, 2]);
  });

  test('strings in a file are read as its cells would be', () => {
    const readAt = (json: string, text = {}) =>
      jsonRowDecoder(columnsOf({ at: 'TIMESTAMP' }), { text })(spanOf(`{"at":${json}}`))[0];
    expect(readAt('"2001/01/01 00:47"')).toBe(parseTimestamp('2001-01-01T00:47Z'));
    expect(readAt('"2001-01-01T01:00:00"', { timezone: 'Europe/Paris' })).toBe(parseTimestamp('2001-01-01'));
    expect(readAt('1700000000000')).toBe(1_700_000_000_000_000n);
    expect(readAt('1700000000', { timestampFormat: 'epochSeconds' })).toBe(1_700_000_000_000_000n);
    expect(refusal(() => readAt('1700000000'))).toMatch(/^AMBIGUOUS_VALUE.*timestampFormat/);
  });

  test('what is not an object, not UTF-8 or too deep is a bad record', () => {
    expect(refusal(() => read({ a: 'INT' }, '[1]'))).toMatch(/^NOT_AN_OBJECT/);
    expect(refusal(() => checkJson(spanOf(Buffer.from('"caf\xe9"', 'latin1'))))).toMatch(/^BAD_ENCODING/);
    expect(refusal(() => read({ a: 'INT' }, `{"b":${'['.repeat(100_000)}`))).toMatch(/^JSON_TOO_DEEP/);
    checkJson(spanOf(`[${'[1],'.repeat(1000)}[]]`));
  });
});

describe('writing', () => {
  test.each([
    [0n, '1970-01-01T00:00:00Z'],
    [11_000n, '1970-01-01T00:00:00.011Z'],
    [-1n, '1969-12-31T23:59:59.999999Z'],
  ])('the timestamp %s', (micros, expected) => {
    expect(write({ at: 'TIMESTAMP' }, [micros])).toBe(`{"at":"${expected}"}`);
  });

  test('times as numbers', () => {
    expect(write({ a: 'TIMESTAMP', b: 'DATE', c: 'TIME' }, [1_500_000n, 3, 2000], { times: 'numeric' })).toBe(
      '{"a":1500,"b":3,"c":2}',
    );
  });

  test('a single column unwrapped, and a decimal at its scale', () => {
    expect(write({ id: 'STRING' }, ['x'], { unwrapped: true })).toBe('"x"');
    expect(write({ id: 'DECIMAL(5,2)' }, [new Decimal(5n)], { unwrapped: true })).toBe('5.00');
  });

  test('a name that looks like code is only a name', () => {
    const name = '"]); throw 1; /* `\\ \u2028';
    const json = write({ [name]: 'INT', constructor: 'INT' }, [1, 2]);
    expect(JSON.parse(json)).toEqual({ [name]: 1, constructor: 2 });
    expect(read({ [name]: 'INT' }, json)).toEqual([1]);
  });
});

test.each([
  ['INT', '1', '01'],
  ['DECIMAL', '1.5', '1.50'],
  ['BYTES', 'YQ==', 'YQ=='],
  ['TIMESTAMP', '2024-01-01T01:00:00+01:00', '2024-01-01T00:00:00Z'],
])('a MAP whose %s keys %s and %s are equal is refused', (type, first, second) => {
  const json = `{"m": {"${first}": 1, "${second}": 2}}`;
  expect(refusal(() => read({ m: `MAP<${type}, INT>` }, json))).toMatch(/Column m: Two keys of the MAP/);
});
