import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeError } from '../../core/common/errors.ts';
import { planScript } from '../../sql/plan-script.ts';

const DECLARATIONS = `
  CREATE STREAM orders (id BIGINT KEY, customer INT, amount DECIMAL(10,2), note STRING, at TIMESTAMP, weight DOUBLE);
  CREATE TABLE customers (id INT PRIMARY KEY, country STRING, note STRING);
  CREATE TABLE rates (base STRING PRIMARY KEY, day BIGINT PRIMARY KEY, rate DOUBLE);
  CREATE TABLE hourly AS SELECT customer, COUNT(*) AS n FROM orders WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY customer;`;

const plan = (script: string, broken: string[] = []) => planScript([DECLARATIONS, script], { relations: [], broken });
const stream = (query: string) => `CREATE STREAM s AS SELECT ${query}`;
const table = (query: string) => `CREATE TABLE t AS SELECT ${query}`;
const JOIN = 'FROM orders o JOIN customers c ON o.customer = c.id';

/** A ^ marks each place where a mistake must be reported. */
function expectMistakes(marked: string, ...expected: RegExp[]) {
  const offsets = [...marked.matchAll(/\^/g)].map(({ index }, position) => index - position);
  const found = plan(marked.replaceAll('^', '')).mistakes.map(({ script, offset, error }) => ({
    script,
    offset,
    text: `${error.code} ${describeError(error)}`,
  }));
  expect(found).toEqual(
    offsets.map((offset, index) => ({ script: 1, offset, text: expect.stringMatching(expected[index]!) })),
  );
}

test.each([
  [stream('^amont FROM orders'), /Unknown column "amont". Did you mean "amount"/],
  [stream('^`AMOUNT` FROM orders'), /Did you mean "amount"/],
  [stream('id FROM ^order_s'), /Did you mean "orders"/],
  [stream('^orders.id FROM orders o'), /Did you mean "o"/],
  [stream(`c.^contry ${JOIN}`), /Did you mean "country"/],
  [stream(`^note ${JOIN}`), /SQL_AMBIGUOUS_NAME.*o.note or c.note/],
  [stream('^UCAS(note) FROM orders'), /Did you mean "UCASE"/],
  [stream('CAST(id AS ^BIGNT) FROM orders'), /Did you mean "BIGINT"/],
  [stream('id FROM orders WHER ^id > 1'), /Did you mean WHERE/],
  [stream('id, amount AS ^ID FROM orders'), /appears twice/],
  [stream('^NULL AS n FROM orders'), /CAST\(NULL AS/],
  [stream('note ^+ 1 FROM orders'), /STRING and INTEGER/],
  [stream('id FROM orders WHERE note ^= 1'), /cannot mix STRING with INTEGER/],
  [stream('id FROM orders WHERE ^amount'), /WHERE must be BOOLEAN/],
  [stream("id FROM orders WHERE at ^> '2025-02-30'"), /not a valid TIMESTAMP/],
  [stream("^CASE WHEN id > 1 THEN 1 ELSE 'no' END FROM orders"), /CASE cannot mix/],
  [stream('^CAST(at AS BIGINT) FROM orders'), /UNIX_TIMESTAMP/],
  [stream('^LEN(id) FROM orders'), /cannot take \(BIGINT\).*LEN\(STRING\)/],
  [stream('1 ^/ 0 FROM orders'), /divide 1 by zero/],
  [stream('^1e999 FROM orders'), /does not fit in DOUBLE/],
  [stream('^WINDOWSTART FROM orders'), /no window here/],
  [stream('id FROM orders WHERE ^COUNT(*) > 1'), /cannot be used in WHERE/],
  [stream('id FROM orders HAVING id ^> 1'), /HAVING needs a GROUP BY/],
  [stream('id FROM orders ^EMIT FINAL'), /Add a WINDOW/],
  [stream('id FROM orders ^WINDOW TUMBLING (SIZE 1 DAY)'), /WINDOW needs a GROUP BY/],
  [stream('id FROM orders PARTITION BY ^customer'), /not selected/],
  ['^CREATE STREAM s AS SELECT customer, COUNT(*) FROM orders GROUP BY customer', /Write CREATE TABLE/],
  ['^CREATE TABLE t AS SELECT id FROM orders', /Write CREATE STREAM/],
  ['CREATE TABLE t AS ^SELECT country FROM customers', /customers.id is the result's key/],
  [table('customer, ^amount FROM orders GROUP BY customer'), /orders.amount can differ/],
  [table('^customer, COUNT(*) FROM orders GROUP BY 1'), /a number there is a constant/],
  [table('COUNT(*) FROM orders GROUP BY ^customer'), /Add it to SELECT/],
  [table('customer, SUM(^MAX(amount)) FROM orders GROUP BY customer'), /another aggregate/],
  [table('customer, ^SUM(note) FROM orders GROUP BY customer'), /SUM cannot take \(STRING\)/],
  [table('customer, ^SUM(*) FROM orders GROUP BY customer'), /cannot take \*/],
  [table('country, ^LATEST_BY_OFFSET(id) FROM customers GROUP BY country'), /cannot take back a row/],
  [table('id, ^ROWTIME FROM customers'), /name of a pseudo column/],
  [table('id, ^EXPLODE(ARRAY[1]) FROM customers'), /cannot be used in a query over a table/],
  ['CREATE TABLE t AS ^SELECT id FROM customers WHERE RANDOM() < 0.5', /can change between calls/],
  [stream('id FROM orders WHERE note ^= NULL'), /Write IS NULL/],
  [stream("^REGEXP_EXTRACT('(?=a)', note) FROM orders"), /no back-references or look-around/],
  [stream('FILTER(ARRAY[id], ^x => x) FROM orders'), /result must be BOOLEAN/],
  [stream('id FROM orders ^LIMIT 1'), /keeps running/],
  ["^SET 'compatability'='ksqldb'", /Did you mean "compatibility"/],
  ['CREATE STREAM ^s (k MAP<STRING, INT> KEY, a INT)', /different orders/],
  [table('country FROM customers ^WINDOW TUMBLING (SIZE 1 DAY) GROUP BY country'), /needs a stream/],
  [table('id FROM orders WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY ^1 DAY) GROUP BY id'), /at most its SIZE/],
  [stream('o.id FROM orders o JOIN customers c ON o.note ^= c.note'), /whole primary key.*c.id/],
  [stream('o.id FROM orders o JOIN rates r ON o.note ^= r.base'), /r.base AND … = r.day/],
  [stream('o.id FROM orders o JOIN rates r ON o.note ^= r.base AND o.weight = r.day'), /DOUBLE cannot tell/],
  [stream('o.id FROM orders o JOIN ^orders p ON o.id = p.id'), /needs a time bound/],
  [stream('o.id FROM customers c JOIN ^orders o ON o.customer = c.id'), /Put the stream after FROM/],
  [stream('o.id FROM orders o JOIN ^hourly h ON o.customer = h.customer'), /cannot match those of hourly/],
  [stream('o.id FROM orders o JOIN customers ^o ON 1 = 1'), /alias of its own/],
  ['CREATE STREAM ^ORDERS (a INT)', /already a stream or table/],
  ['CREATE STREAM ^`a.b` AS SELECT id FROM orders', /cannot name a query/],
  ['CREATE TABLE ^t (a INT)', /no primary key/],
  ['CREATE TABLE t (a INT ^KEY, b INT)', /Write PRIMARY KEY/],
  ["CREATE STREAM s (a INT) WITH (^kafka_topik='x')", /Did you mean "KAFKA_TOPIC"/],
  ["CREATE STREAM s (a INT) WITH (kafka_topic=^'a/b')", /cannot name a topic/],
  ["CREATE STREAM s (a INT) WITH (format=^'JSN')", /Did you mean "JSON"/],
  ["CREATE STREAM ^s WITH (value_format='AVRO')", /lists no value columns/],
  ["CREATE STREAM s (a INT, b INT) WITH (value_format=^'KAFKA')", /KAFKA format cannot hold/],
  ['CREATE STREAM s (a INT) WITH (partitions=^0)', /from 1 to 10000/],
  ["CREATE STREAM s (a INT) WITH (timestamp=^'a')", /cannot give event time/],
  ["^RUN SCRIPT 'more.sql'", /millrace sql/],
  [
    `CREATE STREAM timed (n INT, at TIMESTAMP) WITH (TIMESTAMP='at'); INSERT INTO timed (n) VALUES (^1)`,
    /at gives event time, but is NULL/,
  ],
  [
    `CREATE TABLE counted AS SELECT COUNT(*) AS n FROM orders;
    CREATE STREAM ^intruder WITH (KAFKA_TOPIC='counted') AS SELECT * FROM orders`,
    /only one query/,
  ],
  [
    `CREATE TABLE hours AS SELECT id, COUNT(*) AS n FROM orders WINDOW TUMBLING (SIZE 1 HOUR) GROUP BY id;
    CREATE TABLE days AS SELECT id, COUNT(*) AS n FROM orders WINDOW TUMBLING (SIZE 1 DAY) GROUP BY id;
    CREATE TABLE shares AS SELECT h.id, h.n / d.n AS share FROM hours h JOIN ^days d ON h.id = d.id`,
    /windows of 3600000 ms cannot match/,
  ],
  ['CREATE STREAM made AS SELECT * FROM orders; INSERT INTO ^made (id) VALUES (1)', /Only the step that makes made/],
  [stream(`${'('.repeat(100)}^(1 FROM orders`), /SQL_LIMIT/],
])('%s', (marked, expected) => expectMistakes(marked, expected));

test('all the mistakes of a statement are reported, also within one expression', () => {
  expectMistakes(
    `CREATE TABLE t WITH (^partitons=2) AS SELECT ^custmer, SUM(^amont + ^wieght) FROM orders
     WHERE ^x = 1 AND note ^> 2 GROUP BY ^y HAVING MAX(^z) > 1`,
    ...[/partitons/, /custmer/, /amont/, /wieght/, /"x"/, /cannot mix/, /"y"/, /"z"/],
  );
});

test('what reads a broken relation is broken too, and is no further mistake', () => {
  const script = `CREATE STREAM a AS SELECT nope FROM orders; CREATE STREAM b AS SELECT * FROM A;
    CREATE STREAM c (x); CREATE STREAM d AS SELECT x FROM c; CREATE STREAM e AS SELECT x FROM given;
    CREATE STREAM f AS SELECT id FROM orders`;
  const { mistakes, broken, queries } = plan(script, ['given']);
  expect(mistakes.map(({ offset }) => offset)).toEqual([script.indexOf('nope'), script.indexOf(');')]);
  expect(broken).toEqual(['given', 'a', 'b', 'c', 'd', 'e']);
  expect(queries.map(({ name }) => name)).toEqual(['hourly', 'f']);
});

test('a plan says what is declared, read and written', () => {
  const script = `CREATE STREAM IF NOT EXISTS orders (other INT); CREATE STREAM x (a INT) WITH (partitions=3);
    CREATE STREAM Joined WITH (kafka_topic='out') AS SELECT o.id ${JOIN}`;
  const { mistakes, declared, queries } = plan(script);
  expect(mistakes).toEqual([]);
  expect(declared.at(-1)).toMatchObject({ name: 'x', topic: 'x', partitions: 3 });
  const offset = script.indexOf('Joined');
  expect(queries.at(-1)).toMatchObject({
    name: 'Joined',
    reads: ['orders', 'customers'],
    writes: ['out'],
    script: 1,
    offset,
  });
});

test('too long a chain of operators, or too many columns, is one mistake', () => {
  for (const query of [Array(30_000).fill('id').join('+'), Array(20_000).fill('*').join(',')]) {
    expect(plan(stream(`${query} FROM orders`)).mistakes.map(({ error }) => error.code)).toEqual(['SQL_LIMIT']);
  }
});

test('a script with words dropped or swapped gives a plan or mistakes, and never throws', () => {
  const words =
    table(`c.country , CASE WHEN SUM ( o.amount ) > 1.5 THEN 'a' ELSE NULL END , WINDOWSTART AS w , COUNT ( * )
    ${JOIN} AND o.at IS NOT NULL WINDOW TUMBLING ( SIZE 1 DAY ) WHERE CAST ( o.id AS INT ) IN ( 1 , NULL )
    GROUP BY c.country HAVING MIN ( weight ) BETWEEN 1 AND 2 EMIT FINAL ;`).split(/\s+/);
  const edit = fc.tuple(fc.nat(words.length - 1), fc.constantFrom('', ...words));
  expect(plan(words.join(' ')).mistakes).toEqual([]);
  fc.assert(
    fc.property(fc.array(edit, { minLength: 1, maxLength: 3 }), (edits) => {
      const script = edits.reduce((all, [index, word]) => all.with(index, word), words).join(' ');
      const { mistakes, queries } = plan(script);
      expect(mistakes.length > 0 || queries.length === 2).toBe(true);
    }),
    { numRuns: 3000 },
  );
});
