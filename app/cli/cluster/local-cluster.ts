// etcd and three brokers as child processes, so that each can be killed to see what the others do.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { extname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { codeOf, MillraceError } from '../../../core/common/errors.ts';
import { openLogClient } from '../../../core/open-log.ts';
import { delay, systemClock } from '../../../core/platform/clock.ts';
import { systemNetwork } from '../../../core/platform/network.ts';
import { stopSignal } from '../signals.ts';
import { printLine } from '../terminal.ts';

export interface LocalClusterFlags {
  readonly data: string;
  readonly port: number;
}

const HOST = '127.0.0.1';
const BROKER_IDS: readonly number[] = [1, 2, 3];
/** Long enough to look at the cluster without it. */
const RESTART_MS = 30_000;
const POLL_MS = 100;
const KEPT_LINES = 5;
const MAIN: string = fileURLToPath(new URL(`../main${extname(import.meta.url)}`, import.meta.url));

async function freePorts(count: number): Promise<number[]> {
  const listeners = await Promise.all(
    Array.from({ length: count }, () => systemNetwork.listen(HOST, 0, (): void => {})),
  );
  await Promise.all(listeners.map((listener) => listener.close()));
  return listeners.map(({ port }) => port);
}

/** Starts the program again whenever a signal has ended it, and throws if it ends by itself with a failure. */
async function keepRunning(name: string, program: string, flags: readonly string[], stop: AbortSignal): Promise<void> {
  while (!stop.aborted) {
    // In a group of its own, so that Ctrl-C does not take etcd away from brokers that are still handing over.
    const child: ChildProcess = spawn(program, flags, { stdio: ['ignore', 'ignore', 'pipe'], detached: true });
    const lastLines: string[] = [];
    if (child.stderr) {
      createInterface(child.stderr).on('line', (line) => lastLines.push(line) > KEPT_LINES && lastLines.shift());
    }
    child.once('spawn', () => printLine(`${name} is process ${child.pid}.`));
    const end = (): void => void child.kill();
    // A second Ctrl-C ends this process at once, and no signal from the terminal reaches the child.
    const kill = (): void => void child.kill('SIGKILL');
    stop.addEventListener('abort', end);
    process.on('exit', kill);
    const [status] = await once(child, 'close').finally(() => {
      stop.removeEventListener('abort', end);
      process.off('exit', kill);
    });
    if (stop.aborted) return;
    if (status) {
      for (const line of lastLines) printLine(line);
      throw new MillraceError('CLUSTER_FAILED', { message: `${name} ended with status ${status}.` });
    }
    printLine(`${name} has ended. It starts again in ${RESTART_MS / 1000} seconds.`);
    await delay(systemClock, RESTART_MS, stop);
  }
}

async function announce(bootstrap: string, stop: AbortSignal): Promise<void> {
  const log = await openLogClient({ bootstrap });
  const close = (): void => void log.close();
  stop.addEventListener('abort', close);
  try {
    while ((await log.admin.describeCluster()).brokers.length < BROKER_IDS.length) await delay(systemClock, POLL_MS);
    printLine(`The cluster is up at ${bootstrap}. Ctrl-C stops it.`);
    printLine(`Kill a broker, and look with: millrace cluster --bootstrap-server ${bootstrap}`);
  } catch (error) {
    if (!stop.aborted) throw error;
  } finally {
    await log.close();
  }
}

export async function localCluster(flags: LocalClusterFlags): Promise<void> {
  const failure = new AbortController();
  const stop = AbortSignal.any([stopSignal(['SIGHUP']), failure.signal]);
  const folder = resolve(flags.data);
  await mkdir(folder, { recursive: true });
  const [clientPort, peerPort, ...spare] = await freePorts(2 + BROKER_IDS.length);
  const ports = flags.port === 0 ? spare : BROKER_IDS.map((_, index) => flags.port + index);
  const [clients, peers] = [`http://${HOST}:${clientPort}`, `http://${HOST}:${peerPort}`];
  const etcdFlags = [
    ...['--data-dir', join(folder, 'etcd'), '--listen-client-urls', clients, '--advertise-client-urls', clients],
    ...['--listen-peer-urls', peers, '--initial-advertise-peer-urls', peers, '--initial-cluster', `default=${peers}`],
  ];
  const brokerFlags = (id: number, index: number): string[] => [
    ...[...process.execArgv, MAIN, 'serve', '--data', join(folder, `broker-${id}`), '--http-port', '0'],
    ...['--log-format', 'text'],
    ...['--port', String(ports[index]), '--override', `broker.id=${id}`, `etcd.endpoints=${HOST}:${clientPort}`],
    ...['default.replication.factor=3', 'min.insync.replicas=2'],
  ];
  const fail = (error: unknown): void => failure.abort(error);
  const stopEtcd = new AbortController();
  const etcd = keepRunning('etcd', 'etcd', etcdFlags, stopEtcd.signal).catch((cause: unknown) => {
    const hint = 'Install it, such as with `apt install etcd-server` or `brew install etcd`.';
    fail(
      codeOf(cause) === 'ENOENT' ? new MillraceError('NO_ETCD', { message: 'etcd is not on the PATH.', hint }) : cause,
    );
  });
  await Promise.all([
    ...BROKER_IDS.map((id, index) =>
      keepRunning(`Broker ${id}`, process.execPath, brokerFlags(id, index), stop).catch(fail),
    ),
    announce(ports.map((port) => `${HOST}:${port}`).join(','), stop).catch(fail),
  ]);
  stopEtcd.abort();
  await etcd;
  failure.signal.throwIfAborted();
}
