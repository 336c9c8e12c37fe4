import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startBroker } from '../../app/testing/index.ts';
import { openLog } from '../../core/index.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

const PORTS = ['--port', '0', '--http-port', '0'];
const WAIT = { timeout: 30_000 };

function pipelineOf(sql: string, top = '') {
  return `${top}
name: shop
sources:
  orders: { type: file, path: in.jsonl, columns: { id: INT, amount: INT } }
sql: ${sql}
sinks:
  report: { type: file, path: out.jsonl, from: large }
`;
}

const large = (least: number) => `CREATE STREAM large AS SELECT id FROM orders WHERE amount >= ${least};`;
const order = (id: number, amount: number) => `${JSON.stringify({ id, amount })}\n`;

function outputOf(cwd: string) {
  const path = join(cwd, 'out.jsonl');
  return existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];
}

describe('logs', () => {
  const env = { MILLRACE_LOG_FORMAT: undefined as never };

  test('every line of a piped service is JSON, to the failure that ends it', async () => {
    const cwd = temporaryFolder({ 'p.yaml': pipelineOf(large(1)), 'in.jsonl': order(1, 5) });
    const running = startMillrace(['run', 'p.yaml', ...PORTS, '--override', 'num.io.threads=8'], { cwd, env });
    await expect.poll(() => outputOf(cwd), WAIT).toHaveLength(1);
    appendFileSync(join(cwd, 'in.jsonl'), '{"id":"two\\u001b[31m"}\n');
    const { status, stderr } = await running.ended;
    const entries = stderr
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(status).toBe(1);
    for (const { time } of entries) expect(new Date(time).toISOString()).toBe(time);
    expect(entries).toContainEqual(
      expect.objectContaining({ level: 'warn', message: expect.stringContaining('num.io.threads') }),
    );
    expect(entries).toContainEqual(expect.objectContaining({ level: 'info', step: 'report', written: 1 }));
    expect(entries.at(-1)).toMatchObject({ level: 'error', message: expect.stringContaining('in.jsonl:2') });
  });

  test('--once writes text unless asked, and --log-level leaves out what is below it', async () => {
    const cwd = temporaryFolder({ 'p.yaml': pipelineOf(large(1)), 'in.jsonl': order(1, 5) });
    const run = (...flags: string[]) => millrace(['run', 'p.yaml', '--once', ...flags], { cwd, env });
    expect((await run()).stderr).toMatch(/^step +kind/);
    expect((await run('--log-format', 'json')).stderr).toMatch(/^\{"level":"info"/);
    expect((await run('--log-format', 'json', '--log-level', 'warn')).stderr).toBe('');
  });
});

describe('run --watch', () => {
  test('takes a right edit, keeps running through wrong ones, and loses no record', async () => {
    const cwd = temporaryFolder({ 'p.yaml': pipelineOf('[q.sql]'), 'q.sql': large(10), 'in.jsonl': order(1, 10) });
    const save = (name: string, text: string) => {
      writeFileSync(join(cwd, 'saving'), text);
      renameSync(join(cwd, 'saving'), join(cwd, name));
    };
    const passes = async (id: number, amount: number) => {
      appendFileSync(join(cwd, 'in.jsonl'), order(-id, amount - 1) + order(id, amount));
      await expect.poll(() => outputOf(cwd).at(-1), WAIT).toBe(`{"id":${id}}`);
    };
    const running = startMillrace(['run', 'p.yaml', '--watch', ...PORTS], { cwd });
    const [, address] = await running.printed(/HTTP on (\S+)/);
    await passes(2, 10);

    save('q.sql', large(10).replace('amount', 'amuont'));
    await running.printed(/q\.sql:1:\d+: .*amuont[\s\S]*not taken/);
    await passes(3, 10);

    save('q.sql', large(50));
    await running.printed(/Reloading[\s\S]*Running shop/);
    await passes(4, 50);

    save('p.yaml', pipelineOf('[q.sql]').replace('shop', 'store'));
    await running.printed(/cannot change while the pipeline runs/);
    await passes(5, 50);

    save('p.yaml', pipelineOf('[q.sql]', 'jobs: [./later.mjs]'));
    await running.printed(/later\.mjs[\s\S]*not taken/);
    save('later.mjs', 'export default 1;');
    await running.printed(/default export is not a job/);

    expect((await fetch(`http://${address}/health/ready`)).status).toBe(200);
    running.child.kill();
    expect((await running.ended).status).toBe(0);
    expect(outputOf(cwd)).toEqual([1, 2, 3, 4, 5].map((id) => `{"id":${id}}`));
  });

  test('goes back to the old pipeline when the new one does not fit its state', async () => {
    const counts = (by: string) => `CREATE TABLE large AS SELECT ${by}, COUNT(*) AS n FROM orders GROUP BY ${by};`;
    const cwd = temporaryFolder({ 'p.yaml': pipelineOf(counts('id')), 'in.jsonl': order(1, 10) });
    const running = startMillrace(['run', 'p.yaml', '--watch', ...PORTS], { cwd });
    await expect.poll(() => outputOf(cwd).at(-1), WAIT).toBe('{"id":1,"n":1}');
    writeFileSync(join(cwd, 'p.yaml'), pipelineOf(counts('amount')));
    await running.printed(/millrace reset[\s\S]*not taken[\s\S]*Running shop/);
    appendFileSync(join(cwd, 'in.jsonl'), order(1, 20));
    await expect.poll(() => outputOf(cwd).at(-1), WAIT).toBe('{"id":1,"n":2}');
  });

  test('reloads with threads, and a signal in the midst of a reload ends it cleanly', async () => {
    const edition = (least: number) => pipelineOf(large(least), 'threads: 2');
    const cwd = temporaryFolder({ 'p.yaml': edition(10), 'in.jsonl': order(1, 10) });
    const running = startMillrace(['run', 'p.yaml', '--watch', ...PORTS], { cwd });
    await expect.poll(() => outputOf(cwd), WAIT).toHaveLength(1);
    writeFileSync(join(cwd, 'p.yaml'), edition(50));
    await running.printed(/Reloading[\s\S]*Running shop/);
    appendFileSync(join(cwd, 'in.jsonl'), order(2, 10) + order(3, 50));
    await expect.poll(() => outputOf(cwd), WAIT).toEqual(['{"id":1}', '{"id":3}']);
    writeFileSync(join(cwd, 'p.yaml'), edition(60));
    await running.printed(/Reloading[\s\S]*Reloading/);
    running.child.kill();
    expect((await running.ended).status).toBe(0);
  }, 120_000);

  test('ends, with its threads, when the first version cannot start', async () => {
    const text = pipelineOf(large(1), 'threads: 2').replace('out.jsonl', 'in.jsonl/out.jsonl');
    const cwd = temporaryFolder({ 'p.yaml': text, 'in.jsonl': order(1, 10) });
    const { status, stderr } = await millrace(['run', 'p.yaml', '--watch', ...PORTS], { cwd });
    expect(stderr).toContain('(sink report)');
    expect(status).toBeGreaterThan(0);
  });

  test('reloads a file that a job imports, and starts a failed pipeline again at the next edit', async () => {
    const cwd = temporaryFolder({
      'p.yaml': `sources: { lines: { type: file, path: in.txt, format: lines } }
jobs: [./job.ts]
sinks: { report: { type: file, path: out.jsonl, from: "topic:marked" } }`,
      'job.ts': `import { defineJob, formats } from 'millrace/streams';
import { mark } from './mark.ts';
export default defineJob('marks', (job) => { job.stream('lines', { value: formats.string }).mapValues(mark).to('marked'); });`,
      'mark.ts': `export const mark = (line: string) => { if (line === 'b') throw new Error('no b'); return { old: line }; };`,
      'in.txt': 'a\n',
    });
    const running = startMillrace(['run', 'p.yaml', '--watch', ...PORTS], { cwd });
    await expect.poll(() => outputOf(cwd), WAIT).toEqual(['{"old":"a"}']);
    appendFileSync(join(cwd, 'in.txt'), 'b\n');
    await running.printed(/no b[\s\S]*next edit/);
    writeFileSync(join(cwd, 'mark.ts'), "export { mark } from './later.ts';");
    await running.printed(/later\.ts[\s\S]*not taken/);
    writeFileSync(join(cwd, 'later.ts'), 'export const mark = (line: string) => ({ new: line });');
    await expect.poll(() => outputOf(cwd), WAIT).toEqual(['{"old":"a"}', '{"new":"b"}']);
    running.child.kill();
    expect((await running.ended).status).toBe(0);
  });
});

test('a run on its own log keeps out other runs and resets that attach to its port', async () => {
  const cwd = temporaryFolder({ 'p.yaml': pipelineOf(large(1)), 'in.jsonl': order(1, 5) });
  const running = startMillrace(['run', 'p.yaml', ...PORTS], { cwd });
  const [, bootstrap = ''] = await running.printed(/Listening on (\S+) for Kafka/);
  const attach = (...words: string[]) => millrace([...words, '--bootstrap-server', bootstrap, '--data', 'b'], { cwd });
  for (const call of [
    ['run', 'p.yaml', '--http-port', '0'],
    ['reset', 'p.yaml', 'orders'],
  ]) {
    expect(await attach(...call)).toMatchObject({ status: 2, stderr: expect.stringContaining('shop is running') });
  }
  appendFileSync(join(cwd, 'in.jsonl'), order(2, 5));
  await expect.poll(() => outputOf(cwd), WAIT).toEqual(['{"id":1}', '{"id":2}']);
  running.child.kill('SIGKILL');
  expect((await running.ended).stderr).not.toMatch(/try again|cannot see/);
  const again = startMillrace(['run', 'p.yaml', ...PORTS], { cwd });
  await again.printed(/Running shop/);
  again.child.kill();
  expect((await again.ended).status).toBe(0);
}, 120_000);

describe('topicPrefix', () => {
  test('goes before the topic of a source that writes its records itself', async () => {
    const cwd = temporaryFolder({
      'p.yaml': `topicPrefix: a.
sources: { raw: { type: ./raw.ts } }
sinks: { report: { type: file, path: out.jsonl, from: raw } }`,
      'raw.ts': `import { defineSource, z } from 'millrace/connect';
export default defineSource({
  config: z.object({}),
  describe: async () => [{ name: 'raw', topic: 'raw', kind: 'stream', columns: [], key: [] }],
  async open({ records, tables }) {
    const output = await records(tables[0]);
    const value = { bytes: Buffer.from('{}'), start: 0, end: 2 };
    const poll = async () => (output.append(0, { timestampMs: 1, key: null, value }), 'caughtUp');
    return { poll, checkpoint() {}, async wait() {}, async close() {} };
  },
});`,
    });
    expect(await millrace(['run', 'p.yaml', '--once'], { cwd })).toMatchObject({ status: 0 });
    expect(outputOf(cwd)).toEqual(['{}']);
  });

  test('goes before every topic, group and transactional id that the pipeline makes', async ({ onTestFinished }) => {
    const broker = await startBroker();
    const log = await openLog({ bootstrap: broker.bootstrap });
    onTestFinished(() => log.close().finally(() => broker.close()));
    const sql = 'CREATE TABLE large AS SELECT amount, COUNT(*) AS n FROM orders GROUP BY amount;';
    const top = 'topicPrefix: team-a.\nonError: deadLetter\ntopics: { orders: { partitions: 3 } }';
    const cwd = temporaryFolder({ 'p.yaml': pipelineOf(sql, top), 'in.jsonl': order(1, 5) });
    const call = (...words: string[]) => millrace([...words, '--bootstrap-server', broker.bootstrap], { cwd });
    expect(await call('run', 'p.yaml', '--once')).toMatchObject({ status: 0 });
    expect(outputOf(cwd)).toEqual(['{"amount":5,"n":1}']);
    const names = [
      ...(await log.admin.listTopics()),
      ...(await log.admin.listGroups()).map(({ groupId }) => groupId),
      ...(await log.admin.listTransactions()).map(({ transactionalId }) => transactionalId),
    ];
    expect(names).toEqual(expect.arrayContaining(['team-a.orders', 'team-a.large', 'team-a.shop.large']));
    expect(names.filter((name) => !name.startsWith('team-a.'))).toEqual([]);
    expect((await log.admin.describeTopics(['team-a.orders']))[0]?.partitions).toHaveLength(3);
    expect(await call('destroy', 'p.yaml', '--topics')).toMatchObject({ status: 0 });
    expect(await log.admin.listTopics()).toEqual([]);
  });

  test("a step that reads a source's topic without it is a mistake", async () => {
    const text = pipelineOf(large(1), 'topicPrefix: a.').replace('from: large', 'from: "topic:orders"');
    const { status, stderr } = await millrace(['check', 'p.yaml'], {
      cwd: temporaryFolder({ 'p.yaml': text, 'in.jsonl': '' }),
    });
    expect(status).toBe(2);
    expect(stderr).toContain('reads the topic orders, and this pipeline writes a.orders');
  });
});

test("a command ends although the user's code keeps a timer or a connection", async () => {
  const job = `import { defineJob } from 'millrace/streams';
setInterval(() => {}, 1000);
export default defineJob('copy', (job) => { job.stream('in').to('out'); });`;
  const { status } = await millrace(['check', 'job.ts'], { cwd: temporaryFolder({ 'job.ts': job }) });
  expect(status).toBe(0);
});
