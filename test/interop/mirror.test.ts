import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { startBroker } from '../../app/testing/index.ts';
import { type Log, openLog } from '../../core/index.ts';
import {
  contentsOf,
  expectSameRest,
  placeGroups,
  readFrom,
  send,
  writeTransactions,
} from '../connect/kafka/support.ts';
import { eventually, failureOf, type Keys, pipelineOf } from '../connect/postgres/support.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { type Broker, startKafka, startMillraceBroker } from './support/brokers.ts';

async function withLog(broker: Broker) {
  const log = await openLog({ bootstrap: broker.bootstrap });
  onTestFinished(async () => {
    await log.close();
    await broker.remove();
  });
  return { broker, log };
}

type Side = Awaited<ReturnType<typeof withLog>>;

function mirrorCommand(from: Side, to: Side, keys: Keys = {}) {
  const mirror = { type: 'kafka', bootstrap: from.broker.bootstrap, topics: 'orders', groups: 'at-*', ...keys };
  const folder = temporaryFolder({ 'pipeline.yaml': stringify({ name: 'move', sources: { mirror } }) });
  return ['run', join(folder, 'pipeline.yaml'), '--bootstrap-server', to.broker.bootstrap];
}

async function finish(args: string[]) {
  const { status, stderr } = await millrace([...args, '--once']);
  expect(status, stderr).toBe(0);
}

const endOf = async (log: Log) =>
  (await log.admin.listOffsets([{ topic: 'orders', partition: 0 }], 'latest'))[0]!.offset;

test('with the mirror and both brokers killed under load, records and groups arrive exactly', {
  timeout: 600_000,
}, async () => {
  const [from, to] = await Promise.all([startMillraceBroker().then(withLog), startMillraceBroker().then(withLog)]);
  await from.log.admin.createTopics([{ topic: 'orders', partitions: 3 }]);
  await to.log.admin.createTopics([{ topic: 'orders', partitions: 1 }]);
  const args = mirrorCommand(from, to, { interval: '200ms' });
  let seed = 0;
  for (let round = 0; round < 8; round++) {
    const run = startMillrace([...args, '--http-port', '0']);
    await run.printed(/Running move/);
    const before = await endOf(to.log);
    let isWriting = true;
    const writing = (async () => {
      while (isWriting) await writeTransactions(from.log, 'orders', 3, 3, ++seed);
    })();
    await eventually(async () => expect(await endOf(to.log)).toBeGreaterThan(before + 10), 120_000);
    const victim = round === 2 ? from : round === 5 ? to : undefined;
    if (victim) {
      await victim.broker.kill();
      await victim.broker.start();
      const after = await endOf(to.log);
      await eventually(async () => expect(await endOf(to.log)).toBeGreaterThan(after + 10), 120_000);
    }
    run.child.kill('SIGKILL');
    isWriting = false;
    await Promise.all([writing, run.ended]);
  }
  const groups = await placeGroups(from.log, 'orders', 0, Math.ceil((await endOf(from.log)) / 60));
  await finish(args);
  expect(await contentsOf(to.log, 'orders')).toEqual(await contentsOf(from.log, 'orders'));
  await expectSameRest(from.log, to.log, groups);
});

test('topics and groups move to Apache Kafka and back', { timeout: 600_000 }, async () => {
  const [own, kafka] = await Promise.all([startMillraceBroker().then(withLog), startKafka().then(withLog)]);
  const config = { 'cleanup.policy': 'compact', 'min.compaction.lag.ms': 86_400_000 };
  await own.log.admin.createTopics([
    { topic: 'orders', partitions: 3 },
    { topic: 'users', partitions: 2, config },
  ]);
  await send(
    own.log,
    ['x', null].map((value) => ({ topic: 'users', partition: 1, key: 'a', value })),
  );
  const topics = ['orders', 'users'];
  const there = mirrorCommand(own, kafka, { topics });
  await writeTransactions(own.log, 'orders', 3, 10);
  await finish(there);
  await own.log.admin.createPartitions([{ topic: 'orders', partitions: 4 }]);
  await writeTransactions(own.log, 'orders', 4, 10, 2);
  const groups = await placeGroups(own.log, 'orders', 0);
  await finish(there);
  for (const topic of topics) expect(await contentsOf(kafka.log, topic)).toEqual(await contentsOf(own.log, topic));
  await expectSameRest(own.log, kafka.log, groups);

  await writeTransactions(kafka.log, 'orders', 4, 10, 3);
  const groupsThere = await placeGroups(kafka.log, 'orders', 0);
  await finish(mirrorCommand(kafka, own, { topics, prefix: 'back.' }));
  for (const topic of topics) {
    expect(await contentsOf(own.log, `back.${topic}`)).toEqual(await contentsOf(kafka.log, topic));
  }
  await expectSameRest(kafka.log, own.log, groupsThere, 'back.');
  const settings = await own.log.admin.describeConfigs({ topic: 'back.users' });
  expect([settings['cleanup.policy']!.value, settings['min.compaction.lag.ms']!.value]).toEqual([
    'compact',
    '86400000',
  ]);
  expect((await millrace([...mirrorCommand(kafka, kafka), '--once'])).stderr).toContain("the pipeline's own cluster");
});

test.each([
  ['is shorter now', [], /read up to offset 3 and now ends at 1/],
  ['has grown again', ['xx', 'yy', 'zz'], /has another record at offset 2 now/],
])('a topic that was taken back to a backup and %s stops the mirror', async (_name, later, message) => {
  const folder = temporaryFolder();
  const [data, backup] = [join(folder, 'data'), join(folder, 'backup')];
  const mirror = { type: 'kafka', bootstrap: '', topics: 'orders' };
  const pipeline = await pipelineOf({ sources: { mirror } });
  const writeAndMirror = async (values: string[]) => {
    const broker = await startBroker({ data });
    const log = await openLog({ bootstrap: broker.bootstrap });
    await log.admin.createTopics([{ topic: 'orders', partitions: 1 }], { ifNotExists: true });
    await send(
      log,
      values.map((value) => ({ topic: 'orders', value })),
    );
    mirror.bootstrap = broker.bootstrap;
    return failureOf(pipeline.once()).finally(() => log.close().then(broker.close));
  };
  await writeAndMirror(['a']);
  cpSync(data, backup, { recursive: true });
  await writeAndMirror(['b', 'c']);
  rmSync(data, { recursive: true });
  cpSync(backup, data, { recursive: true });
  expect(await writeAndMirror(later)).toMatch(message);
  expect((await readFrom(pipeline.log, 'orders', 0)).map(({ value }) => String(value))).toEqual(['a', 'b', 'c']);
});
