import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:http2';
import { get } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { type ListenerFlags, refuseOpenPorts } from '../../../app/cli/listeners.ts';
import { peerClient } from '../../../app/http/ksqldb/peer-client.ts';
import { startHttpServer } from '../../../app/http/server.ts';
import { peerAuthorization } from '../../../app/http/token.ts';
import { startBroker } from '../../../app/testing/index.ts';
import { withHttpToken } from '../../../core/common/http-token.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { useCertificates } from '../../support/certificates.ts';
import { millrace, startMillrace } from '../../support/command.ts';
import { temporaryFolder } from '../../support/temporary.ts';

const { authority, server: certificate } = useCertificates();
const TOKEN = 'open:sesame/1%';
const basic = (login: string) => `Basic ${Buffer.from(login).toString('base64')}`;
const local = { host: '127.0.0.1', port: 0, apis: [], logger: silentLogger };

/** Loaded into the server, so that it prints its own table of routes as it makes it. */
const PRINT_ROUTES = `import { subscribe } from 'node:diagnostics_channel';
subscribe('fastify.initialization', ({ fastify }) => {
  fastify.addHook('onRoute', ({ method, url }) => [method].flat().forEach((each) => console.log('route', each, url)));
  fastify.addHook('onReady', async () => console.log('routes end'));
});`;

function serve(flags: string[], env: Record<string, string> = {}) {
  return startMillrace(['serve', '--data', temporaryFolder(), '--port', '0', '--http-port', '0', ...flags], { env });
}

function http2Caller(url: string) {
  const session = connect(url, { ca: authority.cert }).on('error', () => {});
  onTestFinished(() => session.destroy());
  return (method: string, path: string, headers: Record<string, string> = {}) =>
    new Promise((resolve, reject) => {
      const stream = session.request({ ':method': method, ':path': path, ...headers }).on('error', reject);
      stream
        .on('response', (answer) => resolve(answer[':status']))
        .resume()
        .end();
    });
}

test("every route in the server's table is refused without the token, in both versions of HTTP", async () => {
  const NODE_OPTIONS = `--import=data:text/javascript;base64,${Buffer.from(PRINT_ROUTES).toString('base64')}`;
  const server = serve([], { MILLRACE_HTTP_TOKEN: TOKEN, NODE_OPTIONS });
  const url = `http://${(await server.printed(/HTTP on ([\d.:]+)/))[1]}`;
  expect((await fetch(`${url}/subjects`, { headers: { authorization: `Bearer ${TOKEN}` } })).status).toBe(200);
  const [table] = await server.printed(/.*routes end/s);
  const routes = Array.from(
    table.matchAll(/^route (\S+) (\S+)$/gm),
    ([, method, path]) => [method!, path!.replace(/:\w+|\*/g, 'x')] as const,
  );
  const samples = [
    'POST /query-stream',
    'POST /sql',
    'DELETE /connect/connectors/x',
    'GET /rest/topics',
    'GET /console',
    'GET /metrics',
  ];
  expect(routes.map((route) => route.join(' '))).toEqual(expect.arrayContaining(samples));

  const callHttp2 = http2Caller(url);
  const open: string[] = [];
  for (const [method, path] of routes) {
    const response = await fetch(url + path, { method });
    await response.text();
    const statuses = [response.status, await callHttp2(method, path, { authorization: 'Bearer guess' })];
    if (statuses.some((status) => status !== 401)) open.push(`${method} ${path}`);
  }
  expect(open).toEqual([]);
  expect((await fetch(`${url}/health`)).status).toBe(200);
});

test('the token is taken as a bearer or as a basic password, and only the health routes go without', async () => {
  let isReady = false;
  const server = await startHttpServer({ ...local, token: TOKEN, isReady: () => isReady });
  onTestFinished(() => server.close());
  const call = http2Caller(server.url);
  const statusesWith = (values: string[]) =>
    Promise.all(values.map((authorization) => call('GET', '/nothing', { authorization })));
  const fromUrl = withHttpToken(`http://anyone:${encodeURIComponent(TOKEN)}@127.0.0.1/`);
  expect(fromUrl.url.href).toBe('http://127.0.0.1/');
  const right = [`bearer ${TOKEN}`, basic(`:${TOKEN}`), basic(`ann:${TOKEN}`), fromUrl.headers.authorization!];
  const wrong = [
    'Bearer',
    TOKEN,
    `Bearer ${TOKEN}x`,
    `Bearer ${TOKEN.slice(0, -1)}`,
    basic(TOKEN),
    basic(`${TOKEN}:`),
    basic(':'),
  ];
  expect(await statusesWith(right)).toEqual(right.map(() => 404));
  expect(await statusesWith(wrong)).toEqual(wrong.map(() => 401));
  for (const path of ['/health/../topics', '/healthy', '/topics?/health', '//health'])
    expect(await call('GET', path)).toBe(401);
  expect((await fetch(`${server.url}/console`)).headers.get('www-authenticate')).toMatch(/^Basic /);
  expect(await call('POST', '/nothing', { authorization: right[1]!, origin: 'http://shop.example' })).toBe(403);

  expect([await call('GET', '/health'), await call('GET', '/health/ready')]).toEqual([200, 503]);
  isReady = true;
  expect(await call('GET', '/health/ready')).toBe(200);
});

test('what one instance shows another opens one route of one server, and a wrong token is logged', async () => {
  const warnings: string[] = [];
  const logger = { ...silentLogger, warn: (line: string) => void warnings.push(line) };
  const server = await startHttpServer({ ...local, token: TOKEN, logger });
  onTestFinished(() => server.close());
  const call = http2Caller(server.url);
  const signed = (base: string, token = TOKEN) => ({ authorization: peerAuthorization(token, new URL('/page', base)) });
  expect([await call('POST', '/page', signed(server.url)), await call('POST', '/page')]).toEqual([404, 401]);
  expect(warnings).toEqual([]);
  const elsewhere = signed('http://localhost:1');
  expect([
    await call('GET', '/page', signed(server.url)),
    await call('POST', '/sql', signed(server.url)),
    await call('POST', '/sql/../page', signed(server.url)),
    await call('POST', '/page', signed(server.url, 'guess')),
    await call('POST', '/page', { ...elsewhere, ':authority': 'localhost:1' }),
    await call('POST', '//localhost:1/page', elsewhere),
  ]).toEqual(Array(6).fill(401));
  expect(warnings).toEqual(Array(6).fill('Refused an HTTP request from 127.0.0.1: its token is wrong.'));
});

test('an address that a member of the group advertises is sent nothing that opens another server', async () => {
  const member = createServer((request, response) => response.end(JSON.stringify(request.headers.authorization)));
  onTestFinished(() => void member.close().closeAllConnections());
  await once(member.listen(0, '127.0.0.1'), 'listening');
  const server = await startHttpServer({ ...local, token: TOKEN });
  onTestFinished(() => server.close());
  const ask = (url: string) => peerClient(TOKEN)(url, '/page', {}, new AbortController().signal);
  const authorization = String(await ask(`http://127.0.0.1:${(member.address() as AddressInfo).port}`));
  expect(authorization).not.toContain(TOKEN);
  expect(await http2Caller(server.url)('POST', '/page', { authorization })).toBe(401);
  await expect(ask(server.url)).rejects.toThrow('status 404');
});

test('startBroker refuses an open listener', async () => {
  // The guard does not know this spelling of loopback, so nothing is really exposed.
  const properties = { listeners: 'PLAINTEXT://127.1:0' };
  await expect(startBroker({ properties })).rejects.toMatchObject({ code: 'INSECURE_LISTENER' });
});

test('with TLS the port speaks both versions, and our own commands reach it', async () => {
  const server = serve(['--http-token', TOKEN, '--http-cert', certificate.certFile, '--http-key', certificate.keyFile]);
  const url = `https://${(await server.printed(/HTTPS on ([\d.:]+)/))[1]}`;
  const call = http2Caller(url);
  expect([
    await call('GET', '/subjects'),
    await call('GET', '/subjects', { authorization: `Bearer ${TOKEN}` }),
  ]).toEqual([401, 200]);
  expect(
    await new Promise((resolve) => get(`${url}/health`, { ca: authority.cert }, (answer) => resolve(text(answer)))),
  ).toContain('ok');
  for (const command of [
    ['sql', '-e', 'SHOW TOPICS;'],
    ['connectors', 'list'],
  ]) {
    const run = (token: string) =>
      millrace([...command, '--url', url], {
        env: { NODE_EXTRA_CA_CERTS: authority.certFile, MILLRACE_HTTP_TOKEN: token },
      });
    expect(await Promise.all([run(TOKEN), run('guess')])).toMatchObject([
      { status: 0 },
      { status: 2, stderr: expect.stringContaining('token') },
    ]);
  }
  server.child.kill('SIGTERM');
  expect(await server.ended).toMatchObject({ status: 0, stderr: expect.not.stringContaining(TOKEN) });
});

test.each<[ListenerFlags, Record<string, string> | undefined, string | undefined]>([
  [{}, { listeners: 'PLAINTEXT://localhost:1,SSL://[::1]:2' }, undefined],
  [{}, { listeners: 'PLAINTEXT://:1' }, 'Kafka listener'],
  [{}, { listeners: 'SASL_SSL://:1,SSL://[::]:2', 'ssl.client.auth': 'requested' }, 'Kafka listener SSL'],
  [{}, { listeners: 'SASL_SSL://:1,SSL://[::]:2', 'listener.name.ssl.ssl.client.auth': 'required' }, undefined],
  [
    { httpToken: 'a' },
    { listeners: 'SASL_SSL://:1', 'listener.security.protocol.map': 'SASL_SSL:PLAINTEXT' },
    'Kafka listener',
  ],
  [{ host: '0.0.0.0' }, undefined, 'HTTP port'],
  [{ httpHost: '' }, undefined, 'HTTP port'],
  [{ host: '0.0.0.0', httpToken: '' }, undefined, 'token must be'],
  [{ host: '0.0.0.0', httpToken: 'a' }, undefined, undefined],
  [{ host: '0.0.0.0', insecure: true }, { listeners: 'PLAINTEXT://:1' }, undefined],
])('the flags %j with the properties %j are refused for: %s', async (flags, properties, words) => {
  const message = await refuseOpenPorts(flags, properties).catch((error) => error.message);
  expect(message).toEqual(words && expect.stringContaining(words));
});

test('serve refuses an open port before it binds any, unless it is told --insecure', async () => {
  // The guard does not know this spelling of loopback, so nothing is really exposed.
  const host = ['--host', '127.1'];
  for (const flags of [
    [...host, '--http-token', 'a'],
    ['--http-host', '127.1'],
  ]) {
    const { status, stderr } = await serve(flags).ended;
    expect([status, /--insecure/.test(stderr), /Listening/.test(stderr)]).toEqual([2, true, false]);
  }
  await serve([...host, '--insecure']).printed(/Anyone who can reach the HTTP port/);
});
