import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Sample } from './trend.ts';

const MILLRACE = fileURLToPath(new URL('../../../dist/app/cli/main.js', import.meta.url));
const HUNG_MS = 120_000;
const PROBE = `import { readdirSync } from 'node:fs';
process.on('message', () => {
  gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  process.send({ liveBytes: heapUsed + external, residentBytes: rss, handles: readdirSync('/dev/fd').length });
});
process.channel?.unref();`;

/** Files can go while they are counted. */
function sizeOf(path: string): number {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  return readdirSync(path).reduce((total, name) => total + sizeOf(join(path, name)), 0);
}

/** A real Millrace process that says what it holds when it is asked. */
export class Watched {
  readonly name: string;
  readonly samples: Sample[] = [];
  readonly #data: string;
  readonly #child: ChildProcess;
  /** Rejects when the process ends. */
  readonly #ended: Promise<never>;
  #output = '';

  constructor(name: string, folder: string, args: readonly string[]) {
    this.name = name;
    this.#data = join(folder, name);
    const node = ['--expose-gc', '--import', `data:text/javascript,${encodeURIComponent(PROBE)}`];
    this.#child = spawn(process.execPath, [...node, MILLRACE, ...args, '--data', this.#data, '--http-port', '0'], {
      cwd: folder,
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    });
    this.#child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      this.#output += text;
    });
    this.#ended = once(this.#child, 'close').then(() => Promise.reject(new Error(`${name} ended:\n${this.#output}`)));
    this.#ended.catch(() => {});
  }

  async printed(pattern: RegExp): Promise<RegExpMatchArray> {
    for (;;) {
      const match = this.#output.match(pattern);
      if (match) return match;
      await Promise.race([once(this.#child.stderr!, 'data'), this.#ended]);
    }
  }

  async sample(): Promise<void> {
    this.#child.send('sample', () => {});
    const [held] = await Promise.race([
      once(this.#child, 'message', { signal: AbortSignal.timeout(HUNG_MS) }),
      this.#ended,
    ]);
    this.samples.push({ ...held, diskBytes: sizeOf(this.#data) });
  }

  async stop(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.#ended.catch(() => {});
  }
}
