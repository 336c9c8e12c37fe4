import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { loadPipeline } from '../../app/pipeline/load.ts';
import { PipelineMistakes } from '../../app/pipeline/mistakes.ts';
import { describeError } from '../../core/common/errors.ts';
import { millrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

const SOURCE = `sources:
  orders:
    type: file
    path: orders.csv
    columns: { id: INT, amount: "DECIMAL(10,2)" }
`;

function load(yaml: string | Uint8Array, environment = {}, files = {}) {
  const folder = temporaryFolder({ 'p.yaml': yaml, 'orders.csv': 'id,amount\n1,2.50\n', ...files });
  return loadPipeline(`${folder}/p.yaml`, { environment, offline: true });
}

/** Each mistake as it is printed, without the folder. */
async function mistakesOf(...args: Parameters<typeof load>) {
  const error = await load(...args).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PipelineMistakes);
  return (error as PipelineMistakes).mistakes.map((mistake) =>
    describeError(mistake).replace(/^.*?\/(?=\w+\.\w+:)/, ''),
  );
}

describe('a mistake is reported with its place and a way out', () => {
  test.each([
    ['a top-level key', `${SOURCE}snks: {}`, /^p.yaml:6:1: Unknown key "snks".*Did you mean "sinks"/],
    ['a required key', 'sources:\n  a: { type: file, pth: a.csv }', /^p.yaml:2:20: .*"pth".*Did you mean "path"/],
    ['the key of the type', 'sources:\n  a: { typ: file, path: a.csv }', /^p.yaml:2:8: .*"typ".*Did you mean "type"/],
    ['a key of the runtime', `${SOURCE}    onEror: skip`, /^p.yaml:6:5: .*Did you mean "onError"/],
    ['a nested key', `${SOURCE}topics:\n  orders: { partitons: 4 }`, /^p.yaml:7:13: .*Did you mean "partitions"/],
    ['a connector', 'sources:\n  a: { type: fiel, path: a.csv }', /^p.yaml:2:14: .*"fiel".*Did you mean "file"/],
    ['a choice', `onError: deadletters\n${SOURCE}`, /^p.yaml:1:10: .*Did you mean "deadLetter"/],
    ['a number', `${SOURCE}topics:\n  orders: { partitions: four }`, /^p.yaml:7:25: .*must be a number, not "four"/],
    ['a column type', SOURCE.replace('INT', 'BIGNT'), /^p.yaml:5:20: .*Did you mean "BIGINT"/],
    ['a key column', `${SOURCE}    key: idd`, /^p.yaml:6:10: .*Did you mean "id"/],
    ['an unquoted comma', SOURCE.replaceAll('"', ''), /^p.yaml:5:44: .*quote one that holds a comma/],
    ['a tab', 'sources:\n\torders: {}', /^p.yaml:2:1: .*Indent with spaces/],
    ['a repeated key', `${SOURCE}    path: other.csv`, /^p.yaml:6:5: .*Remove or rename/],
    ['an unquoted pattern', 'sources:\n  a:\n    type: file\n    path: *.csv', /^p.yaml:4:11: .*put it in quotes/],
    ['an unset variable', SOURCE.replace('orders.csv', `\${INPUT}`), /^p.yaml:4:11: .*INPUT is not set/],
    [
      'a topic that nothing uses',
      `${SOURCE}topics:\n  order: { partitions: 4 }`,
      /^p.yaml:7:3: .*Did you mean "orders"/,
    ],
    [
      "a sink's input",
      `${SOURCE}sinks:\n  out: { type: file, path: o.csv, from: oders }`,
      /^p.yaml:7:41: .*Did you mean "orders"/,
    ],
    [
      'a column in a block of SQL',
      `${SOURCE}sql: |\n  CREATE STREAM s AS\n    SELECT amont FROM orders;`,
      /^p.yaml:8:12: .*Did you mean "amount"/,
    ],
    [
      'a name in folded SQL',
      `${SOURCE}sql: >\n  CREATE STREAM s AS\n  SELECT id FROM order_s;`,
      /^p.yaml:8:18: .*Did you mean "orders"/,
    ],
    ['a name in quoted SQL', `${SOURCE}sql: "CREATE STREAM s AS SELECT di FROM orders;"`, /^p.yaml:6:33: .*"id"/],
    ...['>', '', '"'].map((opening): [string, string, RegExp] => [
      `a comment that would swallow the next line of sql: ${opening}`,
      `${SOURCE}sql: ${opening}\n  CREATE STREAM s AS SELECT id FROM orders -- large\n  WHERE amount > 9;${opening === '"' ? '"' : ''}`,
      /^p.yaml:7:44: .*sql: \|/,
    ]),
    ...['env:INPUT', 'in.put', ' INPUT ', `INPUT\${A`, 'INPUT-a.csv', 'INPUT:?', `INPUT:-\${OTHER}`].map(
      (form): [string, string, RegExp] => [
        `a variable written as ${form}`,
        SOURCE.replace('orders.csv', `\${${form}}.csv`),
        /^p.yaml:4:11: .*\$\{NAME:-default\}/,
      ],
    ),
    ...[`'SELECT ''a'' -- b\n  WHERE'`, `"SELECT \\"a\\" -- b\n  WHERE"`].map((sql): [string, string, RegExp] => [
      `such a comment after an escape in ${sql}`,
      `${SOURCE}sql: ${sql}`,
      /^p.yaml:6:20: .*would swallow/,
    ]),
    [
      'such a comment in a filter',
      `${SOURCE}    transforms:\n    - type: filter\n      where: >\n        id > 1 -- new\n        AND amount > 9`,
      /^p.yaml:9:16: .*where: \|/,
    ],
    [
      'such a comment in a computed column',
      `${SOURCE}    transforms:\n    - type: add\n      computed:\n        due: amount -- net\n          + 5`,
      /^p.yaml:9:21: .*due: \|/,
    ],
    [
      "such a comment in a source's query",
      'sources:\n  a:\n    type: postgres\n    url: postgres://localhost/a\n    query: SELECT id FROM a -- paid\n      WHERE paid',
      /^p.yaml:5:29: .*query: \|/,
    ],
    ...['! orders.csv', '!secret orders.csv', '!!binary YQ==', '&Xy12'].map((value): [string, string, RegExp] => [
      `a value that YAML would cut short: ${value}`,
      SOURCE.replace('orders.csv', value),
      /^p.yaml:4:\d+: .*in quotes/,
    ]),
    [
      'a route for a value that its column cannot hold',
      `${SOURCE}    transforms: [{ type: route, by: id, topics: { one: a } }]`,
      /^p.yaml:6:56: .*"one" is not a valid INTEGER/,
    ],
    [
      'routes to two topics of one name',
      `${SOURCE}    transforms: [{ type: route, by: id, topics: { 1: a.b, 2: a_b } }]`,
      /^p.yaml:6:5: .*a\.b and a_b.*Rename one/,
    ],
    [
      "a name that two sources' topics go by",
      `${SOURCE}    transforms: [{ type: route, topic: a.b }]
  more: { type: file, path: orders.csv, transforms: [{ type: route, topic: a_b }] }
sinks:
  o: { type: file, path: o.csv, from: a_b }`,
      /^p.yaml:9:39: .*a\.b and a_b.*topic:/,
    ],
    ['indentation pasted from a page', `${SOURCE.replaceAll('  ', '\u00a0 ')}  a`, /Line 2 .*no-break space/],
    ['an empty file', '', /^p.yaml:1:1: .*sources, sql or sinks/],
    ['a list for a map', 'sources:\n  - type: file', /^p.yaml:1:1: sources must be a map/],
    ['an alias that holds itself', 'sources: &a { b: *a }', /nests deeper than 64/],
  ])('%s', async (_name, yaml, expected) => {
    expect(await mistakesOf(yaml)).toEqual([expect.stringMatching(expected)]);
  });

  test('in a SQL file', async () => {
    const files = { 'q.sql': '-- large orders\r\nCREATE STREAM s AS SELECT idd FROM orders;' };
    expect(await mistakesOf(`${SOURCE}sql: [q.sql]`, {}, files)).toEqual([
      expect.stringMatching(/^q.sql:2:27: .*"id"/),
    ]);
  });
});

test('every mistake is reported at once, and none that only follows from another', async () => {
  const mistakes = await mistakesOf(`nmae: shop
${SOURCE}  broken: { type: file, path: b.csv, columns: { id: NOPE } }
sql: |
  CREATE STREAM a AS SELECT nothing FROM orders;
  CREATE STREAM b AS SELECT id FROM broken;
  CREATE STREAM c AS SELECT * FROM a;
sinks:
  one: { type: file, path: one.csv, from: a }
  two: { type: file, path: two.csv, from: broken, formatt: csv }
`);
  expect(mistakes.map((mistake) => Number(mistake.split(':')[1]))).toEqual([1, 7, 9, 14]);
});

test('aliases cannot multiply a small file into a huge one', async () => {
  const levels = Array.from({ length: 12 }, (_, i) => `l${i + 1}: &l${i + 1} [${Array(9).fill(`*l${i}`)}]`);
  expect(await mistakesOf(['l0: &l0 x', ...levels].join('\n'))).toEqual([expect.stringMatching(/more than 200000/)]);
});

test('steps that feed each other are refused', async () => {
  const mistakes = await mistakesOf(`sql: |
  CREATE STREAM a (n INT) WITH (kafka_topic='loop', value_format='JSON');
  CREATE STREAM b AS SELECT n FROM a;
  CREATE STREAM c WITH (kafka_topic='loop') AS SELECT n FROM b;
`);
  expect(mistakes).toEqual([expect.stringMatching(/feed each other.*b → c → b/)]);
});

test('text keeps its spelling, and a variable is never read as YAML or filled in twice', async () => {
  const secret = `>a #b$&"c\${HOME}`;
  const pipeline = await load(
    `name: 007\nlog:\n  data: \${DATA}\ntopics:\n  1e3:\n    partitions: \${COUNT:-4}\n${SOURCE}    topic: 1e3`,
    { DATA: secret, HOME: 'home' },
  );
  expect(pipeline.name).toBe('007');
  expect(pipeline.dataDirectory.endsWith(secret)).toBe(true);
  expect(pipeline.topics.get('1e3')).toEqual({ partitions: 4 });
  expect(pipeline.steps[0]!.writes).toEqual(['1e3']);
});

test('a standard tag is allowed, and !!str makes text of null', async () => {
  expect((await load(`${SOURCE}    skipRows: !!int 0\n    topic: !!str null`)).steps[0]!.writes).toEqual(['null']);
});

test('folded SQL may hold dashes that swallow nothing', async () => {
  const sql = "sql: >\n  -- first\n\n  CREATE STREAM s AS SELECT '--' AS d /* --\n  */ FROM orders; -- last\n";
  expect((await load(SOURCE + sql)).steps).toHaveLength(2);
});

test("a wrong value from a variable is shown as the reference, not the variable's content", async () => {
  const [mistake] = await mistakesOf(`onError: \${POLICY}\n${SOURCE}`, { POLICY: 'hunter2' });
  expect(mistake).toContain(`\${POLICY}`);
  expect(mistake).not.toContain('hunter2');
});

test('a byte order mark, CRLF, anchors and merged keys change nothing', async () => {
  const yaml = `\ufeff${SOURCE.replace('orders:', 'orders: &shared')}  again: { <<: *shared, topic: copy }\n`;
  const { steps } = await load(yaml.replaceAll('\n', '\r\n'));
  expect(steps.map(({ writes }) => writes)).toEqual([['orders'], ['copy']]);
});

test('a file in another encoding is refused by name', async () => {
  await expect(load(Buffer.from(`\ufeff${SOURCE}`, 'utf16le'))).rejects.toThrow(/not UTF-8/);
});

test.each([
  [['run', 'p.yaml', '--once'], /^p.yaml:6:1: Unknown key "snks"/],
  [['check', 'p.yaml'], /^p.yaml:6:1: Unknown key "snks"/],
  [['run', 'missing.yaml'], /no such file/],
  [['run', 'p.yaml', '--finish'], /Add --once/],
  [['run', 'p.yaml', '--onse'], /--once/],
  [['rnu'], /run/],
])('millrace %j exits with 2 and writes nothing', async (args, expected) => {
  const cwd = temporaryFolder({ 'p.yaml': `${SOURCE}snks: {}` });
  expect(await millrace(args, { cwd })).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringMatching(expected),
  });
  expect(readdirSync(cwd)).toEqual(['p.yaml']);
});

test("offline, what reads a database's tables is left unchecked, and the rest is checked", async () => {
  const yaml = `${SOURCE}  crm: { type: postgres-cdc, url: "postgres://127.0.0.1/crm", tables: [public.people] }
topics:
  crm.public.people: { partitions: 2 }
sql: |
  CREATE TABLE crm_named AS SELECT id, name FROM crm_people;
  CREATE STREAM ids AS SELECT id FROM orders;
sinks:
  people: { type: file, path: people.csv, from: crm_people }
  named: { type: file, path: named.csv, from: crm_named }
  all: { type: file, path: all.csv, from: crm }
`;
  expect((await load(yaml)).unreadSources).toEqual(['crm']);
  expect(await mistakesOf(yaml.replace('id FROM orders', 'di FROM orders'))).toEqual([expect.stringMatching(/"di"/)]);
});
