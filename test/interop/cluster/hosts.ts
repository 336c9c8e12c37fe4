import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import type { CommandLine } from '../support/program.ts';

function ip(args: string[], input = ''): void {
  execFileSync('ip', args, { input, stdio: 'pipe' });
}

/** Numbered hosts on one bridge, each a network namespace, which takes root. No packet leaves them. */
export class Hosts {
  readonly #stem = `millrace-${randomBytes(4).toString('hex')}`;
  readonly #made: string[] = [];
  readonly #remove = () => this.remove();

  constructor(numbers: readonly number[]) {
    process.on('exit', this.#remove);
    try {
      const hub = this.#add('hub');
      ip(['-n', hub, 'link', 'add', 'bridge0', 'up', 'type', 'bridge']);
      for (const number of numbers) {
        const name = this.#add(number);
        ip(['-n', hub, 'link', 'add', `port${number}`, 'type', 'veth', 'peer', 'name', 'eth0', 'netns', name]);
        ip(['-n', hub, 'link', 'set', `port${number}`, 'master', 'bridge0', 'up']);
        ip(
          ['-n', name, '-batch', '-'],
          `address add ${this.address(number)}/24 dev eth0\nlink set eth0 up\nlink set lo up\n`,
        );
      }
    } catch (error) {
      this.remove();
      throw error;
    }
  }

  address(host: number): string {
    return `192.0.2.${host}`;
  }

  /** `ip` replaces itself with the program, so signals reach it. */
  on(host: number, command: CommandLine): CommandLine {
    return ['ip', 'netns', 'exec', `${this.#stem}-${host}`, ...command];
  }

  /** Drops every packet between the host and the others. */
  cut(host: number, others: readonly number[]): void {
    const addresses = others.map((other) => this.address(other)).join(', ');
    this.#filter(
      host,
      `table ip faults {
        chain in { type filter hook input priority 0; ip saddr { ${addresses} } drop; }
        chain out { type filter hook output priority 0; ip daddr { ${addresses} } drop; }
      }`,
    );
  }

  mend(host: number): void {
    this.#filter(host, 'delete table ip faults');
  }

  remove(): void {
    process.off('exit', this.#remove);
    for (const name of this.#made.splice(0)) ip(['netns', 'delete', name]);
  }

  #add(host: number | string): string {
    const name = `${this.#stem}-${host}`;
    ip(['netns', 'add', name]);
    this.#made.push(name);
    return name;
  }

  #filter(host: number, rules: string): void {
    ip(['netns', 'exec', `${this.#stem}-${host}`, 'nft', `${rules}\n`]);
  }
}
