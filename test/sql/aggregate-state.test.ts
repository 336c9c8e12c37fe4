import { expect, test } from 'vitest';
import { testSql } from '../../app/testing/index.ts';
import { timeZone } from '../../core/schema/time-zone.ts';
import { gridOf } from '../../streams/operators/window-grid.ts';
import { seededRandom } from '../support/seeded.ts';
import { type Input, startEngine } from './support/engine.ts';

const HOUR_MS = 3_600_000;
const range = (length: number) => Array.from({ length }, (_, index) => index);

test('DISTINCT, MIN and MAX over a changing table equal a count from scratch, across restarts', async () => {
  const engine = await startEngine(
    `CREATE TABLE items (id STRING PRIMARY KEY, shelf INT, n INT, name STRING);
    CREATE TABLE result AS SELECT shelf, COUNT(DISTINCT n) AS kinds, SUM(DISTINCT n) AS total, MIN(n) AS low,
      MAX(n) AS high, MAX(name) AS last FROM items GROUP BY shelf`,
    3,
  );
  const random = seededRandom(7);
  const items = new Map<string, { shelf: number; n: number; name: string }>();
  for (const _ of range(4)) {
    const changes = range(150).map((): Input => {
      const id = `k${random.below(20)}`;
      const row = {
        shelf: random.below(3),
        n: random.below(9) - 4,
        name: ['a', 'ab', 'ab\0', 'b', 'é'][random.below(5)]!,
      };
      if (random.below(4) === 0) items.delete(id);
      else items.set(id, row);
      return ['items', id, items.has(id) ? JSON.stringify(row) : null];
    });
    await engine.send(changes);
    await engine.run();
    const expected = [...new Set([...items.values()].map(({ shelf }) => shelf))].sort().map((shelf) => {
      const rows = [...items.values()].filter((row) => row.shelf === shelf);
      const kinds = [...new Set(rows.map(({ n }) => n))];
      const last = rows
        .map(({ name }) => name)
        .sort()
        .at(-1);
      return [
        shelf,
        kinds.length,
        kinds.reduce((sum, n) => sum + n),
        Math.min(...kinds),
        Math.max(...kinds),
        last,
      ].join();
    });
    expect((await engine.rows('result')).slice(1)).toEqual(expected);
  }
});

test('an update writes its own value and not the whole group, and a closed window leaves nothing', async () => {
  const engine = await startEngine(`CREATE STREAM visits (who STRING);
    CREATE TABLE result AS SELECT COUNT(DISTINCT who) AS people, ARRAY_LENGTH(COLLECT_LIST(who)) AS visits,
      COLLECT_SET(who)[2] AS second_person FROM visits WINDOW TUMBLING (SIZE 1 HOUR) EMIT FINAL`);
  const visits = range(3000).map((n): Input => ['visits', null, `{"who":"person ${999 - (n % 1000)}"}`, n]);
  await engine.send(visits.slice(0, 1500));
  await engine.run();
  await engine.send(visits.slice(1500));
  await engine.run();
  const changelog = async () => {
    const topic = (await engine.log.admin.listTopics()).find((name) => name.includes('.changelog.'))!;
    return engine.records(topic);
  };
  expect(Math.max(...(await changelog()).map(({ value }) => value?.length ?? 0))).toBeLessThan(100);

  await engine.run({ mode: 'finish' });
  expect((await engine.rows('result'))[1]).toMatch(/,1000,3000,person 998$/);
  const latest = new Map((await changelog()).map(({ key, value }) => [key!.toString('hex'), value]));
  expect([...latest.values()].filter(Boolean)).toEqual([]);
});

test('a record that is skipped leaves no value behind in its group', async () => {
  const sql = await testSql(
    `CREATE STREAM s (who STRING, n BIGINT);
    CREATE TABLE t AS SELECT COUNT(DISTINCT who) AS people, SUM(n) AS total FROM s`,
    { onError: 'skip' },
  );
  await sql.send(
    's',
    ...[
      ['a', 1n],
      ['b', 2n ** 63n - 1n],
      ['b', 1n],
    ].map(([who, n]) => ({ value: { who, n } })),
  );
  expect((await sql.read('t')).at(-1)?.value).toEqual({ people: 2, total: 2 });
});

test.each([
  ['1 HOUR', 'Asia/Kolkata', '06-01T10:00', '06-01T09:30', 60],
  ['1 HOUR', 'Europe/Berlin', '10-27T00:30', '10-27T00:00', 60],
  ['1 HOUR', 'Europe/Berlin', '10-27T01:30', '10-27T01:00', 60],
  ['6 HOURS', 'Europe/Berlin', '10-27T04:30', '10-26T22:00', 420],
  ['6 HOURS', 'Europe/Berlin', '03-31T03:59', '03-30T23:00', 300],
  ['2 HOURS', 'Europe/Berlin', '03-31T01:00', '03-31T01:00', 60],
])('a window of %s in %s holds %s from %s for %i minutes', async (size, zone, time, start, minutes) => {
  const sql = await testSql(`CREATE STREAM s (n INT); CREATE TABLE t AS SELECT COUNT(*) AS n FROM s
    WINDOW TUMBLING (SIZE ${size}, TIME ZONE '${zone}') EMIT FINAL`);
  await sql.send('s', { value: {}, timestampMs: Date.parse(`2024-${time}Z`) });
  await sql.finish();
  const startMs = Date.parse(`2024-${start}Z`);
  expect(await sql.read('t')).toMatchObject([{ window: { startMs, endMs: startMs + minutes * 60_000 } }]);
});

test('windows in a zone leave no gap where its clocks change, and tumbling ones do not overlap', () => {
  const random = seededRandom(3);
  const changes = [
    ['Europe/Berlin', '2024-03-31T01:00Z'],
    ['Europe/Berlin', '2024-10-27T01:00Z'],
    ['Australia/Lord_Howe', '2024-04-06T15:00Z'],
    ['America/Havana', '2024-11-03T05:00Z'],
    ['Pacific/Apia', '2011-12-30T10:00Z'],
  ] as const;
  for (const [name, change] of changes) {
    for (const _ of range(20)) {
      const advanceMs = [0.25, 0.75, 1, 2, 5, 8][random.below(6)]! * HOUR_MS;
      const sizeMs = advanceMs * [1, 1, 1.1, 2][random.below(4)]!;
      const grid = gridOf({ sizeMs: Math.round(sizeMs), advanceMs, zone: timeZone(name) });
      const timeMs = Date.parse(change) + ((random.below(41) - 20) * HOUR_MS) / 4 - random.below(2);
      const holding = [];
      for (let startMs = grid.startAfter(timeMs - 30 * HOUR_MS); startMs <= timeMs; startMs = grid.startAfter(startMs))
        if (grid.endOf(startMs) > timeMs) holding.push(startMs);
      expect(grid.firstOpenAt(timeMs)).toBe(holding[0]);
      if (sizeMs === advanceMs) expect(holding).toHaveLength(1);
    }
  }
});
