// What users rely on, recorded from the real declarations. A line in these files may be added, and must then keep
// working. Record an addition with `npx vitest run test/api --update`, after a build.
import { expect, test } from 'vitest';
import { describeCommands } from './commands.ts';
import { describeExports } from './exports.ts';
import { describeKeys } from './keys.ts';
import { describeFunctions, describeSettings } from './names.ts';
import { describeServer } from './server.ts';

function expectRecorded(name: string, lines: string[]) {
  return expect(`${lines.join('\n')}\n`).toMatchFileSnapshot(`recorded/${name}.txt`);
}

test('the exports are as recorded, and their declarations compile', async () => {
  const { lines, mistakes } = await describeExports();
  expect(mistakes).toEqual([]);
  await expectRecorded('exports', lines);
});

test('the commands and flags are as recorded', () => expectRecorded('commands', describeCommands()));

test('the keys of a pipeline are as recorded', async () => expectRecorded('keys', await describeKeys()));

test('the settings and SQL functions are as recorded', async () => {
  await expectRecorded('settings', describeSettings());
  await expectRecorded('functions', describeFunctions());
});

test('the routes and metrics are as recorded', async () => {
  const { routes, metrics } = await describeServer();
  await expectRecorded('routes', routes);
  await expectRecorded('metrics', metrics);
});
