import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { sharedServer } from '../connect/postgres/support.ts';
import { millrace, summaryOf } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

const postgres = sharedServer();

/** Runs the folder's pipeline once, and gives the most memory that its process held. */
async function measure(folder: string) {
  appendFileSync(join(folder, 'peak.cjs'), "process.on('exit', () => console.log(process.resourceUsage().maxRSS));\n");
  const env = { NODE_OPTIONS: '--require ./peak.cjs' };
  const outcome = await millrace(['run', 'pipeline.yaml', '--once'], { cwd: folder, env });
  expect(outcome.status, outcome.stderr).toBe(0);
  return { peakMegabytes: Number.parseInt(outcome.stdout, 10) / 1024, summary: summaryOf(outcome), ...outcome };
}

test.each([
  ['jsonl', '{"a":"before"}\n{"a":"', '"}\n{"a":"after"}\n'],
  ['csv', 'a\nbefore\n"', '"\nafter\n'],
  ['json', '[{"a":"before"},\n{"a":"', '"},\n{"a":"after"}]'],
])('a record of 200 MB in %s is one bad record, and is never held whole', async (format, start, end) => {
  const run = async (megabytes: number) => {
    const sources = { input: { type: 'file', path: `in.${format}`, columns: { a: 'STRING' }, onError: 'deadLetter' } };
    const sinks = { output: { type: 'file', path: 'out.txt', from: 'input' } };
    const folder = temporaryFolder({ 'pipeline.yaml': stringify({ sources, sinks }), [`in.${format}`]: start });
    for (let count = 0; count < megabytes; count++) appendFileSync(join(folder, `in.${format}`), 'x'.repeat(1e6));
    appendFileSync(join(folder, `in.${format}`), end);
    return { ...(await measure(folder)), output: readFileSync(join(folder, 'out.txt'), 'utf8') };
  };
  const [small, large] = [await run(0), await run(200)];
  expect([large.output, large.summary.input!.rejected]).toEqual(['before\nafter\n', 1]);
  expect(large.stderr).toMatch(/The record takes 2000000\d\d bytes/);
  expect(large.peakMegabytes - small.peakMegabytes).toBeLessThan(130);
});

test('a transaction of a million changes and 600 MB reaches its target in under 400 MB', {
  timeout: 900_000,
}, async () => {
  const items = 'CREATE TABLE items (id int PRIMARY KEY, body text)';
  const [source, target] = [await postgres.database(items), await postgres.database()];
  const sources = { shop: { type: 'postgres-cdc', url: source.url, tables: 'items' } };
  const sinks = { copy: { type: 'postgres', url: target.url, from: 'shop' } };
  const folder = temporaryFolder({ 'pipeline.yaml': stringify({ name: 'large', sources, sinks }) });
  await measure(folder);
  await source.run(`INSERT INTO items SELECT generate_series(1, 500000); DELETE FROM items;
    INSERT INTO items SELECT generate_series(1, 6000), repeat('x', 100000)`);
  const { peakMegabytes, summary } = await measure(folder);
  expect(summary.shop!.written).toBe(1_006_000);
  expect(await target.rows('SELECT count(*), sum(length(body)) FROM items')).toEqual([['6000', '600000000']]);
  expect(peakMegabytes).toBeLessThan(400);
});
