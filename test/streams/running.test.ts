import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { firstValueFrom, of, take, toArray } from 'rxjs';
import { expect, onTestFinished, test } from 'vitest';
import { openLog } from '../../core/index.ts';
import { defineJob, formats, type JobBuilder, type JobOptions, runJob, windows } from '../../streams/index.ts';
import { millrace, summaryOf } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

const NUMBERS = { key: formats.json<string>(), value: formats.json<number>() };
const PATIENCE = { timeout: 40_000 };
const records = (...values: number[]) => of(...values.map((value) => ({ key: 'a', value, timestampMs: value })));

async function application(partitions = 2) {
  const log = await openLog({});
  const stops: (() => Promise<void>)[] = [];
  onTestFinished(async () => {
    await Promise.allSettled(stops.map((stop) => stop()));
    await log.close();
  });
  await log.admin.createTopics([{ topic: 'in', partitions }]);
  const start = async <Tables>(build: (job: JobBuilder) => Tables, options?: JobOptions) => {
    const running = await runJob(defineJob('job', build, options), { log });
    stops.push(running.stop);
    const firstRecords = (count: number) => firstValueFrom(running.observe('out').pipe(take(count), toArray()));
    return { ...running, values: async (count: number) => (await firstRecords(count)).map(({ value }) => value) };
  };
  return { log, start };
}

test.each(['exactlyOnce', 'atLeastOnce'] as const)(
  'a job is fed, observed and looked into, and goes on after an edit (%s)',
  async (guarantee) => {
    const { start } = await application();
    const counting = (least: number, version?: number) => (job: JobBuilder) => {
      const counts = job
        .stream('in', NUMBERS)
        .filter((value) => value >= least)
        .groupByKey()
        .count({ version });
      counts.to('out');
      return { counts };
    };
    const first = await start(counting(0), { guarantee });
    expect(await first.feed('in', records(1, 2))).toBe(2);
    expect(await first.values(2)).toEqual([1, 2]);
    await first.stop();
    await expect(first.tables.counts.get('a')).rejects.toMatchObject({ code: 'JOB_ENDED' });
    await expect(start(counting(0, 2))).rejects.toMatchObject({ code: 'INCOMPATIBLE_STATE' });
    const second = await start(counting(5), { guarantee });
    expect(await second.tables.counts.get('a')).toBe(2);
    await second.feed('in', records(3, 7));
    await expect.poll(() => second.tables.counts.range(), PATIENCE).toEqual([{ key: 'a', value: 3 }]);
    expect(await second.values(3)).toEqual([1, 2, 3]);
  },
);

const tableOf = (job: JobBuilder, topic: string) => job.table(topic, NUMBERS);
const streamOf = (job: JobBuilder, topic: string) => job.stream(topic, NUMBERS);
const minus = (left: number, right: number) => left - right;

test.each<[string, (job: JobBuilder, first: string, second: string) => void]>([
  ['joined tables', (job, first, second) => tableOf(job, first).join(tableOf(job, second), minus).to('out')],
  [
    'joined streams',
    (job, first, second) => streamOf(job, first).join(streamOf(job, second), minus, { within: '1h' }).to('out'),
  ],
  ['a stream and a table', (job, first, second) => streamOf(job, first).join(tableOf(job, second), minus).to('out')],
  [
    'joined aggregates of one topic',
    (job, first, second) => {
      const grouped = streamOf(job, 'in').groupByKey();
      grouped
        .count({ name: first })
        .join(grouped.count({ name: second }), minus)
        .to('out');
    },
  ],
  [
    'the inputs of two aggregates',
    (job, first, second) => {
      streamOf(job, first).groupByKey().count({ name: 'first' }).to('out');
      streamOf(job, second).groupByKey().count({ name: 'second' }).to('more');
    },
  ],
  ['the table that a job with no state copies', (job, first) => tableOf(job, first).to('out')],
])('swapping %s needs a reset', async (_name, build) => {
  const { log } = await application(1);
  await log.producer().send({ topic: 'in', key: '"a"', value: '1' });
  const run = async (first: string, second: string) => {
    const job = defineJob('job', (job) => build(job, first, second));
    await (await runJob(job, { log, mode: 'once' })).ended;
  };
  await run('in', 'other');
  await expect(run('other', 'in')).rejects.toMatchObject({ code: 'INCOMPATIBLE_STATE' });
  await run('in', 'other');
});

test('a join keeps its state when a side gains or loses a filter or a merge', async () => {
  const { log } = await application(1);
  await log.producer().send({ topic: 'in', key: '"a"', value: '1' });
  for (const isEdited of [false, true, false]) {
    const job = defineJob('job', (job) => {
      const [left, right] = [streamOf(job, 'in'), streamOf(job, 'other')];
      (isEdited ? right.filter(Boolean).merge(left) : left).join(right, minus, { within: '1h' }).to('out');
    });
    await (await runJob(job, { log, mode: 'once' })).ended;
  }
});

test('a row whose state became null is not listed', async () => {
  const { start } = await application(1);
  const running = await start((job) => {
    const sums = job
      .stream('in', NUMBERS)
      .groupByKey()
      .aggregate<number | null>({ init: () => 0, add: (sum, value) => (value === 0 ? null : sum! + value) });
    return { sums };
  });
  await running.feed('in', records(1));
  await expect.poll(() => running.tables.sums.range(), PATIENCE).toEqual([{ key: 'a', value: 1 }]);
  await running.feed('in', records(0));
  await expect.poll(() => running.tables.sums.range(), PATIENCE).toEqual([]);
});

test('a look-up does not see what is not committed', async () => {
  const { start } = await application(1);
  const seen: Promise<number | undefined>[] = [];
  let lookUp = async (): Promise<number | undefined> => 0;
  const running = await start((job) => {
    const counts = job.stream('in', NUMBERS).groupByKey().count();
    counts
      .toStream()
      .peek(() => void seen.push(lookUp()))
      .to('out');
    return { counts };
  });
  lookUp = () => running.tables.counts.get('a');
  await running.feed('in', records(1));
  await expect.poll(lookUp, PATIENCE).toBe(1);
  expect(await Promise.all(seen)).toEqual([undefined]);
});

test('an idle timeout closes the last window of a quiet input, and a restart remembers that', async () => {
  const { start } = await application();
  const build = (job: JobBuilder) =>
    job
      .stream('in', NUMBERS)
      .groupByKey()
      .windowedBy(windows.tumbling(500, { emit: 'final' }))
      .count()
      .to('out');
  const before = await start(build);
  await before.feed('in', records(1, 2, 3));
  await before.stop();
  const idle = await start(build, { idleTimeout: 50 });
  expect(await idle.values(1)).toEqual([3]);
  await idle.stop();
  const after = await start(build);
  await after.feed('in', records(4));
  await expect.poll(() => after.counters.late, PATIENCE).toBe(1);
});

test('a wall timer fires with no further record', async () => {
  const { start } = await application();
  const running = await start((job) => {
    const processed = job.stream('in', NUMBERS).process({
      onRecord: (_value, _key, { setTimer, nowMs }) => void setTimer('soon', nowMs() + 50, 'wall'),
      onTimer: ({ key, name }) => [[key, name]],
    });
    processed.to('out');
  });
  await running.feed('in', records(1));
  expect(await running.values(1)).toEqual(['soon']);
});

test('stopping aborts a call, and the next run makes it again', async () => {
  const { start } = await application();
  const signals: AbortSignal[] = [];
  const build = (job: JobBuilder) =>
    job
      .stream('in', NUMBERS)
      .mapValuesAsync((value, _key, { signal }) => (signals.push(signal) === 1 ? new Promise(() => {}) : value), {
        timeout: '1h',
      })
      .to('out');
  const first = await start(build);
  await first.feed('in', records(1, 2));
  await expect.poll(() => signals, PATIENCE).toHaveLength(1);
  await first.stop();
  expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
  expect(await (await start(build)).values(2)).toEqual([1, 2]);
});

test('a table made by calls is loaded once its first records have passed, though later calls are under way', async () => {
  const { log, start } = await application(1);
  await log.admin.createTopics([{ topic: 'rows', partitions: 1 }]);
  await log.producer().send({ topic: 'rows', key: '"a"', value: '1' });
  let answerFirst = () => {};
  const secondCalled = new Promise<void>((resolve) => {
    answerFirst = resolve;
  });
  const call = (value: number) => {
    if (value === 1) return secondCalled.then(() => value);
    answerFirst();
    return new Promise<number>(() => {});
  };
  const calls: number[] = [];
  const running = await start((job) => {
    const rows = job
      .stream('rows', NUMBERS)
      .mapValuesAsync((value) => calls.push(value) && call(value), { timeout: '1h' })
      .toTable();
    job
      .stream('in', NUMBERS)
      .join(rows, (_value, row) => row)
      .to('out');
  });
  await expect.poll(() => calls, PATIENCE).toEqual([1]);
  await running.feed('rows', of({ key: 'b', value: 2 }));
  await running.feed('in', records(5));
  expect(await running.values(1)).toEqual([1]);
});

const JOB = `import { defineJob, formats } from 'millrace/streams';
export default defineJob('lengths', (job) => {
  job.stream('lines', { value: formats.string }).mapValues((line: string) => line.length).to('lengths');
});`;

test('a pipeline runs a TypeScript job between a source and a sink, and a second run takes only what is new', async () => {
  const cwd = temporaryFolder({
    'job.ts': JOB,
    'in.txt': 'a\nbb\n',
    'pipeline.yaml': `
sources: { lines: { type: file, path: in.txt, format: lines } }
jobs: [./job.ts]
sinks: { out: { type: file, path: out.jsonl, from: "topic:lengths" } }`,
  });
  const run = async () => summaryOf(await millrace(['run', 'pipeline.yaml', '--once'], { cwd })).lengths?.read;
  expect(await run()).toBe(2);
  writeFileSync(join(cwd, 'in.txt'), 'ccc\n', { flag: 'a' });
  expect(await run()).toBe(1);
  expect(readFileSync(join(cwd, 'out.jsonl'), 'utf8')).toBe('1\n2\n3\n');
});

test('every job that cannot be loaded is reported at its place', async () => {
  const cwd = temporaryFolder({
    'plain.ts': 'export default 1;',
    'pipeline.yaml': 'jobs:\n  - ./plain.ts\n  - ./missing.ts\n',
  });
  const { status, stderr } = await millrace(['check', 'pipeline.yaml'], { cwd });
  expect(status).toBe(2);
  expect(stderr).toMatch(/yaml:2:5.*default export is not a job.*yaml:3:5.*no such file/s);
});
