import { writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openLog } from '../../core/index.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

async function startLocalCluster(cwd: string) {
  const cluster = startMillrace(['local-cluster', '--port', '0'], { cwd });
  const stop = () => {
    cluster.child.kill();
    return cluster.ended;
  };
  const [, bootstrap = ''] = await cluster.printed(/The cluster is up at (\S+)\. /);
  const tool = (call: string) => millrace([...call.split(' '), '--bootstrap-server', bootstrap], { cwd });
  return { ...cluster, bootstrap, stop, tool, output: async (call: string) => (await tool(call)).stdout };
}

test('the tools steer a local cluster, which keeps its records through a kill and a restart', async () => {
  const cwd = temporaryFolder({ 'topics.json': '{"version":1,"topics":[{"topic":"orders"}]}' });
  const cluster = await startLocalCluster(cwd);
  const { tool, output } = cluster;
  const values = Array.from({ length: 300 }, (_, index) => String(index));
  const log = await openLog({ bootstrap: cluster.bootstrap });
  try {
    expect(await tool('topics --create --topic many --replication-factor 4')).toMatchObject({ status: 1 });
    await tool('topics --create --topic orders --replica-assignment 1:2,1:2,1:2');
    await log.producer().sendBatch(values.map((value, index) => ({ topic: 'orders', value, partition: index % 3 })));

    const generate = 'reassign-partitions --generate --topics-to-move-json-file topics.json --broker-list';
    expect(await tool(`${generate} 1,2 --replication-factor 3`)).toMatchObject({ status: 2 });
    expect(await tool(`${generate} 1,7`)).toMatchObject({ status: 1, stderr: expect.stringContaining('id 7') });
    writeFileSync(
      join(cwd, 'plan.json'),
      (await output(`${generate} 1,2,3 --replication-factor 3`)).trim().split('\n').at(-1)!,
    );
    const withPlan = (action: string) => `reassign-partitions --${action} --reassignment-json-file plan.json`;
    expect(await output(withPlan('verify'))).toContain('but replica set is 1,2 rather than');
    expect(await tool(`${withPlan('execute')} --disallow-replication-factor-change`)).toMatchObject({ status: 2 });
    expect(await output(`${withPlan('execute')} --throttle 1000000`)).toContain(
      'reassignments for orders-0,orders-1,orders-2',
    );
    expect(await output('configs --describe --broker 3')).toContain('follower.replication.throttled.rate=1000000');
    await expect.poll(() => output(withPlan('verify'))).toMatch(/(is completed\.\n.*){3}\nClearing broker-level/);
    expect(await output('configs --describe --broker 3')).not.toContain('throttled');
    expect(await output('reassign-partitions --list')).toBe('No partition reassignments found.\n');

    expect(await tool('leader-election --election-type PREFERRED --all-topic-partitions')).toMatchObject({ status: 0 });
    await expect
      .poll(async () => (await output('topics --describe --topic orders')).match(/Leader: (\d)\tReplicas: \1,\d,\d/g))
      .toHaveLength(3);
    expect(await output('leader-election --election-type preferred --topic orders --partition 1')).toContain(
      'Valid replica already elected',
    );

    const [, controller] = (await output('cluster')).match(/^(\d) .* controller /m)!;
    process.kill(Number((await cluster.printed(new RegExp(`Broker ${controller} is process (\\d+)`)))[1]), 'SIGKILL');
    await expect.poll(() => output('cluster')).toMatch(new RegExp(`^${controller} .* down +0 +\\d+ +0$`, 'm'));
    expect(await output('cluster')).toMatch(/with no leader: 0[\s\S]* controller /);
    await log.producer().send({ topic: 'orders', value: 'last' });
  } finally {
    await log.close();
    expect(await cluster.stop()).toMatchObject({ status: 0 });
  }

  const again = await startLocalCluster(cwd);
  const read = await again
    .output('console-consumer --topic orders --from-beginning --max-messages 301')
    .finally(again.stop);
  expect(read.trim().split('\n').sort()).toEqual([...values, 'last'].sort());
}, 240_000);

test('without etcd, local-cluster says how to get it', async () => {
  const { status, stderr } = await millrace(['local-cluster', '--port', '0'], {
    cwd: temporaryFolder(),
    env: { PATH: temporaryFolder() },
  });
  expect(status).toBe(1);
  expect(stderr).toContain('etcd is not on the PATH. Install it');
});

test('a second signal ends local-cluster at once, and leaves no process behind', async () => {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'etcd'), `#!/bin/sh\ntrap '' TERM\nexec sleep 60\n`, { mode: 0o755 });
  const cluster = startMillrace(['local-cluster', '--port', '0'], { cwd, env: { PATH: `${cwd}:${process.env.PATH}` } });
  await cluster.printed(/Broker 3 is process/);
  const [, etcd] = await cluster.printed(/etcd is process (\d+)/);
  // A zombie has no command line.
  const commandLine = () => readFile(`/proc/${etcd}/cmdline`, 'utf8').catch(() => '');
  await expect.poll(commandLine, { timeout: 20_000 }).toMatch(/^sleep/);
  cluster.child.kill('SIGTERM');
  cluster.child.kill('SIGINT');
  expect((await cluster.ended).status).toBe(1);
  await expect.poll(commandLine, { timeout: 20_000 }).toBe('');
});
