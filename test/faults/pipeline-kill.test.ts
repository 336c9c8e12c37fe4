import { EventEmitter, once as nextEvent } from 'node:events';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  watch,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openLog } from '../../core/index.ts';
import { millrace, startMillrace, summaryOf } from '../support/command.ts';
import { type SeededRandom, seededRandom } from '../support/seeded.ts';
import { temporaryFolder } from '../support/temporary.ts';

const SEED = Number(process.env.SEED ?? 1);
const KILLS = 30;
const DISTINCT_COMMITS = 20;
const ORDERS_PER_FILE = 3000;
const CUSTOMERS = 400;
const MARKER_BYTES = 78;
const MINUTE_MS = 60_000;
const WINDOW_MS = 10 * MINUTE_MS;
const STEPS = ['large', 'revenue', 'totals', 'large_file', 'revenue_file', 'totals_file'];

const PIPELINE = `
name: shop
log: { data: data }
topics:
  orders: { partitions: 4 }
  customers: { partitions: 4 }
sources:
  orders:
    type: file
    path: in/*.csv
    columns: { id: BIGINT, customer_id: INT, amount: "DECIMAL(10,2)", placed_at: TIMESTAMP }
    timestamp: placed_at
  customers: { type: file, path: customers.jsonl, columns: { id: INT, country: STRING }, as: table, key: id }
sql: |
  CREATE STREAM large AS SELECT id, amount FROM orders WHERE amount >= 500;
  CREATE TABLE revenue AS
    SELECT c.country, COUNT(*) AS orders, SUM(o.amount) AS total
    FROM orders o JOIN customers c ON o.customer_id = c.id
    WINDOW TUMBLING (SIZE 10 MINUTES, GRACE PERIOD 5 MINUTES)
    GROUP BY c.country EMIT FINAL;
  CREATE TABLE totals AS SELECT customer_id, COUNT(*) AS orders, SUM(amount) AS total FROM orders GROUP BY customer_id;
sinks:
  large_file: { type: file, path: out/large.jsonl, from: large }
  revenue_file: { type: file, path: out/revenue.csv, from: revenue, as: stream }
  totals_file: { type: file, path: out/totals.csv, from: totals, as: table }
`;

interface Order {
  id: number;
  customer: number;
  cents: number;
  atMs: number;
  late: boolean;
}

const countryOf = (customer: number) => (customer < CUSTOMERS ? `C${customer % 23}` : undefined);
const money = (cents: number) => `${Math.floor(cents / 100)}.${String(cents % 100).padStart(2, '0')}`;
const iso = (ms: number) => new Date(ms).toISOString().replace('.000', '');

/** One a second from 2019. Some are out of order within the grace period, and a few are hours behind. */
function orderOf(id: number, random: SeededRandom): Order {
  const late = id > 100 && random.below(200) === 0;
  const behindMs = late ? 180 * MINUTE_MS : random.below(10) === 0 ? random.below(240) * 1000 : 0;
  const atMs = Date.UTC(2019, 0, 1) + id * 1000 - behindMs;
  return { id, customer: random.below(CUSTOMERS + 20), cents: random.below(100_000), atMs, late };
}

function aggregate(orders: Order[], keyOf: (order: Order) => string) {
  const groups = new Map<string, { count: number; cents: number }>();
  for (const order of orders) {
    const { count, cents } = groups.get(keyOf(order)) ?? { count: 0, cents: 0 };
    groups.set(keyOf(order), { count: count + 1, cents: cents + order.cents });
  }
  return [...groups].map(([key, { count, cents }]) => `${key},${count},${money(cents)}`);
}

function segmentsOf(data: string, topic: string) {
  const entries = existsSync(data) ? readdirSync(data, { recursive: true, encoding: 'utf8' }) : [];
  const own = entries.filter((name) => name.startsWith(`${topic}-`) && name.endsWith('.log'));
  return own.map((name) => join(data, name));
}

/** The offsets that each step has committed, read from a copy so that the restart still has its recovery to do. */
async function committedOffsets(cwd: string) {
  const copy = join(cwd, 'copy');
  cpSync(join(cwd, 'data'), copy, { recursive: true });
  const log = await openLog({ data: copy, properties: { 'log.sync': 'none' } });
  const offsets: number[] = [];
  // Claiming a step's id aborts what it left open, as its own restart would.
  for (const { transactionalId } of await log.admin.listTransactions({ states: ['Ongoing'] })) {
    await log.producer({ transactionalId }).transaction(() => {});
  }
  for (const step of STEPS) {
    const positions = await log.admin.listGroupOffsets(`shop.${step}`);
    offsets.push(positions.reduce((sum, { offset }) => sum + offset, 0));
  }
  await log.close();
  rmSync(copy, { recursive: true });
  return offsets;
}

/** Recovery rewrites files without adding to them, which does not count. */
function onGrowth(file: string, listener: (added: number, size: number) => void) {
  let { size } = statSync(file);
  return watch(file, () => {
    const before = size;
    size = statSync(file).size;
    if (size > before) listener(size - before, size);
  });
}

/** Kills the run a seeded moment after a seeded step has written to its progress topic a seeded number of times. */
async function killedRun(cwd: string, random: SeededRandom, drainedSize: number) {
  const step = ['orders', ...STEPS][random.below(STEPS.length + 1)]!;
  let writesLeft = 1 + random.below(4);
  // Most kills are to fall while records flow, and the others while the steps recover and start.
  let counts = random.below(6) === 0;
  const extraMs = random.fraction() * 4;
  const once = random.below(3) > 0;
  const moment = new EventEmitter();
  const segments = (topic: string) => segmentsOf(join(cwd, 'data'), topic);
  const watchers = [
    ...segments('orders').map((file) =>
      onGrowth(file, (added) => {
        counts ||= added > MARKER_BYTES;
      }),
    ),
    ...segments(`shop.progress.${step}`).map((file) =>
      onGrowth(file, () => counts && --writesLeft === 0 && moment.emit('now')),
    ),
    // A run that follows never ends by itself, and may have no more to write.
    onGrowth(join(cwd, 'out/large.jsonl'), (_, size) => !once && size >= drainedSize && moment.emit('now')),
  ];
  const { child, ended } = startMillrace(['run', 'pipeline.yaml', ...(once ? ['--once'] : ['--port', '0'])], { cwd });
  await Promise.race([nextEvent(moment, 'now'), ended]);
  for (const watcher of watchers) watcher.close();
  for (const until = performance.now() + extraMs; performance.now() < until; );
  child.kill('SIGKILL');
  const outcome = await ended;
  expect(outcome.status ?? 0, outcome.stderr).toBe(0);
  return outcome.signal === 'SIGKILL';
}

test(`SIGKILL at ${KILLS} moments changes nothing in the result (seed ${SEED})`, { timeout: 600_000 }, async () => {
  const random = seededRandom(SEED);
  const customers = Array.from({ length: CUSTOMERS }, (_, id) => `${JSON.stringify({ id, country: countryOf(id) })}\n`);
  const cwd = temporaryFolder({ 'pipeline.yaml': PIPELINE, 'customers.jsonl': customers.join('') });
  mkdirSync(join(cwd, 'in'));
  const orders: Order[] = [];
  const addFile = () => {
    const added = Array.from({ length: ORDERS_PER_FILE }, (_, index) => orderOf(orders.length + index, random));
    const rows = added.map((order) => `${order.id},${order.customer},${money(order.cents)},${iso(order.atMs)}\n`);
    const name = `in/${String(orders.length).padStart(9, '0')}.csv`;
    writeFileSync(join(cwd, name), `id,customer_id,amount,placed_at\n${rows.join('')}`);
    orders.push(...added);
  };
  const large = () =>
    orders.filter(({ cents }) => cents >= 50_000).map(({ id, cents }) => `{"id":${id},"amount":${money(cents)}}`);

  addFile();
  expect((await millrace(['run', 'pipeline.yaml', '--once'], { cwd })).status).toBe(0);
  let before = await committedOffsets(cwd);
  let [kills, distinctCommits] = [0, 0];
  for (let round = 0; kills < KILLS || distinctCommits < DISTINCT_COMMITS; round++) {
    expect(round, 'rounds needed').toBeLessThan(5 * KILLS);
    addFile();
    const killed = await killedRun(cwd, random, large().join('\n').length);
    const after = await committedOffsets(cwd);
    for (const [index, offset] of after.entries()) expect(offset, STEPS[index]).toBeGreaterThanOrEqual(before[index]!);
    if (killed) kills++;
    if (killed && after.join() !== before.join()) distinctCommits++;
    before = after;
  }

  const last = await millrace(['run', 'pipeline.yaml', '--once', '--finish'], { cwd });
  expect(last.status, last.stderr).toBe(0);
  // A step that had kept only the first, clean run would read all but one file's worth.
  for (const step of ['orders', 'large', 'revenue', 'totals', 'totals_file']) {
    expect(summaryOf(last)[step]!.read, step).toBeLessThan(orders.length - 3 * ORDERS_PER_FILE);
  }

  const lines = (name: string) =>
    readFileSync(join(cwd, 'out', name), 'utf8')
      .trimEnd()
      .split('\n')
      .sort();
  const windowOf = ({ atMs }: Order) => atMs - (atMs % WINDOW_MS);
  const revenue = aggregate(
    orders.filter(({ late, customer }) => !late && countryOf(customer)),
    (order) => `${countryOf(order.customer)},${iso(windowOf(order))},${iso(windowOf(order) + WINDOW_MS)}`,
  );
  expect(lines('large.jsonl')).toEqual(large().sort());
  expect(lines('revenue.csv')).toEqual(['country,window_start,window_end,orders,total', ...revenue].sort());
  expect(lines('totals.csv')).toEqual(
    ['customer_id,orders,total', ...aggregate(orders, ({ customer }) => `${customer}`)].sort(),
  );
  console.info(`${kills} kills, ${distinctCommits} of them after distinct commits, over ${orders.length} orders`);
});
