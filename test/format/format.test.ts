// Every later Millrace must open version-1/ and carry on from it. If a change fails this test, the change is wrong or
// needs a migration. The folder is from 2020, and the process that wrote it was killed.
import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { openLog } from '../../core/index.ts';
import { openEmbeddedBroker } from '../../core/open-log.ts';
import { connect } from '../../sql/client/index.ts';
import { millrace, startMillrace, summaryOf } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

/** Keeps retention and expiry from running while a test looks. */
const NO_MAINTENANCE = 'log.retention.check.interval.ms=3600000';

const at = (time: string) => `2020-01-01T${time}:00Z`;

/** A copy of the project that generate.ts left, with other inodes and file times, at another path. */
function copyOfStored(name: string): string {
  const folder = temporaryFolder();
  cpSync(fileURLToPath(new URL(name, import.meta.url)), folder, { recursive: true });
  return folder;
}

function linesOf(folder: string, name: string): string[] {
  const lines = readFileSync(join(folder, 'out', name), 'utf8').split('\n');
  return lines.slice(name.endsWith('.csv') ? 1 : 0, -1).sort();
}

async function expire(cwd: string): Promise<void> {
  const broker = await openEmbeddedBroker({ data: join(cwd, 'data'), properties: { 'log.sync': 'none' } });
  await broker.maintain().finally(broker.close);
}

test.each<[string, (cwd: string) => unknown]>([
  ['at once', () => {}],
  ['after all that can expire has', expire],
  ['from its changelogs alone', (cwd) => rmSync(join(cwd, 'data/state'), { recursive: true })],
])('the pipeline carries on %s, and loses and doubles nothing', async (_when, prepare) => {
  const cwd = copyOfStored('version-1');
  await prepare(cwd);
  appendFileSync(join(cwd, 'in/orders-1.csv'), `5,1,30.50,${at('10:20')}\n`);
  writeFileSync(join(cwd, 'in/orders-2.csv'), `id,customer,amount,at\n6,3,5.00,${at('11:30')}\n`);
  appendFileSync(join(cwd, 'in/customers.csv'), '3,IT\n');
  appendFileSync(join(cwd, 'in/payments.jsonl'), `{"order_id":4,"at":"${at('10:40')}"}\n`);
  appendFileSync(join(cwd, 'in/lines.txt'), 'mill pond\n');

  const flags = ['--once', '--finish', '--override', NO_MAINTENANCE, 'log.sync=none'];
  const outcome = await millrace(['run', 'pipeline.yaml', ...flags], { cwd });
  expect(outcome.status, outcome.stderr).toBe(0);
  expect(outcome.stderr.replace(/.*The transaction of writer.*/, '')).not.toMatch(/warning/i);
  expect(summaryOf(outcome)).toMatchObject({
    orders: { read: 2, rejected: 0 },
    customers: { read: 1 },
    hourly: { read: 3, late: 0 },
    totals: { read: 2 },
    words: { read: 1 },
  });
  expect(linesOf(cwd, 'hourly.csv')).toEqual([
    `DE,${at('09:00')},${at('10:00')},1,10.00`,
    `DE,${at('10:00')},${at('11:00')},2,61.00`,
    `FR,${at('09:00')},${at('10:00')},1,20.00`,
    `FR,${at('10:00')},${at('11:00')},1,40.00`,
    `IT,${at('11:00')},${at('12:00')},1,5.00`,
  ]);
  expect(linesOf(cwd, 'totals.csv')).toEqual(['1,71.00,30.50,3,2', '2,60.00,40.00,3,2', '3,5.00,5.00,6,1']);
  expect(linesOf(cwd, 'visits.csv')).toEqual([
    `1,${at('09:10')},${at('09:10')},1`,
    `1,${at('10:05')},${at('10:20')},2`,
    `2,${at('09:20')},${at('09:20')},1`,
    `2,${at('10:10')},${at('10:10')},1`,
    `3,${at('11:30')},${at('11:30')},1`,
  ]);
  expect(linesOf(cwd, 'paid.csv')).toEqual(['1,10.00', '4,40.00']);
  expect(linesOf(cwd, 'words.txt')).toEqual(['mill=1', 'mill=2', 'pond=1', 'race=1']);
});

test('records, transactions, groups, schemas, users, queries and connectors are all there, and go on', async () => {
  const cwd = copyOfStored('version-1');
  const properties = [
    ...[NO_MAINTENANCE, 'log.sync=none', 'authorizer.class.name=StandardAuthorizer'],
    'allow.everyone.if.no.acl.found=true',
  ];
  const flags = ['--port', '0', '--http-port', '0', '--allow-folder', 'out', '--override', ...properties];
  const server = startMillrace(['run', 'pipeline.yaml', ...flags], { cwd });
  const [, bootstrap = '', http] = await server.printed(/Listening on (\S+)[\s\S]*HTTP on (\S+)[\s\S]*Running/);
  const get = async (path: string) => (await fetch(`http://${http}${path}`)).json();
  const log = await openLog({ bootstrap });
  const sql = connect(`http://${http}`);
  onTestFinished(() => sql.close().finally(() => log.close()));

  await log
    .producer({ transactionalId: 'writer' })
    .transaction((transaction) => transaction.send({ topic: 'plain', value: 'new' }));
  const valuesOf = async (isolationLevel: 'read_committed' | 'read_uncommitted') => {
    const values: string[] = [];
    for await (const record of log.consumer({ topics: ['plain'], isolationLevel })) {
      values.push(String(record.value).trim());
      if (values.at(-1) === 'new') break;
      expect(record).toMatchObject({ key: Buffer.from('k'), timestampMs: 1000, headers: [{ key: 'h' }] });
    }
    return values.join(' ');
  };
  expect(await valuesOf('read_committed')).toBe('none gzip snappy lz4 zstd committed new');
  expect(await valuesOf('read_uncommitted')).toBe('none gzip snappy lz4 zstd committed aborted open new');
  expect(await log.admin.listGroupOffsets('readers')).toMatchObject([{ topic: 'plain', offset: 3, metadata: 'note' }]);
  expect(await log.admin.describeConfigs({ topic: 'plain' })).toMatchObject({ 'retention.ms': { value: '-1' } });

  expect(await get('/subjects')).toEqual(['customers-value', 'things-value']);
  expect(await get('/subjects/things-value/versions/1')).toMatchObject({
    id: 2,
    schema: expect.stringMatching('Thing'),
  });
  expect(await get('/config/things-value')).toMatchObject({ compatibilityLevel: 'FULL' });
  expect(JSON.stringify(await get('/console/api/dead-letters/orders'))).toContain('is not a valid BIGINT');

  await sql.execute("INSERT INTO clicks (page) VALUES ('home');");
  const patience = { timeout: 30_000 };
  await expect.poll(async () => sql.query('SELECT * FROM pages;'), patience).toEqual([{ page: 'home', n: 2n }]);
  await expect.poll(() => linesOf(cwd, 'clicks.jsonl'), patience).toEqual(['{"page":"home"}', '{"page":"home"}']);

  const tool = async (...args: string[]) => (await millrace([...args, '--bootstrap-server', bootstrap])).stdout;
  expect(await tool('configs', '--describe', '--entity-type', 'users')).toMatch(/'ann'.*SCRAM-SHA-256/);
  expect(await tool('acls', '--list')).toMatch(/name=private[\s\S]*User:ann/);
});
