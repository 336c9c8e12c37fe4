// Pull queries by key over HTTP, each with another key in its text, beside an empty fastify route.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { connect } from '../../sql/client/index.ts';
import { type Benchmark, median } from '../support/benchmark.ts';
import { MILLRACE } from '../support/node-process.ts';
import { type Load, measureRate } from './load.ts';

const KEYS = 100_000;
const EMPTY_ROUTE = fileURLToPath(new URL('./empty-route.ts', import.meta.url));

function httpPortOf(child: ChildProcess): Promise<number> {
  return new Promise((resolve, reject) => {
    let printed = '';
    child.stderr?.on('data', (chunk: Buffer) => {
      printed += chunk;
      const port = /HTTP on \S+:(\d+)\n/.exec(printed)?.[1];
      if (port) resolve(Number(port));
    });
    child.on('exit', () => reject(new Error(`A server ended early:\n${printed}`)));
  });
}

async function fillTable(port: number): Promise<void> {
  const client = connect(`http://127.0.0.1:${port}`);
  await client.execute('CREATE TABLE users (id INT PRIMARY KEY, name STRING, country STRING, balance BIGINT);');
  const rows = Array.from({ length: KEYS }, (_, id) => ({ id, name: `user ${id}`, country: 'NL', balance: id * 3 }));
  const body = [{ target: 'users' }, ...rows].map((line) => JSON.stringify(line)).join('\n');
  await (await fetch(`http://127.0.0.1:${port}/inserts-stream`, { method: 'POST', body })).text();
  await client.query('SELECT * FROM users WHERE id = 0');
  await client.close();
}

export const benchmark: Benchmark = async ({ folder, note, rounds }) => {
  const servers = [
    [MILLRACE, 'serve', '--data', folder, '--port', '0', '--http-port', '0'],
    ['--import', 'tsx', EMPTY_ROUTE],
  ].map((args) => spawn(process.execPath, args, { stdio: ['ignore', 'ignore', 'pipe'] }));
  const ends = servers.map((server) => once(server, 'exit'));
  try {
    const [ownPort, peerPort] = (await Promise.all(servers.map(httpPortOf))) as [number, number];
    await fillTable(ownPort);
    const shared = {
      connections: 32,
      requests: 40_000,
      keys: KEYS,
      body: (key: number): string => `{"sql":"SELECT * FROM users WHERE id = ${key};"}`,
    };
    const own: Load = {
      ...shared,
      port: ownPort,
      check: (key, body) => body.endsWith(`[${key},"user ${key}","NL",${key * 3}]\n`),
    };
    const peer: Load = { ...shared, port: peerPort, check: (_key, body) => body === '' };
    const rates: [number, number][] = [];
    // The first round only warms both up.
    for (let round = 0; round <= rounds; round++) {
      const pair: [number, number] = [await measureRate(own), await measureRate(peer)];
      note(`round ${round}: ${pair.map(Math.round).join(' and ')} requests/s`);
      if (round > 0) rates.push(pair);
    }
    return [
      {
        name: 'pull queries by key',
        unit: 'requests/s',
        millrace: { value: median(rates.map(([rate]) => rate)) },
        peer: { name: 'an empty fastify route', value: median(rates.map(([, rate]) => rate)) },
        atLeast: 0.5,
      },
    ];
  } finally {
    for (const server of servers) server.kill();
    await Promise.all(ends);
  }
};
