import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBroker } from '../../app/testing/index.ts';
import { millrace, startMillrace, summaryOf } from '../support/command.ts';
import { seededRandom } from '../support/seeded.ts';
import { temporaryFolder } from '../support/temporary.ts';

const pipelineOf = (threads: number) => `name: shop
threads: ${threads}
topics: { orders: { partitions: 4 } }
sources:
  orders: { type: file, path: orders.csv, columns: { id: INT, customer: INT, amount: INT, at: BIGINT }, key: id, timestamp: at }
  customers: { type: file, path: customers.csv, columns: { id: INT, region: INT }, key: id, as: table }
functions: [./doubled.ts]
sql: |
  CREATE TABLE totals AS SELECT c.region, SUM(DOUBLED(o.amount)) AS total FROM orders o JOIN customers c ON o.customer = c.id
    WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY c.region EMIT FINAL;
sinks:
  report: { type: file, path: totals.jsonl, from: totals, as: stream }
`;
const DOUBLED = `export default { kind: 'scalar', name: 'DOUBLED', parameters: ['INT'], returns: 'INT', run: (amount: number) => amount * 2 };`;

function project(threads: number) {
  const random = seededRandom(8);
  const customers = Array.from({ length: 50 }, (_, id) => `${id},${id % 7}\n`).join('');
  const cwd = temporaryFolder({
    'p.yaml': pipelineOf(threads),
    'doubled.ts': DOUBLED,
    'orders.csv': 'id,customer,amount,at\n',
    'customers.csv': `id,region\n${customers}`,
  });
  const expected = new Map<string, number>();
  let id = 0;
  const written = () =>
    readFileSync(join(cwd, 'totals.jsonl'), 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line))
      .map(({ region, window_start, total }) => `${region} ${Date.parse(window_start)} ${total}`);
  return {
    cwd,
    written,
    add(count: number) {
      const lines = Array.from({ length: count }, () => {
        const [customer, amount, at] = [random.below(50), random.below(100), ++id * 7];
        const group = `${customer % 7} ${at - (at % 1000)}`;
        expected.set(group, (expected.get(group) ?? 0) + amount * 2);
        return `${id},${customer},${amount},${at}\n`;
      });
      appendFileSync(join(cwd, 'orders.csv'), lines.join(''));
    },
    expectExact: () => expect(written().sort()).toEqual(Array.from(expected, (pair) => pair.join(' ')).sort()),
  };
}

test('threads share a query, and its state follows through a kill and changes of their number', async () => {
  const { cwd, add, written, expectExact } = project(3);
  add(3000);
  const first = await millrace(['run', 'p.yaml', '--once'], { cwd });
  expect(first).toMatchObject({ status: 0 });
  expect(summaryOf(first).totals).toMatchObject({ late: 0, written: written().length });
  const state = join(cwd, '.millrace/shop/state/shop');
  for (const folder of ['totals', 'totals.thread-2', 'totals.thread-3'])
    expect(readdirSync(join(state, folder))).not.toEqual([]);

  const before = written().length;
  const running = startMillrace(['run', 'p.yaml', '--port', '0', '--http-port', '0'], { cwd });
  add(3000);
  await expect.poll(() => written().length, { timeout: 40_000 }).toBeGreaterThan(before);
  add(3000);
  running.child.kill('SIGKILL');
  await running.ended;

  writeFileSync(join(cwd, 'p.yaml'), pipelineOf(2));
  expect(await millrace(['run', 'p.yaml', '--once'], { cwd })).toMatchObject({ status: 0 });
  add(500);
  writeFileSync(join(cwd, 'p.yaml'), pipelineOf(1));
  expect(await millrace(['run', 'p.yaml', '--once', '--finish'], { cwd })).toMatchObject({ status: 0 });
  expectExact();

  expect(await millrace(['reset', 'p.yaml', 'totals'], { cwd })).toMatchObject({ status: 0 });
  expect(readdirSync(state).filter((name) => name.startsWith('totals'))).toEqual([]);
}, 120_000);

test('threads reach a cluster by themselves', async ({ onTestFinished }) => {
  const broker = await startBroker();
  onTestFinished(() => broker.close());
  const { cwd, add, expectExact } = project(2);
  add(2000);
  const flags = ['--once', '--finish', '--bootstrap-server', broker.bootstrap];
  expect(await millrace(['run', 'p.yaml', ...flags], { cwd })).toMatchObject({ status: 0 });
  expectExact();
});

test.each([
  ["throw new Error('no luck')", /no luck.*query totals/],
  ['process.exit(3)', /A thread ended with status 3/],
])('a thread that fails by %s ends the run, and the next loses nothing', async (failure, message) => {
  const { cwd, add, expectExact } = project(2);
  add(1000);
  writeFileSync(
    join(cwd, 'doubled.ts'),
    DOUBLED.replace('amount * 2', `{ if (amount === 42) ${failure}; return amount * 2; }`),
  );
  const finish = () => millrace(['run', 'p.yaml', '--once', '--finish'], { cwd });
  expect(await finish()).toMatchObject({ status: 1, stderr: expect.stringMatching(message) });
  writeFileSync(join(cwd, 'doubled.ts'), DOUBLED);
  expect(await finish()).toMatchObject({ status: 0 });
  expectExact();
});
