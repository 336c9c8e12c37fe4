import { expect, test } from 'vitest';
import { BadRecordError } from '../../core/common/errors.ts';
import { FUNCTIONS } from '../../sql/functions/library.ts';
import { compile } from './support/evaluate.ts';
import { referencePage } from './support/reference.ts';

const examples = FUNCTIONS.flatMap((each) => (each.kind !== 'aggregate' && each.example ? [each.example] : []));

test.each(examples)('the example %s is %s', (call, result) => {
  expect(compile(call).run()).toBe(result);
});

test('the reference lists each function as it is declared', async () => {
  await expect(referencePage()).toMatchFileSnapshot('../../docs/sql-functions.md');
});

const COLUMNS = 'n INT, s STRING, list ARRAY<INT>, tags MAP<STRING, INT>, nothing ARRAY<INT>';
const ROW = '{"n":10,"s":"a😀b😀c","list":[1,null,3],"tags":{"a":1,"__proto__":2}}';

test.each([
  ['TRANSFORM(list, x => REDUCE(list, n, (sum, y) => sum + COALESCE(x * y, 0)))', '[14,10,22]'],
  ['TRANSFORM(list, n => TRANSFORM(ARRAY[n], n => n + 1))', '[[2],[null],[4]]'],
  ['n + ARRAY_LENGTH(FILTER(list, x => x + 1 IN (2, n))) * n', '20'],
  ['TRANSFORM(tags, (k, v) => UCASE(k), (k, v) => v * 0.5)', '{"A":0.5,"__PROTO__":1.0}'],
  ['REDUCE(nothing, n, (sum, x) => sum + x)', '10'],
  ['ARRAY_DISTINCT(ARRAY[CAST(10.0 AS DECIMAL), CAST(10 AS DECIMAL), CAST(100 AS DECIMAL)])', '[10.0,100]'],
  ["ARRAY[n, '2.5']", '[10.0,2.5]'],
  ['CAST(STRUCT(b := n, a := list) AS STRUCT<a ARRAY<STRING>, c INT>)', '{"a":["1",null,"3"],"c":null}'],
  ['list = ARRAY[1.0, NULL, 3]', 'true'],
  ["INSTR(s, '😀', 1, 2) * 10 + INSTR(s, '😀', -3)", '42'],
  ["LPAD(s, 2, '-') || RPAD('', 2, '😀')", 'a😀😀😀'],
  ["FROM_BYTES(SUBSTRING(CONCAT(TO_BYTES('ff00', 'hex'), TO_BYTES('80', 'hex')), 2), 'hex')", '0080'],
  [`EXTRACTJSONFIELD('{"a,": "]", "b": [{"c": 12345678901234567890.10}]}', '$.b[0].c')`, '12345678901234567890.10'],
  [`JSON_ITEMS('[[], {}, "", "a b"]')`, JSON.stringify(['[]', '{}', '""', '"a b"'])],
  ["FORMAT_TIMESTAMP(TIMESTAMP '2024-03-31T01:00:00', 'HH:mm', 'Europe/Berlin')", '03:00'],
  ['TRUNC(1299, -2)', '1200'],
  ["SPLIT_TO_MAP('token=YQ==;bare;empty=', ';', '=')", '{"token":"YQ==","empty":""}'],
])('%s is %s', (expression, result) => {
  expect(compile(expression, COLUMNS).run(ROW)).toBe(result);
});

test.each([
  ['GENERATE_SERIES(1, n * 1000000)', /the limit is 1000000/],
  ["LPAD(s, n * 1000000, 'x')", /the limit is 1000000/],
  ["TO_BYTES(s, 'hex')", /not a valid hex/],
  ["PARSE_DATE(s, 'yyyy')", /not a valid time/],
  ["FORMAT_TIMESTAMP(FROM_UNIXTIME(0), 'H', s)", /Unknown time zone/],
  ["REGEXP_EXTRACT('(' || s, s)", /not a valid regular expression/],
  ['JSON_KEYS(s)', /not a valid JSON/],
  ["CAST(MAP('1' := n, '01' := 2) AS MAP<INT, INT>)", /Two keys of the MAP/],
])('%s makes the record a bad one', (expression, message) => {
  const { run } = compile(expression, COLUMNS);
  expect(() => run(ROW)).toThrow(BadRecordError);
  expect(() => run(ROW)).toThrow(message);
});

test('a regular expression does not backtrack without bound', () => {
  const { run } = compile("REGEXP_EXTRACT('^(a+)+$', s)", 's STRING');
  expect(run(JSON.stringify({ s: `${'a'.repeat(5000)}!` }))).toBe('NULL');
});
