import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished, test } from 'vitest';
import { logApis } from '../../../app/http/apis.ts';
import { HTTP_LIMITS, type HttpLimits } from '../../../app/http/limits.ts';
import { MAX_BODY_BYTES } from '../../../app/http/router.ts';
import { type HttpOptions, startHttpServer } from '../../../app/http/server.ts';
import { silentLogger } from '../../../core/common/logger.ts';
import { useCertificates } from '../../support/certificates.ts';
import { serveApis, throwawayLog } from '../../support/http.ts';

const { authority, server: certificate } = useCertificates();
const tls = { cert: certificate.cert, key: certificate.key };
const HEALTH = 'GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n';
const HTTP2_START = 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0';

async function start(limits: Partial<HttpLimits>, more: Partial<HttpOptions> = {}) {
  const local = { host: '127.0.0.1', port: 0, apis: [], logger: silentLogger };
  const server = await startHttpServer({ ...local, limits: { ...HTTP_LIMITS, ...limits }, ...more });
  onTestFinished(() => server.close());
  return server;
}

function open(port: number, text: string, allowHalfOpen = false) {
  const socket = connect({ host: '127.0.0.1', port, allowHalfOpen }).on('error', () => {});
  onTestFinished(() => void socket.destroy());
  let received = '';
  socket.on('data', (chunk) => (received += chunk)).write(text);
  return { socket, closed: new Promise<string>((resolve) => socket.on('close', () => resolve(received))) };
}

const health = (port: number) => open(port, HEALTH.replace('\r\n\r\n', '\r\nConnection: close\r\n\r\n')).closed;

test('a body is taken up to the limit and refused past it, also if it names no length', async () => {
  const { url, call } = await serveApis();
  const body = '{"schema":"\\"int\\""}'.padEnd(MAX_BODY_BYTES);
  expect((await call('POST', '/subjects/a/versions', body)).status).toBe(200);
  const session = connectHttp2(url);
  onTestFinished(() => session.destroy());
  const headers = { ':method': 'POST', ':path': '/subjects/a/versions', 'content-type': 'application/json' };
  const [answer] = await once(session.request(headers).end(`${body} `), 'response');
  expect(answer[':status']).toBe(413);
});

test('headers over 16 KiB are refused', async () => {
  const { port } = await start({});
  expect(await open(port, `GET /health HTTP/1.1\r\nLong: ${'x'.repeat(16_384)}`).closed).toContain('431');
});

test('a connection past the limit is closed, and a place is free again once one ends', async () => {
  const { port } = await start({ connections: 1 });
  const { socket } = open(port, HEALTH);
  await once(socket, 'data');
  expect(await health(port)).toBe('');
  socket.destroy();
  await expect.poll(() => health(port), { timeout: 30_000 }).toContain('200 OK');
});

test('HTTP/2 announces its limit of streams', async () => {
  const session = connectHttp2((await start({})).url);
  onTestFinished(() => session.destroy());
  expect((await once(session, 'remoteSettings'))[0].maxConcurrentStreams).toBe(1000);
});

test.each<[string, Partial<HttpLimits>, string, string]>([
  ['sends nothing', { headersMs: 100 }, '', ''],
  ['stops inside its headers', { headersMs: 100 }, 'GET /health HTTP/1.1\r\n', '408'],
  [
    'stops inside its body',
    { headersMs: 100, requestMs: 200 },
    'POST /subjects/a HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{',
    '408',
  ],
  ['is idle in HTTP/1', { idleMs: 100 }, HEALTH, '200 OK'],
  ['is idle in HTTP/2', { idleMs: 100 }, HTTP2_START, ''],
])('a connection that %s is closed', async (_, limits, text, answer) => {
  const { port } = await start(limits, { apis: logApis(await throwawayLog()) });
  expect(await open(port, text).closed).toContain(answer);
});

test('a peer that does not close its end of an idle HTTP/2 connection loses its place all the same', async () => {
  const { port } = await start({ connections: 1, idleMs: 100, headersMs: 500 });
  await once(open(port, HTTP2_START, true).socket, 'end');
  await expect.poll(() => health(port), { timeout: 30_000 }).toContain('200 OK');
});

test('with TLS, a connection is closed that stops before its handshake, or after it', async () => {
  expect(await open((await start({ handshakeMs: 100 }, { tls })).port, '').closed).toBe('');
  const { port } = await start({ headersMs: 100 }, { tls });
  const secure = connectTls({ host: '127.0.0.1', port, ca: authority.cert });
  onTestFinished(() => void secure.destroy());
  expect(String((await once(secure, 'data'))[0])).toContain('408');
});
