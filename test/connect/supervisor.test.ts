import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { type StepStatus, startPipeline } from '../../app/connect/index.ts';
import { defineSink, defineSource, OutageError, type SinkConnector } from '../../connect/connector.ts';
import { alterOffsets, readOffsets } from '../../connect/runtime/offsets.ts';
import { isOutage } from '../../connect/runtime/outages.ts';
import { Supervisor, type SupervisorOptions } from '../../connect/runtime/supervisor.ts';
import { sinkInTasks, sourceInTasks } from '../../connect/runtime/tasks.ts';
import type { PartitionOffset } from '../../core/client/batch-api.ts';
import { textOf } from '../../core/common/bytes.ts';
import { MillraceError, UsageError } from '../../core/common/errors.ts';
import { maskOf, secretsIn } from '../../core/common/secrets.ts';
import { ErrorCode } from '../../core/protocol/error-codes.ts';
import { KafkaError } from '../../core/protocol/kafka-error.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { eventually, failureOf, runOnce, workshop } from './workshop.ts';

const RAW = [{ topic: 'raw' }];

/** Stores its offsets with its rows, and fails for as long as it is told to. */
function database() {
  const state = {
    rows: [] as string[],
    offsets: [] as readonly PartitionOffset[],
    failure: undefined as Error | undefined,
  };
  const sink: SinkConnector = defineSink({
    config: z.unknown(),
    async open() {
      const pending: string[] = [];
      return {
        offsets: state.offsets,
        write: ({ value }) => void pending.push(textOf(value!)),
        async prepare({ offsets }) {
          if (state.failure) throw state.failure;
          state.rows.push(...pending.splice(0));
          state.offsets = offsets;
        },
        async close() {},
      };
    },
  });
  return Object.assign(state, { sink });
}

async function supervised(options: Partial<SupervisorOptions> = {}) {
  const shop = await workshop();
  const target = database();
  const settings = { mode: 'follow', onError: 'deadLetter', mask: maskOf(['hunter2']) } as const;
  const create = () => shop.sink({}, RAW, settings, target.sink);
  const supervisor = new Supervisor({ context: shop.sinkContext(settings), create, ...options });
  const stopper = new AbortController();
  await supervisor.start(stopper.signal);
  const ended = failureOf(supervisor.run(stopper.signal));
  onTestFinished(async () => {
    stopper.abort();
    await ended;
  });
  return { shop, target, supervisor, ended };
}

test('an outage is retried, shown without its secret, and makes no dead letter', async () => {
  const { shop, target, supervisor } = await supervised();
  target.failure = new OutageError('The login with hunter2 found no server.');
  await shop.produce('raw', [{ value: 'a' }, { value: 'b' }]);
  await eventually(() =>
    expect(supervisor.status).toMatchObject({ state: 'retrying', error: 'The login with [hidden] found no server.' }),
  );
  target.failure = undefined;
  await eventually(() => expect([target.rows, supervisor.status.state]).toEqual([['a', 'b'], 'running']));
  expect(await shop.values('test.dlq.output')).toEqual([]);
  expect(shop.warnings).toEqual(['output will try again: The login with [hidden] found no server.']);
});

test('any other failure ends the run, or waits for a restart', async () => {
  const [ending, waiting] = [await supervised(), await supervised({ survivesFailure: true })];
  for (const { shop, target } of [ending, waiting]) {
    target.failure = new Error('hunter2 is wrong');
    await shop.produce('raw', [{ value: 'a' }]);
  }
  expect(await ending.ended).toBe('[hidden] is wrong');
  await eventually(() => expect(waiting.supervisor.status.state).toBe('failed'));
  waiting.target.failure = undefined;
  await waiting.supervisor.restart();
  await eventually(() => expect(waiting.target.rows).toEqual(['a']));
});

test.each([
  [new MillraceError('UNAVAILABLE', { message: 'the log' }), true],
  [new MillraceError('UNWRITABLE_FILE', { message: '', cause: Object.assign(new Error(), { code: 'ENOSPC' }) }), true],
  [new KafkaError(ErrorCode.KafkaStorageError, ''), true],
  [new KafkaError(ErrorCode.ProducerFenced, ''), false],
  [new KafkaError(ErrorCode.InvalidProducerEpoch, ''), false],
  [new UsageError('WRONG', { message: '', cause: new OutageError('') }), false],
])('%s is an outage: %s', (error, expected) => {
  expect(isOutage(error)).toBe(expected);
});

test('offsets that are set overrule those that the sink stores itself, once', async () => {
  const shop = await workshop();
  const target = database();
  const run = () => runOnce(shop.sink({}, RAW, {}, target.sink));
  const at = (offset: number) => [
    { partition: { kafka_topic: 'raw', kafka_partition: 0 }, offset: { kafka_offset: offset } },
  ];
  await shop.produce('raw', [{ value: 'a' }, { value: 'b' }]);
  await alterOffsets(shop.sinkContext(), ['raw'], at(1));
  await run();
  expect(await readOffsets(shop.sinkContext())).toEqual(at(2));
  await alterOffsets(shop.sinkContext(), ['raw'], 'reset');
  await run();
  await run();
  expect(target.rows).toEqual(['b', 'a', 'b']);
  expect(await failureOf(alterOffsets(shop.sinkContext(), ['raw'], at(3)))).toMatch(/from 0 to 2, and is 3/);
});

test("a source's tasks commit together, and a sink's share the partitions", async () => {
  const shop = await workshop();
  const source = defineSource({
    config: z.unknown(),
    describe: async () => [
      { name: 'input', topic: 'input', kind: 'stream', key: [], columns: [{ name: 'n', type: { kind: 'INTEGER' } }] },
    ],
    async open({ tables, output, state, task }) {
      const rows = await output(tables[0]!);
      let count = Number(state.get(`task/${task.index}`) ?? 0);
      return {
        async poll() {
          if (count > task.index) return 'caughtUp';
          rows.write([task.index * 10 + count++]);
          return 'more';
        },
        checkpoint: () => state.put(`task/${task.index}`, count),
        async wait() {},
        async close() {},
      };
    },
  });
  const settings = { topicSettings: (topic: string) => (topic === 'input' ? { partitions: 3 } : undefined) };
  for (const _run of [1, 2]) await runOnce(shop.source({}, settings, sourceInTasks(source, 3)));
  const taken: string[] = [];
  const sink = defineSink({
    config: z.unknown(),
    open: async ({ task }) => ({
      write: ({ partition }) => void taken.push(`${partition}→${task.index}`),
      async prepare() {},
      async close() {},
    }),
  });
  await runOnce(shop.sink({}, await shop.inputs({}, source), {}, sinkInTasks(sink, 2)));
  expect(taken.sort()).toEqual(['0→0', '0→0', '1→1', '1→1', '2→0', '2→0']);
});

test("a pipeline's status is an Observable, and its steps pause, resume and restart", async () => {
  const folder = temporaryFolder({
    'in.csv': 'id\n1\n',
    'p.yaml': `
sources: { input: { type: file, path: in.csv } }
sql: CREATE STREAM copied AS SELECT * FROM input;
sinks: { output: { type: file, path: out.csv, from: copied } }`,
  });
  const written = (text: string) => eventually(() => expect(readFileSync(join(folder, 'out.csv'), 'utf8')).toBe(text));
  const pipeline = await startPipeline(join(folder, 'p.yaml'));
  onTestFinished(() => pipeline.stop());
  await written('id\n1\n');
  const seen: StepStatus[] = [];
  pipeline.status.subscribe((status) => seen.push(status));
  await pipeline.pause('output');
  appendFileSync(join(folder, 'in.csv'), '2\n');
  for (const step of ['input', 'copied']) await pipeline.restart(step);
  await written('id\n1\n');
  await pipeline.resume('output');
  await written('id\n1\n2\n');
  await pipeline.stop();
  const states = seen.filter(({ name }) => name === 'output').map(({ state }) => state);
  expect(states).toEqual(['running', 'paused', 'starting', 'running', 'stopped']);
});

test('passwords are found under their keys and inside URLs, however they are spelt', () => {
  const mask = maskOf(
    secretsIn({ sasl: { password: '>a #b$&"c' }, url: 'postgres://me:p%40ss@db/x', columns: { token: 'STRING' } }),
  );
  expect(mask(`${JSON.stringify('>a #b$&"c')} p@ss STRING postgres://you:x@db/x?password=y`)).toBe(
    '"[hidden]" [hidden] STRING postgres://you:[hidden]@db/x?password=[hidden]',
  );
  for (const [user, password] of [
    ['me@server', 'sesame'],
    ['me', 'open sesame'],
    ['me', 'p@ss w:rd'],
  ]) {
    const url = `postgres://${user}:${password}@db/x`;
    expect(maskOf(secretsIn({ url }))(url)).toBe(`postgres://${user}:[hidden]@db/x`);
  }
  const url = 'postgres://db/x?password=open sesame&user=me';
  expect(maskOf(secretsIn({ url }))(url)).toBe('postgres://db/x?password=[hidden]&user=me');
});
