import { expect, onTestFinished, test, vi } from 'vitest';
import { publicLog } from '../../core/client/log-client.ts';
import { spanOf } from '../../core/common/bytes.ts';
import { readProgress } from '../../core/steps/progress-log.ts';
import { Graph } from '../../streams/graph.ts';
import { defineJob, formats, type RunningJob, runJob, windows } from '../../streams/index.ts';
import { fence } from '../../streams/runtime/group/fencer.ts';
import { BRIEF_RESTORE_OFFSETS } from '../../streams/stores/store-set.ts';
import { fleet, PATIENCE, SESSION_MS, shared } from './fleet.ts';
import { type Build, bad, numbers, summing, sumWindows } from './harness.ts';

function graphOf(build: Build) {
  const graph = new Graph();
  build(graph);
  return graph;
}

/** Four tasks that repartition, and four that add up. */
const sums = graphOf((graph) => graph.stream('in', numbers).aggregate(summing()).to('out', numbers));
const KEYS = [...'abcdefghijkl'];
const ONES = KEYS.map((key, index) => ({ key, value: 1, partition: index % 4 }));
const QUICK = { sessionTimeoutMs: SESSION_MS };
const isRestore = ({ api, request }: { api: { name: string }; request: unknown }) =>
  api.name === 'Fetch' && JSON.stringify(request).includes('changelog');

async function summed() {
  const world = await fleet({ in: 4 });
  let rounds = 0;
  const send = async () => {
    await world.send('in', ONES);
    rounds++;
  };
  /** Every sum once, with none missing. */
  const settled = () => {
    const expected = KEYS.flatMap((key) => Array.from({ length: rounds }, (_, index) => `${key}=${index + 1}`));
    return vi.waitFor(async () => expect(await world.pairs('out')).toEqual(expected.sort()), PATIENCE);
  };
  return { ...world, send, settled, round: () => send().then(settled) };
}

test('tasks and their state move as instances come and go, and the others keep theirs', async () => {
  const { start, round, log, read } = await summed();
  const first = await start('first', sums);
  await round();
  const second = await start('second', sums, { advertisedUrl: () => 'http://second' });
  await shared([first, second], 8);
  await round();
  const before = [first.tasks(), second.tasks()];
  const third = await start('third', sums);
  await shared([first, second, third], 8);
  expect(before).toEqual([expect.arrayContaining(first.tasks()), expect.arrayContaining(second.tasks())]);
  await round();
  expect(third.step.counters.read).toBeGreaterThan(0);
  await first.stop();
  expect((await log.admin.describeGroups(['test.step']))[0]!.members).toHaveLength(2);
  await round();
  await shared([second, third], 8);
  const urls = KEYS.map((key) => third.step.ownerOf('sums', spanOf(JSON.stringify(key)))?.url);
  expect(new Set(urls)).toEqual(new Set(['http://second', undefined]));
  expect((await read('test.progress.step')).filter(({ key }) => key === 'run')).toHaveLength(1);
  expect([first, second, third].flatMap(({ warnings }) => warnings)).toEqual([]);
});

test.each(['Produce', 'TxnOffsetCommit', 'EndTxn'])(
  'an instance that freezes before %s is fenced, commits nothing, and comes back',
  async (api) => {
    const { start, send, settled, round, log } = await summed();
    const [first, second] = await Promise.all([start('first', sums, QUICK), start('second', sums, QUICK)]);
    await shared([first, second], 8);
    await round();
    const frozen = second.line.freezeAt(api);
    await send();
    await frozen;
    // Sooner than its transaction would time out.
    await settled();
    await shared([first], 8);
    await round();
    expect((await log.admin.describeTransactions(['test.step@second']))[0]!.state).not.toBe('Ongoing');
    second.line.thaw();
    await vi.waitUntil(() => second.warnings.some((text) => text.includes('goes back to its last commit')), PATIENCE);
    await shared([first, second], 8);
    await round();
  },
);

test('a new instance takes over from one that died alone in the middle of a commit', async () => {
  const { start, send, settled } = await summed();
  const dead = await start('dead', sums, QUICK);
  await send().then(settled);
  const frozen = dead.line.freezeAt('EndTxn');
  await send();
  await frozen;
  await start('heir', sums);
  await settled();
});

test('a restart takes over without waiting for the session, and tells its new address', async () => {
  const { start, send, settled, round } = await summed();
  const patient = { sessionTimeoutMs: 600_000 };
  const [first, second] = await Promise.all([start('first', sums, patient), start('second', sums, patient)]);
  await shared([first, second], 8);
  await round();
  const frozen = second.line.freezeAt('EndTxn');
  await send();
  await frozen;
  const again = await start('second', sums, { stateDirectory: '', advertisedUrl: () => 'http://again' });
  await settled();
  await vi.waitUntil(() => first.step.owners().some(({ url }) => url === 'http://again'), PATIENCE);
  second.line.thaw();
  await expect(second.run()).rejects.toMatchObject({ code: 'FENCED_INSTANCE_ID' });
  await round();
  expect(again.warnings).toEqual([]);
});

test('a transaction that the broker aborts is done again', async () => {
  const { start, send, settled, round, log } = await summed();
  const only = await start('only', sums, { stateDirectory: '' });
  await round();
  const frozen = only.line.freezeAt('EndTxn');
  await send();
  await frozen;
  await fence(log, 'test.step@only');
  only.line.thaw();
  await settled();
  await vi.waitFor(() => expect(only.step.counters).toMatchObject({ read: 24, written: 24 }), PATIENCE);
});

test('a standby takes over with the state that it has kept up', async () => {
  const { start, round, log } = await summed();
  const settings = { ...QUICK, standbyReplicas: 1 };
  const [first, second] = await Promise.all([start('first', sums, settings), start('second', sums, settings)]);
  const offsets = new Map<number, number>();
  first.line.before = (call) => {
    const { topics = [] } = (isRestore(call) ? call.request : {}) as { topics?: { partitions: [] }[] };
    for (const { partition, offset } of topics.flatMap(({ partitions }) => partitions)) offsets.set(partition, offset);
    return undefined;
  };
  await shared([first, second], 8);
  await round();
  const theirs = second.step.owners().filter(({ isLocal, stage }) => isLocal && stage !== 'in');
  const changelogs = theirs.map(({ partition }) => ({ topic: 'test.changelog.step.sums', partition }));
  const ends = await log.admin.listOffsets(changelogs, 'latest');
  await vi.waitUntil(
    () => ends.every(({ partition, offset }) => offset > 0 && offsets.get(partition) === offset),
    PATIENCE,
  );
  // From here on no changelog can be read, so only a copy that is there already will do.
  first.line.before = (call) => (isRestore(call) ? new Promise(() => {}) : undefined);
  second.line.freeze();
  await round();
});

test('large state is copied before its task moves, and the copy holds up no other task', async () => {
  const { start, prepare, send, table } = await fleet({ in: 2 });
  const many = Array.from({ length: 3 * BRIEF_RESTORE_OFFSETS }, (_, index) => ({ key: `${index}`, value: 1 }));
  await send('in', many);
  const first = await start('first', sums);
  await vi.waitUntil(() => first.step.counters.written === many.length, PATIENCE);
  await vi.waitUntil(async () => Object.keys(await table('out')).length === many.length, {
    ...PATIENCE,
    interval: 200,
  });
  let allow = () => {};
  const allowed = new Promise<void>((resolve) => {
    allow = resolve;
  });
  const second = await prepare('second', sums);
  second.line.before = (call) => (isRestore(call) ? allowed : undefined);
  void second.run();
  await vi.waitUntil(() => second.tasks().length === 1, PATIENCE);
  await send(
    'in',
    [0, 1].flatMap((partition) => many.slice(0, 10).map((record) => ({ ...record, partition }))),
  );
  await vi.waitUntil(() => first.step.counters.written === many.length + 20, PATIENCE);
  expect([second.tasks(), second.step.counters.read]).toEqual([[expect.stringMatching(/^in\//)], 10]);
  allow();
  await shared([first, second], 4);
  await send('in', many.slice(0, 10));
  const expected = { ...Object.fromEntries(many.slice(0, 10).map(({ key }) => [key, 4])), 10: 1 };
  await vi.waitFor(async () => expect(await table('out')).toMatchObject(expected), PATIENCE);
  expect(second.step.counters.written).toBeGreaterThan(0);
});

test('another plan or run mode is refused while others run, and an edit that fits can roll', async () => {
  const { start, round, log } = await summed();
  const first = await start('first', sums);
  const other = graphOf((graph) => graph.stream('in', numbers).aggregate(summing('other')).to('out', numbers));
  const refusal = { code: 'OTHER_PLAN_RUNS', message: expect.stringContaining('on the instance first') };
  await shared([first], 8);
  await expect(start('edited', other)).rejects.toMatchObject(refusal);
  await expect(start('finishing', sums, { mode: 'finish' })).rejects.toMatchObject(refusal);
  expect((await log.admin.listTopics()).filter((topic) => topic.includes('other'))).toEqual([]);
  const filtered = graphOf((graph) =>
    graph
      .stream('in', numbers)
      .filter((value) => value === 1)
      .aggregate(summing())
      .to('out', numbers),
  );
  await shared([first, await start('filtered', filtered)], 8);
  await round();
});

test("a quiet partition's time waits for a backlog on another instance", async () => {
  const { prepare, send, pairs, log } = await fleet({ in: 3 });
  const graph = graphOf((each) => sumWindows(each.stream('in', numbers), { sizeMs: 10, graceMs: 0, emit: 'final' }));
  const instances = await Promise.all(['a', 'b', 'c'].map((id) => prepare(id, graph)));
  await shared(instances, 6);
  const [behind, ahead, quiet] = [0, 1, 2].map(
    (task) => instances.find(({ tasks }) => tasks().includes(`in/${task}`))!,
  );
  await send('in', [
    { key: 'a', value: 1, at: 5, partition: 0 },
    { key: 'a', value: 1, at: 100, partition: 1 },
  ]);
  void ahead!.run();
  void quiet!.run();
  const watermarkOf = async (task: number) =>
    ((await readProgress(log, 'test', 'step')).get(`manifest/in/${task}`) as { watermarkMs: number })?.watermarkMs;
  await vi.waitUntil(async () => (await watermarkOf(1)) === 100, PATIENCE);
  await send('in', [{ key: 'a', value: 1, at: 101, partition: 1 }]);
  await vi.waitUntil(async () => (await watermarkOf(1)) === 101, PATIENCE);
  await vi.waitUntil(async () => (await watermarkOf(2)) !== undefined, PATIENCE);
  expect(await watermarkOf(2)).toBeLessThan(0);
  void behind!.run();
  await vi.waitFor(async () => expect(await pairs('out')).toEqual(['a@0=1']), PATIENCE);
  expect(await watermarkOf(2)).toBe(101);
});

test('dead letters of every partition are replayed by one instance among others', async () => {
  const { start, send, pairs } = await fleet({ in: 4 });
  let isMended = false;
  const check = (value: number | null) => {
    if (!isMended) throw bad();
    return value;
  };
  const graph = graphOf((each) => each.stream('in', numbers).mapValues(check).to('out', numbers));
  await send('in', ONES);
  const first = await start('first', graph, { onError: 'deadLetter' });
  await vi.waitFor(async () => expect(await pairs('test.dlq.step')).toHaveLength(ONES.length), PATIENCE);
  isMended = true;
  const second = await start('second', graph, { onError: 'deadLetter', replays: true });
  await vi.waitFor(async () => expect(await pairs('out')).toEqual(KEYS.map((key) => `${key}=1`)), PATIENCE);
  await shared([first, second], 4);
});

test('look-ups reach the tasks of other instances', async () => {
  const { log, send } = await fleet({ in: 4 });
  const job = defineJob('job', (builder) => {
    const grouped = builder.stream('in', { key: formats.json<string>() }).groupByKey();
    return { counts: grouped.count({ name: 'counts' }), daily: grouped.windowedBy(windows.tumbling(10)).count() };
  });
  const peers = new Map<string, RunningJob>();
  const overJson = (value: unknown) => JSON.parse(JSON.stringify(value));
  const start = async (instanceId: string, asks: boolean) => {
    const askPeer = async ({ url }: { url?: string }, request: unknown) =>
      overJson(peers.get(url!)!.answer(overJson(request)));
    const options = { log: publicLog(log), instanceId, advertisedUrl: `at:${instanceId}`, ...(asks && { askPeer }) };
    const running = await runJob(job, options);
    peers.set(`at:${instanceId}`, running);
    onTestFinished(running.stop);
    return running;
  };
  const [asking, mute] = [await start('asking', true), await start('mute', false)];
  await send('in', ONES);
  await vi.waitFor(
    () => expect(mute.tables.counts.range()).rejects.toMatchObject({ code: 'STATE_ELSEWHERE' }),
    PATIENCE,
  );
  await expect.poll(() => asking.tables.counts.range(), PATIENCE).toEqual(KEYS.map((key) => ({ key, value: 1 })));
  for (const key of KEYS) {
    expect(await asking.tables.counts.get(key)).toBe(1);
    await expect.poll(() => asking.tables.daily.windows(key), PATIENCE).toEqual([{ startMs: 0, endMs: 10, value: 1 }]);
  }
  expect(() => mute.answer({ version: 1, store: 'counts' })).toThrow('not a look-up');
});
