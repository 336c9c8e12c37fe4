import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, onTestFailed, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { openLogClient } from '../../core/open-log.ts';
import { connect, eventually } from '../connect/postgres/support.ts';
import { startMillrace } from '../support/command.ts';
import { startPostgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { followCommits, taskName } from './scale-out/commits.ts';
import { startKafkaCluster } from './scale-out/kafka-cluster.ts';
import { ANSWERS, pipelineOf, probe, SCHEMA, SESSION_TIMEOUT_MS, trade } from './scale-out/shop.ts';

const PATIENCE_MS = 120_000;
const TRADE_INTERVAL_MS = 500;
const QUERIES = ['timed', 'takings', 'spending'];
const GROUPS = ['connect.workers', ...QUERIES].map((step) => `scaled.${step}`);

test('three instances on three brokers give the answer of Postgres through every fault', {
  timeout: 900_000,
}, async () => {
  const [kafka, postgres] = await Promise.all([startKafkaCluster(), startPostgres()]);
  onTestFinished(() => postgres.remove());
  const source = await connect(postgres.url());
  await source.run('CREATE DATABASE target');
  await source.run(SCHEMA);
  const [target, trader] = [await connect(postgres.url('target')), await connect(postgres.url())];
  const cwd = temporaryFolder({ 'p.yaml': stringify(pipelineOf(source.url, target.url)) });
  const log = await openLogClient({ bootstrap: kafka.bootstrap });
  onTestFinished(() => log.close());

  const transcript: string[] = [];
  const note = (text: string) => transcript.push(`${(performance.now() / 1000).toFixed(1)} ${text.trimEnd()}`);
  onTestFailed(() => console.log(transcript.join('\n')));
  const start = async (name: string) => {
    const flags = ['--bootstrap-server', kafka.bootstrap, '--data', name, '--http-port', '0'];
    const command = startMillrace(['run', 'p.yaml', ...flags], { cwd });
    command.child.stderr.on('data', (text) => note(`${name}: ${text}`));
    const address = (await command.printed(/HTTP on (\S+)/))[1]!;
    await command.printed(/Running scaled/);
    return { ...command, name, address };
  };
  type Instance = Awaited<ReturnType<typeof start>>;
  const live = new Set(await Promise.all(['a', 'b', 'c'].map(start)));

  const ownerOf = (connector: string) =>
    eventually(async () => {
      const response = await fetch(`http://${[...live][0]!.address}/connectors/${connector}/status`);
      const { state, worker_id: address } = ((await response.json()) as { connector: Record<string, string> })
        .connector;
      const owner = [...live].find((each) => each.address === address);
      expect([state, owner?.address]).toEqual(['RUNNING', address]);
      return owner!;
    }, PATIENCE_MS);
  /** Every instance has a share of every step, so whichever one is hit next has work to lose. */
  const balanced = () =>
    eventually(async () => {
      const groups = await log.admin.describeGroups(GROUPS);
      const busy = groups.map(({ state, members }) => [state, members.map(({ assignment }) => assignment.length > 0)]);
      expect(busy).toEqual(GROUPS.map(() => ['Stable', [...live].map(() => true)]));
    }, PATIENCE_MS);

  let round = 0;
  const timesMs: Record<string, number> = {};
  /** Times from the fault until rows that were written after it have passed every task and reached the target. */
  const survive = async (what: string, fault: () => unknown) => {
    note(`--- ${what}`);
    const beganMs = performance.now();
    await fault();
    await vi.waitFor(await probe(source, target, ++round), { timeout: PATIENCE_MS, interval: 100 });
    timesMs[what] = Math.round(performance.now() - beganMs);
    note(`--- work is committed again after ${timesMs[what]} ms`);
  };
  const hit = (instance: Instance, signal: NodeJS.Signals) => {
    note(`${signal} to ${instance.name}`);
    live.delete(instance);
    instance.child.kill(signal);
  };

  const writtenAtMs = followCommits(log, 'scaled', ['shop', 'report', 'copy', ...QUERIES]);
  const takeoversMs: Record<string, number> = {};
  /** Times from the signal until each task and connector of the instance has committed on another. */
  const lose = async (connector: string, signal: 'SIGKILL' | 'SIGSTOP') => {
    const instance = await ownerOf(connector);
    const what = `${signal} to the owner of ${connector}`;
    const [, instanceId] = /instance-(\S+)/.exec(readdirSync(join(cwd, instance.name)).join(' '))!;
    const tasks = (await log.admin.describeGroups(GROUPS)).flatMap(({ groupId, members }) =>
      members
        .filter(({ groupInstanceId }) => groupInstanceId === instanceId)
        .flatMap(({ assignment }) => assignment.map(({ topic, partition }) => taskName(groupId, topic, partition))),
    );
    expect(tasks.length).toBeGreaterThanOrEqual(GROUPS.length);
    let takenOver: Promise<void> | undefined;
    await survive(what, () => {
      hit(instance, signal);
      const hitAtMs = Date.now();
      // The margin keeps the instance's own last entries from counting.
      const isIdle = (task: string) => (writtenAtMs.get(task) ?? 0) < hitAtMs + 1000;
      takenOver = eventually(() => expect(tasks.filter(isIdle)).toEqual([]), PATIENCE_MS).then(() => {
        takeoversMs[what] = Date.now() - hitAtMs;
        note(`--- its tasks run again after ${takeoversMs[what]} ms`);
      });
    });
    await takenOver;
    return instance;
  };

  let isTrading = true;
  const trading = (async () => {
    for (let turn = 1; isTrading; turn++) await Promise.all([trader.run(trade(turn)), setTimeout(TRADE_INTERVAL_MS)]);
  })();
  const stopTrading = () => {
    isTrading = false;
    return trading;
  };
  onTestFinished(stopTrading);

  await survive('start', balanced);
  await lose('shop', 'SIGKILL');
  await survive('an instance is added', async () => live.add(await start('d')) && balanced());
  for (const connector of ['shop', 'copy']) {
    const frozen = await lose(connector, 'SIGSTOP');
    await survive(`the former owner of ${connector} wakes`, () => {
      frozen.child.kill('SIGCONT');
      live.add(frozen);
      return balanced();
    });
  }
  const { coordinator } = (await log.admin.describeGroups(GROUPS))[0]!;
  await survive("the workers' coordinator is killed", () => kafka.brokers.get(coordinator.nodeId)!.kill());
  await balanced();
  const second = await lose('report', 'SIGKILL');
  await survive('it starts again on its old state', async () => live.add(await start(second.name)) && balanced());
  const leaving = await ownerOf('shop');
  await survive("the source's owner gets SIGTERM", async () => {
    hit(leaving, 'SIGTERM');
    expect((await leaving.ended).status).toBe(0);
  });

  await stopTrading();
  console.table(
    Object.entries(timesMs).map(([fault, timeMs]) => ({
      fault,
      'tasks run again (ms)': takeoversMs[fault] ?? '',
      'new rows in the target (ms)': timeMs,
    })),
  );
  for (const [question, table] of ANSWERS) {
    const expected = await source.lines(question);
    expect(expected.length).toBeGreaterThan(100);
    await expect.poll(() => target.lines(table), { timeout: PATIENCE_MS }).toEqual(expected);
  }
  expect([...live].map(({ child }) => child.exitCode)).toEqual([null, null]);
  expect(Object.keys(takeoversMs)).toHaveLength(4);
  expect(Object.entries(takeoversMs).filter(([, timeMs]) => timeMs > SESSION_TIMEOUT_MS + 5000)).toEqual([]);
});
