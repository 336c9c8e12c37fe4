import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFailed, test } from 'vitest';
import { MILLRACE } from '../support/command.ts';
import { BROKERS, Deployment, ETCD, type Layout } from './cluster/deployment.ts';
import { build, java, PYTHON_PEER } from './support/peers.ts';
import type { Program } from './support/program.ts';

const TOPIC = 'ledger';
const PARTITIONS = 3;
const SOON = { interval: 250, timeout: 60_000 };

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

function numbersOf(writer: Program, outcome: string): number[] {
  return writer.lines().flatMap((line) => (line.startsWith(outcome) ? [Number(line.split(' ')[1])] : []));
}

/** Until each writer has committed a transaction that it began after this call. Gives the seconds that took. */
async function commits(writers: Program[]): Promise<string> {
  const startMs = performance.now();
  const seconds = writers.map(async (writer) => {
    const begun = writer.lines().length;
    await expect.poll(() => numbersOf(writer, 'committed').at(-1), { ...SOON, interval: 50 }).toBeGreaterThan(begun);
    return `${((performance.now() - startMs) / 1000).toFixed(1)} s`;
  });
  return (await Promise.all(seconds)).join(' and ');
}

/** Until every broker says that every partition has all its replicas in sync. */
async function whole(deployment: Deployment): Promise<Layout> {
  const lacking = async (id: number) =>
    (await deployment.layout(id)).partitions.filter(
      ({ topic, leader, replicas, inSync }) =>
        leader < 0 || inSync.length < (topic.startsWith('__') ? BROKERS.length : replicas.length),
    );
  for (const id of BROKERS) await expect.poll(() => lacking(id), SOON).toEqual([]);
  return deployment.layout(1);
}

function leaderOf({ partitions }: Layout): number {
  return partitions.find(({ topic }) => topic === TOPIC)!.leader;
}

async function reassign(deployment: Deployment, replicas: number[][]): Promise<void> {
  const plan = join(deployment.folder, 'plan.json');
  const partitions = replicas.map((each, partition) => ({ topic: TOPIC, partition, replicas: each }));
  writeFileSync(plan, JSON.stringify({ version: 1, partitions }));
  const flags = ['--bootstrap-server', deployment.bootstrap, '--reassignment-json-file', plan];
  const tool = (...args: string[]) =>
    deployment
      .client('tool', java('org.apache.kafka.tools.reassign.ReassignPartitionsCommand', [...flags, ...args]))
      .finish();
  expect(await tool('--execute', '--throttle', '10000000')).toContain('Successfully started partition reassignment');
  const placed = async () => (await deployment.layout(1)).partitions.filter(({ topic }) => topic === TOPIC);
  await expect.poll(placed, SOON).toMatchObject(partitions);
  expect((await tool('--verify')).match(/is completed/g)).toHaveLength(PARTITIONS);
}

test('three brokers keep every acknowledged transaction through kills, stops, cuts and a wiped disk', async () => {
  const source = here('cluster/ledger.go');
  const built = await build('ledger', [source, here('peers/go/go.mod')], (folder) => [
    ['go', '-C', here('peers/go'), 'build', '-buildvcs=false', '-o', join(folder, 'ledger'), source],
  ]);
  const deployment = new Deployment();
  const { hosts, servers, bootstrap } = deployment;
  await Promise.all([deployment.startEtcd(), ...BROKERS.map((id) => deployment.startBroker(id))]);
  const create = ['--create', '--topic', TOPIC, '--replica-assignment', '1:2,2:3,3:1'];
  await deployment
    .client('topics', [process.execPath, MILLRACE, 'topics', '--bootstrap-server', bootstrap, ...create])
    .finish();
  await whole(deployment);
  const load = [bootstrap, TOPIC, `${PARTITIONS}`];
  const named = {
    franz: deployment.client('franz-go', [join(built, 'ledger'), ...load, 'franz']),
    rdkafka: deployment.client('librdkafka', [PYTHON_PEER[0], here('cluster/ledger.py'), ...load, 'rdkafka']),
  };
  const writers = Object.values(named);
  onTestFailed(() => {
    for (const [name, writer] of Object.entries(named)) console.log(name, writer.lines().slice(-3), writer.stderr);
  });
  await commits(writers);
  await reassign(deployment, [
    [2, 3, 1],
    [3, 1, 2],
    [1, 2, 3],
  ]);

  const kill = (id: number) => servers.get(id)!.kill();
  const signal = (id: number, name: string) => process.kill(servers.get(id)!.processId, name);
  const start = (id: number) => deployment.startBroker(id);
  const others = (id: number) => BROKERS.filter((other) => other !== id);
  const mend = (id: number) => hosts.mend(id);
  const wipe = async (id: number) => {
    await kill(id);
    rmSync(deployment.dataOf(id), { recursive: true });
  };
  type Step = (id: number) => unknown;
  const faults: [name: string, victim: (layout: Layout) => number, strike: Step, undo: Step][] = [
    ['a leader is killed', leaderOf, kill, start],
    ['the controller is killed', ({ controller }) => controller, kill, start],
    ['a leader is stopped with SIGSTOP', leaderOf, (id) => signal(id, 'SIGSTOP'), (id) => signal(id, 'SIGCONT')],
    ['a leader is cut off from brokers and etcd', leaderOf, (id) => hosts.cut(id, [...others(id), ETCD]), mend],
    ['a leader is cut off from one follower', leaderOf, (id) => hosts.cut(id, others(id).slice(1)), mend],
    ['etcd is killed', () => ETCD, kill, () => deployment.startEtcd()],
    ['a leader loses its disk', leaderOf, wipe, start],
    ['a leader is shut down', leaderOf, (id) => servers.get(id)!.kill('SIGTERM'), start],
  ];
  for (const [name, choose, strike, undo] of faults) {
    const victim = choose(await whole(deployment));
    await commits(writers);
    await strike(victim);
    console.log(`After ${name}, franz-go and librdkafka commit again in ${await commits(writers)}.`);
    await undo(victim);
  }
  await whole(deployment);
  await commits(writers);
  await Promise.all(writers.map((writer) => writer.kill()));

  // A writer's last transaction may be open, and would keep readers from the other's.
  for (const name of Object.keys(named)) await deployment.kcat(['-P', '-t', TOPIC, '-X', `transactional.id=${name}`]);
  const text = await deployment.kcat([
    '-C',
    '-e',
    '-t',
    TOPIC,
    '-X',
    'isolation.level=read_committed',
    '-f',
    '%p %s\n',
  ]);
  for (const [name, writer] of Object.entries(named)) {
    const [first = [], ...rest] = Array.from({ length: PARTITIONS }, (_, partition) =>
      Array.from(text.matchAll(new RegExp(`^${partition} ${name} (\\d+)$`, 'gm')), ([, number]) => Number(number)),
    );
    for (const numbers of rest) expect(numbers).toEqual(first);
    const undecided = [...numbersOf(writer, 'unknown'), writer.lines().length];
    expect(first).toEqual([...new Set(first)].sort((left, right) => left - right));
    expect(first.filter((number) => !undecided.includes(number))).toEqual(numbersOf(writer, 'committed'));
    console.log(
      writer.stderr.trim(),
      `${name} committed ${first.length} transactions, and was left in doubt of ${undecided.length - 1}.`,
    );
  }
  const { partitions } = await whole(deployment);
  const differing = () =>
    partitions
      .map(({ topic, partition }) => `${topic}-${partition}`)
      .filter((name) => new Set(BROKERS.map((id) => deployment.digestOf(id, name))).size > 1);
  await expect.poll(differing, SOON).toEqual([]);
}, 600_000);
