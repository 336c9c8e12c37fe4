import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { expect, test } from 'vitest';
import { DEFAULT_HTTP_PORT } from '../../../app/cli/http.ts';
import { millrace, startMillrace } from '../../support/command.ts';
import { serveApis } from '../../support/http.ts';
import { temporaryFolder } from '../../support/temporary.ts';

test.each([
  [{}, 200],
  [{ host: 'localhost:8080', origin: 'http://localhost:8080', 'sec-fetch-site': 'same-origin' }, 200],
  [{ host: 'rebound.example:8080' }, 403],
  [{ origin: 'http://other.example' }, 403],
  [{ origin: 'null' }, 403],
  [{ 'sec-fetch-site': 'cross-site' }, 403],
])('a request with the headers %j gets status %i', async (headers, status) => {
  const { url } = await serveApis();
  const [response] = (await once(get(`${url}/health`, { headers }), 'response')) as [IncomingMessage];
  expect(response.resume().statusCode).toBe(status);
});

test('serves each API at its usual paths and under its prefix', async () => {
  const { call } = await serveApis();
  for (const path of ['/subjects', '/registry/subjects', '/topics', '/rest/topics']) {
    expect((await call('GET', path)).body).toEqual([]);
  }
  expect((await call('GET', '/nothing')).body.error_code).toBe(404);
});

test('refuses a body that is not JSON', async () => {
  const { call } = await serveApis();
  expect((await call('POST', '/subjects/a/versions', '{"schema":')).body.error_code).toBe(400);
  expect((await call('POST', '/subjects/a/versions', '{}', 'text/plain')).body).toEqual({
    error_code: 415,
    message: expect.stringContaining('Content-Type: application/json'),
  });
});

test('serve warns and goes on when the default HTTP port is taken', async () => {
  // If something else holds the port, that serves as well.
  await serveApis(undefined, DEFAULT_HTTP_PORT).catch((error: unknown) =>
    expect(error).toMatchObject({ code: 'EADDRINUSE' }),
  );
  const server = startMillrace(['serve', '--port', '0'], { cwd: temporaryFolder() });
  await server.printed(/warning: .*8080: the port is in use\. Going on without HTTP/);
  server.child.kill('SIGTERM');
  expect(await server.ended).toMatchObject({ status: 0 });
});

test('serve fails when the HTTP port that it was given is taken', async () => {
  const { port } = await serveApis();
  const outcome = await millrace(['serve', '--port', '0', '--http-port', `${port}`], { cwd: temporaryFolder() });
  expect(outcome).toMatchObject({ status: 1, stderr: expect.stringContaining('the port is in use') });
});

test('serve with --bootstrap-server offers the APIs for that cluster', async () => {
  const broker = startMillrace(['serve', '--port', '0', '--http-port', '0'], { cwd: temporaryFolder() });
  const [, bootstrap] = await broker.printed(/Listening on (\S+)/);
  const proxy = startMillrace(['serve', '--bootstrap-server', bootstrap!, '--http-port', '0']);
  const [[, near], [, far]] = [await broker.printed(/HTTP on (\S+)\n/), await proxy.printed(/HTTP on (\S+)\n/)];
  const headers = { 'content-type': 'application/json' };
  await fetch(`http://${far}/subjects/a/versions`, { method: 'POST', headers, body: '{"schema":"\\"int\\""}' });
  expect(await (await fetch(`http://${near}/subjects`)).json()).toEqual(['a']);
  proxy.child.kill('SIGTERM');
  expect((await proxy.ended).status).toBe(0);
});
