import { describe, expect, test } from 'vitest';
import { hasPostgres } from '../../support/postgres.ts';
import { pipelineOf, replicaOf, sharedServer } from './support.ts';

const postgres = sharedServer();

/** The source's type, the target's, values that fit, and values that Postgres would alter without an error. */
const CASES: [string, string, string[], string[]][] = [
  ['float8', 'real', ['0.1', '16777216', 'NaN', '-Infinity', '0'], ['0.123456789', '16777217']],
  ['bigint', 'float8', ['9007199254740992', '0'], ['9007199254740993']],
  ['numeric', 'float8', ['0.10', '1e22'], ['0.12345678901234567890']],
  ['numeric', 'numeric(6,2)', ['1.500', 'NaN'], ['1.505']],
  ['numeric', 'cents', ['1.25'], ['1.255']],
  ['float8', 'numeric(6,2)', ['100'], ['1e-7']],
  ['numeric', 'money', ['1.25'], ['1.255']],
  ['numeric[]', 'numeric(6,2)[]', ['{{1.5,NULL},{2,3}}', '{}'], ['{1,1.505}', '[0:0]={1.505}']],
  ['float8[]', 'real[]', ['{0.5}'], ['{0.123456789}']],
  ['timestamptz', 'timestamptz(3)', ['2024-01-01 10:00:00.123', 'infinity'], ['2024-01-01 10:00:00.1234']],
  ['timestamp', 'timestamp(0)', ['2024-01-01 10:00:00'], ['2024-01-01 10:00:00.5']],
  ['timestamptz', 'date', ['2024-01-01', '0044-03-15 BC'], ['2024-01-01 00:00:00.000001', '2024-01-01 10:00']],
  [
    'text',
    'timestamp',
    ['2024-01-01 10:00:00', '2024-01-01 10:00+00'],
    ['2024-01-01 10:00:00+02', '2024-01-01T10:00-00:30'],
  ],
  ['time', 'time(1)', ['10:00:00.5'], ['10:00:00.55']],
  ['timetz', 'time', ['10:00:00+00'], ['10:00:00+02']],
  ['interval', 'interval(0)', ['1 day 2 seconds'], ['2.5 seconds']],
  ['interval', 'interval day to hour', ['1 day 300 hours'], ['1 day 5 minutes']],
  ['interval', 'interval year', ['2 years'], ['14 months', '3 days']],
  ['text', 'varchar(3)', ['a  ', '😀😀 '], ['abc ']],
  ['text', 'name', ['a'], ['a'.repeat(64)]],
  ['text', '"char"', ['a'], ['ab']],
];

describe.skipIf(!hasPostgres)("a target's narrower column", () => {
  test('takes the values that fit, and makes bad records of those that it would round or cut', async () => {
    const tables = (side: 0 | 1) =>
      CASES.map((each, index) => `CREATE TABLE t${index} (id int PRIMARY KEY, value ${each[side]});`).join('');
    const rows = CASES.flatMap(([, , fitting, unfit], index) =>
      [...fitting, ...unfit].map((value, id) => `INSERT INTO t${index} VALUES (${id}, '${value}');`),
    );
    const targetSql = `CREATE DOMAIN cents AS numeric(6,2); ${tables(1)}`;
    const replica = await replicaOf(postgres, tables(0) + rows.join(''), { onError: 'deadLetter' }, targetSql);
    const { copy } = await replica.once();
    for (const [index, [from, to, fitting, unfit]] of CASES.entries()) {
      const ids = await replica.target.rows(`SELECT id FROM t${index} ORDER BY id`);
      expect(ids.flat().map(Number), `${from} to ${to}`).toEqual([...fitting.keys()]);
      // Left to itself, Postgres takes each of these.
      for (const value of unfit)
        await replica.target.run(`INSERT INTO t${index} SELECT max(id) + 1, '${value}' FROM t${index}`);
    }
    expect(copy!.deadLettered).toBe(CASES.flatMap((each) => each[3]).length);
  });

  test('is checked for plain JSON too', async () => {
    const target = await postgres.database('CREATE TABLE events (f real, d date, n numeric(5,-2))');
    const copy = { type: 'postgres', url: target.url, from: 'topic:events', onError: 'skip' };
    const pipeline = await pipelineOf({ sinks: { copy } });
    const values = [
      '{"f":0.25,"d":"2024-01-01","n":1200}',
      '{"f":0.123456789}',
      '{"d":"2024-01-01T10:00:00Z"}',
      '{"n":1250}',
    ];
    await pipeline.produce(
      'events',
      values.map((value) => ({ value })),
    );
    await pipeline.once();
    expect(await target.lines('events')).toEqual(['(0.25,2024-01-01,1200)']);
    expect(pipeline.messages.join()).toMatch(/Column f.*0.123456789.*real.*widen the column/);
  });
});
