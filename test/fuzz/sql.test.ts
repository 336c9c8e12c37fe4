import { expect } from 'vitest';
import { FUNCTIONS } from '../../sql/functions/library.ts';
import { planScript } from '../../sql/plan-script.ts';
import type { Dice } from '../faults/simulation/world/dice.ts';
import { compile } from '../sql/support/evaluate.ts';
import { BUG, damageText, fuzz, refusalOf } from './fuzzing.ts';

const COLUMNS = `i INT, n BIGINT, d DOUBLE, c DECIMAL(6,2), s STRING, b BOOLEAN, t TIMESTAMP, y BYTES, l ARRAY<INT>,
  m MAP<STRING, INT>, r STRUCT<x INT>`;
const DECLARATIONS = `CREATE STREAM a (k INT KEY, ${COLUMNS}); CREATE TABLE u (k INT PRIMARY KEY, v STRING);`;
const STATEMENTS = [
  "CREATE STREAM z (k STRING KEY, v MAP<STRING, ARRAY<DECIMAL(4,1)>>, h BYTES HEADER('h')) WITH (KAFKA_TOPIC='z', PARTITIONS=2);",
  "CREATE STREAM z AS SELECT k, r->x, l[1], m['a'] AS e, CASE WHEN b THEN -i ELSE 2 END AS f FROM a WHERE s LIKE 'a%' ESCAPE '!';",
  'CREATE STREAM z AS SELECT k, TRANSFORM(l, x => x * 2) AS e, EXPLODE(l) AS f, STRUCT(p := 1.5e3) AS g FROM a PARTITION BY k;',
  'CREATE TABLE z AS SELECT s, COUNT(*), TOPK(i, 2) FROM a WINDOW HOPPING (SIZE 2 HOURS, ADVANCE BY 1 HOUR, GRACE PERIOD 1 DAY) GROUP BY s;',
  'CREATE STREAM z AS SELECT * FROM a LEFT JOIN u ON a.k = u.k EMIT CHANGES; -- note\n/* more */ INSERT INTO z SELECT * FROM z;',
  `DEFINE v = 'i'; SET 'auto.offset.reset' = 'earliest'; INSERT INTO a (k, \${v}, \`s\`) VALUES (1, 2, 'it''s');`,
  'CREATE TYPE p AS STRUCT<q INT>; CREATE OR REPLACE STREAM z (v p); DROP STREAM IF EXISTS z;',
];
const EXTRAS = [
  ...'()[]<>,;.\'"`*-\\\0é😀',
  '/*',
  '--',
  '${',
  '->',
  '=>',
  ' NOT ',
  ' NULL ',
  '__proto__',
  'constructor',
  '9'.repeat(30),
  '1e999',
  '0',
  'ARRAY[',
  'ARRAY<',
];

fuzz('a damaged script gives a plan, or mistakes that lie inside it', 1500, ['planned', 'refused'], () => (dice) => {
  const script = damageText(dice, dice.pick(STATEMENTS), EXTRAS);
  let mistakes: ReturnType<typeof planScript>['mistakes'];
  try {
    ({ mistakes } = planScript([DECLARATIONS, script], { relations: [], broken: [] }));
  } catch (error) {
    throw new Error(`${error} for ${script}`, { cause: error });
  }
  for (const { error, offset } of mistakes) {
    refusalOf(error, script);
    expect(offset >= 0 && offset <= script.length, script).toBe(true);
  }
  return mistakes.length === 0 ? 'planned' : 'refused';
});

const LEAVES = [
  ...'indcsbtylmr',
  ...'issn',
  'NULL',
  '0',
  '-1',
  '2',
  '1.50',
  '1e308',
  "''",
  "'a'",
  "'(\\'",
  `'\${"'`,
  "'UTC'",
  "'yyyy'",
];
const OPERATORS = ['+', '-', '*', '/', '%', '||', '=', '<', 'AND', 'LIKE', 'IS DISTINCT FROM'];
const CASTS = ['INT', 'BIGINT', 'DOUBLE', 'DECIMAL(3,1)', 'STRING', 'BOOLEAN', 'TIMESTAMP', 'DATE', 'ARRAY<STRING>'];
const ROWS = [
  '{}',
  '{"i":3,"n":4,"d":0.5,"c":1.25,"s":"a,b","b":true,"t":0,"y":"AQI=","l":[1,null],"m":{"a":1},"r":{"x":1}}',
  '{"i":-2147483648,"n":9223372036854775807,"d":"NaN","c":-9999.99,"s":"😀","b":false,"t":-1,"y":"","l":[],"m":{},"r":{}}',
];

function expressionOf(dice: Dice, depth: number): string {
  if (depth === 0) return dice.pick(LEAVES);
  const part = () => expressionOf(dice, dice.chance(0.8) ? 0 : depth - 1);
  const call = () => `${dice.pick(FUNCTIONS).name}(${Array.from({ length: dice.pick([1, 1, 1, 2, 2, 3]) }, part)})`;
  return dice.pick([
    call,
    call,
    call,
    () => `(${part()} ${dice.pick(OPERATORS)} ${part()})`,
    () => `CAST(${part()} AS ${dice.pick(CASTS)})`,
    () => `CASE WHEN b THEN ${part()} ELSE ${part()} END`,
    () => `${dice.pick(['l', 'm', `ARRAY[${part()}]`])}[${part()}]`,
  ])();
}

fuzz(
  'any expression is refused, or gives each row a value or an error of ours',
  1500,
  ['computed', 'refused'],
  () => (dice) => {
    const expression = expressionOf(dice, 3);
    let run: (json: string) => string;
    try {
      ({ run } = compile(`${expression} AS e`, COLUMNS));
    } catch (error) {
      refusalOf(error, expression);
      return 'refused';
    }
    for (const row of ROWS) {
      let text = '';
      try {
        text = run(row);
      } catch (error) {
        refusalOf(error, `${expression} on ${row}`);
      }
      expect(text, expression).not.toMatch(BUG);
      expect(text, expression).not.toContain('undefined');
    }
    return 'computed';
  },
);
