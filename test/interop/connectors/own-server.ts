import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { onTestFinished } from 'vitest';
import { freePort, postgresProgram } from '../../support/postgres.ts';
import { temporaryFolder } from '../../support/temporary.ts';

/**
 * A server in namespaces of its own, on the folder `data` that `preparation` makes. The folder `small` beside it is a
 * file system of 8 MiB that nothing else can see.
 */
export async function startOwnServer(preparation: string) {
  const folder = temporaryFolder();
  const port = await freePort();
  const server = `exec postgres -D data -p ${port} -h 127.0.0.1 -k '' -c fsync=off -c wal_level=logical`;
  // Postgres refuses to run as root, which the user is in the first namespace.
  const script = `mkdir small && mount -t tmpfs -o size=8m,mode=700 tmpfs small &&
    exec unshare --map-user=65534 --map-group=65534 sh -c "${preparation} && ${server}"`;
  const env = { ...process.env, PATH: `${dirname(postgresProgram('postgres'))}:${process.env.PATH}` };
  const child = spawn('unshare', ['--map-root-user', '--mount', 'sh', '-c', script], { cwd: folder, env });
  const ended = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGQUIT');
    await ended;
  });
  await new Promise<void>((resolve, reject) => {
    let log = '';
    child.stderr.on('data', (text) => {
      log = `${log.slice(-4000)}${text}`;
      if (/ready to accept (read-only )?connections/.test(log)) resolve();
    });
    void ended.then(() => reject(new Error(`Postgres did not start:\n${log}`)));
  });
  return { folder, url: (database = 'postgres') => `postgres://postgres@127.0.0.1:${port}/${database}` };
}
