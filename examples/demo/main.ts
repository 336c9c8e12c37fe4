// Runs pipeline.yaml on live data until Ctrl-C. Flags are passed on to `millrace run`.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, copyFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { customers, orders } from './shop.ts';

const TICK_MS = 250;
const BACKLOG_MS = 120_000;
const COMMAND = fileURLToPath(new URL('../../dist/app/cli/main.js', import.meta.url));

const folder = mkdtempSync(join(tmpdir(), 'millrace-demo-'));
const sell = (atMs: number): void => appendFileSync(join(folder, 'in', 'orders.jsonl'), orders(atMs));
mkdirSync(join(folder, 'in'));
copyFileSync(new URL('pipeline.yaml', import.meta.url), join(folder, 'pipeline.yaml'));
appendFileSync(join(folder, 'in', 'customers.jsonl'), customers());
for (let atMs = Date.now() - BACKLOG_MS; atMs < Date.now(); atMs += TICK_MS) sell(atMs);

const flags = ['--port', '0', '--http-port', '0', '--log-format', 'text', ...process.argv.slice(2)];
const millrace = spawn(process.execPath, [COMMAND, 'run', 'pipeline.yaml', ...flags], {
  cwd: folder,
  stdio: ['ignore', 'inherit', 'pipe'],
  // In a group of its own it gets Ctrl-C once, from here. A second one would stop it with no commit.
  detached: process.platform !== 'win32',
});
const till = setInterval(() => sell(Date.now()), TICK_MS);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
  process.on(signal, () => millrace.killed || millrace.kill());

let address: string | undefined;
createInterface(millrace.stderr).on('line', (line) => {
  console.error(line);
  address ??= /HTTP on (\S+)/.exec(line)?.[1];
  if (line.includes('Running shop.')) console.log(`\n  The console is at http://${address}/console\n`);
});
const [status] = await once(millrace, 'close');
clearInterval(till);
rmSync(folder, { recursive: true, force: true });
process.exitCode = status ?? 1;
