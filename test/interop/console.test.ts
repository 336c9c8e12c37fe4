import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { order, SHOP, startServer, until } from '../app/console/server.ts';
import { useCertificates } from '../support/certificates.ts';
import { launchChromium, openConsole } from './console/browser.ts';

const MARKUP = '<img src=x onerror=alert(1)>';
const { server: certificate } = useCertificates();

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser.close());

test('an empty server says so in every view, behind a token, and the page outlasts the server', async () => {
  const token = 'a-token-for-the-console';
  const server = await startServer({}, '--http-token', token);
  const { page, visit, sees, press, allow } = await openConsole(browser, server.url, {
    httpCredentials: { username: 'any', password: token },
  });
  for (const path of ['/console', '/console/files/page/main.js', '/console/api/topics', '/metrics']) {
    expect((await fetch(server.url + path)).status).toBe(401);
  }
  expect((await visit(''))?.headers()['content-security-policy']).toMatch(/default-src 'none'.*trusted-types 'none'/);
  await sees('Nothing is running yet');
  const views = {
    Topics: 'No topics yet',
    Groups: 'No groups yet',
    Brokers: 'this process',
    Connectors: 'No connectors',
    'Dead letters': 'No step keeps dead letters',
    Schemas: 'No schemas yet',
    SQL: 'No results yet',
  };
  for (const [name, text] of Object.entries(views)) {
    await page.getByRole('link', { name, exact: true }).press('Enter');
    await sees(text);
    expect(await page.title()).toBe(`${name} · Millrace`);
  }

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  await until(background).not.toBe(light);
  await press('Light theme');
  await page.reload();
  expect(await background()).toBe(light);

  allow(/status of 404|ERR_CONNECTION|ERR_EMPTY_RESPONSE/);
  await visit(`groups/${encodeURIComponent(MARKUP)}`);
  await sees(`There is no group named ${MARKUP}.`);
  await visit('brokers');
  await sees('this process');
  server.child.kill('SIGSTOP');
  await sees(/is not answering. This is the last that was known/);
  server.child.kill('SIGCONT');
  await page.getByRole('alert').waitFor({ state: 'detached' });
  server.child.kill('SIGKILL');
  await sees(/cannot be reached. This is the last that was known/);
  await sees('this process');
});

test('over HTTPS, an open page follows a reload of the pipeline', async () => {
  const server = await startServer(
    SHOP,
    '--watch',
    '--http-cert',
    certificate.certFile,
    '--http-key',
    certificate.keyFile,
  );
  const { visit, sees, allow } = await openConsole(browser, server.url, { ignoreHTTPSErrors: true });
  allow(/ERR_CONNECTION|ERR_EMPTY_RESPONSE|ERR_HTTP2/);
  await visit('pipeline');
  await sees('4 steps running');
  const more = '  more: { type: file, path: out/more.jsonl, from: orders }\n';
  writeFileSync(join(server.folder, 'pipeline.yaml'), SHOP['pipeline.yaml'] + more);
  await sees('5 steps running');
});

test('the graph is live, a connector is paused by keyboard, and dead letters are replayed', async () => {
  const server = await startServer(SHOP);
  const { page, visit, sees, press } = await openConsole(browser, server.url);
  const node = (name: RegExp) => page.getByRole('group', { name: 'The pipeline' }).getByRole('link', { name });
  await visit('connectors');
  await press('Pause copy');
  await sees('copy is paused.');
  expect(await page.evaluate(() => document.activeElement?.ariaLabel)).toBe('Resume copy');

  await visit('pipeline');
  await node(/^sink copy, paused/).press('Enter');
  await page.getByRole('region', { name: 'Step copy' }).waitFor();
  expect(page.url()).toMatch(/#\/pipeline\/copy$/);
  server.append('orders.jsonl', order(2, 200, 1) + order(3, 30, 1));
  await node(/^sink copy, paused, .*lag 2,/).waitFor();
  await node(/^job picky, running, .*, 1 rejected/).waitFor();
  expect(await page.evaluate(() => document.activeElement?.ariaLabel)).toMatch(/^sink copy/);
  await until(() => page.locator('figure', { hasText: 'Lag' }).innerText()).toMatch(/records 2/);
  const lefts = await Promise.all(
    [/^source orders/, /^topic orders/, /^query revenue/, /^topic revenue/].map(
      async (name) => (await node(name).boundingBox())!.x,
    ),
  );
  expect(lefts).toEqual([...new Set(lefts)].sort((left, right) => left - right));

  await visit('groups/shop.copy');
  await until(() => page.locator('.figure', { hasText: 'Lag' }).innerText()).toMatch(/Lag\s+2/);
  await visit('connectors/copy');
  await sees('out/copy.jsonl');
  await press('Resume copy');
  await until(() => page.locator('.figure', { hasText: 'Lag' }).innerText()).toMatch(/Lag\s+0/);

  await visit('dead-letters');
  await page.getByRole('link', { name: 'picky', exact: true }).press('Enter');
  await sees(`${MARKUP} is too much`);
  server.append('allowed', '');
  await press('Replay all');
  await page.keyboard.press('Escape');
  await page.locator('dialog').waitFor({ state: 'detached' });
  expect(await page.getByRole('status').count()).toBe(0);
  expect((await server.get('/dead-letters/picky')).letters).toHaveLength(1);
  await press('Replay all');
  await press('Replay');
  await sees('Nothing is waiting');
  await visit('topics/checked');
  await sees('"amount":200');
});

test("a failed connector shows its cause and restarts, and a table's replay asks before it overwrites", async () => {
  const server = await startServer({ 'in/bad.jsonl': '{"id":1}\n{"id":"one"}\n' }, '--allow-folder', 'in');
  const { page, visit, sees, press, allow } = await openConsole(browser, server.url);
  const config = {
    'connector.class': 'file-source',
    path: 'in/bad.jsonl',
    columns: { id: 'INT' },
    as: 'table',
    key: 'id',
  };
  expect(await server.call('PUT', '/connectors/people/config', config)).toMatchObject({ status: 201 });
  await visit('pipeline');
  await sees('1 step in trouble');
  await visit('connectors');
  await sees(/bad.jsonl:2.*"one"/);
  await press('Restart people');
  await sees(/people is (still in trouble|running)/);
  await server.call('PUT', '/connectors/people/config', { ...config, onError: 'deadLetter' });
  await page.getByRole('region', { name: 'Connector people' }).getByText('running').waitFor();

  allow(/status of 409/);
  await visit('dead-letters/people');
  await sees('1 letter.');
  await press('Replay all');
  await press('Replay');
  await sees(/would replace any newer row/);
  await press('Overwrite');
  await sees('people was given 1 dead letter.');
});

test('records are produced, found and followed, with markup as text, and schemas stand side by side', async () => {
  const server = await startServer();
  const { page, visit, sees, press, rows, allow } = await openConsole(browser, server.url);
  const log = await server.client();
  await log.admin.createTopics([{ topic: 'notes', partitions: 2, config: { 'retention.ms': '9223372036854775807' } }]);
  const producer = log.producer();
  await producer.sendBatch(
    Array.from({ length: 60 }, (_, index) => ({
      topic: 'notes',
      key: `k${index}`,
      value: `note ${index}`,
      timestampMs: 1000 * index,
    })),
  );
  const records = page.locator('.record');

  await visit('topics');
  await page.getByRole('link', { name: 'notes' }).press('Enter');
  await sees('50 records.');
  await press('Load more');
  await sees('60 records. There are no more.');
  await page.getByLabel('Key', { exact: true }).fill('k7');
  await page.keyboard.press('Enter');
  await sees('1 record of 60 searched.');
  await page.reload();
  await until(() => records.allInnerTexts()).toEqual([expect.stringContaining('note 7')]);
  await visit('topics/notes?start=time&time=1970-01-01T00:00:58');
  await sees('2 records.');
  await visit('topics/notes?tab=config');
  await until(rows).toContainEqual(['retention.ms', '9223372036854775807', 'topic']);
  await visit('topics/notes?tab=partitions');
  await until(async () => (await rows()).map(([partition]) => partition)).toEqual(['0', '1']);

  allow(/status of 400/);
  await visit('topics/notes?tab=produce');
  await page.getByLabel('Value', { exact: true }).fill('{"id":');
  await press('Produce record');
  await sees(/The value cannot be written/);
  await page
    .getByLabel('Value', { exact: true })
    .fill(`{"id":9007199254740993,"price":1.10,"${MARKUP}":"</pre>${MARKUP}"}`);
  await page.getByLabel('Headers').fill(`${MARKUP}: ${MARKUP}`);
  await press('Produce record');
  await page.getByRole('link', { name: /at offset/ }).press('Enter');
  await records.locator('summary').first().press('Enter');
  const opened = await records.first().locator('.opened').innerText();
  for (const text of [
    '"id": 9007199254740993',
    '"price": 1.10',
    `"${MARKUP}": "</pre>${MARKUP}"`,
    `${MARKUP}: ${MARKUP}`,
  ])
    expect(opened).toContain(text);
  expect(await page.locator('main img').count()).toBe(0);

  await page.getByLabel('From').selectOption('live');
  await page.getByLabel('Partition').fill('');
  await page.keyboard.press('Enter');
  await until(() => records.count()).toBe(50);
  await producer.send({ topic: 'notes', value: 'the newest' });
  await until(() => records.first().innerText()).toContain('the newest');
  expect(await records.count()).toBe(51);

  const fields = [
    { name: 'id', type: 'long' },
    { name: 'note', type: 'string', default: MARKUP },
  ];
  const subject = `a/b ${MARKUP}`;
  for (const length of [1, 2]) {
    const schema = JSON.stringify({ type: 'record', name: 'Note', fields: fields.slice(0, length) });
    await server.call('POST', `/subjects/${encodeURIComponent(subject)}/versions`, { schema });
  }
  await visit('schemas');
  await page.getByRole('link', { name: subject }).press('Enter');
  await until(async () => (await page.locator('ins').allInnerTexts()).join()).toContain(`"default": "${MARKUP}"`);
  await page.getByLabel('Compare').selectOption('2');
  await until(() => page.locator('ins, del').count()).toBe(0);
  expect(page.url()).toMatch(/left=2$/);
});

test('the SQL editor completes, shows mistakes, follows a query and charts its windows', async () => {
  const server = await startServer(SHOP);
  const { page, visit, sees, press, rows, allow } = await openConsole(browser, server.url);
  const editor = page.getByRole('textbox', { name: 'SQL' });
  const run = async (sql: string) => {
    await editor.fill(sql);
    await editor.press('Control+Enter');
  };
  await visit(`sql?sql=${encodeURIComponent('SELECT * FROM ')}`);
  await sees('windowed table');
  await sees('No results yet');
  await editor.press('Control+End');
  await editor.pressSequentially('rev');
  await editor.press('Tab');
  await editor.pressSequentially(' WHERE tot');
  expect(await page.getByRole('option').allTextContents()).toEqual([expect.stringMatching(/^total(BIGINT|INTEGER)$/)]);
  await editor.press('Enter');
  await editor.pressSequentially(' > 0 EMIT CHANGES;');
  expect(await editor.inputValue()).toBe('SELECT * FROM revenue WHERE total > 0 EMIT CHANGES;');
  await editor.press('Control+Enter');
  const totals = async () => (await rows()).map((cells) => [cells[0], cells.at(-1)]);
  await until(totals).toEqual([['DE', '10']]);
  server.append('orders.jsonl', order(2, 5, 0) + order('9007199254740993', 7, 1, MARKUP));
  await until(totals).toEqual([
    [MARKUP, '7'],
    ['DE', '15'],
  ]);
  await page.getByLabel('Chart').selectOption({ label: 'total' });
  await until(() => page.locator('figcaption').textContent()).toBe(`total by window${MARKUP} 7DE 15`);
  await press('Stop');
  await sees('stopped');
  await until(async () => (await server.call('POST', '/ksql', { ksql: 'SHOW QUERIES;' })).body[0].queries).toEqual([]);

  await run(`DEFINE least = '3'; SELECT id, CAST(1.1 AS DECIMAL(4, 2)) AS price FROM orders WHERE id > \${least};`);
  await until(rows).toEqual([['9007199254740993', '1.10']]);
  server.append('orders.jsonl', Array.from({ length: 600 }, (_, id) => order(id, 1, 2)).join(''));
  await run('SELECT id FROM orders EMIT CHANGES;');
  await sees('500 rows from 603 received');
  await run('SELECT id FROM orders;');
  await sees('stopped at 500 rows');
  allow(/status of 400/);
  await run('SELECT contry FROM orders; SHOW STREAMS;');
  await until(() => page.getByRole('alert').innerText()).toMatch(/contry[\s\S]*\^[\s\S]*country/);
  expect(await rows()).toEqual([]);
  await editor.press('Tab');
  expect(await page.evaluate(() => document.activeElement?.textContent)).toBe('Run');
});

test('the demo prints an address, where a join, a window and dead letters are live', async () => {
  const demo = spawn(process.execPath, ['--import', 'tsx', 'examples/demo/main.ts']);
  const ended = once(demo, 'close');
  onTestFinished(async () => {
    demo.kill();
    await ended;
  });
  let output = '';
  demo.stderr.on('data', (text) => {
    output += text;
  });
  await until(() => output).toMatch(/Running shop/);
  const { page, visit, sees } = await openConsole(browser, /Console at (\S+)\/console/.exec(output)![1]!);
  await visit('');
  await sees('7 steps running');
  for (const name of [
    /^source orders, .*, [1-9]\d* rejected/,
    /^query sales, running, [1-9]/,
    /^sink report, running, [1-9]/,
  ]) {
    await page.getByRole('link', { name }).waitFor();
  }
  await visit('topics/customers');
  await sees(/"name":.*"Ada"/);
  demo.kill('SIGINT');
  expect(await ended).toEqual([0, null]);
});
