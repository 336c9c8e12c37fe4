import { describe, expect, test } from 'vitest';
import { COMMIT_BYTES } from '../../core/steps/commit-pace.ts';
import type { UserFunction } from '../../sql/functions/own.ts';
import { seededRandom } from '../support/seeded.ts';
import { type Input, startEngine } from './support/engine.ts';

const EVENTS = 'CREATE STREAM events (k INT, n INT);';
const event = (k: number, n: number, atMs = 0): Input => ['events', null, JSON.stringify({ k, n }), atMs];

test.each([
  'SELECT k, SUM(n) AS total, COLLECT_LIST(n) AS seen FROM events GROUP BY k HAVING SUM(n) > 0',
  'SELECT k, COUNT(DISTINCT n) AS kinds FROM events WINDOW HOPPING (SIZE 3 SECONDS, ADVANCE BY 1 SECOND, GRACE PERIOD 1 SECOND) GROUP BY k',
  'SELECT total, COUNT(*) AS keys, MAX(k) AS last FROM (SELECT k, SUM(n) AS total FROM events GROUP BY k) GROUP BY total',
])('merging gives fewer updates and the same table: %s', async (select) => {
  const random = seededRandom(3);
  const inputs = Array.from({ length: 600 }, (_, index) =>
    event(random.below(6), random.below(7) - 3, index * 20 + random.below(2500)),
  );
  const [merged, single] = await Promise.all(
    (['stop', 'skip'] as const).map(async (onError) => {
      const engine = await startEngine(`${EVENTS} CREATE TABLE result AS ${select}`);
      let late = 0;
      for (const part of [inputs.slice(0, 300), inputs.slice(300)]) {
        await engine.send(part);
        late += (await engine.run({ onError })).result!.late;
      }
      return { late, rows: await engine.rows('result'), updates: (await engine.records('result')).length };
    }),
  );
  expect(merged!.rows.length).toBeGreaterThan(1);
  expect({ ...merged, updates: 0 }).toEqual({ ...single, updates: 0 });
  expect(merged!.updates).toBeLessThan(single!.updates / 2);
});

test.each([
  ['while it is folded', 'SUM(n) AS total, SUM(10 / (n + 5)) AS other', '1,5,2'],
  ['in the row that the commit gives', 'SUM(n) AS total, 10 / SUM(n) AS other', '1,5,2'],
])('a record that fails %s is named, and all before it is delivered', async (_when, columns, row) => {
  const engine = await startEngine(`${EVENTS} CREATE TABLE result AS SELECT k, ${columns} FROM events GROUP BY k`);
  await engine.send([event(1, 2), event(1, 3), event(1, -5), event(2, 1)]);
  await expect(engine.run()).rejects.toThrow(/offset 2: .*Cannot divide/);
  expect((await engine.rows('result')).slice(1)).toEqual([row]);
  expect((await engine.run({ onError: 'skip' })).result).toMatchObject({ read: 2, skipped: 1 });
});

test('groups by the key of a join are not repartitioned again, and see changes of the table', async () => {
  const engine = await startEngine(
    `${EVENTS} CREATE TABLE rates (id INT PRIMARY KEY, rate INT, note STRING) WITH (FORMAT = 'JSON');
    CREATE TABLE result AS SELECT e.k, SUM(e.n * r.rate) AS total FROM events e JOIN rates r ON e.k = r.id GROUP BY e.k`,
    3,
  );
  const rate = (id: number, value: number): Input => ['rates', String(id), `{"rate":${value},"note":"x"}`];
  await engine.send([rate(1, 10), rate(2, 100), event(1, 1), event(2, 2), event(1, 3), event(3, 4)]);
  await engine.run();
  await engine.send([rate(1, 1000), event(1, 1)]);
  await engine.run();
  expect(await engine.rows('result')).toEqual(['k,total', '1,1040', '2,200']);
  const repartitions = (await engine.log.admin.listTopics()).filter((topic) => topic.includes('.repartition.'));
  expect(repartitions.map((topic) => topic.split('.').at(-1)).sort()).toEqual(['stream', 'table']);
});

test('a group that is emptied and filled within a commit keeps no rounding error', async () => {
  const engine = await startEngine(
    `CREATE TABLE parts (id INT PRIMARY KEY, weight DOUBLE) WITH (FORMAT = 'JSON');
    CREATE TABLE result AS SELECT SUM(weight) AS total FROM parts`,
  );
  const weights: [id: string, weight?: number][] = [['1', 1e16], ['2', 3], ['1'], ['2'], ['3', 0.5]];
  await engine.send(weights.map(([id, weight]): Input => ['parts', id, weight ? JSON.stringify({ weight }) : null]));
  await engine.run();
  expect((await engine.rows('result')).at(-1)).toMatch(/(^|,)0\.5$/);
});

test.each([
  [
    'a stream',
    'SELECT e.k, LATEST_BY_OFFSET(n.note) AS note FROM events e JOIN notes n ON e.n = n.id GROUP BY e.k',
    300,
  ],
  [
    'windows',
    'SELECT id, COLLECT_LIST(STRUCT(note := note)) AS notes FROM events e JOIN notes n ON e.n = n.id WINDOW HOPPING (SIZE 30 SECONDS, ADVANCE BY 1 SECOND) GROUP BY id',
    10,
  ],
])('large states of %s fill a transaction while they are held', async (_kind, select, count) => {
  const engine = await startEngine(
    `${EVENTS} CREATE TABLE notes (id INT PRIMARY KEY, note STRING) WITH (FORMAT = 'JSON');
    CREATE TABLE result AS ${select}`,
  );
  await engine.send([['notes', '1', JSON.stringify({ note: 'x'.repeat(50_000) })]]);
  await engine.send(Array.from({ length: count }, (_, k) => event(k, 1, (k + 1) * 60_000)));
  await engine.run();
  const records = await engine.records('result');
  expect(records).toHaveLength(300);
  // A commit's marker takes an offset, so the number of offsets that were passed over tells transactions apart.
  const sizes: number[] = [];
  for (const [index, { offset, value }] of records.entries())
    sizes[offset - index] = (sizes[offset - index] ?? 0) + value!.length;
  expect(Math.max(...Object.values(sizes))).toBeLessThan(COMMIT_BYTES);
});

describe("bytes that a user's function changes in place are its own", () => {
  const reused = Buffer.alloc(1);
  const functions: UserFunction[] = [
    { kind: 'scalar', name: 'flip', parameters: ['BYTES'], returns: 'BYTES', run: (bytes: Buffer) => bytes.reverse() },
    { kind: 'scalar', name: 'octet', parameters: ['INT'], returns: 'BYTES', run: (n: number) => reused.fill(n) },
    {
      kind: 'aggregate',
      name: 'bits',
      parameters: ['INT'],
      returns: 'BYTES',
      state: 'BYTES',
      initial: Buffer.alloc(1),
      add: (bits: Buffer, n: number) => bits.fill(bits[0]! | n),
    },
  ];

  test.each([
    [
      "a table's row",
      "STREAM result AS SELECT id, FROM_BYTES(FLIP(blob), 'hex') AS hex FROM events JOIN blobs ON n = id",
      ['1,0201', '1,0201'],
    ],
    [
      'a held value',
      "TABLE result AS SELECT k, FROM_BYTES(LATEST_BY_OFFSET(OCTET(k)), 'hex') AS hex FROM events GROUP BY k",
      ['1,01', '2,02'],
    ],
    [
      'the initial state',
      "TABLE result AS SELECT k, FROM_BYTES(BITS(k), 'hex') AS hex FROM events GROUP BY k",
      ['1,01', '2,02'],
    ],
  ])('%s', async (_what, query, rows) => {
    const script = `${EVENTS} CREATE TABLE blobs (id INT PRIMARY KEY, blob BYTES) WITH (FORMAT = 'JSON'); CREATE ${query}`;
    const engine = await startEngine(script, 1, [], functions);
    await engine.send([['blobs', '1', '{"blob":"AQI="}'], event(1, 1), event(2, 1)]);
    await engine.run();
    expect((await engine.rows('result')).slice(1)).toEqual(rows);
  });
});
