import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { openLogClient } from '../../../core/open-log.ts';
import { startMillrace } from '../../support/command.ts';
import { temporaryFolder } from '../../support/temporary.ts';

export const until = <Value>(read: () => Promise<Value> | Value) =>
  expect.poll(read, { timeout: 40_000, interval: 100 });

/** Runs the files' pipeline.yaml, or else `serve`, on free ports. */
export async function startServer(files: Record<string, string> = {}, ...flags: string[]) {
  const folder = temporaryFolder(files);
  const command = 'pipeline.yaml' in files ? ['run', 'pipeline.yaml'] : ['serve'];
  const options = { cwd: folder, env: { MILLRACE_LOG_FORMAT: 'text' } };
  const port = flags.includes('--bootstrap-server') ? [] : ['--port', '0'];
  const running = startMillrace([...command, ...port, '--http-port', '0', ...flags], options);
  const url = (await running.printed(/Console at (\S+)\/console/))[1]!;
  if (command[0] === 'run') await running.printed(/Running \w+/);

  async function call(method: string, path: string, body?: unknown) {
    const headers = { 'content-type': 'application/json' };
    const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    return { status: response.status, body: text ? JSON.parse(text) : undefined };
  }

  const bootstrap = async () => (await running.printed(/Listening on (\S+)/))[1]!;
  return {
    ...{ ...running, folder, url, call, bootstrap },
    get: async (path: string) => (await call('GET', `/console/api${path}`)).body,
    post: (path: string, body: unknown = {}) => call('POST', `/console/api${path}`, body),
    sql: async (ksql: string) => expect(await call('POST', '/ksql', { ksql })).toMatchObject({ status: 200 }),
    append: (file: string, text: string) => appendFileSync(join(folder, file), text),
    async client() {
      const log = await openLogClient({ bootstrap: await bootstrap() });
      onTestFinished(log.close);
      return log;
    },
    /** The sum of the series that have these labels, or nothing if there is none. */
    async metric(name: string, labels: Record<string, string> = {}) {
      const wanted = Object.entries(labels).map(([label, value]) => `${label}="${value}"`);
      const values = (await (await fetch(`${url}/metrics`)).text())
        .split('\n')
        .filter((line) => line.split(/[{ ]/)[0] === `millrace_${name}` && wanted.every((pair) => line.includes(pair)))
        .map((line) => Number(line.split(' ').at(-1)));
      return values.length === 0 ? undefined : values.reduce((sum, value) => sum + value);
    },
  };
}

/** A job that rejects every order above 100 until the file `allowed` exists. */
export const PICKY_JOB = `
import { existsSync } from 'node:fs';
import { defineJob } from '${new URL('../../../dist/streams/index.js', import.meta.url)}';
export default defineJob('picky', (job) => {
  job.stream('orders').mapValues((order) => {
    if (order.amount > 100 && !existsSync('allowed')) throw new Error('<img src=x onerror=alert(1)> is too much');
    return order;
  }).to('checked');
});`;

export const order = (id: number | string, amount: number | string, minute: number, country = 'DE') =>
  `{"id":${id},"country":"${country}","amount":${amount},"at":"2026-03-02T10:${String(minute).padStart(2, '0')}:00Z"}\n`;

export const SHOP = {
  'orders.jsonl': order(1, 10, 0),
  'picky.js': PICKY_JOB,
  'package.json': '{"type":"module"}',
  'pipeline.yaml': `
name: shop
onError: deadLetter
sources:
  orders:
    type: file
    path: orders.jsonl
    columns: { id: BIGINT, country: STRING, amount: INT, at: TIMESTAMP }
    timestamp: at
sql: |
  CREATE TABLE revenue AS SELECT country, COUNT(*) AS orders, SUM(amount) AS total FROM orders
    WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY country;
jobs: [./picky.js]
sinks:
  copy: { type: file, path: out/copy.jsonl, from: orders }
`,
};
