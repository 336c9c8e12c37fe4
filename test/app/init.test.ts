import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { millrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

test('the starter fits the schema that its first line names', async () => {
  const cwd = temporaryFolder();
  const { status, stderr } = await millrace(['init', 'new/shop'], { cwd });
  expect([status, stderr]).toEqual([0, expect.stringContaining('millrace run new/shop/pipeline.yaml --once')]);
  const read = (name: string) => readFileSync(join(cwd, 'new/shop', name), 'utf8');
  const isValid = new Ajv({ strict: false }).compile(JSON.parse(read(read('pipeline.yaml').match(/schema=(.*)/)![1]!)));
  const pipeline = parse(read('pipeline.yaml'));
  expect([isValid(pipeline), isValid({ ...pipeline, sink: {} })]).toEqual([true, false]);
});

test.each([
  ['in/orders.csv', 'in/orders.csv exists already.'],
  ['in', 'in is not a folder.'],
])('with a file at %s, nothing is written', async (path, message) => {
  const cwd = temporaryFolder({ [path]: 'mine' });
  expect(await millrace(['init'], { cwd })).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  expect([readdirSync(cwd), readFileSync(join(cwd, path), 'utf8')]).toEqual([['in'], 'mine']);
});
