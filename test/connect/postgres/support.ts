import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { loadPipeline } from '../../../app/pipeline/load.ts';
import { findStep, resetStep } from '../../../app/pipeline/reset.ts';
import { PipelineRun } from '../../../app/pipeline/run.ts';
import { TableVersion } from '../../../connect/connectors/postgres/cdc/table-version.ts';
import { readBack } from '../../../connect/runtime/read-back.ts';
import { textOf } from '../../../core/common/bytes.ts';
import { BadRecordError, describeError } from '../../../core/common/errors.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { openLogClient } from '../../../core/open-log.ts';
import { hasPostgres, type PostgresServer, startPostgres } from '../../support/postgres.ts';
import { temporaryFolder } from '../../support/temporary.ts';

export type Keys = Record<string, unknown>;

export const eventually = <Result>(check: () => Result | Promise<Result>, timeout = 40_000) =>
  vi.waitFor(check, { timeout, interval: 20 });

/** The error as the user reads it, with each mistake of a pipeline file. */
export const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => 'no failure',
    (error) => [error, ...(error.mistakes ?? [])].map(describeError).join('\n'),
  );

/** A connection that gives text, and closes when the test ends. */
export async function connect(url: string) {
  const client = new pg.Client({
    connectionString: url,
    types: { getTypeParser: () => (text: string) => text } as never,
  });
  client.on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(
    "SET TimeZone = 'UTC'; SET DateStyle = ISO; SET IntervalStyle = postgres; SET extra_float_digits = 3",
  );
  const rows = async (text: string): Promise<(string | null)[][]> =>
    [await client.query({ text, rowMode: 'array' })].flat().at(-1)!.rows;
  return {
    url,
    rows,
    run: async (text: string) => void (await rows(text)),
    value: async (text: string) => (await rows(text))[0]?.[0],
    /** Every row as Postgres prints it, sorted. */
    lines: async (table: string) => (await rows(`SELECT (t.*)::text FROM ${table} t`)).map(([line]) => line).sort(),
  };
}

export type Connection = Awaited<ReturnType<typeof connect>>;

/** One server for a file's tests. Each test makes its own databases and pipeline names on it. */
export function sharedServer(settings: Record<string, string> = {}) {
  let server: PostgresServer;
  let count = 0;
  beforeAll(async () => {
    if (hasPostgres) server = await startPostgres({ max_replication_slots: '60', ...settings });
  });
  afterAll(() => server?.remove());
  return {
    get server() {
      return server;
    },
    async database(sql = '') {
      const name = `database_${++count}`;
      await (await connect(server.url())).run(`CREATE DATABASE ${name}`);
      const database = await connect(server.url(name));
      if (sql) await database.run(sql);
      return database;
    },
  };
}

let pipelines = 0;

/** A pipeline that runs inside the test's process, on a log that lasts as long as the test. */
export async function pipelineOf(declaration: Keys, properties: Record<string, string> = {}) {
  const directory = temporaryFolder();
  const file = join(directory, 'pipeline.yaml');
  const messages: string[] = [];
  const note = (message: string) => void messages.push(message);
  const log = await openLogClient({ logger: { ...silentLogger, info: note, warn: note }, properties });
  onTestFinished(() => log.close());
  const workspace = { log, directory, instanceId: 'local', close: async () => {} };
  const name = `test${++pipelines}`;
  const load = () => {
    writeFileSync(file, stringify({ name, ...declaration }, { lineWidth: 0 }));
    return loadPipeline(file, { environment: {}, offline: false });
  };
  const records = async (topic: string) => {
    const found = [];
    for await (const cursor of readBack(log, topic, [])) {
      while (cursor.next())
        found.push({ key: cursor.key && textOf(cursor.key), value: cursor.value && textOf(cursor.value) });
    }
    return found;
  };
  return {
    name,
    log,
    directory,
    messages,
    load,
    records,
    values: async (topic: string) => (await records(topic)).map(({ value }) => value),
    async once() {
      const run = new PipelineRun(await load(), workspace, 'once');
      await run.run(new AbortController().signal, () => {});
      return Object.fromEntries(run.report().map((step) => [step.name, step.counters]));
    },
    /** Runs until it is stopped or the test ends. */
    async follow() {
      const run = new PipelineRun(await load(), workspace, 'follow');
      const stopper = new AbortController();
      let ended!: Promise<void>;
      await new Promise<void>((started, failed) => {
        ended = run.run(stopper.signal, started);
        ended.catch(failed);
      });
      const stop = () => {
        stopper.abort();
        return ended;
      };
      onTestFinished(() => stop().catch(() => {}));
      return {
        ended,
        stop,
        counters: (step: string) => run.report().find((each) => each.name === step)!.counters,
        supervisor: (step: string) => run.steps.find(({ planned }) => planned.name === step)!.step,
      };
    },
    async reset(step: string) {
      const pipeline = await load();
      await resetStep(pipeline, workspace, findStep(pipeline, step));
    },
    async produce(topic: string, sent: { key?: string; value: string | null }[]) {
      await log.admin.createTopics([{ topic, partitions: 1 }], { ifNotExists: true });
      const producer = log.producer();
      await producer.sendBatch(sent.map((record) => ({ topic, ...record })));
      await producer.close();
    },
  };
}

/** A source database, a target database, and a pipeline from `shop` to `copy` whose keys a test may change. */
export async function replicaOf(
  postgres: ReturnType<typeof sharedServer>,
  sql: string,
  extra: Keys = {},
  targetSql = '',
) {
  const source = await postgres.database(sql);
  const target = await postgres.database(targetSql);
  const shop: Keys = { type: 'postgres-cdc', url: source.url, tables: ['public.*'] };
  const copy: Keys = { type: 'postgres', url: target.url, from: 'shop' };
  const declaration: Keys = { sources: { shop }, sinks: { copy }, ...extra };
  const pipeline = await pipelineOf(declaration);
  const expectEqual = async (...tables: string[]) => {
    for (const table of tables) expect(await target.lines(table), table).toEqual(await source.lines(table));
  };
  return { ...pipeline, source, target, shop, copy, declaration, expectEqual, slot: `millrace_${pipeline.name}_shop` };
}

/** Text that does not compress, so that Postgres stores it out of line. */
export const LONG_TEXT = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 3200))";

/** Runs until a snapshot has copied so many rows, and stops as at a bad record, which keeps those. */
export async function stopSnapshot(once: () => Promise<unknown>, rows: number) {
  const { copy } = TableVersion.prototype;
  let left = rows;
  const spy = vi.spyOn(TableVersion.prototype, 'copy').mockImplementation(function (this: TableVersion, row) {
    if (left-- === 0) throw new BadRecordError('BAD_VALUE', { message: 'Stopped by the test.' });
    copy.call(this, row);
  });
  expect(await failureOf(once())).toContain('Stopped by the test');
  spy.mockRestore();
}
