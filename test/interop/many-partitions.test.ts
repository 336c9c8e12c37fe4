import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startForTest } from './support/clients.ts';
import { FRANZ_GO_PEER } from './support/peers.ts';
import { range, readTopic, serveLog } from './support/served-log.ts';

const PARTITIONS = 2000;
const RECORDS = 5 * PARTITIONS;

const { broker, bootstrap, log } = await serveLog({ openFileLimit: 1024 });

test('2,000 partitions are written, recovered and read under `ulimit -n 1024`', async () => {
  expect(readFileSync(`/proc/${broker.program.processId}/limits`, 'utf8')).toMatch(/Max open files +1024 +1024/);
  const load = (command: string) =>
    startForTest([...FRANZ_GO_PEER, command, bootstrap, 'wide', `${PARTITIONS}`, `${RECORDS}`, '100']).finish();
  await load('create');
  await load('produce-rate');
  await load('fetch-rate');

  await broker.kill();
  await broker.start();
  const records = await readTopic(log, 'wide');
  const numbers = records.map(({ value }) => Number(value!.readBigUInt64BE()));
  expect(numbers.sort((left, right) => left - right)).toEqual(range(RECORDS));
});
