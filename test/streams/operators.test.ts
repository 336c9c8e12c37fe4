import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import {
  defineJob,
  describeJob,
  formats,
  type JobBuilder,
  type JobOptions,
  stores,
  windows,
} from '../../streams/index.ts';
import { type JobTest, testJob } from '../../streams/testing/test-job.ts';

const NUMBERS = { key: formats.string, value: formats.json<number>() };

const start = <Tables>(build: (job: JobBuilder) => Tables, options?: JobOptions) =>
  testJob(defineJob('test', build, options));
const pairs = (job: JobTest, topic = 'out') => job.read(topic).map(({ key, value }) => [key, value]);
const values = (job: JobTest, topic = 'out') => job.read(topic).map(({ value }) => value);
const at = (...times: number[]) => times.map((timestampMs) => ({ key: 'a', value: timestampMs, timestampMs }));
const pair = (left: number | null, right: number | null) => `${left}+${right}`;
const fail = (): never => {
  throw new Error('no good');
};

describe('reading and writing', () => {
  test('a record goes to the first branch that it passes, or to the topic that is picked', async () => {
    const job = start((job) => {
      const { large, even, rest } = job
        .stream('in', NUMBERS)
        .branch({ large: (value) => value > 9, even: (value) => value % 2 === 0 });
      large.merge(rest.map((value, key) => [`${key}!`, -value])).to('out', { key: NUMBERS.key });
      even.to((value) => (value === 2 ? 'two' : 'other'), { topics: ['two', 'other'] });
    });
    await job.send('in', at(10, 2, 3, 4));
    expect([pairs(job), values(job, 'two'), values(job, 'other')]).toEqual([
      [
        ['a', 10],
        ['a!', -3],
      ],
      [2],
      [4],
    ]);
  });

  test('a schema checks and shapes values, and what it drops is not written', async () => {
    const job = start((job) => job.stream('in', { value: z.object({ id: z.int() }) }).to('out'), { onError: 'skip' });
    await job.send('in', [{ value: { id: 1, password: 'x' } }, { value: { id: 'two' } }, { value: Buffer.from('{') }]);
    expect(values(job)).toEqual([{ id: 1 }]);
    expect(job.rejected.map(({ error }) => error.message)).toEqual([
      expect.stringContaining('does not fit its schema: id: '),
      expect.stringContaining('The value cannot be read'),
    ]);
  });

  test('a tombstone stops a stream unless it says what to do with one', async () => {
    await expect(start((job) => job.stream('in').to('out')).send('in', { value: null })).rejects.toMatchObject({
      code: 'NULL_VALUE',
    });
    const job = start((job) => {
      job.stream('kept', { tombstones: 'keep' }).to('out');
      job.stream('skipped', { tombstones: 'skip' }).to('out');
    });
    await job.send('kept', { key: 1, value: null });
    await job.send('skipped', { key: 2, value: null });
    expect(pairs(job)).toEqual([[1, null]]);
  });

  test('a time with no zone is UTC, and text that is no time is a bad record', async () => {
    const job = start((job) => job.stream('in', { value: formats.string, timestamp: (text) => text }).to('out'), {
      onError: 'skip',
    });
    await job.send(
      'in',
      ['1970-01-01T00:00:01.000999', '1970-01-01T01:00:02+01:00', '3'].map((value) => ({ value })),
    );
    expect([job.read('out').map(({ timestampMs }) => timestampMs), job.counters.skipped]).toEqual([[1000, 2000], 1]);
  });

  test('a callback that throws leaves no state or output behind, on any branch', async () => {
    const job = start(
      (job) => {
        const input = job.stream('in', NUMBERS);
        input.groupByKey().count().to('out');
        input.peek((value) => value === 2 && fail());
      },
      { onError: 'deadLetter' },
    );
    await job.send('in', at(1, 2, 3));
    expect(values(job)).toEqual([1, 2]);
    expect(job.rejected).toMatchObject([
      { value: Buffer.from('2'), error: { message: 'The callback of peek threw: no good.' } },
    ]);
  });

  test('a promise from a plain callback stops the job, whatever onError says', async () => {
    const job = start(
      (job) =>
        job
          .stream('in')
          .mapValues(async () => 1)
          .to('out'),
      { onError: 'skip' },
    );
    await expect(job.send('in', { value: 1 })).rejects.toMatchObject({
      hint: expect.stringContaining('mapValuesAsync'),
    });
  });
});

describe('windows', () => {
  test('a late record is counted and goes to the side output', async () => {
    const job = start((job) => {
      const grouped = job.stream('in', NUMBERS).groupByKey();
      grouped
        .windowedBy(windows.tumbling(10, { emit: 'final' }))
        .count({ onLate: (late) => late.to('late') })
        .to('out');
    });
    await job.send('in', at(1, 9, 10, 2));
    expect(pairs(job)).toEqual([[{ key: 'a', startMs: 0, endMs: 10 }, 2]]);
    expect([pairs(job, 'late'), job.counters.late]).toEqual([[['a', 2]], 1]);
    await job.advanceTime(10);
    expect(values(job)).toEqual([1]);
  });

  test('a record far in the future is refused, and makes no other late', async () => {
    const job = start(
      (job) =>
        job
          .stream('in', NUMBERS)
          .groupByKey()
          .windowedBy(windows.tumbling(10, { grace: 0 }))
          .count()
          .to('out'),
      { maxFuture: '1h', onError: 'skip' },
    );
    await job.send('in', at(1, Date.UTC(2099, 0), 2));
    expect([values(job), job.counters]).toMatchObject([[1, 2], { late: 0, skipped: 1 }]);
  });

  test('a record that bridges two sessions deletes both', async () => {
    const sessions = windows.session(10);
    const job = start((job) => {
      const counts = job.stream('in', NUMBERS).groupByKey().windowedBy(sessions).count();
      counts.to('out', { key: formats.windowed(formats.string, sessions) });
    });
    await job.send('in', at(0, 20, 10));
    const session = (startMs: number, endMs: number) => ({ key: 'a', startMs, endMs });
    expect(pairs(job).slice(2)).toEqual([
      [session(0, 0), null],
      [session(20, 20), null],
      [session(0, 20), 3],
    ]);
  });

  test.each([
    [
      'hopping',
      windows.hopping(10, 5, { grace: 10 }),
      [
        [95, 2],
        [100, 2],
      ],
    ],
    [
      'sliding',
      windows.sliding(10, { grace: 10 }),
      [
        [90, 1],
        [93, 2],
        [101, 1],
      ],
    ],
    ['session', windows.session(10, { grace: 10 }), [[100, 2]]],
  ] as const)('open %s windows can be looked up, and closed ones are gone', async (_kind, each, expected) => {
    const job = start((job) => ({
      counts: job
        .stream('in', NUMBERS)
        .groupByKey()
        .windowedBy(each as never)
        .count(),
    }));
    await job.send('in', [...at(1, 100, 103), { key: 'b', value: 0, timestampMs: 103 }]);
    expect((await job.tables.counts.windows('a')).map(({ startMs, value }) => [startMs, value])).toEqual(expected);
    expect(await job.tables.counts.windows('a', { fromMs: 100, toMs: 101 })).toHaveLength(1);
  });
});

describe('joins', () => {
  test('a left record with no partner is given once its window has closed, though the other stream is empty', async () => {
    const job = start((job) => {
      const options = { within: 10, onLate: (_left: unknown, right: { to(topic: string): void }) => right.to('late') };
      job.stream('left', NUMBERS).leftJoin(job.stream('right', NUMBERS), pair, options).to('out');
    });
    await job.send('left', at(0, 10));
    expect(values(job)).toEqual([]);
    await job.send('left', at(11));
    await job.send('right', at(0, 21));
    expect([values(job), values(job, 'late')]).toEqual([['0+null', '11+21', '10+null'], [0]]);
  });

  test('a row that changes within its group is one update', async () => {
    const job = start((job) => {
      const grouped = job.table('in', NUMBERS).groupBy(() => 'all');
      const sums = grouped.reduce({ add: (sum, value) => sum + value, subtract: (sum, value) => sum - value });
      sums.to('out');
      return { sums };
    });
    await job.send('in', [
      { key: 'a', value: 1 },
      { key: 'b', value: 2 },
      { key: 'a', value: 8 },
    ]);
    expect([values(job), await job.tables.sums.range()]).toEqual([[1, 3, 10], [{ key: 'all', value: 10 }]]);
  });

  test('the result of a join can be grouped again as either side changes', async () => {
    const job = start((job) => {
      const [orders, prices] = [
        job.table('orders', { key: formats.string, value: formats.string }),
        job.table('prices', NUMBERS),
      ];
      const priced = orders.join(prices, (_item, price) => price, { foreignKey: (item) => item });
      return { orders, byPrice: priced.groupBy((price) => price).count() };
    });
    await job.send('orders', [
      { key: '1', value: 'oats' },
      { key: '2', value: 'oats' },
      { key: '3', value: 'rye' },
    ]);
    await job.send('prices', [
      { key: 'oats', value: 9 },
      { key: 'oats', value: 10 },
      { key: 'rye', value: -1 },
    ]);
    await job.send('orders', { key: '2', value: null });
    expect(await job.tables.byPrice.range({ to: 11 })).toEqual([
      { key: -1, value: 1 },
      { key: 9, value: 0 },
      { key: 10, value: 1 },
    ]);
    expect(await job.tables.orders.range({ from: '2', limit: 1 })).toEqual([{ key: '3', value: 'rye' }]);
  });
});

describe('processors', () => {
  test('a timer fires once, by its own clock, unless it is moved or cleared', async () => {
    const job = start((job) => {
      const processed = job.stream('in', NUMBERS).process({
        onRecord(value, _key, { setTimer, clearTimer, nowMs }) {
          if (value === 99) clearTimer('quiet');
          else setTimer('quiet', value + 10);
          setTimer('wall', nowMs() + 5, 'wall');
          return [];
        },
        onTimer: ({ key, name, atMs }) => [[key, `${name} ${atMs}`]],
      });
      processed.to('out');
    });
    await job.send('in', at(1, 5, 14));
    await job.advanceTime(9);
    expect(pairs(job)).toEqual([['a', 'wall 5']]);
    await job.advanceTime(1);
    await job.send('in', at(98, 99));
    await job.advanceTime('1h');
    expect(values(job)).toEqual(['quiet 24', 'wall 15']);
  });

  test('entries last for their time to live, and windows and sessions for their retention', async () => {
    const job = start((job) => {
      const processed = job.stream('in', NUMBERS).process({
        stores: {
          latest: stores.keyValue<number, boolean>({ ttl: 10 }),
          moments: stores.window<string, bigint>({ retention: 10 }),
          visits: stores.session<string, null>({ retention: 10 }),
        },
        *onRecord(time, key, { stores: { latest, moments, visits } }) {
          yield [
            key,
            [latest.range().map(({ key }) => key), moments.fetch('k', 0, 99).length, visits.find('k', 0, 4).length],
          ];
          latest.put(time, true);
          moments.put('k', time, 1n);
          visits.put('k', { startMs: time - 1, endMs: time, value: null });
        },
      });
      processed.to('out');
    });
    await job.send('in', at(1, 5, 11, 12));
    expect(values(job).slice(2)).toEqual([
      [[5], 2, 2],
      [[5, 11], 2, 1],
    ]);
  });

  test('distinct leaves out what was passed on within the time, before or after', async () => {
    const job = start((job) => job.stream('in', NUMBERS).distinct({ within: 10 }).to('out'));
    await job.send('in', at(20, 30, 12, 31));
    expect(pairs(job)).toEqual([
      ['a', 20],
      ['a', 31],
    ]);
  });
});

describe('asynchronous calls', () => {
  test('they overlap within the bound but never for one key, and results keep their order', async () => {
    const running: (string | null)[] = [];
    let most = 0;
    const call = async (value: number, key: string | null) => {
      expect(running).not.toContain(key);
      most = Math.max(most, running.push(key));
      for (let turn = 0; turn < 20 - value; turn++) await new Promise(setImmediate);
      running.splice(running.indexOf(key), 1);
      return value;
    };
    const job = start((job) =>
      job.stream('in', NUMBERS).mapValuesAsync(call, { concurrency: 3, retries: 0 }).to('out'),
    );
    const sent = Array.from({ length: 20 }, (_, value) => ({ key: `k${value % 5}`, value }));
    await job.send('in', sent);
    expect([most, job.read('out')]).toMatchObject([3, sent]);
  });

  test('a call is tried again, and one that never answers is aborted and follows onError', async () => {
    const signals: AbortSignal[] = [];
    const job = start(
      (job) => {
        const called = job
          .stream('in', NUMBERS)
          .mapValuesAsync(
            (value, _key, { signal }) =>
              signals.push(signal) === 1 ? fail() : value === 2 ? new Promise(() => {}) : value,
            { retries: 1, retryDelay: 0, timeout: 5 },
          );
        called.to('out');
      },
      { onError: 'skip' },
    );
    await job.send('in', at(1, 2, 3));
    expect([values(job), signals.map(({ aborted }) => aborted)]).toEqual([
      [1, 3],
      [false, false, true, true, false],
    ]);
    expect(job.rejected[0]!.error.message).toBe(
      'The call of mapValuesAsync failed 2 times: no answer came within 5 ms.',
    );
  });

  test('more records than may wait at once all arrive, and none is late', async () => {
    const job = start((job) => {
      const called = job.stream('in', NUMBERS).mapValuesAsync(async () => 1);
      called
        .groupByKey()
        .windowedBy(windows.tumbling(1000, { emit: 'final' }))
        .count()
        .to('out');
    });
    await job.send('in', at(...Array(3000).keys()));
    await job.finish();
    expect(values(job)).toEqual([1000, 1000, 1000]);
  });
});

const MISTAKES: [string, (job: JobBuilder) => unknown][] = [
  [
    'has no option "nmae"',
    (job) =>
      job
        .stream('in')
        .groupByKey()
        .count({ nmae: 'x' } as never),
  ],
  ['"count" cannot name a store', (job) => job.stream('in').groupByKey().count().groupBy(String).count()],
  ['reads the topic in twice', (job) => [job.stream('in'), job.table('in')]],
  ['which it also writes', (job) => job.stream('in').to('in')],
  ['without a time bound', (job) => job.stream('in').join(job.stream('other'), String, {} as never)],
  ['cannot advance by 20 ms', (job) => job.stream('in').groupByKey().windowedBy(windows.hopping(10, 20)).count()],
  ['neither a format nor a schema', (job) => job.stream('in', { value: formats.json as never })],
  ['which is not a table', (job) => ({ input: job.stream('in') })],
];

test.each(MISTAKES)('a job is refused where it %s', (message, build) => {
  expect(() => start(build)).toThrow(message);
});

test('a topology prints as text and as Mermaid', () => {
  const job = defineJob('words', (job) => job.stream('lines').groupBy(String).count({ name: 'counts' }).to('out'));
  expect(describeJob(job).split('\n')).toEqual([
    'job words',
    '  stage 1',
    '    1. from lines',
    '    2. groupBy <- 1',
    '    3. repartition counts <- 2',
    '  stage 2',
    '    4. from repartition counts <- 3',
    '    5. count (store counts) <- 4',
    '    6. to out <- 5',
  ]);
  expect(describeJob(job, 'mermaid')).toMatch(/^flowchart TD\n.*n5\["count \(store counts\)"\].*n3 --> n4/s);
});

test('finishing waits for the calls that closing windows set off, on either side of a join', async () => {
  const job = start((job) => {
    const counts = job
      .stream('left', NUMBERS)
      .groupByKey()
      .windowedBy(windows.tumbling(10, { emit: 'final' }))
      .count();
    const called = counts
      .toStream()
      .selectKey((_count, { key }) => key)
      .mapValuesAsync(async (count) => count);
    job.stream('right', NUMBERS).outerJoin(called, pair, { within: 10 }).to('out');
  });
  const records = Array.from({ length: 2500 }, (_, index) => ({ key: `k${index}`, value: 7 }));
  await job.send('left', records);
  await job.send('right', records);
  await job.finish();
  expect(values(job)).toEqual(records.map(() => '7+1'));
});
