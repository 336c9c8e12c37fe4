import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { millrace, startMillrace } from '../support/command.ts';
import { hasPostgres, startPostgres } from '../support/postgres.ts';
import { temporaryFolder } from '../support/temporary.ts';
import { connect } from './postgres/support.ts';
import { eventually, type Keys } from './workshop.ts';

// Each test starts several processes.
vi.setConfig({ testTimeout: 240_000 });

const SERVE = ['serve', '--allow-folder', 'data', '--allow-env', 'SALT'];
const SOURCE = { 'connector.class': 'file-source', path: 'data/in.csv', 'columns.id': 'INT', 'columns.mail': 'STRING' };
const SINK = { 'connector.class': 'file-sink', path: 'data/out/o.csv', from: 'users' };
const variable = (name: string) => `\${${name}}`;

async function server(cwd: string, args: string[]) {
  const env = { SALT: 'pepper-and-salt', OTHER: 'not-for-you' };
  const command = startMillrace([...args, '--port', '0', '--http-port', '0'], { cwd, env });
  const url = `http://${(await command.printed(/HTTP on (\S+)/))[1]}`;
  const call = async (method: string, path: string, body?: unknown) => {
    const response = await fetch(url + path, {
      method,
      headers: { 'content-type': 'application/json' },
      body: typeof body === 'string' ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, body: text && JSON.parse(text) };
  };
  const state = async (name: string) => (await call('GET', `/connectors/${name}/status`)).body.connector.state;
  return {
    ...command,
    call,
    state,
    connectors: (...rest: string[]) => millrace(['connectors', ...rest, '--url', url]),
  };
}

const holds = (cwd: string, path: string, text: string) =>
  eventually(() => expect(readFileSync(join(cwd, path), 'utf8')).toBe(text));

test('connectors run, survive a kill as they were, and keep their offsets when removed', async () => {
  const cwd = temporaryFolder({ 'data/in.csv': 'id,mail\n1,a\n' });
  const first = await server(cwd, SERVE);
  const masked = { ...SOURCE, transforms: 'hide', 'transforms.hide.type': 'mask', 'transforms.hide.columns': 'mail' };
  expect(await first.call('POST', '/connectors', { name: 'users', config: masked })).toEqual({
    status: 201,
    body: {
      name: 'users',
      type: 'source',
      config: { ...masked, name: 'users' },
      tasks: [{ connector: 'users', task: 0 }],
    },
  });
  expect((await first.call('POST', '/connectors', { name: 'users', config: SOURCE })).status).toBe(409);
  expect((await first.call('PUT', '/connectors/copy/config', SINK)).status).toBe(201);
  await holds(cwd, 'data/out/o.csv', 'id,mail\n1,****\n');
  expect((await first.call('PUT', '/connectors/users/pause')).status).toBe(202);
  first.child.kill('SIGKILL');
  await first.ended;

  const { call, state } = await server(cwd, SERVE);
  await eventually(async () => expect([await state('users'), await state('copy')]).toEqual(['PAUSED', 'RUNNING']));
  expect((await call('PATCH', '/connectors/users/config', { 'transforms.hide.with': '?' })).status).toBe(200);
  appendFileSync(join(cwd, 'data/in.csv'), '2,b\n');
  await call('PUT', '/connectors/users/resume');
  await holds(cwd, 'data/out/o.csv', 'id,mail\n1,****\n2,?\n');

  expect((await call('DELETE', '/connectors/copy/offsets')).status).toBe(400);
  expect((await call('DELETE', '/connectors/copy')).status).toBe(204);
  expect(await call('GET', '/connectors/copy')).toEqual({
    status: 404,
    body: { error_code: 404, message: 'Connector copy not found' },
  });
  await call('PUT', '/connect/connectors/copy/config', SINK);
  appendFileSync(join(cwd, 'data/in.csv'), '3,c\n');
  await holds(cwd, 'data/out/o.csv', 'id,mail\n1,****\n2,?\n3,?\n');
  expect((await call('GET', '/connectors/copy/topics')).body).toEqual({ copy: { topics: ['users'] } });
  expect((await call('DELETE', '/connectors/copy?destroy=true')).status).toBe(204);
  expect((await call('GET', '/connectors')).body).toEqual(['users']);
});

test("connectors stay within the operator's limits, and show no secret", async () => {
  const marker = "import { writeFileSync } from 'node:fs'; writeFileSync('loaded', '');";
  const cwd = temporaryFolder({
    'data/in.csv': 'id,mail\n1,a\n',
    'private/in.csv': 'id,mail\n2,b\n',
    'data/mine.ts': marker,
  });
  symlinkSync(join(cwd, 'private'), join(cwd, 'data/linked'));
  symlinkSync(join(cwd, 'private/new.txt'), join(cwd, 'data/dangling.txt'));
  const { call, state } = await server(cwd, SERVE);
  const lines = { 'connector.class': 'FileStreamSink', topics: 'a' };
  const refusals: [Keys, RegExp][] = [
    [{ ...SOURCE, path: 'private/in.csv' }, /outside the folders/],
    [{ ...SOURCE, path: 'data/linked/*.csv' }, /outside the folders/],
    [{ ...SOURCE, path: 'data/*/{x,../../private}/*.csv' }, /could lead out/],
    [{ ...lines, file: 'data/../o.txt' }, /outside the folders/],
    [{ ...lines, file: 'data/dangling.txt' }, /outside the folders/],
    [{ ...lines, file: 'data/o.txt', topics: 'connect.progress.http.connectors' }, /is internal/],
    [{ ...SOURCE, topic: 'shop.sql.commands' }, /is internal/],
    [{ ...SOURCE, topic: variable('OTHER') }, /--allow-env/],
    [{ 'connector.class': './data/mine.ts' }, /--allow-code/],
    [{ ...SOURCE, transforms: [{ type: './data/mine.ts' }] }, /--allow-code/],
    [{ 'connector.class': 'postgres-cdc', url: 'postgres://', tables: 'a' }, /needs a whole URL/],
    [{ ...SOURCE, path: 'data/a\0.csv' }, /holds a NUL/],
    [{ ...lines, file: 'data/a\0.txt' }, /holds a NUL/],
    [{ ...SOURCE, key: JSON.parse(`${'['.repeat(2000)}${']'.repeat(2000)}`) }, /deeper than 64/],
    [{ ...SOURCE, tabel: 'x' }, /Unknown key "tabel"/],
  ];
  for (const [config, message] of refusals) {
    expect(await call('PUT', '/connectors/c/config', config)).toMatchObject({
      status: 400,
      body: { message: expect.stringMatching(message) },
    });
  }
  expect([existsSync(join(cwd, 'loaded')), (await call('GET', '/connectors')).body]).toEqual([false, []]);

  const hashes = (secret: string) => ({
    transforms: 'h',
    'transforms.h.type': 'mask',
    'transforms.h.columns': 'mail',
    'transforms.h.hashSecret': secret,
  });
  const byReference = await call('PUT', '/connectors/a/config', { ...SOURCE, ...hashes(variable('env:SALT')) });
  const literal = await call('PUT', '/connectors/b/config', { ...SOURCE, ...hashes('pepper-and-salt') });
  expect([byReference, literal].map(({ body }) => body.config['transforms.h.hashSecret'])).toEqual([
    variable('env:SALT'),
    '[hidden]',
  ]);
  await call('PUT', '/connectors/b/config', literal.body.config);
  appendFileSync(join(cwd, 'data/in.csv'), '2,b\n');
  await call('PUT', '/connectors/both/config', {
    'connector.class': 'file',
    topics: 'a, b',
    path: 'data/out/both.jsonl',
  });
  const rows = () => readFileSync(join(cwd, 'data/out/both.jsonl'), 'utf8').trim().split('\n');
  await eventually(() => expect([rows().length, new Set(rows()).size]).toEqual([4, 2]));

  await call('PUT', '/connectors/late/config', { ...SOURCE, path: 'data/late*.csv' });
  symlinkSync(join(cwd, 'private/in.csv'), join(cwd, 'data/late.csv'));
  await eventually(async () => expect(await state('late')).toBe('FAILED'));

  expect((await call('GET', '/connector-plugins')).body).toContainEqual(
    expect.objectContaining({ class: 'file-sink', type: 'sink' }),
  );
  const { body } = await call('PUT', '/connector-plugins/file-source/config/validate', { ...SOURCE, format: 'xml' });
  const wrong = body.configs.filter(({ value }: { value: { errors: string[] } }) => value.errors.length > 0);
  expect([body.error_count, wrong]).toMatchObject([1, [{ definition: { name: 'format' }, value: { value: 'xml' } }]]);
});

test('the calls of Connect clients are taken as they are meant', async () => {
  const cwd = temporaryFolder({ 'data/in.csv': 'id,mail\n1,a\n' });
  const { call } = await server(cwd, SERVE);
  const configOf = async (name: string) => (await call('GET', `/connectors/${name}/config`)).body;
  expect.soft(await call('GET', '/')).toEqual(await call('GET', '/connect'));

  const added = { ...SOURCE, key: null, transforms: 'a', 'transforms.a.type': 'add' };
  const numbers = '"transforms.a.values.tenant": 9007199254740993, "transforms.a.values.price": 1.50, "tasks.max": 1';
  await call('PUT', '/connectors/users/config', `${JSON.stringify(added).slice(0, -1)}, ${numbers}}`);
  await call('PUT', '/connectors/copy/config', SINK);
  await eventually(() => expect(readFileSync(join(cwd, 'data/out/o.csv'), 'utf8')).toMatch(/\n1,a/));
  expect.soft(readFileSync(join(cwd, 'data/out/o.csv'), 'utf8')).toContain('1,a,9007199254740993,1.50');
  expect.soft(await configOf('users')).not.toHaveProperty('key');
  expect.soft((await call('PUT', '/connectors/users/topics/reset')).status).toBe(202);

  // Python writes its booleans with a capital.
  expect.soft((await call('POST', '/connectors/users/restart?includeTasks=False&onlyFailed=True')).status).toBe(202);
  expect.soft((await call('DELETE', '/connectors/copy?destroy=please')).status).toBe(400);

  const changes = [{ onError: 'skip' }, { skipRows: '0' }, { delimiter: ',' }];
  await Promise.all(changes.map((change) => call('PATCH', '/connectors/users/config', change)));
  expect.soft(await configOf('users')).toMatchObject(Object.assign({}, ...changes));

  // Secrets on a developer's machine are often words that the name or the class holds too.
  const hash = { 'transforms.h.type': 'mask', 'transforms.h.columns': 'mail', 'transforms.h.hashSecret': 'source' };
  await call('PUT', '/connectors/my-source/config', { ...SOURCE, transforms: 'h', ...hash });
  const shown = await configOf('my-source');
  expect.soft(shown).toMatchObject({ name: 'my-source', 'connector.class': 'file-source' });
  expect.soft((await call('PATCH', '/connectors/my-source/config', { onError: 'skip' })).status).toBe(200);

  const validate = (config: Keys) =>
    call('PUT', `/connector-plugins/${config['connector.class']}/config/validate`, config);
  expect.soft((await validate(shown)).body.error_count).toBe(0);
  expect.soft((await validate({ ...shown, name: 'other' })).body.message).toMatch(/Give its secret again/);

  const down = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  onTestFinished(() => void down.close());
  await once(down, 'listening');
  const url = `postgres://me@azure:open sesame@127.0.0.1:${(down.address() as AddressInfo).port}/shop`;
  const outage = await validate({ 'connector.class': 'postgres-cdc-source', url, tables: 'a' });
  expect.soft(outage).toMatchObject({ status: 200, body: { error_count: 1 } });
  expect.soft(JSON.stringify(outage.body)).toMatch(/is unavailable/);
  expect.soft(JSON.stringify(outage.body)).not.toContain('sesame');
});

test("the connectors command steers those of a pipeline's file", async () => {
  const cwd = temporaryFolder({
    'in.txt': 'a\nb\n',
    'p.yaml':
      'sources: { input: { type: file, path: in.txt } }\nsinks: { output: { type: file, path: out.txt, from: input } }',
  });
  const { connectors, child, ended } = await server(cwd, ['run', 'p.yaml']);
  await holds(cwd, 'out.txt', 'a\nb\n');
  expect((await connectors('pause', 'input')).stderr).toBe('input is PAUSED.\n');
  const offsets = [{ partition: { kafka_topic: 'input', kafka_partition: 0 }, offset: { kafka_offset: 1 } }];
  await connectors('offsets', 'output', '--set', JSON.stringify({ offsets }));
  await holds(cwd, 'out.txt', 'a\nb\nb\n');
  expect(await connectors('snapshot', 'input')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/takes no snapshots/),
  });
  expect(await connectors('remove', 'input')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/belongs to the pipeline's file/),
  });
  expect((await connectors('list')).stdout.replace(/127\S+/g, 'HOST')).toBe(
    'name    kind    state    tasks  worker\ninput   source  PAUSED   1      HOST\noutput  sink    RUNNING  1      HOST\n',
  );
  child.kill('SIGTERM');
  expect((await ended).status).toBe(0);
});

test.runIf(hasPostgres)(
  'a capture takes a snapshot on request, warns of its slot when removed, and drops it when destroyed',
  async () => {
    const postgres = await startPostgres();
    onTestFinished(() => postgres.remove());
    const database = await connect(postgres.url());
    await database.run("CREATE TABLE users (id int PRIMARY KEY, mail text); INSERT INTO users VALUES (1, 'a')");
    const url = Object.assign(new URL(postgres.url()), { password: 'hunter2' }).href;
    const cwd = temporaryFolder();
    const { call, printed } = await server(cwd, SERVE);
    const capture = {
      'connector.class': 'postgres-cdc-source',
      url,
      tables: 'public.*',
      transforms: [{ type: 'mask', columns: 'mail' }],
    };
    const slots = () => database.value('SELECT count(*) FROM pg_replication_slots WHERE NOT temporary');

    expect((await call('PUT', '/connectors/users/config', capture)).body.config.url).toBe(
      url.replace('hunter2', '[hidden]'),
    );
    await call('PUT', '/connectors/copy/config', SINK);
    await holds(cwd, 'data/out/o.csv', 'id,mail\n1,****\n');
    await printed(/users has a secret that is written out/);
    expect((await call('POST', '/connectors/users/snapshot', {})).status).toBe(204);
    const written = async () => (await call('GET', '/connectors/copy/offsets')).body.offsets[0].offset.kafka_offset;
    await eventually(async () => expect(await written()).toBeGreaterThan(2));
    await call('DELETE', '/connectors/users');
    await printed(/users is removed, but .* replication slot/);
    expect(await slots()).toBe('1');
    await call('PUT', '/connectors/users/config', capture);
    expect(await call('DELETE', '/connectors/users?destroy=true')).toMatchObject({ status: 204 });
    expect(await slots()).toBe('0');
  },
);
