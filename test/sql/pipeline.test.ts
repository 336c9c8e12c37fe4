import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { millrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

const PIPELINE = `functions: [./words.ts]
sources:
  titles: { type: file, path: titles.csv }
  notes: { type: file, path: notes.csv }
sql: |
  CREATE STREAM texts (text STRING);
  CREATE TABLE counts AS SELECT word, COUNT(*) AS n FROM (SELECT WORDS(text) AS word FROM texts) GROUP BY word;
  INSERT INTO texts SELECT title AS text FROM titles;
  INSERT INTO texts SELECT note AS text FROM notes;
sinks:
  report: { type: file, path: counts.csv, from: counts, as: table }
`;

const WORDS = `export default {
  kind: 'table', name: 'words', parameters: ['STRING'], returns: 'STRING', run: (text: string) => text.split(' '),
};`;

test("a pipeline runs a user's function over streams that INSERT INTO merges, each record once", async () => {
  const files = { 'p.yaml': PIPELINE, 'words.ts': WORDS, 'titles.csv': 'title\na b\n', 'notes.csv': 'note\nb c\n' };
  const cwd = temporaryFolder(files);
  const run = async () => {
    const { status, stderr } = await millrace(['run', 'p.yaml', '--once'], { cwd });
    expect(status, stderr).toBe(0);
    return readFileSync(join(cwd, 'counts.csv'), 'utf8').trim().split('\n').sort();
  };
  expect(await run()).toEqual(['a,1', 'b,2', 'c,1', 'word,n']);
  appendFileSync(join(cwd, 'notes.csv'), 'a\n');
  expect(await run()).toEqual(['a,2', 'b,2', 'c,1', 'word,n']);
});

test('check shows the line of a mistake with a caret', async () => {
  const cwd = temporaryFolder({ 'q.sql': 'CREATE STREAM s (note STRING);\nCREATE STREAM t AS SELECT nte FROM s;' });
  const { status, stderr } = await millrace(['check', 'q.sql'], { cwd });
  expect(status).toBe(2);
  expect(stderr).toMatch(/^q\.sql:2:27: Unknown column "nte".*\nCREATE STREAM t AS SELECT nte FROM s;\n {26}\^\n/);
});

test('a query with no state needs a reset to change its delimiter', async () => {
  const cwd = temporaryFolder({ 'in.csv': 'a,b\nx;y,z\n' });
  const run = (delimiter: string) => {
    const sql = `CREATE STREAM lines WITH (value_format='DELIMITED', value_delimiter='${delimiter}') AS SELECT a, b FROM given`;
    writeFileSync(join(cwd, 'p.yaml'), `sources: { given: { type: file, path: in.csv } }\nsql: ${sql}`);
    return millrace(['run', 'p.yaml', '--once'], { cwd });
  };
  expect((await run(',')).status).toBe(0);
  expect((await run(';')).stderr).toMatch(/has written lines with .*",".*millrace reset/s);
});

test("a table's renamed column gets a warning, since its earlier rows lack it", async () => {
  const cwd = temporaryFolder({ 'in.csv': 'a\nx\n' });
  const run = async (alias: string) => {
    const sql = `CREATE TABLE counts AS SELECT a, COUNT(*) AS ${alias} FROM given GROUP BY a`;
    writeFileSync(join(cwd, 'p.yaml'), `sources: { given: { type: file, path: in.csv } }\nsql: ${sql}`);
    return (await millrace(['run', 'p.yaml', '--once'], { cwd })).stderr;
  };
  expect(await run('total')).not.toContain('lack');
  expect(await run('n')).toContain('The earlier rows of counts lack n until they change.');
});
