import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { stepFamilies } from '../../../app/metrics/families.ts';
import { SAMPLE_INTERVAL_MS, Sampler } from '../../../app/metrics/sampler.ts';
import type { SurveyedStep } from '../../../app/metrics/survey.ts';
import { StepMeter } from '../../../core/steps/meter.ts';
import { newCounters } from '../../../core/steps/step.ts';
import { ManualClock } from '../../support/manual-clock.ts';
import { startPostgres } from '../../support/postgres.ts';
import { order, SHOP, startServer, until } from './server.ts';

test("a pipeline's metrics move with what it does", async () => {
  const { metric, append, call, url, sql } = await startServer(SHOP);
  const of = (step: string, name: string, labels = {}) => metric(`step_${name}`, { step, ...labels });
  await until(() => of('copy', 'records_written_total')).toBe(1);
  await until(() => metric('step_lag_records')).toBe(0);
  const sizeBytes = (await metric('topic_size_bytes', { topic: 'orders' }))!;
  expect(await metric('step_records_late_total')).toBe(0);
  expect(await metric('step_records_rejected_total')).toBe(0);

  // Each order is a transaction of its own, so that markers lie between them.
  await call('PUT', '/connectors/copy/pause');
  for (const [index, minute] of [1, 5, 0].entries()) {
    append('orders.jsonl', order(index + 2, 10, minute));
    await until(() => of('copy', 'lag_records', { topic: 'orders' })).toBe(index + 1);
  }
  expect([await of('copy', 'state', { state: 'paused' }), await of('copy', 'state')]).toEqual([1, 1]);
  await until(() => of('revenue', 'records_late_total')).toBe(1);
  expect(await metric('topic_size_bytes', { topic: 'orders' })).toBeGreaterThan(sizeBytes);
  expect(await metric('topic_produced_records_total', { topic: 'orders' })).toBe(4);
  for (const name of ['topic_produced_bytes_total', 'broker_fetched_bytes_total'])
    expect(await metric(name)).toBeGreaterThan(sizeBytes);
  const commits = (await of('copy', 'commit_duration_seconds_count'))!;
  await call('PUT', '/connectors/copy/resume');
  append('orders.jsonl', order(5, '"ten"', 6));
  await until(() => of('orders', 'records_rejected_total', { outcome: 'dead_lettered' })).toBe(1);
  await until(() => metric('step_lag_records')).toBe(0);
  expect([await of('orders', 'records_read_total'), await of('copy', 'records_written_total')]).toEqual([5, 4]);
  expect(await of('copy', 'commit_duration_seconds_count')).toBeGreaterThan(commits);

  await sql('CREATE STREAM large AS SELECT * FROM orders WHERE amount > 5;');
  await until(() => metric('step_records_written_total', { kind: 'query' })).toBeGreaterThanOrEqual(7);
  for (const kind of ['source', 'query', 'job', 'sink']) {
    for (const name of ['step_latency_seconds_sum', 'step_commit_duration_seconds_sum']) {
      expect(await metric(name, { kind }), `${name} of ${kind}`).toBeGreaterThan(0);
    }
  }
  const stateBytes = (await of('revenue', 'state_bytes'))!;
  append('orders.jsonl', Array.from({ length: 3000 }, (_, id) => order(id, 1, 7, `country ${id}`)).join(''));
  await until(() => of('revenue', 'state_bytes')).toBeGreaterThan(stateBytes + 50_000);
  expect(await metric('disk_available_bytes')).toBeLessThan((await metric('disk_size_bytes'))!);

  // Prometheus's rules for names, and for a histogram's buckets.
  const text = await (await fetch(`${url}/metrics`)).text();
  const types = [...text.matchAll(/^# TYPE (\S+) (\w+)$/gm)];
  expect(types.length).toBeGreaterThan(30);
  for (const [, name, type] of types) {
    expect(name).toMatch(/^(millrace|process|nodejs)_[a-z0-9_]+$/);
    expect(name!.endsWith('_total'), name).toBe(type === 'counter');
    expect(name).not.toMatch(/_(ms|milliseconds|count|sum|bucket)$/);
  }
  const series = text.split('\n').flatMap((line) => (/^\w/.test(line) ? line.replace(/ \S+$/, '') : []));
  expect(new Set(series).size).toBe(series.length);
  const valuesOf = (suffix: string) =>
    Array.from(
      text.matchAll(new RegExp(`^millrace_step_latency_seconds_${suffix}.*"copy".* (\\d+)$`, 'gm')),
      ([, value]) => Number(value),
    );
  expect(valuesOf('bucket')).toEqual(valuesOf('bucket').sort((left, right) => left - right));
  expect(valuesOf('bucket').slice(-1)).toEqual(valuesOf('count'));
});

test('a scrape answers while the log is away, and leaves out what it cannot know', async () => {
  const broker = await startServer();
  const { metric, get } = await startServer(SHOP, '--bootstrap-server', await broker.bootstrap());
  await until(() => metric('step_lag_records')).toBe(0);
  expect([await metric('log_up'), await metric('under_replicated_partitions')]).toEqual([1, 0]);
  broker.child.kill('SIGKILL');
  await broker.ended;
  const [up, lag, read, overview] = await Promise.all([
    metric('log_up'),
    metric('step_lag_records'),
    metric('step_records_read_total', { step: 'orders' }),
    get('/overview'),
  ]);
  expect([up, lag, read]).toEqual([0, undefined, 1]);
  expect(overview.logError).toMatch(/has not answered/);
});

test('retained WAL grows while a transaction holds the slot back, and a snapshot is reported', async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const database = new pg.Client(postgres.url());
  await database.connect();
  onTestFinished(() => database.end());
  await database.query('CREATE TABLE items (id int PRIMARY KEY); INSERT INTO items SELECT generate_series(1, 50)');
  const { metric, get } = await startServer({
    'pipeline.yaml': `{ name: crm, sources: { db: { type: postgres-cdc, url: "${postgres.url()}", tables: [public.items] } } }`,
  });
  await until(() => metric('source_snapshot_pending_tables')).toBe(0);
  expect((await get('/overview')).steps[0].snapshots).toMatchObject([
    { table: 'public.items', state: 'done', rows: 50 },
  ]);
  await until(() => metric('source_retained_wal_bytes', { step: 'db' })).toBeLessThan(1_000_000);
  await database.query('BEGIN; INSERT INTO items SELECT generate_series(51, 30000)');
  await until(() => metric('source_retained_wal_bytes', { step: 'db' })).toBeGreaterThan(2_000_000);
});

test('the sampler keeps ten minutes of rates and means, and forgets a step that has gone', async () => {
  const clock = new ManualClock();
  const [counters, meter] = [newCounters(), new StepMeter(clock)];
  const steps = [{ name: 'step', counters, meter }];
  const sampler = new Sampler(clock, () => steps);
  const sample = async () => {
    await clock.advance(SAMPLE_INTERVAL_MS);
    return sampler.pointsOf('step').at(-1);
  };
  await sample();
  Object.assign(counters, { read: 100, skipped: 2, deadLettered: 4 });
  for (const durationMs of [10, 30]) meter.commitTime.add(durationMs);
  expect(await sample()).toMatchObject({ readPerSecond: 50, rejectedPerSecond: 3, commitMs: 20, latencyMs: undefined });
  counters.read = 40;
  expect(await sample()).toMatchObject({ readPerSecond: 0, commitMs: undefined });
  for (let turn = 0; turn < 400; turn++) await sample();
  expect(sampler.pointsOf('step')).toHaveLength(300);
  steps.pop();
  expect(await sample()).toBeUndefined();
});

test('a counter does not fall when a transaction is aborted, and starts from 0 with a new run', () => {
  const run = {};
  const scrape = (counting: object, read: number) =>
    stepFamilies([{ counting, counters: { ...newCounters(), read }, report: {} } as SurveyedStep]).find(
      ({ name }) => name === 'millrace_step_records_read_total',
    )?.values[0]?.value;
  expect([scrape(run, 100), scrape(run, 90), scrape(run, 120), scrape({}, 5)]).toEqual([100, 100, 120, 5]);
});

test('the backlog of a reader that stands still is not read at every refresh', async () => {
  const { client, get, metric } = await startServer();
  const log = await client();
  await log.admin.createTopics([{ topic: 'large' }]);
  const producer = log.producer();
  await log.admin.alterGroupOffsets('stuck', [{ topic: 'large', partition: 0, offset: 0 }]);
  await producer.send({ topic: 'large', value: randomBytes(500_000) });
  for (const lag of [1, 2, 3, 4]) {
    expect((await get('/groups')).items).toMatchObject([{ lag }]);
    await producer.send({ topic: 'large', value: 'small' });
  }
  expect(await metric('broker_fetched_bytes_total')).toBeLessThan(1_000_000);
});

test('rows with no match in a join are counted', async () => {
  const { metric } = await startServer({
    'orders.jsonl': order(1, 10, 0) + order(2, 10, 0, 'JP'),
    'countries.jsonl': '{"code":"DE"}\n',
    'pipeline.yaml': `
name: shop
sources:
  orders: { type: file, path: orders.jsonl, columns: { id: BIGINT, country: STRING, amount: INT, at: TIMESTAMP } }
  countries: { type: file, path: countries.jsonl, columns: { code: STRING }, as: table, key: code }
sql: CREATE STREAM known AS SELECT o.country, o.id FROM orders o JOIN countries c ON o.country = c.code;`,
  });
  await until(() => metric('step_records_written_total', { step: 'known' })).toBe(1);
  await until(() => metric('step_records_unmatched_total', { step: 'known' })).toBe(1);
});

test('timings come from worker threads too', async () => {
  const { metric } = await startServer({ ...SHOP, 'pipeline.yaml': `${SHOP['pipeline.yaml']}threads: 2\n` });
  await until(() => metric('step_latency_seconds_bucket', { step: 'revenue', le: '+Inf' })).toBeGreaterThan(0);
  await until(() => metric('step_commit_duration_seconds_sum', { step: 'picky' })).toBeGreaterThan(0);
});
