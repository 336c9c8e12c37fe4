// Real processes that share a broker over TCP.
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { openLogClient } from '../../core/open-log.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { hasPostgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { connect, eventually, sharedServer } from './postgres/support.ts';

vi.setConfig({ testTimeout: 240_000 });

const postgres = sharedServer();

async function cluster(files: Record<string, string>) {
  const cwd = temporaryFolder(files);
  const properties = { listeners: 'PLAINTEXT://127.0.0.1:0', 'group.min.session.timeout.ms': '1000' };
  const log = await openLogClient({ properties });
  onTestFinished(() => log.close());
  const [listener] = await log.broker!.listen();
  const flags = (name: string) => ['--bootstrap-server', `127.0.0.1:${listener!.port}`, '--data', name];
  const start = async (name: string, args: string[]) => {
    const command = startMillrace([...args, ...flags(name), '--http-port', '0'], { cwd });
    const address = (await command.printed(/HTTP on (\S+)/))[1]!;
    const call = async (method: string, path: string, body?: unknown) => {
      const headers = { 'content-type': 'application/json' };
      const response = await fetch(`http://${address}/connectors${path}`, {
        method,
        headers,
        body: JSON.stringify(body),
      });
      const text = await response.text();
      return { status: response.status, body: text && JSON.parse(text) };
    };
    const status = async (connector: string) => (await call('GET', `/${connector}/status`)).body.connector;
    return { ...command, address, call, status };
  };
  return { cwd, log, flags, start };
}

test('any server answers for a connector that was made on another, and SIGTERM hands it over', async () => {
  const { cwd, start } = await cluster({ 'data/in.txt': 'a\n' });
  const args = ['serve', '--allow-folder', 'data', '--shared-files'];
  const servers = await Promise.all([start('a', args), start('b', args)]);
  const [a, b] = servers;
  const holds = (text: string) => eventually(() => expect(readFileSync(join(cwd, 'data/out.txt'), 'utf8')).toBe(text));
  const source = { 'connector.class': 'file-source', path: 'data/in.txt' };
  const sink = { 'connector.class': 'file-sink', path: 'data/out.txt', from: 'input' };
  expect((await a.call('POST', '', { name: 'input', config: source })).status).toBe(201);
  expect((await b.call('POST', '', { name: 'input', config: source })).status).toBe(409);
  expect((await b.call('POST', '', { name: 'output', config: sink })).status).toBe(201);
  await holds('a\n');
  const [owner, other] = await eventually(async () => {
    const [input, output] = [await a.status('input'), await b.status('output')];
    expect([input.worker_id, output.worker_id].sort()).toEqual([a.address, b.address].sort());
    return output.worker_id === a.address ? servers : [b, a];
  });

  expect((await other.call('PUT', '/output/pause')).status).toBe(202);
  expect(await other.status('output')).toEqual({ state: 'PAUSED', worker_id: owner.address });
  expect((await other.call('DELETE', '/output/offsets')).status).toBe(400);
  await other.call('PUT', '/output/stop');
  expect((await other.call('DELETE', '/output/offsets')).status).toBe(200);
  await other.call('PUT', '/output/resume');
  await holds('a\na\n');
  expect((await other.call('PATCH', '/output/config', { onError: 'skip' })).status).toBe(200);
  expect((await owner.call('GET', '/output/config')).body.onError).toBe('skip');
  expect((await other.call('POST', '/output/restart')).status).toBe(204);

  owner.child.kill('SIGTERM');
  expect((await owner.ended).status).toBe(0);
  appendFileSync(join(cwd, 'data/in.txt'), 'b\n');
  await holds('a\na\nb\n');
  const later = await start('c', args);
  expect((await later.call('GET', '')).body).toEqual(['input', 'output']);
  expect((await later.call('DELETE', '/output?destroy=true')).status).toBe(204);
  expect((await later.call('DELETE', '/input')).status).toBe(204);
  expect((await other.call('GET', '')).body).toEqual([]);
});

test.runIf(hasPostgres)('a frozen owner with a slot and an open transaction is replaced, and then waits', async () => {
  const source = await postgres.database('CREATE TABLE rows (n int PRIMARY KEY); INSERT INTO rows VALUES (1)');
  const target = await postgres.database();
  const pipeline = {
    sessionTimeout: '3s',
    sources: { shop: { type: 'postgres-cdc', url: source.url, tables: 'public.*', truncates: 'ignore' } },
    sinks: { copy: { type: 'postgres', url: target.url, from: 'shop' } },
  };
  const { cwd, flags, start } = await cluster({ 'p.yaml': stringify(pipeline) });
  const holds = (...rows: number[]) =>
    eventually(async () => expect(await target.lines('rows')).toEqual(rows.map((n) => `(${n})`)));
  const a = await start('a', ['run', 'p.yaml']);
  await holds(1);

  // The sink has written its row and waits to store its offsets when it freezes.
  const blocker = await connect(target.url);
  await blocker.run('BEGIN; SELECT FROM millrace_offsets FOR UPDATE');
  await source.run('INSERT INTO rows VALUES (2)');
  await eventually(async () => expect(await target.value('SELECT count(*) FROM pg_locks WHERE NOT granted')).toBe('1'));
  a.child.kill('SIGSTOP');
  await blocker.run('COMMIT');
  const b = await start('b', ['run', 'p.yaml']);
  await source.run('INSERT INTO rows VALUES (3)');
  await holds(1, 2, 3);

  a.child.kill('SIGCONT');
  const [owner, other] = await eventually(async () => {
    const all = [await a.status('shop'), await b.status('shop'), await a.status('copy')];
    expect(all.map(({ state }) => state)).toEqual(['RUNNING', 'RUNNING', 'RUNNING']);
    expect([all[0].worker_id === all[1].worker_id, all[0].worker_id === all[2].worker_id]).toEqual([true, false]);
    return all[0].worker_id === a.address ? [a, b] : [b, a];
  });
  await source.run('INSERT INTO rows VALUES (4)');
  await holds(1, 2, 3, 4);

  await source.run('TRUNCATE rows; INSERT INTO rows VALUES (5)');
  await holds(1, 2, 3, 4, 5);
  const unknown = await other.call('POST', '/shop/snapshot', { tables: ['public.other'] });
  expect(unknown).toMatchObject({ status: 400, body: { message: expect.stringContaining('public.other') } });
  expect(await millrace(['connectors', 'snapshot', 'shop', 'public.rows', '--url', other.address])).toMatchObject({
    status: 0,
    stderr: 'shop reads public.rows again.\n',
  });
  await holds(5);
  expect(await other.status('shop')).toEqual({ state: 'RUNNING', worker_id: owner.address });

  const reset = await millrace(['reset', 'p.yaml', 'copy', ...flags('c')], { cwd });
  expect(reset).toMatchObject({ status: 2, stderr: expect.stringContaining('Stop every instance first') });
  for (const { child } of [a, b]) child.kill('SIGTERM');
  expect([(await a.ended).status, (await b.ended).status]).toEqual([0, 0]);
});
