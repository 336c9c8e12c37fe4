// Writes a data folder for format.test.ts with the built command: `npx tsx test/format/generate.ts version-N`.
// The folder of a version that has been released is never written again.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { type Log, openLog } from '../../core/index.ts';
import { connect } from '../../sql/client/index.ts';
import { FILES } from './inputs.ts';

const MILLRACE = fileURLToPath(new URL('../../dist/app/cli/main.js', import.meta.url));
/** The command's clock is set back, so that the folder is years old on whatever day its test runs. */
const THEN = new Date('2020-01-02T00:00:00Z');
const SET_BACK = `const { now } = Date; Date.now = () => now() - ${Date.now() - THEN.getTime()};`;
const COMMAND = ['--import', `data:text/javascript,${SET_BACK}`, MILLRACE];
const SERVER_FLAGS = ['--port', '0', '--http-port', '0', '--log-format', 'text', '--allow-folder', 'out'];
const AUTHORIZER = ['authorizer.class.name=StandardAuthorizer', 'allow.everyone.if.no.acl.found=true'];

const [name = ''] = process.argv.slice(2);
if (!/^version-\d+$/.test(name)) throw new Error('Name the folder to write, such as version-1.');
const cwd = mkdtempSync(join(tmpdir(), 'millrace-format-'));

function millrace(...args: string[]): void {
  execFileSync(process.execPath, [...COMMAND, ...args], { cwd, stdio: 'inherit' });
}

async function call(url: string, method: string, body: unknown): Promise<void> {
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${url}: ${await response.text()}`);
}

/** A batch in each compression, a group's offset, and a committed, an aborted and an open transaction. */
async function writeRecords(log: Log): Promise<void> {
  await log.admin.createTopics([{ topic: 'plain', partitions: 1, config: { 'retention.ms': -1 } }]);
  const record = (value: string) => ({ topic: 'plain', key: 'k', value, headers: { h: 'v' }, timestampMs: 1000 });
  for (const compression of ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const) {
    await log.producer({ compression }).send(record(compression.padEnd(200)));
  }
  await log.admin.alterGroupOffsets('readers', [{ topic: 'plain', partition: 0, offset: 3, metadata: 'note' }]);
  const producer = log.producer({ transactionalId: 'writer' });
  await producer.transaction((transaction) => transaction.send(record('committed')));
  const refusal = new Error('This one is aborted.');
  await producer
    .transaction(async (transaction) => {
      await transaction.send(record('aborted'));
      throw refusal;
    })
    .catch((error) => (error === refusal ? undefined : Promise.reject(error)));
  await new Promise((sent, failed) => {
    const stayOpen = () => new Promise(() => {});
    producer.transaction((transaction) => transaction.send(record('open')).then(sent).then(stayOpen)).catch(failed);
  });
}

async function define(url: string): Promise<void> {
  const fields = [{ name: 'n', type: 'int' }];
  await call(`${url}/config/things-value`, 'PUT', { compatibility: 'FULL' });
  await call(`${url}/subjects/things-value/versions`, 'POST', {
    schema: JSON.stringify({ type: 'record', name: 'Thing', fields }),
  });
  const sql = connect(url);
  await sql.execute(`
    CREATE STREAM clicks (page STRING) WITH (KAFKA_TOPIC='clicks', VALUE_FORMAT='JSON', PARTITIONS=1);
    CREATE TABLE pages AS SELECT page, COUNT(*) AS n FROM clicks GROUP BY page;
    INSERT INTO clicks (page) VALUES ('home');`);
  await sql.query('SELECT * FROM pages EMIT CHANGES LIMIT 1;');
  await sql.close();
  await call(`${url}/connectors/clicks_file/config`, 'PUT', {
    'connector.class': 'file-sink',
    topics: 'clicks',
    path: 'out/clicks.jsonl',
  });
}

for (const [path, text] of Object.entries(FILES)) {
  mkdirSync(dirname(join(cwd, path)), { recursive: true });
  writeFileSync(join(cwd, path), text);
  utimesSync(join(cwd, path), THEN, THEN);
}
millrace('run', 'pipeline.yaml', '--once');

const flags = [...SERVER_FLAGS, '--override', ...AUTHORIZER];
const server = spawn(process.execPath, [...COMMAND, 'run', 'pipeline.yaml', ...flags], { cwd });
const ended = once(server, 'close');
try {
  let printed = '';
  for await (const line of createInterface(server.stderr)) {
    printed += `${line}\n`;
    if (line.startsWith('Running')) break;
  }
  server.stderr.pipe(process.stderr);
  const [, bootstrap, http] = /Listening on (\S+)[\s\S]*HTTP on (\S+)[\s\S]*Running/.exec(printed) ?? [];
  if (!bootstrap) throw new Error(printed);
  await define(`http://${http}`);
  const user = ['--entity-type', 'users', '--entity-name', 'ann', '--add-config', 'SCRAM-SHA-256=[password=secret]'];
  millrace('configs', '--bootstrap-server', bootstrap, '--alter', ...user);
  millrace('acls', '--bootstrap-server', bootstrap, '--add', '--allow-principal', 'User:ann', '--topic', 'private');
  await writeRecords(await openLog({ bootstrap }));
} finally {
  // As in a crash, so that the journal holds something and the transaction stays open.
  server.kill('SIGKILL');
  await ended;
}

const target = fileURLToPath(new URL(name, import.meta.url));
rmSync(target, { recursive: true, force: true });
for (const path of readdirSync(cwd, { recursive: true, encoding: 'utf8' })) {
  // Git keeps no empty folder. Locks and the reserve hold no data.
  if (statSync(join(cwd, path)).isDirectory() || ['lock', 'lock.mdb', 'reserve'].includes(basename(path))) continue;
  cpSync(join(cwd, path), join(target, path));
}
rmSync(cwd, { recursive: true });
// The open transaction's producer would wait for its broker for ever.
process.exit(0);
