import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startPipeline } from '../../app/connect/index.ts';
import { loadPipeline } from '../../app/pipeline/load.ts';
import { silentLogger } from '../../core/common/logger.ts';
import { maskedLogger, maskOf } from '../../core/common/secrets.ts';
import { millrace, startMillrace } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary.ts';

const COPY = `
onError: deadLetter
sources: { numbers: { type: file, path: in.csv, columns: { n: INT } } }
sinks: { out: { type: file, path: out.jsonl, from: numbers } }`;

test('a plain copy loads nothing that it has no use for, and its dead letters may go to a reader that leaves', async () => {
  const cwd = temporaryFolder({ 'p.yaml': COPY, 'in.csv': 'n\n1\nbad\n' });
  const coverage = join(cwd, 'coverage');
  const { status } = await millrace(['run', 'p.yaml', '--once'], { cwd, env: { NODE_V8_COVERAGE: coverage } });
  expect(status).toBe(0);
  const { result } = JSON.parse(readFileSync(join(coverage, readdirSync(coverage)[0]!), 'utf8'));
  const loaded: string[] = result.map(({ url }: { url: string }) => url);
  expect(loaded).toContainEqual(expect.stringContaining('dist/app/cli/run.js'));
  const needless =
    /dist\/(sql\/(analyzer|functions)|app\/http|app\/pipeline\/threads)\/|node_modules\/(fastify|pg|pino|rxjs|tsx|ajv|etcd3|protobufjs|lossless-json)\//;
  expect(loaded.filter((url) => needless.test(url))).toEqual([]);

  const listing = startMillrace(['dead-letters', 'list', 'p.yaml'], { cwd });
  listing.child.stdout.destroy();
  expect(await listing.ended).toMatchObject({ status: 0, stderr: '' });
});

test("a reset that fails does not show the pipeline's secrets", async () => {
  const cwd = temporaryFolder({
    'in.csv': 'n\n1\n',
    'p.yaml': `
sources: { numbers: { type: file, path: in.csv } }
sinks: { out: { type: ./sink.js, from: numbers, password: hunter22 } }`,
    'package.json': '{ "type": "module" }',
    'sink.js': `
import { defineSink, z } from 'millrace/connect';
export default defineSink({
  config: z.strictObject({ password: z.string() }),
  open: async () => ({ write() {}, async prepare() {}, async close() {} }),
  async reset({ config }) { throw new Error('No login with ' + config.password); },
});`,
  });
  const { status, stderr } = await millrace(['reset', 'p.yaml', 'out'], { cwd });
  expect(stderr).toContain('No login with [hidden]');
  expect(stderr).not.toContain('hunter22');
  expect(status).toBe(1);
});

test("a connector's log hides secrets in its fields too", () => {
  const logged: unknown[] = [];
  const logger = maskedLogger({ ...silentLogger, warn: (_, fields) => logged.push(fields) }, maskOf(['hunter22']));
  logger.warn('Refused.', { login: 'ann:hunter22', error: new Error('Not hunter22'), attempt: 2 });
  expect(logged).toMatchObject([{ login: 'ann:[hidden]', error: { message: 'Not [hidden]' }, attempt: 2 }]);
});

test.each(['.', '..'])('the topic name %s is a mistake of the file', async (topic) => {
  const cwd = temporaryFolder({ 'p.yaml': `sources: { ids: { type: file, path: in.csv, topic: '${topic}' } }` });
  const loading = loadPipeline(join(cwd, 'p.yaml'), { environment: {}, offline: true });
  await expect(loading).rejects.toMatchObject({ mistakes: [{ message: expect.stringMatching(/a topic name/) }] });
});

test('startPipeline refuses a misspelt option', async () => {
  await expect(startPipeline('p.yaml', { bootstrapServer: 'kafka:9092' } as never)).rejects.toThrow(/no option/);
});

test.each([
  ['stdout', ['--help']],
  ['stderr', ['check', 'p.yaml']],
] as const)('a reader of %s that leaves does not fail the command', async (stream, args) => {
  const running = startMillrace([...args], { cwd: temporaryFolder({ 'p.yaml': COPY }) });
  running.child[stream].destroy();
  expect(await running.ended).toMatchObject({ status: 0, stderr: '' });
});

test('--data is not taken from an empty variable, and a folder with no log in it is pointed out', async () => {
  const cwd = temporaryFolder({ 'p.yaml': COPY, 'in.csv': 'n\n1\n' });
  expect(await millrace(['run', 'p.yaml', '--once', '--data', ''], { cwd })).toMatchObject({ status: 2 });
  expect(readdirSync(cwd).sort()).toEqual(['in.csv', 'p.yaml']);
  const { stderr } = await millrace(['dead-letters', 'list', 'p.yaml', '--data', 'typo'], { cwd });
  expect(stderr).toMatch(/typo holds no topics.*--data/);
});

test('outside an ES package, the TypeScript that a job imports is a module too, and its failure is a mistake', async () => {
  const cwd = temporaryFolder({
    'package.json': '{}',
    'job.ts': "import { job } from './helper.ts';\nexport default job;",
    'helper.ts': `import { defineJob } from 'millrace/streams';
export const job = defineJob(await Promise.reject(new Error('no name')), () => {});`,
  });
  const { status, stderr } = await millrace(['check', 'job.ts'], { cwd });
  expect(stderr).toMatch(/^job.ts: Cannot load the job in job.ts: no name.\n.*1 mistake.*\n$/);
  expect(status).toBe(2);
});
