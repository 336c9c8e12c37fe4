// Runs pipeline.yaml on live data until Ctrl-C. Flags are passed on to `millrace run`, which prints the console's address.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, copyFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { customers, orders } from './shop.ts';

const TICK_MS = 250;
const COMMAND = fileURLToPath(new URL('../../dist/app/cli/main.js', import.meta.url));

const folder = mkdtempSync(join(tmpdir(), 'millrace-demo-'));
const sell = (): void => appendFileSync(join(folder, 'in', 'orders.jsonl'), orders(Date.now()));
mkdirSync(join(folder, 'in'));
copyFileSync(new URL('pipeline.yaml', import.meta.url), join(folder, 'pipeline.yaml'));
appendFileSync(join(folder, 'in', 'customers.jsonl'), customers());
sell();

const flags = ['--port', '0', '--http-port', '0', '--log-format', 'text', ...process.argv.slice(2)];
const millrace = spawn(process.execPath, [COMMAND, 'run', 'pipeline.yaml', ...flags], {
  cwd: folder,
  stdio: ['ignore', 'inherit', 'inherit'],
  // In a group of its own it gets Ctrl-C once, from here. A second one would stop it with no commit.
  detached: process.platform !== 'win32',
});
const till = setInterval(sell, TICK_MS);
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
  process.on(signal, () => millrace.killed || millrace.kill());

const [status] = await once(millrace, 'close');
clearInterval(till);
rmSync(folder, { recursive: true, force: true });
process.exitCode = status ?? 1;
