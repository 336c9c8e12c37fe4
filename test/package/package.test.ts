// Installs the working tree into empty folders, and uses it there as a stranger would.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, test } from 'vitest';
import { ROOT } from '../docs/pages.ts';
import { freePort } from '../support/postgres.ts';
import { NODE_VERSIONS, nodeFolder } from './nodes.ts';
import { followTutorial } from './tutorial.ts';

const COMPILER = join(ROOT, 'node_modules/typescript/bin/tsc');
const scratch = mkdtempSync(join(tmpdir(), 'millrace-package-'));
const repository = join(scratch, 'repository');
const origins = { 'a git URL': `git+${pathToFileURL(repository)}`, 'a tarball': '' };

/** `npm run` puts this project's programs on PATH and its settings in the environment, which a stranger lacks. */
function environmentWith(node: string): NodeJS.ProcessEnv {
  const own =
    /^npm_(package|lifecycle|command|execpath|node_execpath|config_(local_prefix|loglevel))|^NODE_(ENV|PATH)$/;
  const path = process.env.PATH!.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const kept = Object.entries(process.env).filter(([name]) => !own.test(name));
  return { ...Object.fromEntries(kept), PATH: [node, ...path].join(delimiter) };
}

function runnerIn(cwd: string, node = dirname(process.execPath)) {
  return (program: string, ...args: string[]) =>
    promisify(execFile)(program, args, { cwd, env: environmentWith(node) }).catch((error) => {
      throw new Error(`${error.message}\n${error.stdout}`);
    });
}

beforeAll(async () => {
  const { stdout } = await runnerIn(ROOT)('git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard');
  for (const path of stdout.split('\0').filter((path) => path && existsSync(join(ROOT, path)))) {
    cpSync(join(ROOT, path), join(repository, path));
  }
  const run = runnerIn(repository);
  await run('git', 'init', '-q');
  await run('git', 'add', '.');
  await run('git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'The working tree');
  symlinkSync(join(ROOT, 'node_modules'), join(repository, 'node_modules'));
  // What an earlier build left behind must not be packed.
  cpSync(join(ROOT, 'LICENSE'), join(repository, 'dist/stale/file.js'));
  await run('npm', 'pack', '--pack-destination', scratch);
  origins['a tarball'] = join(scratch, readdirSync(scratch).find((name) => name.endsWith('.tgz'))!);
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

const cases = Object.keys(origins).flatMap((origin) => NODE_VERSIONS.map((major) => [origin, major] as const));

test.concurrent.for(cases)('from %s, on Node %i', async ([origin, major], { expect, onTestFinished }) => {
  const node = nodeFolder(major);
  const cwd = mkdtempSync(join(scratch, 'consumer-'));
  const run = runnerIn(cwd, node);
  const millrace = (...args: string[]) => run('npx', '--no', 'millrace', ...args);
  expect((await run('node', '--version')).stdout).toMatch(`v${major}.`);

  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  await run('npm', 'install', '--prefer-offline', '--no-audit', origins[origin as keyof typeof origins]);
  const installed = (folder: string) => readdirSync(join(cwd, 'node_modules/millrace', folder));
  expect(installed('.').filter((name) => name !== 'node_modules')).toEqual([
    'LICENSE',
    'README.md',
    'dist',
    'docs',
    'package.json',
  ]);
  expect(installed('dist')).toEqual(['app', 'connect', 'core', 'sql', 'streams']);

  await millrace('init');
  await millrace('run', 'pipeline.yaml', '--once');
  expect(readFileSync(join(cwd, 'out/revenue.csv'), 'utf8')).toBe(
    'country,orders,total\nDE,2,25.00\nJP,1,250.00\nUS,1,42.00\n',
  );

  cpSync(join(ROOT, 'test/package/consumer'), cwd, { recursive: true });
  await run('node', COMPILER);

  await run('node', 'built/around-job.js', 'quiet');
  expect((await millrace('run', 'job.ts', '--once')).stderr).not.toMatch(/warning:/i);
  expect((await run('node', 'built/around-job.js')).stdout).toBe('QUIET,QUIET,QUIET\n');

  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const flags = ['run', 'pipeline.yaml', '--port', '0', '--http-port', String(port)];
  const server = spawn('node_modules/.bin/millrace', flags, { cwd, env: environmentWith(node), stdio: 'ignore' });
  onTestFinished(() => void server.kill('SIGKILL'));
  await expect.poll(async () => (await fetch(`${url}/health/ready`)).status, { timeout: 60_000 }).toBe(200);

  const page = await fetch(`${url}/console`);
  const parts = [...(await page.text()).matchAll(/(?:src|href)="([^"#]+)"/g)].map(([, path]) => path!);
  expect(parts).toContainEqual(expect.stringMatching(/\.js$/));
  for (const path of parts) expect([path, (await fetch(new URL(path, page.url))).status]).toEqual([path, 200]);
  expect(await (await fetch(`${url}/console/api/overview`)).text()).toContain('"revenue"');

  expect(await run('node', 'built/entry-points.js', url)).toEqual({
    stdout: '[0,"TESTED","250.00","function"]\n',
    stderr: '',
  });
  server.kill('SIGTERM');
  expect(await once(server, 'exit')).toEqual([0, null]);
});

test.concurrent('the tutorial does what it says', async (context) => {
  const node = nodeFolder(NODE_VERSIONS.at(-1)!);
  const cwd = mkdtempSync(join(scratch, 'tutorial-'));
  const run = runnerIn(cwd, node);
  await run('npm', 'init', '-y');
  await run('npm', 'install', '--prefer-offline', '--no-audit', origins['a tarball']);
  await followTutorial(cwd, environmentWith(node), context);
});
