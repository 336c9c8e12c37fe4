import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { loadPipeline } from '../../app/pipeline/load.ts';
import type { PipelineMistakes } from '../../app/pipeline/mistakes.ts';
import { describePlugins, pipelineSchema, referencePage } from '../../app/pipeline/reference.ts';
import { describeError } from '../../core/common/errors.ts';
import { openLog } from '../../core/index.ts';
import { millrace } from '../support/command.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { connect } from './postgres/support.ts';

// Each test starts several processes.
vi.setConfig({ testTimeout: 240_000 });

function project(files: Record<string, string>) {
  const cwd = temporaryFolder(files);
  const read = (name: string) => readFileSync(join(cwd, name), 'utf8');
  const run = async (command: string, env: Record<string, string> = {}) => {
    const outcome = await millrace(command.split(' '), { cwd, env });
    expect(outcome.status, outcome.stderr).toBe(0);
    return outcome;
  };
  const letters = async () =>
    (await run('dead-letters list p.yaml')).stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  const edit = (from: string, to: string) => writeFileSync(join(cwd, 'p.yaml'), read('p.yaml').replace(from, to));
  return { cwd, read, run, letters, edit };
}

const source = (path: string, more = '') =>
  `sources: { a: { type: file, path: "${path}", columns: { id: INT }${more} } }\n`;
const sink = (name: string, path: string, more = '') => `${name}: { type: file, path: ${path}, from: a${more} }`;

test.each([
  [
    `${source('*.csv')}sinks: { ${sink('b', 'out.csv')} }`,
    /p.yaml:2:10: The source a would read .*out.csv, which the sink b writes/,
  ],
  [`${source('data/')}sinks: { ${sink('b', 'data/o.csv', ', rotate: { size: 1MB }')} }`, /would read .*o-000001.csv/],
  [`${source('**/*.csv')}sinks: { ${sink('b', 'x/y/o.csv')} }`, /would read/],
  [`${source('*.csv')}sinks: { ${sink('b', 'x/o.csv')}, ${sink('c', 'o.jsonl')} }`, /^no mistake$/],
  [`${source('in.csv')}sinks: { ${sink('b', 'o.csv')}, ${sink('c', 'x/../o.csv')} }`, /The sinks b and c both write/],
  [source('in.csv', ', transforms: [{ type: msak }]'), /Unknown type "msak". Did you mean "mask"/],
  [source('in.csv', ', transforms: [{ type: drop, colums: id }]'), /Unknown key "colums".*Did you mean "columns"/],
  [source('in.csv', ', transforms: [{ type: mask, columns: id, tables: b }]'), /No table matches "b"/],
  [source('in.csv', ', transforms: [{ type: ./gone.ts }]'), /There is no file .\/gone.ts/],
])('check finds what is wrong with files and transforms (%#)', async (text, expected) => {
  const file = join(temporaryFolder({ 'p.yaml': text }), 'p.yaml');
  const outcome = await loadPipeline(file, { environment: {}, offline: true }).then(
    () => 'no mistake',
    (error: PipelineMistakes) => error.mistakes.map(describeError).join('\n'),
  );
  expect(outcome).toMatch(expected);
});

test("users' connectors and transforms load from TypeScript files and packages, and their secrets stay hidden", async () => {
  const { read, run, letters } = project({
    'counter.ts': `
      import { BadRecordError, defineSource, z } from 'millrace/connect';
      export default defineSource({
        config: z.strictObject({ upTo: z.int(), password: z.string() }),
        describe: async ({ name }) => [{ name, topic: name, kind: 'stream', key: [], columns: [{ name: 'n', type: { kind: 'INTEGER' } }] }],
        async open({ config, tables, output, reject }) {
          const rows = await output(tables[0]!);
          const poll = async () => {
            for (let n: number = 1; n <= config.upTo; n++) rows.write([n]);
            reject(new BadRecordError('REFUSED', { message: 'No entry with ' + config.password }), { key: null, value: null, origin: {} });
            return 'caughtUp';
          };
          return { poll, checkpoint() {}, async wait() {}, async close() {} };
        },
      });`,
    'double.ts': 'export default (row: { n: number }) => ({ n: row.n * 2 });',
    'node_modules/printer/package.json': '{"type":"module","exports":{"import":"./index.js"}}',
    'node_modules/printer/index.js': `
      import { appendFileSync } from 'node:fs';
      import { defineSink, z } from 'millrace/connect';
      const write = (record) => appendFileSync('printed', record.row().join());
      export const sink = defineSink({ config: z.object({}), open: async () => ({ write, async prepare() {}, async close() {} }) });`,
    'p.yaml': `
onError: deadLetter
sources: { numbers: { type: ./counter.ts, upTo: 3, password: "\${PW:-unset}", transforms: [{ type: ./double.ts }] } }
sinks: { out: { type: printer, from: numbers } }`,
  });
  const { stderr } = await run('run p.yaml --once', { PW: '>a #b$&"c' });
  expect(read('printed')).toBe('246');
  expect(stderr).toContain('No entry with [hidden]');
  expect(await letters()).toMatchObject([{ error: 'No entry with [hidden]' }]);
});

test('dead letters of a source, a repartitioned query and a sink are replayed once, and those that fail stay', async () => {
  const { read, run, letters, edit } = project({
    'in.csv': 'kind,n\na,1\nb,1.234\nc,0\nd,bad\n',
    'p.yaml': `
onError: deadLetter
topics: { rows: { partitions: 2 } }
sources: { rows: { type: file, path: in.csv, columns: { n: INT, kind: STRING } } }
sql: |
  CREATE TABLE shares AS SELECT kind, COUNT(*) AS seen, 10 / SUM(CASE WHEN n = 0 THEN 0 ELSE 1 END) AS share FROM rows GROUP BY kind;
sinks:
  report: { type: file, path: shares.csv, from: shares }
  plain: { type: file, path: plain.jsonl, from: rows, transforms: [{ type: filter, where: 1 / (n - 1) < 5 }] }`,
  });
  await run('run p.yaml --once');
  const before = await letters();
  expect(before.map(({ step }) => step).sort()).toEqual(['plain', 'rows', 'rows', 'shares']);
  expect(before[0]).toMatchObject({ origin: { file: 'in.csv', line: 3 }, value: 'b,1.234' });
  expect(before.find(({ step }) => step === 'shares').origin.topic).toMatch(/^p\.repartition\.shares\./);
  edit('1 / (n - 1) < 5', 'n >= 0');
  edit('10 / SUM(CASE WHEN n = 0 THEN 0 ELSE 1 END)', '10 + SUM(CASE WHEN n = 0 THEN 0 ELSE 1 END)');
  edit('path: in.csv', 'path: in.csv, thousandsSeparator: "."');
  for (const _time of [1, 2]) await run('dead-letters replay p.yaml');
  expect(read('shares.csv')).toBe('kind,seen,share\na,1,10\nb,1,11\nc,1,10\n');
  expect(
    read('plain.jsonl')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line).kind)
      .sort(),
  ).toEqual(['a', 'b', 'c']);
  expect(await letters()).toMatchObject([{ step: 'rows', value: 'd,bad' }]);
});

test('a replay brings back no row that a later one has replaced, nor any from before a reset', async () => {
  const { cwd, read, run, letters, edit } = project({
    'in.csv': 'id,n\n1,x\n2,y\n1,5\n',
    'p.yaml': `
onError: deadLetter
sources: { rows: { type: file, path: in.csv, key: id, as: table } }
sinks: { out: { type: file, path: out.csv, from: rows, transforms: [{ type: filter, where: CAST(n AS INT) > 0 }] } }`,
  });
  await run('run p.yaml --once');
  edit('CAST(n AS INT) > 0', "n <> 'z' OR CAST(n AS INT) > 0");
  appendFileSync(join(cwd, 'in.csv'), '3,z\n');
  await run('dead-letters replay p.yaml');
  expect(read('out.csv')).toBe('id,n\n1,5\n2,y\n');
  await run('reset p.yaml out');
  expect(await letters()).toEqual([]);
});

test.runIf(hasPostgres)(
  'a row that a database refused is replayed, and stays a dead letter while it is refused',
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.remove());
    const database = await connect(postgres.url());
    await database.run('CREATE TABLE a (id int CONSTRAINT small CHECK (id < 2) CHECK (id < 3))');
    const { run, letters } = project({
      'in.csv': 'id\n1\n2\n3\n',
      'p.yaml': `name: p\nonError: deadLetter\n${source('in.csv')}sinks: { b: { type: postgres, url: "${postgres.url()}", from: a } }`,
    });
    await run('run p.yaml --once');
    await database.run('ALTER TABLE a DROP CONSTRAINT small');
    await run('dead-letters replay p.yaml');
    expect([await database.lines('a'), await letters()]).toMatchObject([['(1)', '(2)'], [{ value: '{"id":3}' }]]);
  },
);

test('destroy keeps the records unless told otherwise', async () => {
  const { cwd, read, run } = project({
    'in.csv': 'id\n1\n',
    'p.yaml': `${source('in.csv')}sql: CREATE TABLE n AS SELECT id, COUNT(*) AS n FROM a GROUP BY id;\nsinks: { ${sink('b', 'o.jsonl')} }`,
  });
  const topics = async () => {
    const log = await openLog({ data: join(cwd, '.millrace/p') });
    const names = await log.admin.listTopics().finally(() => log.close());
    return names.filter((name) => !name.startsWith('__')).sort();
  };
  await run('run p.yaml --once');
  expect((await run('destroy p.yaml')).stderr).toMatch(/Kept the topics a, n/);
  expect(await topics()).toEqual(['a', 'n']);
  await run('destroy p.yaml --topics');
  expect([await topics(), read('o.jsonl')]).toEqual([[], '{"id":1}\n']);
});

test('the reference page and the JSON Schema come from the connectors', async () => {
  const plugins = await describePlugins([], '.');
  await expect(referencePage(plugins)).toMatchFileSnapshot('../../docs/pipeline-reference.md');
  const isValid = new Ajv({ strict: false }).compile(pipelineSchema(plugins));
  expect(isValid(parse(readFileSync('examples/shop/pipeline.yaml', 'utf8')))).toBe(true);
  const mistakes = [', tabel: x', ', transforms: [{ type: mask }]', ', transforms: [{ type: mask, columns: [id] }]'];
  expect(mistakes.map((more) => isValid(parse(source('in.csv', more))))).toEqual([false, false, true]);
});
