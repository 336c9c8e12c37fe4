import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openLogClient } from '../../core/open-log.ts';
import { startMillrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { readTopic } from './log-records.ts';

const PATIENCE = { timeout: 90_000, interval: 100 };
const KEYS = 16;
const JOB = `import { defineJob, formats } from 'millrace/streams';
export default defineJob('counts', (job) => {
  job.stream('in', { key: formats.json() }).groupByKey().count().to('out');
});`;

test('processes that are killed, frozen and stopped count every record once', async () => {
  const log = await openLogClient({ properties: { listeners: 'PLAINTEXT://127.0.0.1:0' } });
  onTestFinished(() => log.close());
  const [{ host, port }] = (await log.broker!.listen()) as [{ host: string; port: number }];
  await log.admin.createTopics(['in', 'out'].map((topic) => ({ topic, partitions: 4 })));
  const cwd = temporaryFolder({
    'job.mjs': JOB,
    'pipeline.yaml': 'name: many\nsessionTimeout: 6s\njobs: [./job.mjs]\n',
  });
  const start = (name: string) =>
    startMillrace(['run', 'pipeline.yaml', '--bootstrap-server', `${host}:${port}`, '--data', join(cwd, name)], {
      cwd,
    });
  const working = async () => {
    const [group] = await log.admin.describeGroups(['many.counts']);
    return group!.state === 'Stable' ? group!.members.filter(({ assignment }) => assignment.length > 0).length : 0;
  };
  const producer = log.producer();
  let rounds = 0;
  const send = async () => {
    await producer.sendBatch(Array.from({ length: KEYS }, (_, key) => ({ topic: 'in', key: `${key}`, value: '1' })));
    rounds++;
  };
  const counted = async () => {
    const expected = Array.from(
      { length: KEYS * rounds },
      (_, index) => `${index % KEYS}=${Math.floor(index / KEYS) + 1}`,
    );
    const found = async () => (await readTopic(log, 'out')).map(({ key, value }) => `${key}=${value}`).sort();
    await expect.poll(found, PATIENCE).toEqual(expected.sort());
  };

  const [killed, frozen, stopped] = [start('killed'), start('frozen'), start('stopped')];
  await expect.poll(working, PATIENCE).toBe(3);
  await send().then(counted);
  await send();
  killed.child.kill('SIGKILL');
  frozen.child.kill('SIGSTOP');
  await send().then(counted);
  frozen.child.kill('SIGCONT');
  await send();
  await frozen.printed(/goes back to its last commit/);
  await expect.poll(working, PATIENCE).toBe(2);
  await send();
  stopped.child.kill('SIGTERM');
  expect(await stopped.ended).toMatchObject({ signal: null });
  expect((await log.admin.describeGroups(['many.counts']))[0]!.members).toHaveLength(1);
  await send().then(counted);
}, 240_000);
