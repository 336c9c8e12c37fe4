import { createHash } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { MILLRACE } from '../../support/command.ts';
import { type CommandLine, Program } from '../support/program.ts';
import { Hosts } from './hosts.ts';

export const BROKERS = [1, 2, 3];
export const ETCD = 10;
const CLIENT = 20;

export interface Layout {
  readonly controller: number;
  readonly partitions: { topic: string; partition: number; leader: number; replicas: number[]; inSync: number[] }[];
}

interface KcatListing {
  controllerid: number;
  topics: { topic: string; partitions: { partition: number; leader: number; replicas: Id[]; isrs: Id[] }[] }[];
}
type Id = { id: number };

/** Three `millrace serve` processes, etcd and a client's host. All of it ends with the running test. */
export class Deployment {
  readonly hosts = new Hosts([...BROKERS, ETCD, CLIENT]);
  readonly folder = mkdtempSync(join(tmpdir(), 'millrace-cluster-'));
  readonly bootstrap = BROKERS.map((id) => `${this.hosts.address(id)}:9092`).join();
  /** By host. */
  readonly servers = new Map<number, Program>();
  readonly #started: [name: string, program: Program][] = [];

  constructor() {
    onTestFinished(async ({ task }) => {
      await Promise.all(this.#started.map(([, program]) => program.kill()));
      this.hosts.remove();
      rmSync(this.folder, { recursive: true, force: true });
      for (const [name, { stderr }] of task.result?.state === 'fail' ? this.#started : []) {
        if (stderr && name !== 'etcd') console.error(`${name}:\n${stderr.slice(-3000)}`);
      }
    });
  }

  async startEtcd(): Promise<void> {
    const url = `http://${this.hosts.address(ETCD)}:2379`;
    const flags = [
      '--data-dir',
      join(this.folder, 'etcd'),
      '--listen-client-urls',
      url,
      '--advertise-client-urls',
      url,
    ];
    await this.#serve(ETCD, 'etcd', ['etcd', ...flags], /ready to serve client requests/);
  }

  async startBroker(id: number): Promise<void> {
    const properties = [
      `broker.id=${id}`,
      `etcd.endpoints=${this.hosts.address(ETCD)}:2379`,
      'min.insync.replicas=2',
      'log.cleaner.min.compaction.lag.ms=3600000',
    ];
    const flags = ['--data', this.dataOf(id), '--host', this.hosts.address(id), '--http-port', '0', '--insecure'];
    const overrides = properties.flatMap((property) => ['--override', property]);
    await this.#serve(
      id,
      `broker ${id}`,
      [process.execPath, MILLRACE, 'serve', ...flags, ...overrides],
      /Listening on/,
    );
  }

  dataOf(id: number): string {
    return join(this.folder, `broker-${id}`);
  }

  client(name: string, command: CommandLine): Program {
    const program = new Program(this.hosts.on(CLIENT, command));
    this.#started.push([name, program]);
    return program;
  }

  kcat(args: string[], brokers = this.bootstrap): Promise<string> {
    return this.client('kcat', ['kcat', '-q', '-b', brokers, ...args]).finish();
  }

  async layout(from: number): Promise<Layout> {
    const listing: KcatListing = JSON.parse(await this.kcat(['-L', '-J'], `${this.hosts.address(from)}:9092`));
    const ids = (brokers: Id[]) => brokers.map(({ id }) => id);
    return {
      controller: listing.controllerid,
      partitions: listing.topics.flatMap(({ topic, partitions }) =>
        partitions.map((each) => ({ ...each, topic, replicas: ids(each.replicas), inSync: ids(each.isrs) })),
      ),
    };
  }

  /** Of the bytes in a replica's segments. */
  digestOf(id: number, partition: string): string {
    const folder = join(this.dataOf(id), partition);
    const segments = readdirSync(folder).filter((name) => name.endsWith('.log'));
    return segments
      .sort()
      .reduce((hash, name) => hash.update(readFileSync(join(folder, name))), createHash('sha256'))
      .digest('hex');
  }

  async #serve(host: number, name: string, command: CommandLine, ready: RegExp): Promise<void> {
    const program = new Program(this.hosts.on(host, command));
    this.#started.push([name, program]);
    this.servers.set(host, program);
    await program.printed(ready);
  }
}
