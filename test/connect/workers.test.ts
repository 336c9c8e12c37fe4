import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { defineSource, type SourceConnector } from '../../connect/connector.ts';
import { fileSink } from '../../connect/connectors/file/sink.ts';
import { fileSource } from '../../connect/connectors/file/source.ts';
import { readOffsets } from '../../connect/runtime/offsets.ts';
import { claim, notOwner } from '../../connect/runtime/ownership.ts';
import { createSourceStep } from '../../connect/runtime/source-step.ts';
import { Supervisor } from '../../connect/runtime/supervisor.ts';
import { stepProducer } from '../../connect/runtime/task-context.ts';
import { Board } from '../../connect/runtime/workers/board.ts';
import { workerGroupId } from '../../connect/runtime/workers/group.ts';
import { refuseRunningWorkers, Worker } from '../../connect/runtime/workers/worker.ts';
import type { LogClient } from '../../core/client/log-client.ts';
import { spanOf } from '../../core/common/bytes.ts';
import { delay } from '../../core/platform/clock.ts';
import { stepContext } from '../support/step-context.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { eventually, failureOf, type Keys, workshop } from './workshop.ts';

/** Writes the numbers below `limit`, and notes who opened it. A poll waits for `gate`. */
function counter() {
  const state = { limit: 0, opened: [] as string[], gate: undefined as Promise<void> | undefined, polls: 0 };
  const source = defineSource({
    config: z.unknown(),
    describe: async ({ name }) => [{ name, topic: name, kind: 'stream', columns: [], key: [] }],
    async open(context) {
      const output = await context.output(context.tables[0]!);
      let next = Number(context.state.get('next') ?? 0);
      state.opened.push(`${context.name} ${context.directory}`);
      return {
        async poll() {
          state.polls++;
          await state.gate;
          while (next < state.limit) output.writeEncoded(spanOf(String(next++)));
          return 'caughtUp';
        },
        checkpoint() {
          if (next !== (context.state.get('next') ?? 0)) context.state.put('next', next);
        },
        wait: (signal) => delay(context.clock, 20, signal),
        async close() {},
      };
    },
  });
  return Object.assign(state, { source });
}

interface InstanceOptions {
  readonly directory?: string;
  readonly keys?: Keys;
  readonly sharesFiles?: boolean;
}

/** A worker that has started the source under each of the names. Its sessions outlast the test. */
async function instance(
  log: LogClient,
  instanceId: string,
  source: SourceConnector,
  names: string[],
  { directory = instanceId, keys = {}, sharesFiles }: InstanceOptions = {},
) {
  const worker = new Worker({ log, pipeline: 'test', instanceId, sessionTimeoutMs: 600_000, sharesFiles });
  onTestFinished(() => worker.close());
  const supervisors = names.map((name) =>
    worker.supervise({
      context: stepContext(log, { name, kind: 'source', mode: 'follow', instanceId }),
      create: (context) => createSourceStep(source, { name, directory, config: source.config.parse(keys) }, context),
      reads: () => [],
      usesFiles: source === fileSource,
    }),
  );
  await Promise.all(supervisors.map((supervisor) => supervisor.start(new AbortController().signal)));
  return {
    worker,
    supervisors,
    first: supervisors[0]!,
    running: () => supervisors.filter(({ status }) => status.state === 'running').map(({ status }) => status.name),
  };
}

const numbers = (length: number) => Array.from({ length }, (_, each) => String(each));

test('connectors are spread, only those that must move do, and a worker that closes hands over', async () => {
  const { log, values } = await workshop();
  const counting = counter();
  const names = ['p', 'q', 'r', 's'];
  const a = await instance(log, 'a', counting.source, names);
  counting.limit = 3;
  const b = await instance(log, 'b', counting.source, names);
  await eventually(() => expect([a.running().length, b.running().length]).toEqual([2, 2]));
  expect(counting.opened.slice(4).sort()).toEqual(b.running().map((name) => `${name} b`));
  const owners = names.map((name) => ({ state: 'running', owner: a.running().includes(name) ? 'a' : 'b' }));
  for (const { supervisors } of [a, b]) {
    await eventually(() => expect(supervisors.map((each) => each.overallStatus)).toMatchObject(owners));
  }
  expect(await failureOf(refuseRunningWorkers(log, 'test', 'a'))).toContain('is running on');

  await a.worker.close();
  counting.limit = 6;
  for (const name of names) await eventually(async () => expect(await values(name)).toEqual(numbers(6)));
  expect(counting.opened).toHaveLength(8);
  await refuseRunningWorkers(log, 'test', 'b');
});

test('an owner that the group has dropped writes nothing, fences nobody, and goes back to waiting', async () => {
  const { log, values } = await workshop();
  const warn = vi.spyOn(log.logger, 'warn');
  onTestFinished(() => warn.mockRestore());
  const [stuck, healthy] = [counter(), counter()];
  stuck.limit = 2;
  // Its name comes last, so it loses the tie if it is back in the group before the other has taken over.
  const z = await instance(log, 'z', stuck.source, ['p']);
  const b = await instance(log, 'b', healthy.source, ['p']);
  await eventually(async () => expect(await values('p')).toEqual(numbers(2)));
  let wake = () => {};
  stuck.gate = new Promise((resolve) => {
    wake = resolve;
  });
  onTestFinished(wake);
  const { polls } = stuck;
  await eventually(() => expect(stuck.polls).toBeGreaterThan(polls));
  await log.admin.removeGroupMembers(workerGroupId('test'), [z.worker.group.memberId]);
  healthy.limit = 4;
  await eventually(async () => expect(await values('p')).toEqual(numbers(4)));

  stuck.limit = 9;
  wake();
  await eventually(() => expect(z.first.status.state).toBe('waiting'));
  healthy.limit = 5;
  await eventually(async () => expect(await values('p')).toEqual(numbers(5)));
  expect([stuck.opened, healthy.opened, b.running()]).toEqual([['p z'], ['p b'], ['p']]);
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/session .* timed out/)]]);
});

test('a claim is refused before it can fence, and again if the tenure ended meanwhile', async () => {
  const { log } = await workshop();
  const context = stepContext(log, { name: 'p', kind: 'source' });
  for (const refusedAt of [1, 2]) {
    const events: string[] = [];
    const confirm = async () => (events.push('confirm') >= refusedAt ? Promise.reject(notOwner('p')) : undefined);
    const producer = Object.assign(stepProducer(context), { init: async () => void events.push('init') });
    expect(await failureOf(claim(producer, { ...context, tenure: { confirm } }))).toContain('no longer owns');
    expect(events).toEqual(refusedAt === 1 ? ['confirm'] : ['confirm', 'init', 'confirm']);
  }
});

test('a fenced source starts again only if it is the owner', async () => {
  const { log, values } = await workshop();
  const counting = counter();
  await instance(log, 'a', counting.source, ['p']);
  const context = stepContext(log, { name: 'q', kind: 'source', mode: 'follow', instanceId: 'a' });
  const create = () => createSourceStep(counting.source, { name: 'q', directory: '', config: {} }, context);
  const alone = new Supervisor({ context, create });
  await alone.start(new AbortController().signal);
  const ended = failureOf(alone.run(new AbortController().signal));
  for (const name of ['p', 'q']) await stepProducer({ ...context, name }).init();
  counting.limit = 2;
  await eventually(async () => expect(await values('p')).toEqual(numbers(2)));
  expect([await ended, await values('q')]).toEqual([expect.stringMatching(/FENCED|EPOCH/), []]);
});

test('a source with no group starts again when its transaction has timed out', async () => {
  const { log, values } = await workshop();
  const hasty: LogClient = {
    ...log,
    batchProducer: (options) => log.batchProducer({ ...options, lingerMs: 0, transactionTimeoutMs: 500 }),
  };
  let stalls = true;
  const source = defineSource({
    ...counter().source,
    async open(context) {
      const output = await context.output(context.tables[0]!);
      const endOf = async (isolationLevel: 'read_committed' | 'read_uncommitted') =>
        (await log.admin.listOffsets([{ topic: 'p', partition: 0 }], 'latest', { isolationLevel }))[0]!.offset;
      return {
        async poll() {
          output.writeEncoded(spanOf('0'));
          if (stalls) await eventually(async () => expect(await endOf('read_committed')).toBe(2));
          stalls = false;
          return 'caughtUp';
        },
        checkpoint() {},
        async wait() {},
        async close() {},
      };
    },
  });
  const context = stepContext(hasty, { name: 'p', kind: 'source', instanceId: 'a' });
  const create = () => createSourceStep(source, { name: 'p', directory: '', config: {} }, context);
  const supervisor = new Supervisor({ context, create });
  await supervisor.run(new AbortController().signal);
  expect([stalls, supervisor.status.state, await values('p')]).toEqual([false, 'finished', ['0']]);
});

test('commands reach the owner from any worker, and a pause outlasts the owner', async () => {
  const { log, values } = await workshop();
  const counting = counter();
  counting.limit = 2;
  const a = await instance(log, 'a', counting.source, ['p']);
  const b = await instance(log, 'b', counting.source, ['p']);
  await b.first.restart();
  expect(counting.opened).toEqual(['p a', 'p a']);
  await eventually(async () => expect(await values('p')).toEqual(numbers(2)));

  const rewind = { kind: 'offsets', changes: [{ partition: { key: 'next' }, offset: 1 }] } as const;
  expect(await failureOf(b.first.ask(rewind))).toContain('only in the STOPPED state');
  expect(await failureOf(b.first.ask({ kind: 'snapshot', tables: [] }))).toContain('takes no snapshots');
  await b.first.aim('stopped');
  expect([a.first.status.state, b.first.overallStatus]).toMatchObject(['stopped', { state: 'stopped', owner: 'a' }]);
  await b.first.ask(rewind);
  await eventually(async () => expect(await readOffsets(b.first.context)).toEqual(rewind.changes));

  await b.first.aim('paused');
  await a.worker.close();
  const c = await instance(log, 'c', counting.source, ['p']);
  await eventually(() => expect(c.first.overallStatus).toMatchObject({ state: 'paused', owner: expect.any(String) }));
  await c.first.aim('running');
  await eventually(async () => expect(await values('p')).toEqual(['0', '1', '1']));
  expect(c.worker.board.under('request/')).toEqual([]);
});

test('an owner whose clock is ahead answers, but not a request that was left long before its start', async () => {
  const { log } = await workshop();
  const counting = counter();
  const board = new Board(log, 'test');
  onTestFinished(() => board.close());
  await board.put({ 'request/p/left': { command: { kind: 'restart' }, askedAtMs: Date.now() - 600_000 } });
  const clock = Object.assign(Object.create(log.clock), { nowMs: () => Date.now() + 600_000 });
  await instance({ ...log, clock }, 'a', counting.source, ['p']);
  const b = await instance(log, 'b', counting.source, ['p']);
  await b.first.restart();
  expect([counting.opened, b.worker.board.under('request/')]).toEqual([['p a', 'p a'], []]);
});

test('a file connector stays with the instance that has its files, unless they are shared', async () => {
  const { log, values, warnings } = await workshop();
  const [here, there] = [temporaryFolder({ 'in.txt': 'a\n' }), temporaryFolder({ 'in.txt': 'other\n' })];
  const start = (instanceId: string, directory: string, sharesFiles = false) =>
    instance(log, instanceId, fileSource, ['p'], { directory, keys: { path: 'in.txt' }, sharesFiles });
  const a = await start('a', here);
  const b = await start('b', there);
  await eventually(async () => expect(await values('p')).toEqual(['a']));
  await a.worker.close();
  const waiting = { state: 'waiting', error: expect.stringMatching(/stays with the instance a.*--shared-files/) };
  await eventually(() => expect(b.first.overallStatus).toMatchObject(waiting));
  expect(warnings).toEqual([expect.stringContaining('p does not run here')]);

  appendFileSync(join(here, 'in.txt'), 'b\n');
  const again = await start('a', here);
  await eventually(async () => expect(await values('p')).toEqual(['a', 'b']));
  await start('c', here, true);
  await again.worker.close();
  appendFileSync(join(here, 'in.txt'), 'c\n');
  await eventually(async () =>
    expect((await values('p')).join('\n')).toBe(readFileSync(join(here, 'in.txt'), 'utf8').trim()),
  );
  expect(b.running()).toEqual([]);
});

test("a sink with transactions waits for its source's first commit, which shows whether it has an order", async () => {
  const shop = await workshop({ 'in.txt': 'a\n' });
  await shop.log.admin.createTopics(['input', 'test.progress.input'].map((topic) => ({ topic, partitions: 1 })));
  const step = shop.sink({ path: 'out.txt' }, [{ topic: 'input' }], {}, { ...fileSink, transactions: true });
  onTestFinished(() => step.close());
  await expect(step.start()).rejects.toMatchObject({ code: 'OUTAGE', message: expect.stringContaining('input') });
});

test('a connector whose removal broke off after its destruction finds an owner again', async () => {
  const { log } = await workshop();
  const { source } = counter();
  const a = await instance(log, 'a', source, ['p']);
  const b = await instance(log, 'b', source, ['p']);
  await b.first.aim('stopped');
  await log.admin.deleteTopics([a.first.topic]);
  await a.worker.close();
  await eventually(() => expect(b.worker.group.owners.size).toBe(0));
  await b.first.aim('running');
  expect(b.running()).toEqual(['p']);
});

test('an instance that missed the renewal of a file connector still leaves it where its files are', async () => {
  const { log, values } = await workshop();
  const [here, there] = [temporaryFolder({ 'in.txt': 'a\n' }), temporaryFolder({ 'in.txt': 'other\n' })];
  const start = (instanceId: string, directory: string) =>
    instance(log, instanceId, fileSource, ['p'], { directory, keys: { path: 'in.txt' } });
  const a = await start('a', here);
  const b = await start('b', there);
  await eventually(async () => expect(await values('p')).toEqual(['a']));
  await a.worker.close();
  await log.admin.deleteTopics([a.first.topic]);
  const again = await start('a', here);
  await eventually(async () => expect(await values('p')).toEqual(['a', 'a']));
  await again.worker.close();
  const waiting = { state: 'waiting', error: expect.stringContaining('stays with the instance a') };
  await eventually(() => expect(b.first.overallStatus).toMatchObject(waiting));
  expect(await values('p')).toEqual(['a', 'a']);
});
