import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';

export type CommandLine = readonly [program: string, ...args: string[]];

/** A child process whose output is kept. It does not outlive this process's normal exit. */
export class Program {
  stdout = '';
  stderr = '';
  /** The exit status, or null after a signal. */
  readonly ended: Promise<number | null>;
  readonly #child: ChildProcessWithoutNullStreams;
  #hasEnded = false;

  constructor([program, ...args]: CommandLine, cwd?: string) {
    const child = spawn(program, args, { cwd });
    this.#child = child;
    for (const name of ['stdout', 'stderr'] as const) {
      child[name].setEncoding('utf8').on('data', (text: string) => {
        this[name] += text;
        child.emit('output');
      });
    }
    // A program that ends before reading its input is reported by its status.
    child.stdin.on('error', () => {});
    child.on('error', (error) => {
      this.stderr += `${error.message}\n`;
    });
    const kill = () => child.kill('SIGKILL');
    process.on('exit', kill);
    this.ended = new Promise((resolve) => {
      child.on('close', (status) => {
        process.off('exit', kill);
        this.#hasEnded = true;
        resolve(status);
      });
    });
  }

  get processId(): number {
    return this.#child.pid!;
  }

  /** The complete lines on stdout so far. */
  lines(): string[] {
    return this.stdout.split('\n').slice(0, -1);
  }

  requireRunning(): void {
    if (this.#hasEnded) throw this.#failure('has ended');
  }

  tell(line: string): void {
    this.#child.stdin.write(`${line}\n`);
  }

  /** Waits for the pattern on stdout or stderr, and fails if the program ends first. */
  printed(pattern: RegExp): Promise<RegExpMatchArray> {
    return new Promise((resolve, reject) => {
      const look = () => {
        const match = this.stdout.match(pattern) ?? this.stderr.match(pattern);
        if (!match) return;
        this.#child.off('output', look);
        resolve(match);
      };
      this.#child.on('output', look);
      look();
      void this.ended.then(() => reject(this.#failure(`ended without printing ${pattern}`)));
    });
  }

  /** Ends its input and gives its output. Any status but 0 is an error. */
  async finish(input = ''): Promise<string> {
    this.#child.stdin.end(input);
    const status = await this.ended;
    if (status !== 0) throw this.#failure(`ended with status ${status}`);
    return this.stdout;
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.#child.kill(signal);
    await this.ended;
  }

  #failure(what: string): Error {
    return new Error(`${this.#child.spawnfile} ${what}:\n${this.stdout.slice(-2000)}\n${this.stderr.slice(-6000)}`);
  }
}
