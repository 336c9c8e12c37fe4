import pg from 'pg';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { openLog } from '../../core/index.ts';
import { order, SHOP, startServer, until } from '../app/console/server.ts';
import { startMillrace } from '../support/command.ts';
import { startPostgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { launchChromium, openConsole } from './console/browser.ts';

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

test("a broker's death shows as under-replicated and offline partitions", async () => {
  const cluster = startMillrace(['local-cluster', '--port', '0'], { cwd: temporaryFolder() });
  // Only SIGTERM ends the processes that it has started.
  onTestFinished(async () => {
    cluster.child.kill();
    await cluster.ended;
  });
  const [, bootstrap = ''] = await cluster.printed(/The cluster is up at (\S+)\. /);
  const log = await openLog({ bootstrap });
  const topics = [
    { topic: 'shared', replicaAssignment: [[1, 2, 3]] },
    { topic: 'alone', replicaAssignment: [[1], [3]] },
  ];
  await log.admin.createTopics(topics);
  const offsets = [0, 1].map((partition) => ({ topic: 'alone', partition, offset: 0 }));
  await log.admin.alterGroupOffsets('readers', offsets).finally(log.close);
  const { url, metric } = await startServer({}, '--bootstrap-server', bootstrap);
  await until(() => metric('under_replicated_partitions')).toBe(0);
  await until(() => metric('offline_partitions')).toBe(0);

  const { page, visit, sees, rows } = await openConsole(browser, url);
  process.kill(Number((await cluster.printed(/Broker 3 is process (\d+)/))[1]), 'SIGKILL');
  await until(() => metric('offline_partitions')).toBe(1);
  expect(await metric('under_replicated_partitions')).toBeGreaterThan(0);
  await visit('topics/shared?tab=partitions');
  await sees('broker 3, behind');
  await visit('topics');
  await sees('1 offline');
  await visit('groups/readers');
  await sees('no leader');
  expect(await page.locator('.figure', { hasText: 'Lag' }).innerText()).toMatch(/Lag\s+–/);
  await visit('brokers');
  await until(async () => (await rows()).map(([broker]) => broker)).toContainEqual(expect.stringMatching(/^3 down/));
  expect(await page.locator('.figure', { hasText: 'Offline' }).innerText()).toMatch(/Offline\s+1/);
}, 240_000);

test('a connector that another instance has is shown as such, and is paused and replayed from here', async () => {
  const bootstrap = await (await startServer()).bootstrap();
  const owner = await startServer(SHOP, '--bootstrap-server', bootstrap);
  owner.append('orders.jsonl', order(2, '"ten"', 1) + order(3, 200, 1));
  await until(() => owner.metric('step_records_written_total', { step: 'copy' })).toBe(2);
  const other = await startServer(SHOP, '--bootstrap-server', bootstrap);
  const { page, visit, sees, press } = await openConsole(browser, other.url);
  await visit('pipeline/orders');
  await sees('Other instances share this pipeline');
  const figures = page.getByRole('region', { name: 'Step orders' }).locator('.figures');
  await until(() => figures.textContent()).toBe(`Runs on${new URL(owner.url).host}`);
  await sees('4 steps running');
  await visit('connectors');
  await press('Pause copy');
  await sees('copy is paused.');
  expect(await owner.metric('step_state', { step: 'copy', state: 'paused' })).toBe(1);

  await visit('dead-letters/orders');
  await sees('1 letter.');
  await press('Replay all');
  await press('Replay');
  await sees('orders was given 1 dead letter.');
  await until(() => owner.metric('step_records_rejected_total', { step: 'orders' })).toBe(2);
  for (const instance of [owner, other]) instance.append('allowed', '');
  expect((await other.post('/dead-letters/picky/replay')).body).toEqual({ replayed: 1 });
  await until(async () => (await other.post('/topics/checked/search')).body.records.length).toBe(2);
}, 240_000);

test("a database's tables are one box, with their snapshots, and its outage is explained without the password", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.remove);
  const database = new pg.Client(postgres.url());
  await database.connect();
  for (const table of 'abcdef')
    await database.query(`CREATE TABLE ${table} (id int PRIMARY KEY); INSERT INTO ${table} VALUES (1), (2)`);
  await database.end();
  const url = postgres.url().replace('@', ':hunter2-secret@');
  const server = await startServer({
    'pipeline.yaml': `{ name: crm, sources: { db: { type: postgres-cdc, url: "${url}", tables: ["public.*"] } } }`,
  });
  const { page, visit, sees, rows } = await openConsole(browser, server.url);
  await visit('pipeline');
  await page.getByRole('link', { name: 'topic 6 topics' }).waitFor();
  await sees('Retained WAL');
  await until(async () => (await rows()).map((cells) => [cells[0], cells[1], cells.at(-1)])).toEqual(
    [...'abcdef'].map((table) => [`public.${table}`, 'done', '2']),
  );
  await postgres.stop('immediate');
  await sees('1 step in trouble');
  await visit('connectors/db');
  await sees('retrying');
  await sees('connector.class');
  expect(await page.getByRole('alert').innerText()).toMatch(/connect/i);
  expect(await page.content()).not.toContain('hunter2');
});
